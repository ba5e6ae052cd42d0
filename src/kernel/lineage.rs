//! What a value was computed from: which loads, by which operation, and with which of the source's names.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::FxHashSet;
use ustr::Ustr;

use crate::machine::term::{self, Coordinate, Term, TermId};
use crate::machine::{Access, Op, StepKind, Trace, UNKNOWN};
use crate::model::Formula;
use crate::syntax::BinaryOp;

/// How many terms of one value are looked at, and how many wrappers of one term.
const MOST_TERMS: usize = 3000;
const DEEPEST: u32 = 12;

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

/// A part of an address that is a product: how many bytes it comes to, and the names among its fixed factors.
#[derive(Debug, Clone, PartialEq)]
pub struct Scale {
    pub bytes: i64,
    pub names: Vec<(String, i64)>,
    /// Whether its other factors tell blocks apart, and whether threads.
    pub by_block: bool,
    pub by_thread: bool,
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
        let (mut pending, mut seen) = (VecDeque::from([value]), FxHashSet::default());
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
        let load = |(_, term)| if let Term::Step(step, _) = term { self.access(step).map(|_| step) } else { None };
        self.ancestors(value).filter_map(load)
    }

    /// The sites of those steps.
    pub fn loads_in(&self, value: TermId) -> BTreeSet<usize> {
        self.load_steps_in(value).filter_map(|step| Some(self.access(step)?.site)).collect()
    }

    /// Without what only says in which variable a value was kept.
    pub(super) fn bare(&self, mut id: TermId) -> TermId {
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

    fn name_of(&self, term: Term) -> Option<(String, i64)> {
        match term {
            Term::Name(name, value) => Some((name.to_string(), value)),
            Term::Coordinate(which @ (Coordinate::BlockDim | Coordinate::GridDim), axis) => {
                let dims = if which == Coordinate::BlockDim { self.block } else { self.grid };
                Some((
                    format!("{}.{}", which.name(), ["x", "y", "z"][usize::from(axis)]),
                    dims.0[usize::from(axis)].into(),
                ))
            }
            _ => None,
        }
    }

    /// The parameters, named constants and launch sizes in a term, with their values.
    pub fn names_in(&self, id: TermId) -> Vec<(String, i64)> {
        self.ancestors(id).filter_map(|(_, term)| self.name_of(term)).collect()
    }

    /// Those that it adds up or compares: they are lengths, where a factor or a divisor need not be one.
    pub fn lengths_in(&self, id: TermId) -> Vec<(String, i64)> {
        let (mut pending, mut seen, mut names) = (VecDeque::from([id]), FxHashSet::default(), Vec::new());
        while let Some(term) = pending.pop_front().map(|id| self.terms.get(id)).filter(|_| seen.len() < MOST_TERMS) {
            names.extend(self.name_of(term));
            if !matches!(term, Term::Binary(BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem, ..)) {
                pending.extend(term.operands().into_iter().flatten().filter(|&operand| seen.insert(operand)));
            }
        }
        names
    }

    /// The products that an address adds up, where they have a name in them.
    pub fn scales_in(&self, address: TermId) -> Vec<Scale> {
        let (mut pending, mut scales) =
            (vec![(address, Scale { bytes: 1, names: Vec::new(), by_block: false, by_thread: false })], Vec::new());
        for _ in 0..MOST_TERMS / 10 {
            let Some((id, mut scale)) = pending.pop() else { break };
            match self.terms.get(id) {
                Term::Offset(base, index, stride) => {
                    pending.push((base, scale.clone()));
                    pending.push((index, Scale { bytes: scale.bytes.saturating_mul(stride), ..scale }));
                }
                Term::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) => pending.extend([(a, scale.clone()), (b, scale)]),
                Term::Carried(_, inner) | Term::Variable(_, inner) | Term::Partly { new: inner, .. } => {
                    pending.push((inner, scale))
                }
                Term::Math(Formula::Min | Formula::Max, a, b) => pending.extend([(a, scale.clone()), (b, scale)]),
                _ => {
                    let varying = self.factors(id, &mut scale, DEEPEST);
                    let flags = self.terms.flags(id);
                    (scale.by_block, scale.by_thread) = (flags & term::BLOCK != 0, flags & term::THREAD != 0);
                    match varying[..] {
                        [only] if only != id => pending.push((only, scale)),
                        _ if scale.names.is_empty() || scales.contains(&scale) => {}
                        _ => scales.push(scale),
                    }
                }
            }
        }
        scales
    }

    /// The size of the elements in which an address first moves on from its array's start.
    pub fn first_stride(&self, address: TermId) -> Option<i64> {
        let inward = |&id: &TermId| match self.terms.get(self.bare(id)) {
            Term::Offset(inner, ..) | Term::Carried(_, inner) | Term::Variable(_, inner) => Some(inner),
            _ => None,
        };
        let stride = |id| if let Term::Offset(_, _, stride @ 1..) = self.terms.get(id) { Some(stride) } else { None };
        std::iter::successors(Some(self.bare(address)), |id| Some(self.bare(inward(id)?))).filter_map(stride).last()
    }

    /// Takes a product's names and numbers into `scale`, and returns its other factors.
    fn factors(&self, id: TermId, scale: &mut Scale, depth: u32) -> Vec<TermId> {
        let term = self.terms.get(id);
        let value = match (term, self.name_of(term)) {
            (Term::Binary(BinaryOp::Mul, a, b), _) if depth > 0 => {
                return [self.factors(a, scale, depth - 1), self.factors(b, scale, depth - 1)].concat();
            }
            (Term::Const(value), _) => value,
            (_, Some((name, value))) => {
                scale.names.push((name, value));
                value
            }
            _ => return vec![id],
        };
        scale.bytes = scale.bytes.saturating_mul(value);
        Vec::new()
    }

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

    /// For each shuffle, by its step: the value that it exchanges, and how a lane combines its own with the one it gets,
    /// if that is the same wherever it does.
    pub fn shuffles(&self) -> BTreeMap<u32, (TermId, Option<Fold>)> {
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
        for id in 0..self.terms.next() {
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

    /// Whether some term that passes a test goes into a value.
    pub fn is_made_of(&self, value: TermId, test: impl Fn(Term) -> bool) -> bool {
        self.ancestors(value).any(|(_, term)| test(term))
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

    /// Without the variables that it has been kept in.
    fn unnamed(&self, id: TermId) -> TermId {
        match self.terms.get(self.bare(id)) {
            Term::Variable(_, inner) | Term::Carried(_, inner) => self.unnamed(inner),
            _ => self.bare(id),
        }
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
