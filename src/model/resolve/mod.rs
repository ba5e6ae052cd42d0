//! Walks a function's body and finds what its names mean.

mod calls;
mod class;
mod expression;
mod inferred;
mod overload;
mod overriding;
mod python;
mod pytorch;

use std::cell::{Cell, RefCell};

use ustr::Ustr;

pub(super) use class::{Bindings, Class, Inferred};
pub(super) use inferred::Lookups;

use super::{Context, Index, ItemId, Library, ScopeId, Unresolved, typing};
use crate::preprocess::{RegionId, UnitId};
use crate::source::Span;
use crate::syntax::*;
use class::OPEN;
use class::element_of;
use expression::either;
use inferred::{Named, Place};

/// No choice is made among more overloads, specialisations or overrides than this.
pub(super) const MOST_CANDIDATES: usize = 512;

/// A function, for one set of template arguments, as one unit sees it.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Instance {
    pub function: ItemId,
    pub bindings: Bindings,
    pub unit: UnitId,
}

/// What one pass over a body found.
#[derive(Default)]
pub(super) struct Resolved<'a> {
    pub calls: Vec<CallSite<'a>>,
    pub references: Vec<(Span, ItemId)>,
    /// The functions that it names as template arguments.
    pub template_functions: Vec<(Span, ItemId)>,
    /// Calls that leave the tree.
    pub leaves: Vec<(Library, Ustr)>,
    /// The functions that it offers to Python, with their names there.
    pub bindings: Vec<(ItemId, String)>,
    /// The names that go over [`MOST_CANDIDATES`], and where they are used.
    pub too_wide: Vec<(Span, Ustr)>,
    pub unresolved: Vec<Unresolved<'a>>,
    /// It uses a function that is no kernel as a value.
    pub names_host_function: bool,
    pub mentions: Vec<(&'a Expr, Mention)>,
}

/// What an expression stands for, as far as following functions through variables needs it.
pub(super) enum Mention {
    Functions(Vec<ItemId>),
    /// A global or a field, with the arguments of the templates around it.
    Variable(ItemId, Bindings),
    /// It is a braced list for a variable of this type.
    Initialises(Inferred),
}

pub(super) struct CallSite<'a> {
    /// Counts the body's expressions, so that it is the same for each instance.
    pub ordinal: u32,
    pub span: Span,
    pub expr: Option<&'a Expr>,
    /// What a constructor is given, since that has no `expr`.
    pub constructor_args: &'a [Expr],
    /// The class that the object is known by, if it may be of a derived one.
    pub static_class: Option<ItemId>,
    /// With their template arguments as written.
    pub callees: Vec<(Instance, Ustr)>,
    pub certain: bool,
    /// It launches its callees, or else the parameter that `launched_param` names.
    pub is_launch: bool,
    pub launched_param: Option<usize>,
    /// The arguments that are functions or the caller's own parameters, by position.
    pub passed: Vec<(usize, Inferred)>,
    /// The `#if` branch that it stands in, where that is not taken.
    pub aside: Option<RegionId>,
}

struct Local {
    name: Ustr,
    inferred: Inferred,
    is_type: bool,
}

struct Resolver<'i, 'a> {
    index: &'i Index<'a>,
    function: ItemId,
    here: Place,
    region: RegionId,
    locals: Vec<Local>,
    /// Local namespace aliases, and with no name, local `using` directives.
    aliases: Vec<(Ustr, ScopeId)>,
    /// The lambdas around the code being resolved, each with the number of locals outside it.
    lambdas: Vec<(usize, &'a Lambda)>,
    ordinal: u32,
    depth: Cell<u32>,
    steps: Cell<u32>,
    too_wide: RefCell<Vec<(Span, Ustr)>>,
    lookups: &'i Lookups,
    found: Resolved<'a>,
}

/// Each template parameter around a function, standing for nothing known.
pub(super) fn open_bindings(index: &Index, function: ItemId) -> Bindings {
    let owners = index.outwards(index.item(function).scope).filter_map(|scope| index.scope(scope).owner);
    let mut decls: Vec<&Decl> = std::iter::once(function).chain(owners).map(|id| index.decl(id)).collect();
    decls.reverse();
    decls.iter().flat_map(|decl| decl.templates.iter().flatten()).map(|param| (param.name, OPEN)).collect()
}

pub(super) fn resolve<'a>(index: &Index<'a>, instance: &Instance, lookups: &Lookups) -> Resolved<'a> {
    let decl = index.decl(instance.function);
    let context = Context { unit: instance.unit, scope: index.item(instance.function).scope };
    let bindings = open_bindings(index, instance.function).iter().chain(instance.bindings.iter()).cloned().collect();
    let mut resolver = Resolver {
        index,
        function: instance.function,
        here: Place { context, bindings, local: true },
        region: decl.region,
        locals: Vec::new(),
        aliases: Vec::new(),
        lambdas: Vec::new(),
        ordinal: 0,
        depth: Cell::new(0),
        steps: Cell::new(if decl.templates.is_empty() && instance.bindings.is_empty() {
            1000 + decl.span.end - decl.span.start
        } else {
            1000
        }),
        too_wide: RefCell::default(),
        lookups,
        found: Resolved::default(),
    };
    for param in decl.templates.iter().flatten() {
        let default = if let Some(Argument::Type(default)) = &param.default { Some(default) } else { None };
        param.ty.iter().chain(default).for_each(|ty| drop(resolver.mention(ty)));
    }
    match &decl.kind {
        DeclKind::Function(_) => resolver.function_body(decl, true),
        DeclKind::Record(record) => record.bases.iter().for_each(|base| drop(resolver.mention(base))),
        _ => resolver.declare(decl),
    }
    Resolved { too_wide: resolver.too_wide.into_inner(), ..resolver.found }
}

impl<'a> Resolver<'_, 'a> {
    fn is_local_value(&self, path: &Path) -> bool {
        self.locals.iter().rev().find(|local| Some(local.name) == path.bare()).is_some_and(|local| !local.is_type)
    }

    fn note_variable(&mut self, expr: &'a Expr, (item, bindings): &class::Found) {
        if self.index.decl(*item).variable().is_some() {
            self.found.mentions.push((expr, Mention::Variable(*item, bindings.clone())));
        }
    }

    fn scoped(&mut self, work: impl FnOnce(&mut Self)) {
        let outer = (self.locals.len(), self.aliases.len());
        work(self);
        self.locals.truncate(outer.0);
        self.aliases.truncate(outer.1);
    }

    fn function_body(&mut self, decl: &'a Decl, is_outermost: bool) {
        let Some(function) = decl.function() else { return };
        self.scoped(|this| {
            this.mention(&function.returns);
            for (position, param) in function.params.iter().enumerate() {
                let declared = this.mention(&param.ty);
                let inferred = match declared.plain() {
                    _ if is_outermost && (declared == Inferred::Unknown || may_be_function(&param.ty)) => {
                        Inferred::Record(Class::Parameter(position))
                    }
                    Inferred::Array(..) if !declared.is_reference() => declared.decayed(),
                    _ => declared,
                };
                this.locals.push(Local { name: param.name, inferred, is_type: false });
            }
            for (member, args) in &function.initializers {
                let ty = match this.lookup(member, &this.here) {
                    Named::Items(found) if this.index.decl(found[0].0).variable().is_some() => this.value_of(&found[0]),
                    named => this.named_type(member, named, &this.here),
                };
                this.construct(&ty, args, member.last.span);
            }
            function.body.iter().for_each(|body| this.statement(body));
        });
    }

    /// Notes the names in a type, and returns it.
    fn mention(&mut self, ty: &'a Type) -> Inferred {
        let mut inner = ty;
        loop {
            inner = match inner.plain() {
                Type::Pointer(inner) => inner,
                Type::Array(inner, length) => {
                    length.iter().for_each(|length| drop(self.expression(length)));
                    inner
                }
                Type::Function(returns, params) => {
                    params.iter().for_each(|param| drop(self.mention(&param.ty)));
                    returns
                }
                Type::Named(path) => break self.mention_type_name(path),
                _ => break,
            };
        }
        self.inferred(ty, &self.here)
    }

    /// A lone template argument is read as a type, though it may be a function.
    fn mention_type_name(&mut self, path: &'a Path) {
        let Named::Items(found) = self.mention_path(path) else { return };
        let functions = found.iter().filter(|found| self.index.decl(found.0).function().is_some());
        let defined: Vec<ItemId> =
            functions.flat_map(|found| self.index.definitions(found.0, self.here.context.unit)).collect();
        if let Some(&only) = defined.first().filter(|&first| defined.iter().all(|id| id == first))
            && self.index.decl(only).function().is_some_and(|function| function.role == Role::Plain)
        {
            self.found.template_functions.push((path.last.span, only));
        }
    }

    fn mention_path(&mut self, path: &'a Path) -> Named {
        for arg in path.segments().flat_map(|segment| segment.args.iter().flatten()) {
            self.mention_argument(arg);
        }
        if let Some((last, outer)) = path.qualifiers.split_last() {
            self.note_reference(&Path { global: path.global, qualifiers: outer.to_vec(), last: last.clone() });
        }
        self.note_reference(path)
    }

    fn note_reference(&mut self, path: &Path) -> Named {
        let named = self.lookup(path, &self.here);
        if let Named::Items(found) = &named {
            let defined = found.iter().find(|found| self.index.item(found.0).inner.is_some()).unwrap_or(&found[0]);
            if self.index.decl(defined.0).function().is_none() {
                self.found.references.push((path.last.span, defined.0));
            }
        }
        named
    }

    fn mention_argument(&mut self, arg: &'a Argument) {
        match arg {
            Argument::Type(ty) => drop(self.mention(ty)),
            Argument::Value(value) => drop(self.expression(value)),
        }
    }

    fn statement(&mut self, stmt: &'a Stmt) {
        let outer = self.region;
        match &stmt.kind {
            StmtKind::Decls(decls) => return decls.iter().for_each(|decl| self.declare(decl)),
            StmtKind::Each { variable, range, body } => {
                let range = self.expression(range);
                return self.scoped(|this| {
                    this.declare(variable);
                    let written = variable.variable().map_or(&Type::Auto, |variable| &variable.ty);
                    let element = this.deduced(written, element_of(&range));
                    if let Some(local) = this.locals.last_mut().filter(|local| local.inferred == Inferred::Unknown) {
                        local.inferred = element;
                    }
                    this.statement(body);
                });
            }
            StmtKind::Aside(region, _) => self.region = *region,
            _ => {}
        }
        self.scoped(|this| {
            stmt.for_parts(&mut |part| match part {
                Part::Stmt(stmt) => this.statement(stmt),
                Part::Expr(expr) => drop(this.expression(expr)),
                Part::Decl(decl) => this.declare(decl),
            })
        });
        self.region = outer;
    }

    fn declare(&mut self, decl: &'a Decl) {
        let (inferred, is_type) = match &decl.kind {
            DeclKind::Variable(variable) => (self.variable(variable, decl.name.last.span), false),
            DeclKind::Alias(ty) => (self.mention(ty), true),
            DeclKind::Enumerator(value) => {
                (value.as_ref().map(|value| self.expression(value)).unwrap_or_default(), false)
            }
            DeclKind::Record(record) => {
                // What a local class calls belongs to the function around it.
                self.scoped(|this| record.members.iter().flatten().for_each(|member| this.declare(member)));
                (Inferred::Unknown, true)
            }
            DeclKind::Function(function) if function.body.is_some() => {
                self.function_body(decl, false);
                (Inferred::Unknown, false)
            }
            DeclKind::Function(_) => {
                let defined = self.defined_nearby(decl.bare());
                (self.functions(&defined, &decl.name.last, &self.here), false)
            }
            DeclKind::Using => match self.lookup(&decl.name, &self.here) {
                Named::Items(found) if self.index.decl(found[0].0).function().is_some() => {
                    return self.aliases.push((*NAMELESS, self.index.item(found[0].0).scope));
                }
                Named::Nothing => (Inferred::Unknown, false),
                named => (self.named_type(&decl.name, named, &self.here), true),
            },
            DeclKind::UsingNamespace => return self.alias(*NAMELESS, &decl.name),
            DeclKind::NamespaceAlias(target) => return self.alias(decl.bare(), target),
            DeclKind::Namespace { .. } | DeclKind::Enum { .. } | DeclKind::Concept(_) | DeclKind::Assertion(_) => {
                return;
            }
        };
        let bindings = decl.variable().into_iter().flat_map(|variable| &variable.bindings);
        self.locals.extend(bindings.map(|&name| Local { name, inferred: Inferred::Unknown, is_type: false }));
        self.locals.push(Local { name: decl.bare(), inferred, is_type });
    }

    fn alias(&mut self, name: Ustr, target: &Path) {
        self.aliases.extend(self.index.scope_named(self.here.context, target, 0).map(|scope| (name, scope)));
    }

    fn variable(&mut self, variable: &'a Variable, span: Span) -> Inferred {
        let declared = self.mention(&variable.ty);
        let value = match variable.init.as_ref().map(|init| (init, &init.kind)) {
            Some((list, ExprKind::List(args))) => {
                self.found.mentions.push((list, Mention::Initialises(declared.clone())));
                self.construct(&declared, args, span)
            }
            Some((init, _)) => self.expression(init),
            None if variable.ty.is_reference() => Inferred::Unknown,
            None => self.construct(&declared, &[], span),
        };
        match value.functions() {
            Some(_) => value,
            None if variable.ty.is_deduced() => self.deduced(&variable.ty, value),
            None => declared,
        }
    }

    /// The type of what is declared with `auto` and given a value.
    fn deduced(&self, written: &Type, value: Inferred) -> Inferred {
        if value.is_callable() || matches!(written, Type::OfAuto) {
            return value;
        }
        let auto = typing::deduce_auto(&mut &*self, written, &value).unwrap_or_default();
        let bindings = vec![(name!("auto"), typing::Bound::Type(auto))].into();
        self.inferred(written, &Place { bindings, ..self.here.clone() })
    }
}

fn may_be_function(ty: &Type) -> bool {
    matches!(ty.element().map(Type::plain), Some(Type::Function(..) | Type::Void))
}
