//! Which loads and operations go into a value or an address of a trace.

mod folds;
mod lengths;

pub use folds::{Fold, Registers};
pub use lengths::Scale;

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::machine::term::{self, Term, TermId};
use crate::machine::{Access, Op, StepKind, Trace, UNKNOWN};
use crate::model::Formula;
use crate::syntax::BinaryOp;

/// How many terms of one value are looked at, and how many wrappers of one term.
const MOST_TERMS: usize = 3000;
const DEEPEST: u32 = 12;
/// Most values have fewer.
const USUAL_TERMS: usize = 100;

impl Trace {
    /// Whether the data picks one of several stores, and all of them go to the same places.
    pub fn is_written_either_way(&self, index: u32) -> bool {
        /// How many steps before and after it the other stores are looked for.
        const NEARBY: usize = 24;
        let (step, is_write) = (&self.steps[index as usize], |access: &Access| self.sites[access.site].op == Op::Write);
        let Some(own) = self.access(index).filter(|own| step.sure != step.active && is_write(own)) else {
            return false;
        };
        let nearby = self.steps[(index as usize).saturating_sub(NEARBY)..].iter().take(2 * NEARBY);
        let alike = nearby.filter(|other| {
            let is_same = |access: &Access| is_write(access) && access.addresses == own.addresses;
            matches!(&other.kind, StepKind::Access(access) if is_same(access))
                && other.block == step.block
                && self.threads(other) == self.threads(step)
        });
        // Two paths that part at their last test come to the path before it.
        let mut paths: Vec<TermId> = alike.map(|other| other.path).collect();
        let way = |path| {
            if let Term::Path { outer, test, holds } = self.terms.get(path) { Some((outer, test, holds)) } else { None }
        };
        let count = paths.len();
        while let Some((outer, test, _)) = paths.iter().filter_map(|&path| way(path)).find(|&(outer, test, holds)| {
            !paths.contains(&outer) && paths.iter().any(|&other| way(other) == Some((outer, test, !holds)))
        }) {
            paths.retain(|&path| way(path).is_none_or(|own| (own.0, own.1) != (outer, test)));
            paths.push(outer);
        }
        let is_sure =
            |&path: &TermId| self.terms.tests_on(path, term::EVERYWHERE).iter().all(|test| !self.has_data(test.0));
        paths.len() < count && paths.iter().any(is_sure)
    }

    /// The terms that go into a value, nearest first: through shuffles, but not into the addresses of loads.
    fn ancestors(&self, value: TermId) -> impl Iterator<Item = (TermId, Term)> {
        let mut pending = VecDeque::with_capacity(USUAL_TERMS);
        let mut seen = FxHashSet::with_capacity_and_hasher(USUAL_TERMS, FxBuildHasher);
        pending.push_back(value);
        let next = move || {
            let id = pending.pop_front()?;
            let term = self.terms.get(id);
            let operands = match term {
                Term::Step(step, inner) if self.access(step).is_none() => [Some(inner), None, None],
                _ => term.operands(),
            };
            pending.extend(operands.into_iter().flatten().filter(|&operand| seen.insert(operand)));
            Some((id, term))
        };
        std::iter::from_fn(next).take(MOST_TERMS)
    }

    /// The steps whose loads go into a value, nearest first.
    pub fn load_steps_in(&self, value: TermId) -> impl Iterator<Item = u32> {
        self.load_steps_near(value, MOST_TERMS)
    }

    /// Those among so many of its nearest terms.
    pub fn load_steps_near(&self, value: TermId, terms: usize) -> impl Iterator<Item = u32> {
        let load = |(_, term)| if let Term::Step(step, _) = term { self.access(step).map(|_| step) } else { None };
        self.ancestors(value).take(terms).filter_map(load)
    }

    /// The sites of those steps.
    pub fn loads_in(&self, value: TermId) -> BTreeSet<usize> {
        self.load_steps_in(value).filter_map(|step| Some(self.access(step)?.site)).collect()
    }

    /// Without what only says in which variable a value was kept.
    pub(in crate::kernel) fn bare(&self, mut id: TermId) -> TermId {
        while let Term::Element(_, inner, _) | Term::Partly { new: inner, .. } = self.terms.get(id) {
            id = inner;
        }
        id
    }

    /// Whether a value is only ever a load, or a constant in its place.
    pub fn is_copy(&self, value: TermId) -> bool {
        self.is_moved(value, DEEPEST) && self.load_steps_in(value).next().is_some()
    }

    fn is_moved(&self, id: TermId, depth: u32) -> bool {
        let both = |a, b| depth > 0 && self.is_moved(a, depth / 2) && self.is_moved(b, depth / 2);
        match self.terms.get(id) {
            Term::Step(step, _) => self.access(step).is_some(),
            Term::Const(_) | Term::Name(..) => true,
            Term::Element(_, inner, _) => self.is_moved(inner, depth),
            Term::Partly { new, old, .. } => both(new, old),
            Term::Choice(test, a, b) => self.terms.flags(test) & term::DATA == 0 && both(a, b),
            _ => false,
        }
    }

    /// Whether an address takes a loaded number for an integer as it is.
    pub fn truncates_load(&self, address: TermId) -> bool {
        let is_load = |id: TermId| matches!(self.terms.get(self.bare(id)), Term::Step(..));
        let is_sum =
            |term| matches!(term, Term::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) if is_load(a) || is_load(b));
        let is_function =
            |term| matches!(term, Term::Math(Formula::Floor | Formula::Round | Formula::Ceil | Formula::Nearest, ..));
        !self.ancestors(address).any(|(_, term)| is_sum(term) || is_function(term))
    }

    /// Whether some term that passes a test goes into a value.
    pub fn is_made_of(&self, value: TermId, test: impl Fn(Term) -> bool) -> bool {
        self.ancestors(value).any(|(_, term)| test(term))
    }

    /// Whether a value comes from loads by operations that have no formula, and by no product that has one.
    pub fn is_opaque(&self, value: TermId) -> bool {
        let is_product =
            |term| matches!(term, Term::Binary(BinaryOp::Mul, a, b) if self.has_data(a) && self.has_data(b));
        self.ancestors(value).any(|(_, term)| matches!(term, Term::Join(..)))
            && !self.ancestors(value).any(|(_, term)| is_product(term))
    }

    /// For an address in a texture that is an image: the column and the row that each thread's coordinates lie in.
    pub fn texels(&self, address: TermId) -> Option<impl Fn(usize) -> Option<[i64; 2]>> {
        let [x, y] = self.ancestors(address).find_map(|(id, _)| self.terms.fetch(id))?;
        let whole = |bits: i64| (bits != UNKNOWN).then(|| i64::from(f64::from_bits(bits as u64).floor() as i32));
        Some(move |thread: usize| Some([whole(x.get(thread))?, whole(y.get(thread))?]))
    }

    /// Whether a term depends on what arrays hold.
    pub fn has_data(&self, id: TermId) -> bool {
        self.terms.flags(id) & term::DATA != 0
    }

    /// Whether a term depends on the size of the grid.
    pub fn has_grid_size(&self, id: TermId) -> bool {
        self.terms.flags(id) & term::GRID_SIZE != 0
    }

    /// Whether an address divides what is loaded, so that near values lead to one place.
    pub fn divides_data(&self, address: TermId) -> bool {
        let divides = |term| matches!(term, Term::Binary(BinaryOp::Div | BinaryOp::Shr, a, _) if self.terms.flags(a) & term::DATA != 0);
        self.ancestors(address).any(|(_, term)| divides(term))
    }

    /// Whether an exclusive or goes into an address.
    pub fn flips_bits(&self, address: TermId) -> bool {
        self.ancestors(address).any(|(_, term)| matches!(term, Term::Binary(BinaryOp::BitXor, ..)))
    }
}
