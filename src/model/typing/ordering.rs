//! Which of two templates is the more specialised, or else the more constrained. Both follow from how they are written.

use std::fmt::Display;

use ustr::Ustr;

use crate::model::{Context, Index};
use crate::syntax::*;

/// How deep concepts are followed into the concepts that they name.
const DEEPEST_CONCEPT: u32 = 16;
/// How many alternatives a constraint may come to.
const MOST_CLAUSES: usize = 256;

/// A function, or a specialisation of a class or a variable.
#[derive(Clone, Copy)]
pub struct Declared<'a> {
    pub decl: &'a Decl,
    pub context: Context,
}

/// Whether `first` is preferred where all else is equal. For functions, `count` is the number of arguments.
pub fn is_more_specialised(index: &Index, first: &Declared, second: &Declared, count: usize) -> bool {
    match (first.decl.template().is_empty(), second.decl.template().is_empty()) {
        (true, false) => return true,
        (false, true) => return false,
        _ => {}
    }
    let has_pack = |one: &Declared| one.decl.params().last().is_some_and(|last| last.pack);
    match () {
        () if !covers(second.decl, first.decl, count) => false,
        () if !covers(first.decl, second.decl, count) => true,
        () if has_pack(first) != has_pack(second) => has_pack(second),
        () => subsumes(index, first, second) && !subsumes(index, second, first),
    }
}

/// Whether all that `special` takes, `general` takes too.
fn covers(general: &Decl, special: &Decl, count: usize) -> bool {
    let mut matcher = Matcher { open: general.template(), fixed: special.template(), found: Vec::new() };
    if general.function().is_none() {
        return matcher.lists(arguments(&general.name), arguments(&special.name));
    }
    let (patterns, given) = (general.params(), special.params());
    // A method's object is not among its parameters, so an operator that is one lines up with the other's end.
    let is_operator = general.bare().starts_with("operator") && general.bare() != "operator()";
    let skipped = |own: &[Param], other: &[Param]| usize::from(is_operator && own.len() == other.len() + 1);
    let (patterns, given) = (&patterns[skipped(patterns, given)..], &given[skipped(given, patterns)..]);
    for at in 0..count {
        let (Some(pattern), Some(given)) = (parameter_at(patterns, at), parameter_at(given, at)) else { break };
        let known = matcher.found.len();
        if given.pack && !pattern.pack || !matcher.types(pattern.ty.plain(), given.ty.plain()) {
            return false;
        }
        let mut reverse = Matcher { open: matcher.fixed, fixed: matcher.open, found: Vec::new() };
        if is_narrower_reference(&pattern.ty, &given.ty) && reverse.types(given.ty.plain(), pattern.ty.plain()) {
            return false;
        }
        matcher.found.truncate(if pattern.pack { known } else { usize::MAX });
    }
    true
}

fn parameter_at(params: &[Param], at: usize) -> Option<&Param> {
    params.get(at).or(params.last().filter(|last| last.pack))
}

/// `T&` is more specialised than `T&&`, and `const T&` than `T&`.
fn is_narrower_reference(first: &Type, second: &Type) -> bool {
    match (first, second) {
        (Type::Reference(_), Type::RvalueReference(_)) => true,
        (Type::Reference(first), Type::Reference(second))
        | (Type::RvalueReference(first), Type::RvalueReference(second)) => first.is_const() && !second.is_const(),
        _ => false,
    }
}

fn arguments(path: &Path) -> &[Argument] {
    path.last.args.as_deref().unwrap_or_default()
}

/// Deduces one template's parameters from what another one writes, whose own parameters stand for nothing else.
struct Matcher<'a> {
    open: &'a [TemplateParam],
    fixed: &'a [TemplateParam],
    found: Vec<(Ustr, &'a dyn Display)>,
}

fn mentions(params: &[TemplateParam], add_names: impl FnOnce(&mut Vec<Ustr>)) -> bool {
    let mut names = Vec::new();
    add_names(&mut names);
    params.iter().any(|param| names.contains(&param.name))
}

fn is_pack(arg: &Argument) -> bool {
    matches!(arg, Argument::Type(Type::Pack(_)) | Argument::Value(Expr { kind: ExprKind::Expand(_), .. }))
}

impl<'a> Matcher<'a> {
    fn parameter(&self, path: Option<&Path>) -> Option<Ustr> {
        path.filter(|path| path.last.args.is_none())?.bare().filter(|name| self.is_open(*name))
    }

    fn is_open(&self, name: Ustr) -> bool {
        self.open.iter().any(|param| param.name == name)
    }

    fn bind(&mut self, name: Ustr, text: &'a dyn Display) -> bool {
        let agrees =
            self.found.iter().all(|(other, earlier)| *other != name || earlier.to_string() == text.to_string());
        self.found.push((name, text));
        agrees
    }

    fn lists(&mut self, patterns: &[Argument], given: &'a [Argument]) -> bool {
        for (at, given) in given.iter().enumerate() {
            let fits = match patterns.get(at) {
                Some(pattern) if is_pack(pattern) => return true,
                // What a list leaves out has its default.
                None => !mentions(self.fixed, |names| given.add_names(names)) || self.is_computed(given),
                Some(_) if is_pack(given) => false,
                Some(pattern) => self.argument(pattern, given),
            };
            if !fits {
                return false;
            }
        }
        true
    }

    /// Whether an argument is more than a parameter's name.
    fn is_computed(&self, given: &Argument) -> bool {
        !is_pack(given) && given.path().is_none_or(|path| path.bare().is_none() || path.last.args.is_some())
    }

    fn argument(&mut self, pattern: &Argument, given: &'a Argument) -> bool {
        match (pattern, given) {
            _ if let Some(name) = self.parameter(pattern.path()) => self.bind(name, given),
            (Argument::Type(pattern), Argument::Type(given)) => self.types(pattern, given),
            _ => !mentions(self.fixed, |names| given.add_names(names)) || self.is_computed(given),
        }
    }

    fn types(&mut self, pattern: &Type, given: &'a Type) -> bool {
        use Type::*;
        match (pattern, given) {
            (Named(path), _) if let Some(name) = self.parameter(Some(path)) => {
                // The text of all parameters that `auto` stands for is the same.
                self.bind(name, if let Named(given) = given { given } else { given })
            }
            (Const(pattern), Const(given))
            | (Volatile(pattern), Volatile(given))
            | (Pointer(pattern), Pointer(given))
            | (Reference(pattern), Reference(given))
            | (RvalueReference(pattern), RvalueReference(given)) => self.types(pattern, given),
            (Array(pattern, length), Array(given, other)) => {
                let is_open = |length: &Option<Box<Expr>>, params| {
                    length.as_ref().is_some_and(|length| mentions(params, |names| names.extend(length.names())))
                };
                self.types(pattern, given) && (is_open(length, self.open) || !is_open(other, self.fixed))
            }
            (Named(pattern), Named(given))
                if pattern.last.args.is_some()
                    && given.last.args.is_some()
                    && (pattern.last.name == given.last.name || self.is_open(pattern.last.name)) =>
            {
                self.lists(arguments(pattern), arguments(given))
            }
            // Both fit what is at hand, so a type that is written out in full is that.
            _ if !mentions(self.fixed, |names| given.add_names(names)) => true,
            // Nothing is deduced from a member of a class.
            (Named(path), Named(other)) => {
                path.qualifiers.iter().any(|owner| owner.args.is_some() || self.is_open(owner.name))
                    && other.last.name == path.last.name
            }
            _ => matches!((pattern, given), (Of { .. }, Of { .. })),
        }
    }
}

/// A part of a constraint that is not taken apart further: where it is written, and what its concept was given.
type Atom = (*const Expr, Vec<String>);

/// Whether `first`'s constraints imply `second`'s: each way to meet those meets these.
fn subsumes(index: &Index, first: &Declared, second: &Declared) -> bool {
    let (ways, needs) = (clauses(index, first, BinaryOp::Or), clauses(index, second, BinaryOp::And));
    ways.iter().all(|way| needs.iter().all(|need| need.iter().any(|atom| way.contains(atom))))
}

/// A declaration's constraints as clauses that `outer` joins, whose atoms the other operator joins.
fn clauses(index: &Index, declared: &Declared, outer: BinaryOp) -> Vec<Vec<Atom>> {
    let names: Vec<(Ustr, String)> =
        declared.decl.template().iter().enumerate().map(|(at, param)| (param.name, format!("#{at}"))).collect();
    let form = NormalForm { index, outer };
    let each = declared.decl.constraints.iter().map(|test| form.of(test, declared.context, &names, 0));
    let always = if outer == BinaryOp::And { Vec::new() } else { vec![Vec::new()] };
    each.fold(always, |all, next| form.joined(BinaryOp::And, all, next))
}

struct NormalForm<'i, 'a> {
    index: &'i Index<'a>,
    outer: BinaryOp,
}

impl NormalForm<'_, '_> {
    fn of(&self, test: &Expr, context: Context, names: &[(Ustr, String)], depth: u32) -> Vec<Vec<Atom>> {
        match &test.kind {
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                return self.joined(*op, self.of(left, context, names, depth), self.of(right, context, names, depth));
            }
            ExprKind::Name(path) if depth < DEEPEST_CONCEPT => {
                for id in self.index.find_path(context, path) {
                    let DeclKind::Concept(inner) = &self.index.decl(id).kind else { continue };
                    let given = arguments(path).iter().map(|arg| {
                        let own = names.iter().find(|name| Some(name.0) == arg.path().and_then(Path::bare));
                        own.map_or_else(|| arg.to_string(), |name| name.1.clone())
                    });
                    let names: Vec<_> =
                        self.index.decl(id).template().iter().map(|param| param.name).zip(given).collect();
                    return self.of(inner, self.index.context_in(id, context.unit), &names, depth + 1);
                }
            }
            _ => {}
        }
        vec![vec![(test, names.iter().map(|name| name.1.clone()).collect())]]
    }

    fn joined(&self, op: BinaryOp, left: Vec<Vec<Atom>>, right: Vec<Vec<Atom>>) -> Vec<Vec<Atom>> {
        if op == self.outer {
            return [left, right].concat();
        }
        let pairs = left.iter().flat_map(|first| right.iter().map(move |second| [&first[..], second].concat()));
        pairs.take(MOST_CLAUSES).collect()
    }
}
