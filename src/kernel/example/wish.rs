//! Turns what a run lacked into conditions on the inputs, for the solver to meet.

use super::quantity::Quantity;
use crate::kernel::run::{Division, Probe};
use crate::kernel::term::{self, Flags, TermId};
use crate::syntax::BinaryOp;

/// The two things that must both hold for this to.
pub fn conjuncts(wish: &Quantity) -> Option<Vec<Quantity>> {
    let negated = |inner: &Quantity| inner.clone().with(BinaryOp::Eq, Quantity::Const(0));
    let Quantity::Binary(op, parts) = wish else { return None };
    match (op, &parts[0], &parts[1]) {
        (BinaryOp::And, a, b) => Some(vec![a.clone(), b.clone()]),
        (BinaryOp::Eq, inner @ Quantity::Binary(BinaryOp::And | BinaryOp::Eq, _), Quantity::Const(1)) => {
            Some(vec![inner.clone()])
        }
        (BinaryOp::Eq, Quantity::Binary(BinaryOp::Or, parts), Quantity::Const(0)) => {
            Some(parts.iter().map(negated).collect())
        }
        (BinaryOp::Eq, Quantity::Binary(BinaryOp::Eq, parts), Quantity::Const(0)) if parts[1] == Quantity::Const(0) => {
            Some(vec![parts[0].clone()])
        }
        _ => None,
    }
}

/// That a division leaves no rest, and does not come to 0.
pub fn divides(division: &Division, quantity: &dyn Fn(TermId) -> Option<Quantity>) -> Option<Quantity> {
    let (mut whole, divisor) = (quantity(division.terms.0)?, quantity(division.terms.1)?);
    if division.is_padded {
        whole = whole.with(BinaryOp::Add, Quantity::Const(1));
    }
    // One size divided by another is a third, and a size of 1 shows nothing.
    let times = if divisor.inputs().is_empty() || division.rounds_up || division.divisor > 8 { 1 } else { 2 };
    let is_enough = whole.clone().with(BinaryOp::Ge, divisor.clone().with(BinaryOp::Mul, Quantity::Const(times)));
    Some(whole.multiple_of(divisor).with(BinaryOp::BitAnd, is_enough))
}

/// That a loop which counts up to a bound takes two turns, or two and a bit where threads share it out.
pub fn more_turns(
    probe: &Probe,
    start: Quantity,
    bound: Quantity,
    in_grid: Flags,
    is_costly: bool,
) -> Option<Quantity> {
    let distance = distance(probe, start, bound);
    let is_shared_out = probe.left_flags & term::THREAD != 0;
    let step = match (probe.op, probe.second) {
        (BinaryOp::Lt | BinaryOp::Le | BinaryOp::Ne, None) if probe.most_turns == 0 => {
            return Some(distance.with(BinaryOp::Gt, Quantity::Const(0)));
        }
        (BinaryOp::Lt | BinaryOp::Le, Some(second)) => second.checked_sub(probe.first).filter(|&step| step > 0)?,
        _ => return None,
    };
    // A grid that grows with the bound leaves every thread one turn, whatever the bound.
    if probe.bound_flags & in_grid & term::INPUTS != 0
        && probe.left_flags & term::BLOCK != 0
        && (is_shared_out || probe.most_turns == 1)
    {
        return None;
    }
    let unit = if is_shared_out { probe.spacing.clamp(1, step) } else { step };
    let least = if !is_shared_out {
        2 * step
    } else if step / unit <= 32 && !is_costly {
        2 * step + step / unit / 2 * unit
    } else {
        step + step / unit / 2 * unit
    };
    let is_long = distance.clone().with(BinaryOp::Ge, Quantity::Const(if probe.most_turns >= 2 { 0 } else { least }));
    Some(if unit > 1 { is_long.with(BinaryOp::BitAnd, distance.multiple_of(Quantity::Const(unit))) } else { is_long })
}

/// That a loop which the whole grid shares out takes no more than three turns.
pub fn fewer_turns(probe: &Probe, start: Quantity, bound: Quantity) -> Option<Quantity> {
    let step = probe.second?.checked_sub(probe.first).filter(|&step| step > 0)?;
    let distance = distance(probe, start, bound);
    let is_short = distance.clone().with(BinaryOp::Le, Quantity::Const(step.checked_mul(3)?));
    Some(is_short.with(BinaryOp::BitAnd, distance.with(BinaryOp::Gt, Quantity::Const(step))))
}

/// That a loop which all threads take together does not end in the middle of its only step.
pub fn whole_turn(probe: &Probe, start: Quantity, bound: Quantity) -> Option<Quantity> {
    let step = probe.second?.checked_sub(probe.first).filter(|&step| step > 1)?;
    let counts_up = matches!(probe.op, BinaryOp::Lt | BinaryOp::Le);
    (counts_up && probe.most_turns == 1).then(|| distance(probe, start, bound).multiple_of(Quantity::Const(step)))
}

/// How many values lie between a loop's start and its end.
fn distance(probe: &Probe, start: Quantity, bound: Quantity) -> Quantity {
    bound.with(BinaryOp::Sub, start).with(BinaryOp::Add, Quantity::Const((probe.op == BinaryOp::Le).into()))
}

/// That a guard lets most threads through, but not all. With `slack`, its bound may be up to twice as far.
pub fn ragged_edge(probe: &Probe, bound: Quantity, slack: bool) -> Option<Quantity> {
    let all = probe.left_most.checked_add(1)?;
    // A guard on where a tile starts lets the whole tile through, so the edge must lie between two tiles.
    let tile = 1_i64 << probe.left_bits.trailing_zeros().min(6);
    if (4..=32).contains(&tile)
        && (tile..1 << 16).contains(&all)
        && probe.op == BinaryOp::Lt
        && probe.left_flags & term::INPUTS == 0
    {
        let is_fine = probe.bound % tile == 0 && (all * 2 / 3..all + tile).contains(&probe.bound);
        let is_near = bound.clone().between(probe.left_most, (probe.left_most + tile) << u8::from(slack));
        return (!is_fine).then(|| is_near.with(BinaryOp::BitAnd, bound.multiple_of(Quantity::Const(tile))));
    }
    let is_fine = probe.bound <= all && probe.bound.saturating_mul(3) > all.saturating_mul(2)
        || probe.bound > all && probe.left_flags & probe.bound_flags & term::INPUTS != 0;
    if is_fine
        || !matches!(probe.op, BinaryOp::Lt | BinaryOp::Ge | BinaryOp::Le | BinaryOp::Gt)
        || !(2..1 << 16).contains(&all)
        || probe.left_flags & (term::INPUTS | term::TURN) != 0 && probe.was_true && probe.was_false
    {
        return None;
    }
    let least = if all < 8 { all - i64::from(all > 3) } else { all - all / 8 };
    Some(bound.between(least, all << u8::from(slack)))
}
