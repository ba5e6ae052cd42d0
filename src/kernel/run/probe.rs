//! Notes how a run's comparisons and divisions depend on the inputs, so that better inputs can be chosen.

use super::{Machine, arith};
use crate::kernel::ir::OriginId;
use crate::kernel::lanes::{Lanes, UNKNOWN};
use crate::kernel::term::{self, Flags, Term, TermId};
use crate::syntax::{BinaryOp, Scalar};

const MOST_DIVISIONS: usize = 32;

/// Why an expression is being evaluated.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Value,
    Guard,
    /// The test before this turn.
    Loop(u32),
    Assert,
}

/// One comparison in the source, over a whole run, turned so that the right side is the bound that inputs set.
#[derive(Debug, Clone)]
pub struct Probe {
    pub op: BinaryOp,
    pub purpose: Purpose,
    pub left_flags: Flags,
    pub bound_flags: Flags,
    /// The two sides when it was first evaluated.
    pub terms: (TermId, TermId),
    pub bound: i64,
    pub left_most: i64,
    /// The bits that have been seen in the left side.
    pub left_bits: i64,
    /// For a loop: the left side in its first thread at the first two tests, and its distance to the next thread's.
    pub first: i64,
    pub second: Option<i64>,
    pub spacing: i64,
    pub most_turns: u32,
    pub was_true: bool,
    pub was_false: bool,
}

/// A division or a remainder of a quantity that inputs set.
#[derive(Debug, Clone, PartialEq)]
pub struct Division {
    pub origin: OriginId,
    pub terms: (TermId, TermId),
    pub flags: Flags,
    pub divisor: i64,
    /// The quantity has the divisor less 1 added to it.
    pub is_padded: bool,
    /// It rounds up, so the author expects a rest.
    pub rounds_up: bool,
}

impl Machine<'_, '_> {
    pub(super) fn note_comparison(
        &mut self,
        op: BinaryOp,
        left: &(Lanes, TermId),
        right: &(Lanes, TermId),
        result: &Lanes,
        origin: OriginId,
    ) {
        let flags = |side: &(Lanes, TermId)| self.terms.flags(side.1);
        let is_bound = |side| {
            flags(side) & term::INPUTS != 0 && flags(side) & (term::THREAD | term::DATA) == 0
                || flags(side) & term::BLOCK_SIZE != 0 && self.purpose == Purpose::Assert
        };
        let moves = |side| flags(side) & (term::TURN | term::BLOCK) != 0;
        let (op, left, right) = match () {
            () if is_bound(right) && !(is_bound(left) && moves(right) && !moves(left)) => (op, left, right),
            () if is_bound(left) => (mirrored(op), right, left),
            // A bound such as `start + length` moves with the thread, but it is still the inputs that set it.
            () if flags(right) & term::INPUTS != 0 && flags(right) & term::DATA == 0 => (op, left, right),
            () => return,
        };
        let (left_flags, bound_flags) = (flags(left), flags(right));
        let mut threads = self.active.iter();
        let Some(thread) = threads.next() else { return };
        let (first, bound) = (left.0.get(thread), right.0.get(thread));
        // No input should be chosen to make one address greater than another.
        if first == UNKNOWN
            || bound == UNKNOWN
            || first.max(bound) >> 32 >= super::address_of_array(0) >> 33 && first.min(bound) >= 0
        {
            return;
        }
        let spacing = threads.next().map_or(0, |next| left.0.get(next).wrapping_sub(first));
        let most = left.0.range_in(&self.active).map_or(first, |range| range.1);
        let refusing = self.threads_with(result, 0);
        let (no, yes) =
            (!refusing.is_empty(), !(self.active - refusing - self.threads_with(result, UNKNOWN)).is_empty());
        let new = Probe {
            op,
            purpose: self.purpose,
            left_flags,
            bound_flags,
            terms: (left.1, right.1),
            bound,
            left_most: most,
            left_bits: 0,
            first,
            second: None,
            spacing,
            most_turns: 0,
            was_true: false,
            was_false: false,
        };
        let probe = self.feedback.probes.entry(origin).or_insert(new);
        (probe.left_most, probe.was_true, probe.was_false) =
            (probe.left_most.max(most), probe.was_true || yes, probe.was_false || no);
        probe.left_bits |= first | most | probe.spacing;
        if let Purpose::Loop(turn) = self.purpose {
            probe.most_turns = probe.most_turns.max(turn + u32::from(yes));
            probe.second = probe.second.or((turn == 1).then_some(first));
        }
    }

    pub(super) fn note_division(
        &mut self,
        op: BinaryOp,
        scalar: Scalar,
        left: &(Lanes, TermId),
        right: &(Lanes, TermId),
        origin: OriginId,
    ) {
        let flags = self.terms.flags(left.1);
        let is_fixed = |flags: Flags| flags & (term::THREAD | term::BLOCK | term::TURN | term::DATA) == 0;
        let (Lanes::Same(quantity), Lanes::Same(divisor)) = (&left.0, &right.0) else { return };
        let whole = |value: i64| if scalar.is_float() { arith::float(value) as i64 } else { value };
        let is_wanted = op == BinaryOp::Div && (self.on_host || !scalar.is_float());
        let own = flags & !self.terms.flags(right.1) & term::INPUTS;
        if own == 0
            || !is_fixed(flags | self.terms.flags(right.1))
            || !is_wanted
            || *quantity == UNKNOWN
            || !(2..=1 << 16).contains(&whole(*divisor))
        {
            return;
        }
        let is_padded =
            op == BinaryOp::Div && matches!(self.terms.get(left.1), Term::Binary(BinaryOp::Add | BinaryOp::Sub, ..));
        let division = Division {
            origin,
            terms: (left.1, right.1),
            flags: own,
            divisor: whole(*divisor),
            is_padded,
            rounds_up: is_padded || scalar.is_float(),
        };
        let is_new = self
            .feedback
            .divisions
            .iter()
            .all(|old| (old.origin, old.flags, old.divisor) != (origin, own, division.divisor));
        if self.feedback.divisions.len() < MOST_DIVISIONS && is_new {
            self.feedback.divisions.push(division);
        }
    }
}

fn mirrored(op: BinaryOp) -> BinaryOp {
    match op {
        BinaryOp::Lt => BinaryOp::Gt,
        BinaryOp::Gt => BinaryOp::Lt,
        BinaryOp::Le => BinaryOp::Ge,
        BinaryOp::Ge => BinaryOp::Le,
        same => same,
    }
}
