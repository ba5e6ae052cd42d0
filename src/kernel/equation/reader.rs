//! Follows a value back through a trace, across threads and memory, and makes an expression of it.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use ustr::Ustr;

use super::expression::{Expressions, Id, Instance, Node};
use crate::kernel::Fold;
use crate::machine::term::{self, Term, TermId};
use crate::machine::{Op, Site, Space, StepKind, Trace};
use crate::model::{Collective, Formula, Math};
use crate::source::Span;
use crate::syntax::BinaryOp;

/// How many values are followed; the rest are unknown.
const MOST_VALUES: usize = 12_000;

/// A term as one thread has it, and the byte that is meant where it is a vector.
type Value = (TermId, usize, u32);

/// How the source speaks of a value.
#[derive(Default, Clone, Copy)]
pub struct Label {
    pub variable: Option<Ustr>,
    /// The outermost call whose result it is.
    pub call: Option<Span>,
}

pub struct Reader<'t> {
    trace: &'t Trace,
    block: u32,
    pub expressions: Expressions,
    pub labels: FxHashMap<Id, Label>,
    read: FxHashMap<Value, Id>,
    /// The values that were taken out of a struct.
    members: FxHashSet<Id>,
    /// For each array: the block's steps that change it, in order.
    changes: Vec<Vec<u32>>,
}

impl<'t> Reader<'t> {
    pub fn new(trace: &'t Trace, block: u32) -> Self {
        let mut changes = vec![Vec::new(); trace.arrays.len()];
        for (index, _, access) in trace.accesses().filter(|entry| entry.1.block == block) {
            let site = &trace.sites[access.site];
            changes[site.array].extend((site.op != Op::Read).then_some(index));
        }
        let source = |site: &Site| (site.array, site.size > trace.arrays[site.array].element_size.max(1));
        let expressions = Expressions::new(trace.sites.iter().map(source).collect());
        let (labels, read, members) = Default::default();
        Self { trace, block, expressions, labels, read, members, changes }
    }

    pub fn expression(&mut self, term: TermId, thread: usize) -> Id {
        // A long loop makes a chain too deep to recurse on.
        let mut pending = vec![((term, thread, 0), None::<SmallVec<[Value; 3]>>)];
        while let Some((value, inputs)) = pending.pop() {
            match inputs {
                None if self.read.contains_key(&value) => {}
                None if self.read.len() + pending.len() > MOST_VALUES => {
                    let unknown = self.expressions.unknown();
                    self.read.insert(value, unknown);
                }
                None => {
                    let inputs = self.inputs(value, value.0 == term);
                    pending.push((value, Some(inputs.clone())));
                    pending.extend(inputs.into_iter().map(|input| (input, None)));
                }
                Some(inputs) => {
                    let operands: SmallVec<[Id; 3]> = inputs.iter().map(|input| self.read[input]).collect();
                    let id = self.build(value, &inputs, &operands);
                    self.label(id, value.0);
                    self.members.extend(self.trace.terms.member(value.0).map(|_| id));
                    self.read.insert(value, id);
                }
            }
        }
        let id = self.read[&(term, thread, 0)];
        // A variable that is stored in every iteration holds what the iterations so far have made.
        self.trace.terms.variable(term).map_or(id, |name| self.expressions.closed(name, id))
    }

    /// Whether a load is of one member of its element.
    pub fn is_member(&self, load: Id) -> bool {
        let Node::Load(site, ..) = self.expressions.get(load) else { return false };
        let site = &self.trace.sites[site];
        self.members.contains(&load) || site.size < self.trace.arrays[site.array].element_size
    }

    /// Whether the block ever changes a byte of an array.
    pub fn is_changed(&self, array: usize, byte: i64) -> bool {
        self.changes[array].iter().any(|&step| {
            let size = self.trace.access(step).map_or(0, |store| i64::from(store.size));
            self.trace
                .touches_of(step)
                .filter_map(|touch| touch.offset)
                .any(|start| (start..start + size).contains(&byte))
        })
    }

    fn label(&mut self, id: Id, term: TermId) {
        let terms = &self.trace.terms;
        let at_end = if let Term::Variable(name, _) = terms.get(term) { Some(name) } else { None };
        let (variable, call) = (terms.variable(term).or(at_end.filter(|name| !name.is_empty())), terms.call(term));
        if (variable.is_some() || call.is_some()) && (self.expressions.has_load(id) || self.expressions.size(id) > 1) {
            let label = self.labels.entry(id).or_default();
            *label = Label { variable: variable.or(label.variable), call: call.or(label.call) };
        }
    }

    /// Whether no load goes into a term, and the source has a name for it.
    fn fixed_name(&self, id: TermId) -> Option<Ustr> {
        let terms = &self.trace.terms;
        let is_plain = matches!(terms.get(id), Term::Step(..) | Term::Const(_) | Term::Carried(..) | Term::Name(..));
        terms.variable(id).filter(|_| terms.flags(id) & term::DATA == 0 && !is_plain)
    }

    /// The value that the block last stored where a thread loads.
    fn stored(&self, step: u32, thread: usize) -> Option<Value> {
        let (trace, load) = (self.trace, self.trace.access(step)?);
        let (at, changes) = (load.offset(thread)?, &self.changes[trace.sites[load.site].array]);
        for &index in changes[..changes.partition_point(|&change| change < step)].iter().rev() {
            let (own, store) = (&trace.steps[index as usize], trace.access(index)?);
            let (low, high) = store.bounds(trace.threads(own))?;
            let covers = |start: i64| (start..start + i64::from(store.size)).contains(&at);
            let writes = |&writer: &usize| trace.threads(own).has(writer) && store.offset(writer).is_some_and(covers);
            let writers = std::iter::once(thread).chain(trace.threads(own).iter());
            if (low..high + i64::from(store.size)).contains(&at)
                && let Some(writer) = writers.into_iter().find(writes)
            {
                let is_sure = trace.sites[store.site].op == Op::Write && trace.terms.mask(own.sure).has(writer);
                return Some((store.value.filter(|_| is_sure)?, writer, 0));
            }
        }
        None
    }

    fn inputs(&self, (id, thread, byte): Value, is_root: bool) -> SmallVec<[Value; 3]> {
        let (terms, byte) = (&self.trace.terms, self.trace.terms.member(id).map_or(byte, |member| member.1));
        let own = |operand: TermId| (operand, thread, byte);
        if let Some((whole, _)) = terms.member(id) {
            return smallvec![own(whole)];
        }
        match terms.get(id) {
            _ if !is_root && self.fixed_name(id).is_some() => smallvec![],
            _ if let Some((_, operands)) = terms.applied(id) => operands.into_iter().flatten().map(own).collect(),
            Term::Step(step, inner) => match &self.trace.steps[step as usize].kind {
                _ if self.trace.steps[step as usize].block != self.block => smallvec![],
                StepKind::Exchange { from, .. } => {
                    let from = usize::try_from(from.get(thread)).ok();
                    from.filter(|&from| from < self.trace.block.count() as usize).map(|from| (inner, from, byte))
                }
                .into_iter()
                .collect(),
                StepKind::Collective { .. } => smallvec![own(inner)],
                _ => self.stored(step, thread).into_iter().collect(),
            },
            Term::Partly { new, old, mask, .. } => smallvec![own(if terms.mask(mask).has(thread) { new } else { old })],
            Term::Either(_, a, b) => [a, b].into_iter().chain(terms.decision(id)).map(own).collect(),
            Term::Join(a, b) if a == b => smallvec![],
            Term::Offset(..) => smallvec![],
            term => term.operands().into_iter().flatten().map(own).collect(),
        }
    }

    fn build(&mut self, (id, thread, byte): Value, inputs: &[Value], operands: &[Id]) -> Id {
        let (trace, fixed) = (self.trace, self.fixed_name(id));
        let all = &mut self.expressions;
        let node = match (trace.terms.get(id), operands) {
            // Term 0 was never assigned.
            _ if id == 0 => return all.unknown(),
            (_, &[whole]) if trace.terms.member(id).is_some() => return whole,
            (_, []) if let Some(name) = fixed => Node::Name(name),
            (_, [_, ..]) if let Some((name, _)) = trace.terms.applied(id) => {
                return self.applied(Math::meaning(&name), name, operands);
            }
            (Term::Const(bits), _) => return all.constant(number(bits)),
            (Term::Name(name, bits), _) => Node::Number(number(bits).to_bits(), name),
            (Term::Coordinate(which, axis), _) => {
                Node::Name(format!("{}.{}", which.name(), ["x", "y", "z"][usize::from(axis)]).as_str().into())
            }
            (Term::Step(step, _), _) => match (&trace.steps[step as usize].kind, operands.first().copied()) {
                (StepKind::Access(access), _) if trace.sites[access.site].op == Op::Atomic => return all.unknown(),
                (StepKind::Access(access), held) => {
                    let site = &trace.sites[access.site];
                    let is_own = inputs.first().is_some_and(|stored| stored.1 == thread);
                    match held.filter(|&held| !all.is_unknown(held)) {
                        Some(held) if is_own && access.size <= 8 || all.is_total(held) => return held,
                        // What was there before the kernel must not be taken for what the kernel has put there.
                        None if held.is_some() && trace.arrays[site.array].space != Space::Shared => {
                            return all.unknown();
                        }
                        held => {
                            // The source may load a value once to compare it and again to keep it.
                            let is_same = |other: &Site| {
                                (other.array, other.op, &other.text) == (site.array, site.op, &site.text)
                            };
                            let first = trace.sites.iter().position(is_same).filter(|_| !site.text.is_empty());
                            let at = access.offset(thread).map(|at| Instance::At(at + i64::from(byte)));
                            Node::Load(
                                first.unwrap_or(access.site),
                                Some(at.unwrap_or(Instance::By(step, thread, byte))),
                                held,
                            )
                        }
                    }
                }
                (StepKind::Exchange { from, .. }, None) if from.get(thread) >= 0 => Node::Nothing,
                (StepKind::Exchange { .. }, Some(value)) if all.is_total(value) => return value,
                (StepKind::Exchange { .. }, Some(value)) => Node::Shuffled(value),
                (StepKind::Collective { kind: Collective::Exchange, .. }, Some(value)) => Node::Shuffled(value),
                (StepKind::Collective { kind, .. }, value) => Node::Call(kind.name().into(), [value, None, None]),
                _ => return all.unknown(),
            },
            (Term::Element(..) | Term::Partly { .. }, &[inner]) => return inner,
            (Term::Carried(induction, _), &[inner]) => {
                let own = &trace.terms.inductions[induction as usize];
                let is_first = inputs[0].0 == own.start;
                Node::Running(own.name, if is_first { inner } else { all.closed(own.name, inner) })
            }
            (Term::Variable(name, 0), _) => Node::Name(name),
            (Term::Variable(name, _), &[inner]) => return all.closed(name, inner),
            (Term::Binary(BinaryOp::Add, ..), &[a, b]) => return all.pair(Fold::Sum, a, b),
            (Term::Binary(BinaryOp::Mul, ..), &[a, b]) => return all.pair(Fold::Product, a, b),
            (Term::Binary(BinaryOp::Sub, ..), &[a, b]) => return all.difference(a, b),
            (Term::Binary(op, ..), &[a, b]) => Node::Binary(op, a, b),
            (Term::Math(formula, first, second), _) => {
                let name = formula.name().to_owned();
                let is_unary = first == second && !formula.is_binary();
                return self.applied(Some(formula), name.as_str().into(), &operands[..if is_unary { 1 } else { 2 }]);
            }
            (Term::Choice(..), &[test, a, b]) | (Term::Either(..), &[b, a, test]) => return all.choice(test, a, b),
            (Term::Either(..), &[a, b]) => return all.either(a, b),
            // The members of a vector, each made in the same way.
            (Term::Join(..), &[a, b]) if all.form(a) == all.form(b) && !all.is_unknown(a) => return a,
            _ if trace.terms.flags(id) & term::DATA == 0 => Node::Name("…".into()),
            _ => return all.unknown(),
        };
        all.add(node)
    }

    fn applied(&mut self, formula: Option<Formula>, name: Ustr, operands: &[Id]) -> Id {
        let all = &mut self.expressions;
        let node = match (formula, operands) {
            (Some(Formula::Convert | Formula::Bits | Formula::Exactly), &[only]) => return only,
            (Some(Formula::Convert), &[a, b]) if all.form(a) == all.form(b) => return a,
            (Some(Formula::Add), &[a, b]) => return all.pair(Fold::Sum, a, b),
            (Some(Formula::Mul), &[a, b]) => return all.pair(Fold::Product, a, b),
            (Some(Formula::Max), &[a, b]) => return all.pair(Fold::Max, a, b),
            (Some(Formula::Min), &[a, b]) => return all.pair(Fold::Min, a, b),
            (Some(Formula::Fma), &[a, b, c]) => {
                let product = all.pair(Fold::Product, a, b);
                return all.pair(Fold::Sum, c, product);
            }
            (Some(Formula::Sub), &[a, b]) => return all.difference(a, b),
            (Some(Formula::Sub), &[only]) => return all.negated(only),
            (Some(Formula::Div | Formula::FastDiv), &[a, b]) => Node::Binary(BinaryOp::Div, a, b),
            (Some(Formula::Rcp), &[only]) => Node::Binary(BinaryOp::Div, all.constant(1.0), only),
            _ => {
                let plain = formula.map(|formula| formula.name().to_owned());
                let name = plain.map_or(name, |plain| plain.as_str().into());
                Node::Call(name, [0, 1, 2].map(|at| operands.get(at).copied()))
            }
        };
        all.add(node)
    }
}

/// A term does not say whether its bits are those of a float, but no integer in a formula is that large.
fn number(bits: i64) -> f64 {
    if bits.unsigned_abs() >> 56 == 0 { bits as f64 } else { f64::from_bits(bits as u64) }
}
