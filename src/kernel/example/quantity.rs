//! Integer expressions over a launcher's inputs, and the search for inputs that make them true.

use std::rc::Rc;

use crate::kernel::ir::Coordinate;
use crate::kernel::run::arith;
use crate::kernel::term::{Term, TermId, Terms};
use crate::model::Formula;
use crate::syntax::BinaryOp;

const LARGEST: usize = 300;
/// How far above its present value an input is tried.
const REACH: i64 = 4200;
/// How great an input may be made to meet a lower bound.
const FARTHEST: i64 = 20_000;

#[derive(Debug, Clone, PartialEq)]
pub enum Quantity {
    Const(i64),
    Input(usize),
    Binary(BinaryOp, Rc<[Quantity; 2]>),
    Choice(Rc<[Quantity; 3]>),
}

impl Quantity {
    pub fn with(self, op: BinaryOp, other: Self) -> Self {
        Self::Binary(op, Rc::new([self, other]))
    }

    pub fn multiple_of(self, divisor: Self) -> Self {
        self.with(BinaryOp::Rem, divisor).with(BinaryOp::Eq, Self::Const(0))
    }

    /// A term, as it is in the first thread of the first block. `outer` gives the parameters and the launch's sizes.
    pub fn of(terms: &Terms, id: TermId, outer: &dyn Fn(Term, u64) -> Option<Self>) -> Option<Self> {
        fn convert(
            terms: &Terms,
            id: TermId,
            outer: &dyn Fn(Term, u64) -> Option<Quantity>,
            size: &mut usize,
        ) -> Option<Quantity> {
            *size = size.checked_sub(1)?;
            let term = terms.get(id);
            let mut inner = |id| convert(terms, id, outer, size);
            // Terms have no types. No size is this large, so these are the bits of a float.
            let whole = |value: i64| {
                if value.unsigned_abs() >> 61 == 1 || value.unsigned_abs() >> 62 == 1 {
                    arith::float(value) as i64
                } else {
                    value
                }
            };
            Some(match term {
                _ if let Some(known) = outer(term, terms.flags(id)) => known,
                Term::Const(value) | Term::Name(_, value) => Quantity::Const(whole(value)),
                Term::Input(input) => Quantity::Input(input),
                Term::Coordinate(Coordinate::ThreadIdx | Coordinate::BlockIdx, _) => Quantity::Const(0),
                Term::Binary(op, left, right) => inner(left)?.with(op, inner(right)?),
                Term::Math(formula @ (Formula::Min | Formula::Max), left, right) => {
                    let (left, right) = (inner(left)?, inner(right)?);
                    let test = left
                        .clone()
                        .with(if formula == Formula::Min { BinaryOp::Lt } else { BinaryOp::Gt }, right.clone());
                    Quantity::Choice(Rc::new([test, left, right]))
                }
                Term::Choice(test, yes, no) => Quantity::Choice(Rc::new([inner(test)?, inner(yes)?, inner(no)?])),
                Term::Math(Formula::Convert | Formula::Trunc | Formula::Ceil | Formula::Floor, only, _)
                | Term::Partly { new: only, .. } => inner(only)?,
                Term::Carried(_, only) | Term::Variable(_, only) | Term::Element(_, only, _) => inner(only)?,
                _ => return None,
            })
        }
        convert(terms, id, outer, &mut LARGEST.clone())
    }

    pub fn value(&self, inputs: &[i64]) -> Option<i64> {
        use BinaryOp::*;
        let (op, a, b) = match self {
            Self::Const(value) => return Some(*value),
            Self::Input(input) => return Some(inputs[*input]),
            Self::Choice(parts) => return parts[if parts[0].value(inputs)? != 0 { 1 } else { 2 }].value(inputs),
            Self::Binary(op, parts) => (op, parts[0].value(inputs)?, parts[1].value(inputs)?),
        };
        Some(match op {
            Add => a.checked_add(b)?,
            Sub => a.checked_sub(b)?,
            Mul => a.checked_mul(b)?,
            Div => a.checked_div(b)?,
            Rem => a.checked_rem(b)?,
            Shl => a.checked_shl(u32::try_from(b).ok().filter(|&by| by < 32)?)?,
            Shr => a.checked_shr(b.try_into().ok()?)?,
            BitAnd => a & b,
            BitOr => a | b,
            BitXor => a ^ b,
            Comma => b,
            And => (a != 0 && b != 0).into(),
            Or => (a != 0 || b != 0).into(),
            Lt => (a < b).into(),
            Gt => (a > b).into(),
            Le => (a <= b).into(),
            Ge => (a >= b).into(),
            Eq => (a == b).into(),
            Ne => (a != b).into(),
        })
    }

    /// The same, with every input but one replaced by its value.
    fn in_one(&self, input: usize, values: &[i64]) -> Self {
        let (own, is_fixed) = match self {
            Self::Binary(op, parts) => {
                let parts = parts.each_ref().map(|part| part.in_one(input, values));
                let is_fixed = matches!(parts, [Self::Const(_), Self::Const(_)]);
                (Self::Binary(*op, Rc::new(parts)), is_fixed)
            }
            Self::Choice(parts) => {
                (Self::Choice(Rc::new(parts.each_ref().map(|part| part.in_one(input, values)))), false)
            }
            _ => (self.clone(), *self != Self::Input(input)),
        };
        is_fixed.then(|| own.value(values)).flatten().map_or(own, Self::Const)
    }

    /// The same without what it says about remainders, so that it holds on from some value.
    fn threshold(&self) -> &Self {
        match self {
            Self::Binary(BinaryOp::BitAnd, parts) if matches!(parts[0], Self::Binary(BinaryOp::Ge, _)) => &parts[0],
            _ => self,
        }
    }

    pub fn holds(&self, inputs: &[i64]) -> bool {
        self.value(inputs).is_some_and(|value| value != 0)
    }

    pub fn inputs(&self) -> Vec<usize> {
        let parts: &[Self] = match self {
            Self::Const(_) => &[],
            Self::Input(input) => return vec![*input],
            Self::Binary(_, parts) => &parts[..],
            Self::Choice(parts) => &parts[..],
        };
        let mut inputs: Vec<usize> = parts.iter().flat_map(Self::inputs).collect();
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }
}

/// The inputs' values, and what has been asked of them.
#[derive(Clone, Default)]
pub struct Solver {
    pub values: Vec<i64>,
    /// The inputs that may change.
    pub free: Vec<bool>,
    wishes: Vec<(Quantity, Vec<usize>)>,
}

impl Solver {
    /// The first of `candidates` for an input that makes `wish` true and keeps the earlier wishes.
    pub fn first_fitting(
        &self,
        input: usize,
        wish: &Quantity,
        mut candidates: impl Iterator<Item = i64>,
    ) -> Option<i64> {
        let kept = self.wishes.iter().filter(|(old, inputs)| inputs.contains(&input) && old.holds(&self.values));
        let kept: Vec<Quantity> = kept.map(|old| old.0.in_one(input, &self.values)).collect();
        let wish = wish.in_one(input, &self.values);
        let mut values = self.values.clone();
        candidates.find(|&value| {
            values[input] = value;
            wish.holds(&values) && kept.iter().all(|old| old.holds(&values))
        })
    }

    /// Where to start looking above an input's present value.
    fn lowest_above(&self, input: usize, wish: &Quantity) -> i64 {
        let (threshold, now, mut values) = (wish.threshold(), self.values[input], self.values.clone());
        let mut holds = |value: i64| {
            values[input] = value;
            threshold.holds(&values)
        };
        if !matches!(threshold, Quantity::Binary(BinaryOp::Ge, _)) || !holds(FARTHEST) {
            return now + 1;
        }
        let (mut low, mut high) = (now, FARTHEST);
        while high - low > 1 {
            let middle = low.midpoint(high);
            if holds(middle) { high = middle } else { low = middle }
        }
        low + 1
    }

    /// Makes `wish` true, unless that makes an input many times larger which is large already, or `settled`.
    pub fn wish_modestly(&mut self, wish: Quantity, settled: &[usize]) -> bool {
        let (before, count, changed) = (self.values.clone(), self.wishes.len(), self.wish(wish));
        let most = |input: usize| {
            if settled.contains(&input) {
                5
            } else if before[input] >= 128 {
                12
            } else {
                i64::MAX
            }
        };
        if (0..before.len()).any(|input| self.values[input] / most(input) > before[input].max(0)) {
            self.values = before;
            self.wishes.truncate(count);
            return false;
        }
        changed
    }

    /// Makes `wish` true by lowering several inputs, the greatest first, but none below 2.
    pub fn shrink(&mut self, wish: Quantity) -> bool {
        let (before, mut inputs) = (self.values.clone(), wish.inputs());
        inputs.retain(|&input| self.free[input]);
        for _ in 0..24 {
            let Some(&input) = inputs.iter().max_by_key(|&&input| self.values[input]) else { break };
            let lower = |least: i64| (least..self.values[input]).rev().take(REACH as usize);
            let next = self.first_fitting(input, &wish, lower(2.max(self.values[input] / 2)));
            match next.or_else(|| {
                self.first_fitting(input, &Quantity::Const(1), lower(2).skip(self.values[input] as usize / 4))
            }) {
                Some(value) => self.values[input] = value,
                None => inputs.retain(|&other| other != input),
            }
            if wish.holds(&self.values) {
                return self.wish(wish) || self.values != before;
            }
        }
        self.values = before;
        self.wish(wish)
    }

    /// Makes `wish` true by the smallest change to one input, if it can. Returns whether anything changed.
    pub fn wish(&mut self, wish: Quantity) -> bool {
        if self.wishes.iter().any(|old| old.0 == wish && wish.holds(&self.values)) {
            return false;
        }
        let (inputs, mut best) = (wish.inputs(), None::<(f64, usize, i64)>);

        for &input in inputs.iter().rev().filter(|&&input| self.free[input] && !wish.holds(&self.values)) {
            let now = self.values[input];
            // Nothing further away than the best so far is worth trying.
            let least = self.lowest_above(input, &wish);
            let most = best.map_or(least + REACH, |best| ((now.max(1) as f64 * best.0) as i64).min(least + REACH));
            let lower = self.first_fitting(input, &wish, (1..now).rev().take(REACH as usize));
            let found = lower
                .filter(|&lower| lower * 2 > now)
                .or_else(|| self.first_fitting(input, &wish, least..=most))
                .or(lower)
                .or_else(|| self.first_fitting(input, &wish, 0..1));
            let change =
                |value: i64| if value == 0 { 1e6 } else { value.max(now) as f64 / value.min(now).max(1) as f64 };
            if let Some(value) = found.filter(|&value| best.is_none_or(|best| change(value) < best.0)) {
                best = Some((change(value).min(1e3), input, value));
            }
        }
        if let Some((_, input, value)) = best {
            self.values[input] = value;
        }
        if wish.holds(&self.values) && self.wishes.len() < 200 {
            self.wishes.push((wish, inputs));
        }
        best.is_some()
    }
}
