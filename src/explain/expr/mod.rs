//! The expressions that formulas are made of. Equal expressions have one [`Id`], and each is simplified as it is made.
//!
//! Integers are polynomials that never overflow: where the source relies on wrapping around, an [`Op::Wrap`] says so.

mod evaluate;
mod integer;
mod logic;
mod node;
mod rewrite;

use std::hash::{BuildHasher, Hasher};
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};
use ustr::Ustr;

pub use evaluate::{Evaluator, Memory, Number, Values};
use integer::Proof;
pub use integer::{Term, Terms};
pub use node::*;
pub use rewrite::Memo;

use crate::model::Formula;

/// So many terms of a polynomial cost as much as one expression.
const CHEAP_TERMS: usize = 8;
/// Most kernels make fewer expressions.
const USUAL_COUNT: usize = 800;

/// What an expression has somewhere in it.
pub mod has {
    pub const DATA: u8 = 1;
    pub const AT: u8 = 2;
    pub const UNKNOWN: u8 = 4;
    pub const FOLD: u8 = 8;
    pub const PARAMETER: u8 = 16;
    /// A size of the grid or of the block.
    pub const LAUNCH: u8 = 32;
    /// What has no formula, however the threads are laid out.
    pub const OPAQUE: u8 = 64;
}

struct Entry {
    node: Rc<Node>,
    hash: u64,
    kind: Kind,
    flags: u8,
    vars: SmallVec<[VarId; 6]>,
    /// That of its latest load.
    time: Time,
    depth: u32,
    /// That it is not negative: as it stands, and where all parameters are sizes.
    proofs: [Proof; 2],
}

pub struct Exprs {
    entries: Vec<Entry>,
    ids: HashTable<Id>,
    /// Each with the expression that is just that variable, once there is one.
    vars: Vec<(Var, Option<Id>)>,
    var_ids: FxHashMap<Var, VarId>,
    integers: FxHashMap<i64, Id>,
    /// What operations on one or two operands have come to.
    results: FxHashMap<(Op, Id, Id), Id>,
    /// How deep the deepest expression nests.
    pub depth: u32,
    /// How often an expression may still be made, or found again.
    work_left: usize,
    /// They only have to say what each value is computed from.
    pub is_rough: bool,
}

impl Exprs {
    pub const ZERO: Id = 0;
    pub const ONE: Id = 1;
    pub const UNDEFINED: Id = 2;

    pub fn new(work_left: usize) -> Self {
        let mut exprs = Self {
            entries: Vec::with_capacity(USUAL_COUNT),
            ids: HashTable::with_capacity(USUAL_COUNT),
            vars: Vec::new(),
            var_ids: FxHashMap::default(),
            integers: FxHashMap::default(),
            results: FxHashMap::with_capacity_and_hasher(USUAL_COUNT, FxBuildHasher),
            depth: 0,
            work_left,
            is_rough: false,
        };
        exprs.int(0);
        exprs.int(1);
        exprs.intern(Node::Undefined);
        exprs
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }
    pub fn node(&self, id: Id) -> &Node {
        &self.entries[id as usize].node
    }
    /// The node, while more are made.
    pub fn get(&self, id: Id) -> Rc<Node> {
        self.entries[id as usize].node.clone()
    }
    pub fn kind(&self, id: Id) -> Kind {
        self.entries[id as usize].kind
    }
    pub fn is_real(&self, id: Id) -> bool {
        self.kind(id) == Kind::Real
    }
    pub fn has(&self, id: Id, flags: u8) -> bool {
        self.entries[id as usize].flags & flags != 0
    }
    pub fn time(&self, id: Id) -> Time {
        self.entries[id as usize].time
    }
    /// Its free variables.
    pub fn vars_in(&self, id: Id) -> &[VarId] {
        &self.entries[id as usize].vars
    }
    pub fn mentions(&self, id: Id, var: VarId) -> bool {
        self.vars_in(id).contains(&var)
    }
    pub fn mentions_any(&self, id: Id, vars: &[VarId]) -> bool {
        vars.iter().any(|&var| self.mentions(id, var))
    }
    /// Whether the launch alone decides it.
    pub fn is_fixed(&self, id: Id) -> bool {
        self.vars_in(id).is_empty() && self.is_index(id)
    }
    /// Whether the launch and its variables do.
    pub fn is_index(&self, id: Id) -> bool {
        !self.has(id, has::DATA | has::UNKNOWN | has::FOLD | has::AT)
    }
    pub fn var_count(&self) -> usize {
        self.vars.len()
    }
    pub fn var(&self, var: VarId) -> Var {
        self.vars[var as usize].0
    }
    pub fn id_of(&self, var: VarId) -> Option<Id> {
        self.vars[var as usize].1
    }

    pub fn applied(&self, id: Id, op: Op) -> Option<&[Id]> {
        match self.node(id) {
            Node::Apply(own, operands) if *own == op => Some(operands),
            _ => None,
        }
    }

    /// Lets it make so many more expressions. One more unwinds to [`within_budget`].
    pub fn allow(&mut self, work: usize) {
        self.work_left = work;
    }

    pub fn work_left(&self) -> usize {
        self.work_left
    }

    pub fn spend(&mut self, work: usize) {
        self.work_left = self.work_left.checked_sub(work).unwrap_or_else(|| std::panic::resume_unwind(Box::new(Spent)));
    }

    /// The result of an operation, which `work` finds the first time.
    fn memoised(&mut self, key: (Op, Id, Id), work: impl FnOnce(&mut Self) -> Id) -> Id {
        if let Some(&known) = self.results.get(&key) {
            self.spend(1);
            return known;
        }
        let result = work(self);
        self.results.insert(key, result);
        result
    }

    pub fn intern(&mut self, node: Node) -> Id {
        if let Node::Polynomial(terms) = &node {
            return self.intern_polynomial(terms);
        }
        self.spend(1);
        let hash = FxBuildHasher.hash_one(&node);
        self.ids.find(hash, |&id| *self.node(id) == node).copied().unwrap_or_else(|| self.added_node(node, hash))
    }

    fn intern_polynomial(&mut self, terms: &[Term]) -> Id {
        self.spend(1 + terms.len() / CHEAP_TERMS);
        let is_it = |&id: &Id| matches!(self.node(id), Node::Polynomial(own) if own == terms);
        let hash = hash_of(terms);
        self.ids.find(hash, is_it).copied().unwrap_or_else(|| self.added_node(Node::Polynomial(terms.into()), hash))
    }

    fn added_node(&mut self, node: Node, hash: u64) -> Id {
        let id = self.entries.len() as Id;
        let (mut vars, mut flags, mut time, mut depth) = (SmallVec::<[VarId; 6]>::new(), 0, 0, 0);
        node.for_operands(|operand| {
            let operand = &self.entries[operand as usize];
            for var in &operand.vars {
                if !vars.contains(var) {
                    vars.push(*var);
                }
            }
            (flags, time, depth) = (flags | operand.flags, time.max(operand.time), depth.max(operand.depth + 1));
        });
        if let Node::Var(var) = node {
            self.vars[var as usize].1 = Some(id);
        }
        let number = |id: Id| if self.is_real(id) { Kind::Real } else { Kind::Int };
        let kind = match &node {
            Node::Polynomial(_) | Node::Undefined => Kind::Int,
            Node::Real(_) => Kind::Real,
            Node::Symbol(Symbol::Present(_)) => Kind::Bool,
            Node::Symbol(Symbol::Parameter(_, scalar)) => {
                flags |= has::PARAMETER;
                Kind::of(*scalar)
            }
            Node::Symbol(_) => {
                flags |= has::LAUNCH;
                Kind::Int
            }
            Node::Var(var) => {
                vars.push(*var);
                if let Role::Carried(kind) = self.var(*var).role { kind } else { Kind::Int }
            }
            Node::Apply(op, operands) => match op {
                Op::NotNegative | Op::IsZero | Op::Less | Op::AtMost | Op::Equal | Op::Not | Op::And | Op::Or => {
                    Kind::Bool
                }
                Op::Math(Formula::IsNan | Formula::IsInf | Formula::IsFinite | Formula::SignBit) => Kind::Bool,
                Op::Select if operands[1..].iter().any(|&side| self.is_real(side)) => Kind::Real,
                Op::Select | Op::ToInt => Kind::Int,
                Op::ToReal => Kind::Real,
                _ => number(operands[0]),
            },
            Node::Load { time: own, kind, .. } => {
                (flags, time) = (flags | has::DATA, time.max(*own));
                *kind
            }
            Node::Fold(_, domain, body) => {
                vars.retain(|var| !domain.vars.contains(var));
                flags |= has::FOLD;
                number(*body)
            }
            Node::Ranged(_, clauses, body) => {
                vars.retain(|var| {
                    !clauses.iter().any(|clause| matches!(clause, Clause::For { var: own, .. } if own == var))
                });
                flags |= has::FOLD;
                number(*body)
            }
            Node::At(value, others) => {
                vars = self
                    .vars_in(*value)
                    .iter()
                    .copied()
                    .filter(|var| others.iter().all(|other| other.0 != *var))
                    .collect();
                vars.extend(others.iter().flat_map(|other| self.vars_in(other.1)).copied());
                flags |= has::AT;
                self.kind(*value)
            }
            Node::Unknown(_, _, kind) => {
                flags |= has::UNKNOWN;
                *kind
            }
            Node::Named(_, kind) => {
                flags |= has::DATA;
                *kind
            }
        };
        flags |= if matches!(node, Node::Undefined) { has::UNKNOWN } else { 0 };
        vars.sort_unstable();
        vars.dedup();
        let node = Rc::new(node);
        self.ids.insert_unique(hash, id, |&other| self.entries[other as usize].hash);
        self.depth = self.depth.max(depth);
        let proofs = [Proof::LongerThan(0); 2];
        self.entries.push(Entry { node, hash, kind, flags, vars, time, depth, proofs });
        id
    }

    pub fn declare(&mut self, var: Var) -> VarId {
        *self.var_ids.entry(var).or_insert_with(|| {
            self.vars.push((var, None));
            self.vars.len() as VarId - 1
        })
    }

    pub fn variable(&mut self, var: VarId) -> Id {
        if self.var(var).extent == Some(Self::ONE) { Self::ZERO } else { self.intern(Node::Var(var)) }
    }

    /// A variable like another, which is none of some.
    pub fn twin(&mut self, mut var: VarId, taken: &[VarId]) -> VarId {
        loop {
            let like = self.var(var);
            var = self.declare(Var { key: like.key.wrapping_add(1 << 48), ..like });
            if !taken.contains(&var) {
                return var;
            }
        }
    }

    pub fn real(&mut self, value: f64) -> Id {
        self.intern(Node::Real(value.to_bits()))
    }

    pub fn real_value(&self, id: Id) -> Option<f64> {
        if let Node::Real(bits) = self.node(id) { Some(f64::from_bits(*bits)) } else { None }
    }

    /// What has no formula.
    pub fn unknown(&mut self, why: &str, from: Vec<Id>, kind: Kind) -> Id {
        let id = self.unresolved(why, from, kind);
        self.entries[id as usize].flags |= has::OPAQUE;
        id
    }

    /// A value that is read as another type, or an address that leads nowhere. In rough expressions, they may be to blame.
    pub fn misread(&mut self, why: &str, from: Vec<Id>, kind: Kind) -> Id {
        if self.is_rough { self.unresolved(why, from, kind) } else { self.unknown(why, from, kind) }
    }

    /// What may have one where the block is known, or in the threads that come to use it.
    pub fn unresolved(&mut self, why: &str, from: Vec<Id>, kind: Kind) -> Id {
        self.intern(Node::Unknown(why.into(), from.into(), kind))
    }

    /// Why an expression has no formula, if it has an unknown of some `kind`.
    pub fn obstacle(&self, mut id: Id, kind: u8) -> Option<Ustr> {
        while self.has(id, kind) {
            let inner = self
                .node(id)
                .operands()
                .into_iter()
                .find(|&operand| self.has(operand, kind) && operand != Self::UNDEFINED);
            match (self.node(id), inner) {
                (_, Some(inner)) => id = inner,
                (Node::Unknown(why, ..), _) => return Some(*why),
                _ => return Some("it uses a value that was never set".into()),
            }
        }
        None
    }

    /// Some expressions and all their parts, each once.
    pub fn parts(&self, roots: impl IntoIterator<Item = Id>) -> Vec<Id> {
        self.parts_where(roots, |_| true)
    }

    /// The same without those that fail a test, and without what only they lead to.
    pub fn parts_where(&self, roots: impl IntoIterator<Item = Id>, test: impl Fn(Id) -> bool) -> Vec<Id> {
        let (mut pending, mut all) = (Vec::from_iter(roots), Vec::new());
        pending.retain(|&id| test(id));
        // Operands come before their expressions.
        let mut seen = FixedBitSet::with_capacity(pending.iter().max().map_or(0, |&last| last as usize + 1));
        while let Some(id) = pending.pop() {
            if !seen.put(id as usize) {
                all.push(id);
                self.node(id).for_operands(|operand| pending.extend(test(operand).then_some(operand)));
            }
        }
        all
    }

    pub fn apply(&mut self, op: Op, operands: &[Id]) -> Id {
        let are_reals = operands.iter().all(|&operand| self.real_value(operand).is_some());
        match (op, operands) {
            (Op::Combine(combine), &[a, b]) => return self.combine(combine, a, b),
            (Op::Quotient, &[a, b]) => return self.quotient(a, b),
            (Op::Remainder, &[a, b]) => return self.remainder(a, b),
            (Op::Select, &[test, yes, no]) => return self.select(test, yes, no),
            (Op::And, _) => return self.all(operands),
            (Op::Or, _) => return self.any(operands),
            (Op::Not, &[test]) => return self.not(test),
            (Op::NotNegative, &[sum]) => return self.not_negative(sum),
            (Op::IsZero, &[sum]) => return self.is_zero(sum),
            (Op::Sub, &[a, b]) if self.real_value(b) == Some(0.0) => return a,
            (Op::Sub, &[a, b]) if self.real_value(a) == Some(0.0) => return self.apply(Op::Neg, &[b]),
            (Op::Div, &[a, b]) if self.real_value(b) == Some(1.0) => return a,
            (Op::Neg, &[only]) if let Some(&[inner]) = self.applied(only, Op::Neg) => return inner,
            (Op::ToReal, &[only]) if self.is_real(only) || only == Self::UNDEFINED => return only,
            (Op::ToInt, &[only]) if let Some(&[inner]) = self.applied(only, Op::ToReal) => return inner,
            _ if let Some(simpler) = self.on_integers(op, operands) => return simpler,
            _ => {}
        }
        let is_constant =
            operands.iter().all(|&operand| self.constant(operand).is_some()) || are_reals && !matches!(op, Op::Math(_));
        let id = self.intern(Node::Apply(op, operands.into()));
        match is_constant.then(|| Evaluator::new(self, &Values::default()).number(id)).flatten() {
            Some(Number::Int(value)) => i64::try_from(value).map_or(id, |value| self.int(value)),
            Some(Number::Real(value)) => self.real(value),
            None => id,
        }
    }

    /// What changes nothing in a combination. For the maximum and the minimum of integers it is beyond any `int`.
    pub fn identity(&mut self, combine: Combine, is_real: bool) -> Id {
        match is_real {
            true => self.real([0.0, 1.0, f64::NEG_INFINITY, f64::INFINITY][combine as usize]),
            false => self.int([0, 1, i64::MIN, i64::MAX][combine as usize]),
        }
    }

    pub fn combine(&mut self, combine: Combine, a: Id, b: Id) -> Id {
        let is_real = self.is_real(a) || self.is_real(b);
        let (identity, is_extreme) = (self.identity(combine, is_real), matches!(combine, Combine::Max | Combine::Min));
        match combine {
            _ if a == identity => return b,
            _ if b == identity || is_extreme && a == b => return a,
            Combine::Sum if !is_real => return self.add(a, b),
            Combine::Product if !is_real => return self.mul(a, b),
            Combine::Sum if let Some(&[negated]) = self.applied(b, Op::Neg) => {
                return self.apply(Op::Sub, &[a, negated]);
            }
            Combine::Max | Combine::Min if !is_real => {
                for (large, small) in [(a, b), (b, a)] {
                    let lead = self.sub(large, small);
                    if self.is_natural(lead) {
                        return if combine == Combine::Max { large } else { small };
                    }
                }
            }
            _ if let Some((a, b)) = self.real_value(a).zip(self.real_value(b)) => {
                return self.real([a + b, a * b, a.max(b), a.min(b)][combine as usize]);
            }
            _ if is_extreme && self.operands_of(combine, b).contains(&a) => return b,
            _ => {}
        }
        self.intern(Node::Apply(Op::Combine(combine), smallvec![a, b]))
    }

    /// What an expression combines; or else itself.
    pub fn operands_of(&mut self, combine: Combine, id: Id) -> Vec<Id> {
        let (mut pending, mut all) = (vec![id], Vec::new());
        while let Some(id) = pending.pop() {
            match &*self.get(id) {
                Node::Apply(Op::Combine(own), operands) if *own == combine && all.len() + pending.len() < 4096 => {
                    pending.extend(operands.iter().rev())
                }
                Node::Polynomial(terms) if combine == Combine::Sum && terms.len() > 1 => {
                    all.extend(terms.iter().map(|term| self.polynomial(smallvec![*term])))
                }
                _ => all.push(id),
            }
        }
        all
    }

    pub fn combine_all(&mut self, combine: Combine, operands: &[Id], is_real: bool) -> Id {
        let identity = self.identity(combine, is_real);
        operands.iter().fold(identity, |all, &operand| self.combine(combine, all, operand))
    }

    pub fn fold(&mut self, combine: Combine, mut domain: Domain, body: Id) -> Id {
        let (identity, test) = (self.identity(combine, self.is_real(body)), self.all(&domain.guards));
        domain.vars.retain(|&var| self.var(var).extent != Some(Self::ONE));
        if domain.vars.is_empty() || test == Self::ZERO || body == identity {
            return self.select(test, body, identity);
        }
        domain.guards = self.conjuncts(test);
        self.intern(Node::Fold(combine, domain, body))
    }

    pub fn at(&mut self, value: Id, mut others: Vec<(VarId, Id)>) -> Id {
        others.retain(|&(var, other)| self.mentions(value, var) && *self.node(other) != Node::Var(var));
        if others.is_empty() { value } else { self.intern(Node::At(value, others)) }
    }
}

/// The derived hash would take their short lists for bytes.
fn hash_of(terms: &[Term]) -> u64 {
    let mut hasher = FxBuildHasher.build_hasher();
    for (factor, atoms) in terms {
        hasher.write_i64(*factor);
        atoms.iter().for_each(|&atom| hasher.write_u32(atom));
    }
    hasher.finish()
}

struct Spent;

/// Gives `work` up when its expressions have cost too much. Rewriting recurses too widely to ask at every step.
pub fn within_budget<T>(work: impl FnOnce() -> T) -> Option<T> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
        Ok(done) => Some(done),
        Err(why) if why.is::<Spent>() => None,
        Err(why) => std::panic::resume_unwind(why),
    }
}
