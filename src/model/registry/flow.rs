//! Follows functions as values through assignments, arguments and results.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use ustr::Ustr;

use crate::model::resolve::{Bindings, Class, Inferred, Instance, Lookups, Mention, Resolved, resolve};
use crate::model::typing::Bound;
use crate::model::{Index, ItemId, Side, side};
use crate::source::contain_panic;
use crate::syntax::*;

/// How many calls deep a value is followed, and through how many bodies in one flow.
const DEEPEST_CALL: usize = 6;
const MOST_VISITS: usize = 200_000;
/// A longer function, in bytes, is not searched for a holder that it returns.
const LONGEST_ACCESSOR: u32 = 1000;
/// The standard library's functions whose result holds their arguments.
const WRAPPING: [&str; 5] = ["move", "forward", "make_pair", "ref", "function"];

/// A global, a field of any object of one class, or a function's `static` variable.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Holder {
    item: ItemId,
    /// The variable's name, where the item is its function.
    local: Option<&'static str>,
    /// The arguments of the template that it belongs to.
    arguments: Arc<[Bound<Class>]>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Source {
    Function(ItemId),
    Holder(Holder),
}

type Sources = BTreeSet<Source>;
/// What each holder may be given.
pub(super) type Stores = BTreeMap<Holder, Sources>;

/// A call of a value that is loaded from some holders, as a [`super::Route`] describes it.
#[derive(Clone)]
pub(super) struct IndirectCall<'a> {
    pub call: &'a Expr,
    pub relays: Vec<ItemId>,
    pub indirect: &'a Expr,
    pub holders: Vec<Holder>,
}

/// What a body does with certain arguments, besides its stores.
#[derive(Default)]
struct Outcome<'a> {
    result: Sources,
    calls: Vec<IndirectCall<'a>>,
}

/// What an expression stands for.
enum Meaning {
    /// The functions that it names.
    Functions(Sources),
    /// A variable, with its holder unless it is plain data.
    Variable(Option<Holder>),
    /// It is a braced list for a variable of this type.
    Initialises(Inferred),
}

/// What the names and calls of one instance mean, by the address of the expression.
#[derive(Default)]
struct Meanings {
    mentions: FxHashMap<usize, Meaning>,
    callees: FxHashMap<usize, Vec<Instance>>,
    /// The constructors that are given a list of arguments, by the address of its first.
    constructors: FxHashMap<usize, Vec<Instance>>,
}

impl Meanings {
    fn of(index: &Index, instance: &Instance, resolved: &Resolved) -> Self {
        let meaning = |mention: &Mention| match mention {
            Mention::Functions(declared) => {
                let defined = declared.iter().flat_map(|&id| index.definitions(id, instance.unit));
                Meaning::Functions(defined.filter(|&id| side(index, id) == Side::Host).map(Source::Function).collect())
            }
            Mention::Variable(item, bindings) => Meaning::Variable(Holder::of_variable(index, *item, bindings)),
            Mention::Initialises(ty) => Meaning::Initialises(ty.clone()),
        };
        let mut meanings = Self::default();
        meanings.mentions.extend(resolved.mentions.iter().map(|(expr, it)| (address(*expr), meaning(it))));
        for site in resolved.calls.iter().filter(|site| !site.is_launch) {
            let callees = site.callees.iter().map(|(callee, _)| callee.clone());
            match (site.expr, site.constructor_args.first()) {
                (Some(call), _) => meanings.callees.entry(address(call)).or_default().extend(callees),
                (None, Some(first)) => meanings.constructors.entry(address(first)).or_default().extend(callees),
                (None, None) => {}
            }
        }
        meanings
    }
}

fn address(expr: *const Expr) -> usize {
    expr.addr()
}

impl Holder {
    fn new(index: &Index, item: ItemId, local: Option<Ustr>, bindings: &Bindings) -> Self {
        let template = if local.is_some() { Some(item) } else { index.owner(item) };
        let params = template.map(|template| crate::model::resolve::open_bindings(index, template));
        let argument = |(name, open): &(Ustr, Bound<Class>)| {
            let bound = bindings.iter().rfind(|(bound, _)| bound == name).map_or(open, |(_, bound)| bound);
            match bound.ty().functions() {
                Some([(function, ..), ..]) => Bound::Template(first_declaration(index, *function).index()),
                _ => bound.clone(),
            }
        };
        let arguments = params.unwrap_or_default().iter().map(argument).collect();
        Self { item: first_declaration(index, item), local: local.map(|name| name.as_str()), arguments }
    }

    fn of_variable(index: &Index, item: ItemId, bindings: &Bindings) -> Option<Self> {
        let may_hold = index.decl(item).variable().is_some_and(|variable| !is_plain_data(&variable.ty));
        may_hold.then(|| Self::new(index, item, None, bindings))
    }
}

/// What stands for all the declarations of a function or a variable.
fn first_declaration(index: &Index, id: ItemId) -> ItemId {
    let item = index.item(id);
    let mut namesakes = index.declared(item.scope, item.decl.bare()).iter().copied();
    if item.internal { id } else { namesakes.find(|&other| !index.item(other).internal).unwrap_or(id) }
}

fn as_written(index: &Index, item: ItemId) -> Instance {
    Instance { function: item, bindings: Bindings::default(), unit: index.context(item).unit }
}

pub(super) struct Flow<'i, 'a> {
    index: &'i Index<'a>,
    written: &'i BTreeMap<ItemId, &'i Resolved<'a>>,
    lookups: Lookups,
    pub stores: Stores,
    /// The calls whose callee is wanted, by their addresses.
    indirect: FxHashSet<usize>,
    /// The functions that are entered whatever their arguments are, since they lead to such a call.
    relays: FxHashSet<ItemId>,
    meanings: FxHashMap<Instance, Arc<Meanings>>,
    outcomes: FxHashMap<(Instance, Vec<Sources>), Arc<Outcome<'a>>>,
    depth: usize,
    visits: usize,
}

/// One visit of a body.
struct Visit<'f, 'i, 'a> {
    flow: &'f mut Flow<'i, 'a>,
    instance: &'f Instance,
    meanings: &'f Meanings,
    locals: FxHashMap<Ustr, Sources>,
    outcome: Outcome<'a>,
}

impl<'i, 'a> Flow<'i, 'a> {
    pub fn new(index: &'i Index<'a>, written: &'i BTreeMap<ItemId, &'i Resolved<'a>>) -> Self {
        let (lookups, stores, indirect, relays, meanings, outcomes) = Default::default();
        Self { index, written, lookups, stores, indirect, relays, meanings, outcomes, depth: 0, visits: 0 }
    }

    pub fn add_indirect(&mut self, calls: &[&Expr]) {
        self.indirect.extend(calls.iter().map(|&call| address(call)));
    }

    pub fn add_relays(&mut self, relays: &[ItemId]) {
        self.relays.extend(relays);
        self.outcomes.clear();
    }

    /// Visits a function with nothing known of its arguments, or a variable's initialiser.
    pub fn visit_root(&mut self, item: ItemId) -> Vec<IndirectCall<'a>> {
        let instance = as_written(self.index, item);
        self.outcomes.remove(&(instance.clone(), Vec::new()));
        self.visit(&instance, Vec::new()).calls.clone()
    }

    fn visit(&mut self, instance: &Instance, arguments: Vec<Sources>) -> Arc<Outcome<'a>> {
        let key = (instance.clone(), arguments);
        if let Some(known) = self.outcomes.get(&key) {
            return known.clone();
        }
        if self.depth == DEEPEST_CALL || self.visits == MOST_VISITS {
            return Arc::default();
        }
        self.outcomes.insert(key.clone(), Arc::default());
        (self.depth, self.visits) = (self.depth + 1, self.visits + 1);
        let (decl, meanings) = (self.index.decl(instance.function), self.meanings_of(instance));
        let locals = decl.params().iter().map(|param| param.name).zip(key.1.iter().cloned()).collect();
        let mut visit = Visit { flow: self, instance, meanings: &meanings, locals, outcome: Outcome::default() };
        visit.item(decl);
        let outcome = Arc::new(visit.outcome);
        self.depth -= 1;
        self.outcomes.insert(key, outcome.clone());
        outcome
    }

    fn meanings_of(&mut self, instance: &Instance) -> Arc<Meanings> {
        let (index, function) = (self.index, instance.function);
        let find = || match self.written.get(&function).filter(|_| *instance == as_written(index, function)) {
            Some(resolved) => Meanings::of(index, instance, resolved),
            None => {
                let resolved =
                    contain_panic(index.sources, index.decl(function).span, || resolve(index, instance, &self.lookups));
                Meanings::of(index, instance, &resolved.unwrap_or_default())
            }
        };
        self.meanings.entry(instance.clone()).or_insert_with(|| Arc::new(find())).clone()
    }

    fn store(&mut self, target: &Sources, value: &Sources) {
        for source in target.iter().filter(|_| !value.is_empty()) {
            if let Source::Holder(holder) = source {
                self.stores.entry(holder.clone()).or_default().extend(value.iter().cloned());
            }
        }
    }
}

/// Whether a variable of a type is sure to hold no function.
fn is_plain_data(ty: &Type) -> bool {
    matches!(ty.plain(), Type::Scalar(_)) || ty.element().is_some_and(is_plain_data)
}

fn has_function(sources: &Sources) -> bool {
    sources.iter().any(|source| matches!(source, Source::Function(_)))
}

impl<'a> Visit<'_, '_, 'a> {
    fn item(&mut self, decl: &'a Decl) {
        let (index, item) = (self.flow.index, self.instance.function);
        if let Some(init) = decl.variable().and_then(|variable| variable.init.as_ref()) {
            let (variable, value) = (self.variable(item, &self.instance.bindings), self.value(init));
            return self.flow.store(&variable, &value);
        }
        for (member, args) in decl.function().into_iter().flat_map(|function| &function.initializers) {
            let (field, value) = (index.declared(index.item(item).scope, member.last.name).first(), self.made_of(args));
            let field = field.map(|&field| self.variable(field, &self.instance.bindings)).unwrap_or_default();
            self.flow.store(&field, &value);
        }
        decl.body().into_iter().for_each(|body| self.statement(body));
    }

    fn variable(&self, item: ItemId, bindings: &Bindings) -> Sources {
        Holder::of_variable(self.flow.index, item, bindings).map(Source::Holder).into_iter().collect()
    }

    fn statement(&mut self, stmt: &'a Stmt) {
        match &stmt.kind {
            StmtKind::Return(Some(result)) => {
                let value = self.value(result);
                self.outcome.result.extend(value);
            }
            StmtKind::Each { variable, range, body } => {
                let elements = self.value(range);
                let bindings = variable.variable().into_iter().flat_map(|variable| variable.bindings.iter().copied());
                self.locals.extend(bindings.chain([variable.bare()]).map(|name| (name, elements.clone())));
                self.statement(body);
            }
            _ => stmt.for_parts(&mut |part| match part {
                Part::Stmt(inner) => self.statement(inner),
                Part::Expr(expr) => drop(self.value(expr)),
                Part::Decl(decl) => self.declare(decl),
            }),
        }
    }

    fn declare(&mut self, decl: &'a Decl) {
        let Some(variable) = decl.variable() else { return };
        let mut value = variable.init.as_ref().map(|init| self.value(init)).unwrap_or_default();
        if is_plain_data(&variable.ty) {
            value.clear();
        } else if decl.specs.is_static {
            let holder =
                Holder::new(self.flow.index, self.instance.function, Some(decl.bare()), &self.instance.bindings);
            let kept = Sources::from([Source::Holder(holder)]);
            self.flow.store(&kept, &value);
            value = kept;
        }
        self.locals.insert(decl.bare(), value);
    }

    /// The functions that an expression may be or contain, and the holders that it may be or be loaded from.
    fn value(&mut self, expr: &'a Expr) -> Sources {
        let meanings = self.meanings;
        let is_mention = matches!(expr.kind, ExprKind::Name(_) | ExprKind::Member { .. } | ExprKind::List(_));
        match (&expr.kind, is_mention.then(|| meanings.mentions.get(&address(expr))).flatten()) {
            (ExprKind::Int(..) | ExprKind::Float(..) | ExprKind::String(_), _) => Sources::new(),
            (_, Some(Meaning::Functions(functions))) => functions.clone(),
            (_, Some(Meaning::Variable(holder))) => {
                expr.for_operands(&mut |object| drop(self.value(object)));
                let mut sources = Sources::new();
                sources.extend(holder.clone().map(Source::Holder));
                sources
            }
            (ExprKind::List(items), Some(Meaning::Initialises(ty))) => self.initialise(ty, items),
            (ExprKind::List(items) | ExprKind::New(_, items), _) => self.made_of(items),
            (ExprKind::Name(path), _) => {
                path.bare().and_then(|name| self.locals.get(&name)).cloned().unwrap_or_default()
            }
            (ExprKind::Assign(None, target, value), _) => self.assign(target, value),
            (ExprKind::Call(callee, args), _) => self.call(expr, callee, args),
            (ExprKind::Index(base, subscript), _) => {
                self.value(subscript);
                self.value(base)
            }
            (ExprKind::Choice(parts), _) => {
                self.value(&parts[0]);
                &self.value(&parts[1]) | &self.value(&parts[2])
            }
            (
                ExprKind::Macro(_, inner)
                | ExprKind::Cast(_, inner)
                | ExprKind::Designated(_, inner)
                | ExprKind::Member { base: inner, .. }
                | ExprKind::Unary(UnaryOp::Address | UnaryOp::Deref, inner),
                _,
            ) => self.value(inner),
            _ => {
                expr.for_operands(&mut |operand| drop(self.value(operand)));
                // What a lambda returns is not the function's result.
                let result = std::mem::take(&mut self.outcome.result);
                expr.inner_body().into_iter().for_each(|body| self.statement(body));
                self.outcome.result = result;
                Sources::new()
            }
        }
    }

    fn assign(&mut self, target: &'a Expr, value: &'a Expr) -> Sources {
        let (place, value) = (self.value(target), self.value(value));
        let local = target.bare().and_then(|name| self.locals.get_mut(&name));
        let is_static = |source: &Source| matches!(source, Source::Holder(holder) if holder.local.is_some());
        match local {
            Some(local) if !local.iter().any(is_static) => local.extend(value.iter().cloned()),
            _ => self.flow.store(&place, &value),
        }
        value
    }

    /// An object that is made of some values: by a constructor of the tree, or else as a container of them.
    fn made_of(&mut self, items: &'a [Expr]) -> Sources {
        let (values, meanings): (Vec<Sources>, _) = (items.iter().map(|it| self.value(it)).collect(), self.meanings);
        let Some(constructors) = meanings.constructors.get(&address(items.as_ptr())) else {
            return values.into_iter().flatten().collect();
        };
        for constructor in constructors.iter().filter(|_| values.iter().any(has_function)) {
            self.flow.visit(constructor, values.clone());
        }
        Sources::new()
    }

    /// A braced list for a variable. The fields of a struct take its items by their names or in order.
    fn initialise(&mut self, ty: &Inferred, items: &'a [Expr]) -> Sources {
        let index = self.flow.index;
        let mut nested = |ty: &Inferred, item: &'a Expr| match &item.kind {
            ExprKind::List(inner) => self.initialise(ty, inner),
            _ => self.value(item),
        };
        if let Inferred::Array(element, _) = ty.plain() {
            return items.iter().flat_map(|item| nested(element, item)).collect();
        }
        let is_constructed = self.meanings.constructors.contains_key(&address(items.as_ptr()));
        let Some((class, bindings)) = ty.defined().filter(|_| !is_constructed) else { return self.made_of(items) };
        let members = index.item(*class).inner.map_or(&[][..], |scope| &index.scope(scope).members);
        let is_field = |&id: &ItemId| index.decl(id).variable().is_some() && !index.decl(id).specs.is_static;
        let (fields, mut next): (Vec<ItemId>, _) = (members.iter().copied().filter(is_field).collect(), 0);
        for item in items {
            if let ExprKind::Designated(name, _) = item.kind {
                next = fields.iter().position(|&field| index.decl(field).bare() == name).unwrap_or(fields.len());
            }
            let (field, value) = (fields.get(next).map(|&field| self.variable(field, bindings)), self.value(item));
            self.flow.store(&field.unwrap_or_default(), &value);
            next += 1;
        }
        Sources::new()
    }

    fn call(&mut self, call: &'a Expr, callee: &'a Expr, args: &'a [Expr]) -> Sources {
        let (called, meanings) = (self.value(callee), self.meanings);
        if meanings.constructors.contains_key(&address(args.as_ptr())) {
            return self.made_of(args);
        }
        let values: Vec<Sources> = args.iter().map(|arg| self.value(arg)).collect();
        let callees = meanings.callees.get(&address(call)).map_or(&[][..], Vec::as_slice);
        if !callees.is_empty() {
            let mut results = Sources::new();
            callees.iter().for_each(|callee| results.append(&mut self.enter(call, callee, &values)));
            return results;
        }
        let handed: Sources = values.into_iter().flatten().collect();
        if self.flow.indirect.contains(&address(call)) {
            let holder = |source| if let Source::Holder(holder) = source { Some(holder) } else { None };
            let holders = called.into_iter().filter_map(holder).collect();
            self.outcome.calls.push(IndirectCall { call, relays: Vec::new(), indirect: call, holders });
            return Sources::new();
        }
        match &callee.kind {
            // A container's method may put its arguments into it, and may return what is in there.
            ExprKind::Member { .. } => {
                let functions = handed.into_iter().filter(|source| matches!(source, Source::Function(_))).collect();
                self.flow.store(&called, &functions);
                called
            }
            ExprKind::Name(path) if WRAPPING.contains(&path.last.name.as_str()) => handed,
            _ => Sources::new(),
        }
    }

    /// Visits a callee if it is handed a function, may return one, or leads to a call of one.
    fn enter(&mut self, call: &'a Expr, callee: &Instance, values: &[Sources]) -> Sources {
        let decl = self.flow.index.decl(callee.function);
        let returns = decl.function().map(|function| &function.returns);
        let may_return = returns.is_some_and(|ty| !matches!(ty, Type::Void) && !is_plain_data(ty))
            && decl.span.end - decl.span.start <= LONGEST_ACCESSOR;
        let is_relay = self.flow.relays.contains(&callee.function);
        if !may_return && !is_relay && !values.iter().any(has_function) {
            return Sources::new();
        }
        let outcome = self.flow.visit(callee, values.to_vec());
        for inner in outcome.calls.iter().filter(|inner| is_relay && inner.relays.len() < super::MOST_RELAYS) {
            let relays = std::iter::once(callee.function).chain(inner.relays.iter().copied()).collect();
            self.outcome.calls.push(IndirectCall { call, relays, ..inner.clone() });
        }
        outcome.result.clone()
    }
}
