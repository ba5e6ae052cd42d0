//! Values that pass between threads: shuffles, votes, and the collectives of libraries.

use super::{Extent, Machine, Value};
use crate::machine::ir::OriginId;
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::term::{self, Term, TermId, Terms};
use crate::machine::trace::StepKind;
use crate::model::{Collective, Shuffle, Vote};

impl Machine<'_, '_> {
    pub(super) fn shuffle(
        &mut self,
        kind: Shuffle,
        value: &Value,
        operand: &(Lanes, TermId),
        (width, width_term): &(Lanes, TermId),
        members: Lanes,
        origin: OriginId,
    ) -> Value {
        let source = |thread: usize| {
            let (lane, by, width) = (thread as i64 % 32, operand.0.get(thread), width.get(thread));
            if by == UNKNOWN || !(1..=32).contains(&width) {
                return UNKNOWN;
            }
            let first = if width == 32 { 0 } else { lane / width * width };
            let from = match kind {
                Shuffle::Index => first + by.rem_euclid(width),
                Shuffle::Up => Some(lane - (by & 31)).filter(|&from| from >= first).unwrap_or(lane),
                Shuffle::Down => Some(lane + (by & 31)).filter(|&from| from < first + width).unwrap_or(lane),
                Shuffle::Xor => Some(lane ^ by & 31).filter(|&from| from < first + width).unwrap_or(lane),
            };
            thread as i64 - lane + from
        };
        let from: Lanes = match (&operand.0, width) {
            (Lanes::Same(by), Lanes::Same(width)) => {
                self.memo.sources((kind, *by, *width), || (0..self.width).map(source).collect())
            }
            _ => (0..self.width).map(source).collect(),
        };
        let widths = width.range_in(&self.active).into_iter().flat_map(<[i64; 2]>::from);
        let odd_width =
            { widths }.find(|width| ![1, 2, 4, 8, 16, 32].contains(width)).map(|width| (width, *width_term));
        let (span, in_kernel) = (self.span(origin), self.span(self.in_kernel(origin)));
        let step = self.record_meeting(StepKind::Exchange { from: from.clone(), members, odd_width, span, in_kernel });
        self.taken_from(value, &from, |terms, term| {
            terms.add(Term::Step(step, term), terms.flags(term) | terms.flags(operand.1) | term::THREAD)
        })
    }

    /// The value that the member of some rank holds, in groups of `size` threads. Any other rank gives an unknown one.
    pub(super) fn gather(&mut self, value: &Value, rank: &(Lanes, TermId), size: i64) -> Value {
        let source = |thread: usize| match rank.0.get(thread) {
            rank if (0..size).contains(&rank) => thread as i64 / size * size + rank,
            _ => UNKNOWN,
        };
        let from: Lanes = (0..self.width).map(source).collect();
        self.taken_from(value, &from, |terms, term| terms.add(Term::Join(term, rank.1), term::THREAD))
    }

    /// Records that a value comes from what each group does together.
    pub(super) fn collective(&mut self, kind: Collective, value: &Value, size: i64) -> Value {
        let (input, threads) = (value.term(&mut self.terms), size.clamp(1, self.width as i64) as u32);
        let in_kernel = self.span(self.in_kernel(self.calls.last().copied().unwrap_or_default()));
        let step = self.record_meeting(StepKind::Collective { kind, threads, value: input, in_kernel });
        let result = self.terms.add(Term::Step(step, input), self.terms.flags(input) | term::THREAD);
        (self.feedback.uses_warps, self.impure) = (true, true);
        self.cell_by_cell(value, |_, lanes, _| (lanes.clone(), result))
    }

    /// Gives each thread the value of another, if that is here too.
    fn taken_from(&mut self, value: &Value, from: &Lanes, retag: impl Fn(&mut Terms, TermId) -> TermId) -> Value {
        (self.feedback.uses_warps, self.impure) = (true, true);
        self.budget.steps -= self.width as i64 / 16;
        let (active, count) = (self.active, self.width);
        let source = |thread| usize::try_from(from.get(thread)).ok().filter(|&from| from < count && active.has(from));
        self.cell_by_cell(value, |terms, lanes, term| {
            let taken = |thread| source(thread).map_or(UNKNOWN, |from| lanes.get(from));
            let lanes = if *lanes == Lanes::Same(UNKNOWN) { lanes.clone() } else { (0..count).map(taken).collect() };
            (lanes, retag(terms, term))
        })
    }

    fn cell_by_cell(&mut self, value: &Value, change: impl Fn(&mut Terms, &Lanes, TermId) -> (Lanes, TermId)) -> Value {
        let size =
            if let Value::Record(cells) = value { cells.last().map_or(0, |last| last.offset + last.size) } else { 0 };
        let whole = Extent { offset: 0, size, scalar: None };
        value.combine(value, whole, &mut self.terms, &mut |terms, (lanes, term), _| change(terms, lanes, term))
    }

    /// Over each warp's `members`, or with none, over the block.
    pub(super) fn vote(&mut self, vote: Vote, members: Option<&Lanes>, predicate: &Lanes) -> Lanes {
        self.feedback.uses_warps |= members.is_some();
        let no = self.threads_with(predicate, 0);
        let open = self.threads_with(predicate, UNKNOWN) | (self.active - self.sure);
        let yes = self.active - no - open;
        let outcome = |yes: i64, no: i64, open: i64| match vote {
            Vote::Any if yes != 0 => 1,
            Vote::All if no != 0 && open == 0 => 0,
            _ if open != 0 => UNKNOWN,
            Vote::Any => 0,
            Vote::All => 1,
            Vote::Ballot | Vote::Count => yes,
        };
        let Some(members) = members else {
            return Lanes::Same(outcome(yes.count() as i64, no.count() as i64, open.count() as i64));
        };
        let of_warp = |thread: usize| match members.get(thread) {
            UNKNOWN => UNKNOWN,
            members => {
                let [yes, no, open] = [yes, no, open].map(|mask| i64::from(mask.warp(thread / 32)) & members);
                outcome(yes, no, open)
            }
        };
        (0..self.width).map(of_warp).collect()
    }
}
