//! By which operation a loop or a shuffle combines values, for the drawings of trees and tiles.

use std::collections::{BTreeMap, BTreeSet};

use ustr::Ustr;

use super::DEEPEST;
use crate::machine::term::{self, Term, TermId};
use crate::machine::{StepKind, Trace};
use crate::model::Formula;
use crate::syntax::BinaryOp;

/// How many values become one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fold {
    Sum,
    Product,
    Max,
    Min,
    /// A comparison keeps one of them.
    Choice,
    Other,
}

impl Fold {
    /// How mathematics writes it before its terms.
    pub fn sign(self) -> Option<&'static str> {
        match self {
            Self::Sum => Some("Σ"),
            Self::Product => Some("Π"),
            Self::Max => Some("max"),
            Self::Min => Some("min"),
            Self::Choice | Self::Other => None,
        }
    }
}

/// A thread's own variables on the way to a value.
#[derive(Default)]
pub struct Registers {
    /// Where products are added up.
    pub sum: Option<Ustr>,
    /// For each array, the array of registers that it is loaded into.
    pub loaded: BTreeMap<usize, Ustr>,
    /// The thread itself multiplies one load by another.
    pub multiplies: bool,
}

impl Trace {
    /// The operation at the top of a term, and its operands.
    fn operation(&self, id: TermId) -> Option<(Fold, TermId, TermId)> {
        Some(match self.terms.get(self.bare(id)) {
            Term::Binary(BinaryOp::Add, a, b) | Term::Math(Formula::Add, a, b) => (Fold::Sum, a, b),
            Term::Binary(BinaryOp::Mul, a, b) | Term::Math(Formula::Mul, a, b) => (Fold::Product, a, b),
            Term::Math(Formula::Max, a, b) => (Fold::Max, a, b),
            Term::Math(Formula::Min, a, b) => (Fold::Min, a, b),
            Term::Choice(_, a, b) | Term::Either(_, a, b) => (Fold::Choice, a, b),
            Term::Binary(_, a, b) | Term::Math(_, a, b) | Term::Join(a, b) => (Fold::Other, a, b),
            _ => return None,
        })
    }

    /// For each of a block's shuffles, by its step: the value that it exchanges, and how a lane combines its own with the one it gets,
    /// if that is the same wherever it does.
    pub fn shuffles(&self, block: u32) -> BTreeMap<u32, (TermId, Option<Fold>)> {
        let shuffle = |id: TermId| match self.terms.get(self.unnamed(id)) {
            Term::Step(step, inner) if matches!(self.steps[step as usize].kind, StepKind::Exchange { .. }) => {
                Some((step, inner))
            }
            _ => None,
        };
        // A value that is taken over where the other lane's key is greater goes with the maximum of those keys.
        let by_key = |id: TermId| match self.terms.get(self.terms.decision(id)?) {
            Term::Binary(BinaryOp::Gt | BinaryOp::Ge, key, _) => shuffle(key).map(|_| Fold::Max),
            Term::Binary(BinaryOp::Lt | BinaryOp::Le, key, _) => shuffle(key).map(|_| Fold::Min),
            _ => None,
        };
        let mut folds = BTreeMap::<u32, (TermId, Vec<Fold>)>::new();
        // Terms are made block after block.
        let block_of = |id| {
            if let Term::Step(step, _) = self.terms.get(id) {
                self.steps.get(step as usize).map(|step| step.block)
            } else {
                None
            }
        };
        let ids = (0..self.terms.next()).skip_while(|&id| block_of(id) != Some(block));
        for id in ids.take_while(|&id| block_of(id) <= Some(block)) {
            if let (Term::Step(..), Some((step, inner))) = (self.terms.get(id), shuffle(id)) {
                folds.entry(step).or_insert((inner, Vec::new()));
            }
            let is_comparison = matches!(
                self.terms.get(id),
                Term::Binary(BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge | BinaryOp::Eq, ..)
            );
            let Some((fold, a, b)) = self.operation(id).filter(|_| self.bare(id) == id && !is_comparison) else {
                continue;
            };
            let by_key = || by_key(id).filter(|_| fold == Fold::Choice && shuffle(b).is_some());
            let fold = self.extreme(id).or_else(by_key).unwrap_or(fold);
            for (got, own) in [(a, b), (b, a)] {
                if let Some((step, _)) = shuffle(got).filter(|&(_, sent)| self.unnamed(sent) == self.unnamed(own)) {
                    folds.entry(step).and_modify(|entry| entry.1.push(fold));
                }
            }
        }
        let agreed = |all: &[Fold]| {
            all.first().copied().filter(|&first| first != Fold::Other && all.iter().all(|&own| own == first))
        };
        folds.into_iter().map(|(step, (input, all))| (step, (input, agreed(&all)))).collect()
    }

    /// How a value combines what a step has loaded, as it is, with something else.
    pub fn fold_with(&self, value: TermId, load: u32) -> Option<Fold> {
        let (fold, a, b) = self.operation(self.unnamed(value))?;
        let is_load = |id: TermId| matches!(self.terms.get(self.unnamed(id)), Term::Step(step, _) if step == load);
        (is_load(a) || is_load(b)).then_some(fold)
    }

    /// What `a < b ? b : a` and the like come to.
    fn extreme(&self, id: TermId) -> Option<Fold> {
        let Term::Choice(test, yes, no) = self.terms.get(id) else { return None };
        let [greater, less] = match self.terms.get(self.unnamed(test)) {
            Term::Binary(BinaryOp::Gt | BinaryOp::Ge, a, b) => [a, b],
            Term::Binary(BinaryOp::Lt | BinaryOp::Le, a, b) => [b, a],
            _ => return None,
        };
        let [greater, less, yes, no] = [greater, less, yes, no].map(|id| self.unnamed(id));
        [([greater, less], Fold::Max), ([less, greater], Fold::Min)]
            .into_iter()
            .find(|own| own.0 == [yes, no])
            .map(|own| own.1)
    }

    /// Whether a value is a load as it is, or a constant where the data has no say in that.
    pub fn is_loaded(&self, id: TermId) -> bool {
        match self.terms.get(id) {
            Term::Element(_, inner, _) | Term::Variable(_, inner) | Term::Carried(_, inner) => self.is_loaded(inner),
            Term::Partly { new, old, .. } => self.is_loaded(new) && (self.has_data(new) || self.is_loaded(old)),
            Term::Step(step, _) => self.access(step).is_some(),
            Term::Choice(test, a, b) => !self.has_data(test) && self.is_loaded(a) && self.is_loaded(b),
            _ => !self.has_data(id),
        }
    }

    /// Without the variables that it has been kept in.
    fn unnamed(&self, id: TermId) -> TermId {
        match self.terms.get(self.bare(id)) {
            Term::Variable(_, inner) | Term::Carried(_, inner) => self.unnamed(inner),
            _ => self.bare(id),
        }
    }

    /// Whether a term is the variable `name` as an earlier iteration of a loop left it.
    fn is_running(&self, id: TermId, name: Ustr, depth: u32) -> bool {
        match self.terms.get(self.bare(id)) {
            Term::Carried(induction, _) => self.terms.inductions[induction as usize].name == name,
            Term::Variable(own, _) => own == name,
            Term::Join(a, b) if depth > 0 => self.is_running(a, name, depth / 2) || self.is_running(b, name, depth / 2),
            _ => false,
        }
    }

    /// What each iteration of a loop does to the variable `name`, whose value is `id`: the operation, the other operand,
    /// and whether the data decides if it happens.
    fn each_iteration(&self, id: TermId, name: Ustr, depth: u32) -> Option<(Fold, TermId, bool)> {
        let inward = |inner| self.each_iteration(inner, name, depth.checked_sub(1)?);
        if let Term::Carried(_, inner) | Term::Variable(_, inner) = self.terms.get(self.bare(id)) {
            return inward(inner);
        }
        let (fold, a, b) = self.operation(id)?;
        let other = match (self.is_running(a, name, DEEPEST), self.is_running(b, name, DEEPEST)) {
            (true, false) => b,
            (false, true) => a,
            (true, true) if fold == Fold::Other => return Some((fold, id, false)),
            _ if fold == Fold::Choice => {
                return inward(a).or_else(|| inward(b)).map(|iteration| (iteration.0, iteration.1, true));
            }
            // Several terms are added in one iteration.
            _ => return inward(a).filter(|inner| inner.0 == fold).map(|_| (fold, id, true)),
        };
        let guarded = (fold == Fold::Choice).then(|| inward(other)).flatten();
        Some(guarded.map_or((fold, other, fold == Fold::Choice), |iteration| (iteration.0, iteration.1, true)))
    }

    /// How a loop folds loads into a value, if one does, and the sites of those loads.
    pub fn fold_in(&self, value: TermId) -> Option<(Fold, BTreeSet<usize>)> {
        self.ancestors(value).find_map(|(id, term)| {
            let Term::Variable(name, _) = term else { return None };
            let (fold, operand, _) = self.each_iteration(id, name, DEEPEST)?;
            Some((fold, self.loads_in(operand))).filter(|found| !found.1.is_empty())
        })
    }

    pub fn registers_in(&self, value: TermId) -> Registers {
        let array_of = |id: TermId| match self.terms.get(self.bare(id)) {
            Term::Step(step, _) => Some(self.sites[self.access(step)?.site].array),
            _ => None,
        };
        let mut registers = Registers::default();
        for (id, term) in self.ancestors(value) {
            match (term, array_of(id)) {
                (Term::Element(name, ..), Some(array)) => _ = registers.loaded.entry(array).or_insert(name),
                (Term::Element(name, ..) | Term::Variable(name, _), None) if self.terms.flags(id) & term::DATA != 0 => {
                    registers.sum.get_or_insert(name);
                }
                (Term::Binary(BinaryOp::Mul, a, b) | Term::Math(Formula::Mul, a, b), _) => {
                    registers.multiplies |= array_of(a).is_some() && array_of(b).is_some();
                }
                _ => {}
            }
        }
        registers.loaded.retain(|_, name| !name.is_empty());
        registers
    }
}
