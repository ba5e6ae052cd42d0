//! Integer expressions over a launcher's inputs.

use std::rc::Rc;

use crate::kernel::ir::Coordinate;
use crate::kernel::run::arith;
use crate::kernel::term::{Term, TermId, Terms};
use crate::model::Formula;
use crate::syntax::BinaryOp;

const LARGEST: usize = 300;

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

    /// That it lies between two numbers, both included.
    pub fn between(self, least: i64, most: i64) -> Self {
        let is_enough = self.clone().with(BinaryOp::Ge, Self::Const(least));
        is_enough.with(BinaryOp::BitAnd, self.with(BinaryOp::Le, Self::Const(most)))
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
    pub fn in_one(&self, input: usize, values: &[i64]) -> Self {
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
    pub fn threshold(&self) -> &Self {
        match self {
            Self::Binary(BinaryOp::BitAnd, parts) if matches!(parts[0], Self::Binary(BinaryOp::Ge, _)) => &parts[0],
            _ => self,
        }
    }

    /// The least and the greatest that it may be while its one input lies in a range, where that is easy to tell.
    pub fn bounds(&self, range: (i64, i64)) -> Option<(i64, i64)> {
        use BinaryOp::*;
        let (op, a, b) = match self {
            Self::Const(value) => return Some((*value, *value)),
            Self::Input(_) => return Some(range),
            Self::Choice(_) => return None,
            Self::Binary(op, parts) => (*op, parts[0].bounds(range), parts[1].bounds(range)),
        };
        let truth = |always: bool, never: bool| (i64::from(always), i64::from(!never));
        let Some((a, b)) = a.zip(b) else { return (op.compares() || matches!(op, And | Or)).then_some((0, 1)) };
        let is_natural = a.0 >= 0 && b.0 >= 0;
        let (is_same, is_apart) = (a == b && a.0 == a.1, a.1 < b.0 || b.1 < a.0);
        Some(match op {
            Add => (a.0.checked_add(b.0)?, a.1.checked_add(b.1)?),
            Sub => (a.0.checked_sub(b.1)?, a.1.checked_sub(b.0)?),
            Mul if is_natural => (a.0.checked_mul(b.0)?, a.1.checked_mul(b.1)?),
            Div if is_natural && b.0 > 0 => (a.0 / b.1, a.1 / b.0),
            Rem if is_natural && b.0 > 0 && a.0 / b.1 == a.1 / b.0 => (a.0 % b.1, a.1 % b.0),
            Rem if is_natural && b.0 > 0 => (0, a.1.min(b.1 - 1)),
            BitAnd if is_natural => (0, a.1.min(b.1)),
            And if is_natural => truth(a.0 > 0 && b.0 > 0, a.1 == 0 || b.1 == 0),
            Or if is_natural => truth(a.0 > 0 || b.0 > 0, a.1 == 0 && b.1 == 0),
            Lt => truth(a.1 < b.0, a.0 >= b.1),
            Le => truth(a.1 <= b.0, a.0 > b.1),
            Gt => truth(a.0 > b.1, a.1 <= b.0),
            Ge => truth(a.0 >= b.1, a.1 < b.0),
            Eq => truth(is_same, is_apart),
            Ne => truth(is_apart, is_same),
            _ => return None,
        })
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::BinaryOp::*;
    use super::Quantity;

    fn quantities() -> impl Strategy<Value = Quantity> {
        let ops = || prop::sample::select(vec![Add, Sub, Mul, Div, Rem, BitAnd, And, Or, Lt, Le, Gt, Ge, Eq, Ne]);
        prop_oneof![Just(Quantity::Input(0)), (-2..40_i64).prop_map(Quantity::Const)].prop_recursive(
            3,
            8,
            2,
            move |inner| (inner.clone(), ops(), inner).prop_map(|(a, op, b)| a.with(op, b)),
        )
    }

    proptest! {
        #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn bounds_hold_every_value(quantity in quantities(), low in 0..40_i64, length in 0..12_i64) {
            let (least, most) = quantity.bounds((low, low + length)).unwrap_or((i64::MIN, i64::MAX));
            let mut values = (low..=low + length).filter_map(|input| quantity.value(&[input]));
            prop_assert!(values.all(|value| (least..=most).contains(&value)));
        }
    }
}
