//! What orders threads: barriers, the meetings of warps and tiles, and fences.

use super::copies::Kind;
use super::memory::object_of;
use super::{Machine, Value, address_of_array, arith};
use crate::machine::ir::OriginId;
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::{Mask, WARP};
use crate::machine::term::{Term, TermId};
use crate::machine::trace::{Order, Reason, Space, StepKind};
use crate::model::{Ordering, Signal};

const ALL_LANES: i64 = u32::MAX as i64;

impl Machine<'_, '_> {
    /// Records a step at which threads meet, with those that can no longer come.
    pub(super) fn record_meeting(&mut self, kind: StepKind) -> u32 {
        if let Some(step) = self.stand_in(&kind) {
            return step;
        }
        let (step, returned) = (self.record(self.active, self.sure, kind), self.exited());
        self.steps[step as usize].returned = (!returned.is_empty()).then(|| self.terms.keep_mask(returned));
        step
    }

    /// Threads that have left the kernel are not waited for; any others that are missing come later in this run.
    fn is_apart(&self) -> bool {
        (self.active | self.exited()).count() < self.width
    }

    fn distrust_if_apart(&mut self) {
        if self.is_apart() {
            (self.memory.distrusted, self.memory.is_out_of_turn) = (true, true);
        }
    }

    /// Whether all threads are here, and a barrier for so many needs every warp.
    fn is_whole_block(&self, count: u32) -> bool {
        self.active_count == self.width && count as usize == self.width.next_multiple_of(32)
    }

    pub(super) fn barrier(&mut self, origin: OriginId) {
        self.distrust_if_apart();
        self.phase_known &= (self.active - self.sure - self.may_have_exited()).is_empty() && self.forks == 0;
        let passed = |thread: usize| self.phases.get(thread) + i64::from(self.active.has(thread));
        self.phases = match self.phases {
            Lanes::Same(phase) if !self.memory.distrusted => Lanes::Same(phase + 1),
            _ => (0..self.width).map(passed).collect(),
        };
        self.record_meeting(StepKind::Barrier(self.span(origin)));
    }

    /// The first thread's piece stands for those of other groups. There is none where a library uses its own.
    fn scratch(&self, operands: &[(Lanes, TermId)], threads: Option<u32>) -> Option<Order> {
        let ([address, bytes, _], first) = (operands, self.active.iter().next()?) else { return None };
        let array = usize::try_from(object_of(address.0.get(first)) - 1).ok().filter(|&at| at < self.arrays.len())?;
        let start = address.0.get(first) - address_of_array(array);
        Some(Order::Scratch { array, bytes: start..start + bytes.0.get(first), threads: threads? })
    }

    fn are_known(&self, lanes: &Lanes) -> bool {
        self.threads_with(lanes, UNKNOWN).is_empty()
    }

    /// An address in another block of the cluster. It is a gap to all but the operations on an mbarrier.
    pub(super) fn in_peer(&mut self, address: Lanes, rank: Lanes, origin: OriginId) -> Value {
        let value =
            self.not_understood(Reason::new("another block's shared memory is not followed", self.span(origin)));
        let term = value.term(&mut self.terms);
        self.peers.push((term, [address, rank]));
        value
    }

    /// The place in this block's shared memory that an address stands for, and the bit of the block that it is in.
    fn among_peers(&self, (address, term): &(Lanes, TermId)) -> (Lanes, Lanes) {
        let inner = |&id: &TermId| match self.terms.get(id) {
            Term::Variable(_, inner) | Term::Element(_, inner, _) | Term::Carried(_, inner) => Some(inner),
            _ => None,
        };
        let source = std::iter::successors(Some(*term), inner).last().unwrap_or(*term);
        match self.peers.binary_search_by_key(&source, |peer| peer.0).map(|at| &self.peers[at].1) {
            Ok([own, rank]) => {
                (own.clone(), arith::map(rank, |rank| if (0..32).contains(&rank) { 1 << rank } else { UNKNOWN }))
            }
            Err(_) => (address.clone(), Lanes::Same(0)),
        }
    }

    /// An mbarrier is followed only at a known place in the shared memory of known blocks.
    fn signal(&mut self, signal: Signal, operands: &[(Lanes, TermId)], origin: OriginId) -> Option<Order> {
        let first = self.copies.undelivered.take_if(|_| signal == Signal::Deliver);
        let copied = first.map_or(0, |first| (self.steps.len() - first) as u32);
        let [address, (amount, term), multicast @ ..] = operands else { return None };
        let ((ref address, blocks), term) = (self.among_peers(address), *term);
        let blocks = multicast.first().map_or(blocks, |mask| mask.0.clone());
        let are_placed = blocks == Lanes::Same(0) || self.code.cluster.is_some() && self.are_known(&blocks);
        let (low, high) = address
            .range_in(&self.active)
            .filter(|_| self.are_known(address) && self.are_known(amount) && are_placed)?;
        let array = usize::try_from(object_of(low) - 1).ok().filter(|_| object_of(low) == object_of(high))?;
        let offset = arith::map(address, |address| address.wrapping_sub(address_of_array(array)));
        let amount = arith::map(amount, |amount| i64::from(amount as u32));
        (self.arrays.get(array)?.space == Space::Shared).then_some(Order::Signal {
            signal,
            array,
            offset,
            amount,
            term,
            blocks,
            copied,
            in_kernel: self.span(self.in_kernel(origin)),
        })
    }

    /// Whether the vote that has just been recorded names lanes that are elsewhere in the code.
    pub(super) fn awaits_others(&self, origin: OriginId) -> bool {
        let Some(StepKind::Order(span, Order::Vote(members))) = self.steps.last().map(|step| &step.kind) else {
            return false;
        };
        let elsewhere = Mask::first(self.width) - self.active - self.exited();
        let names_any = |thread: usize| {
            members.get(thread) != UNKNOWN && members.get(thread) as u32 & elsewhere.warp(thread / WARP) != 0
        };
        *span == self.span(origin) && !elsewhere.is_empty() && self.active.iter().any(names_any)
    }

    pub(super) fn order(&mut self, ordering: Ordering, operands: &[(Lanes, TermId)], origin: OriginId) {
        self.feedback.uses_warps |= matches!(ordering, Ordering::Warp | Ordering::Tile | Ordering::Named { .. });
        let last = operands.last().map(|operand| &operand.0);
        let members = || last.map_or(Lanes::Same(ALL_LANES), |mask| arith::map(mask, |mask| mask & ALL_LANES));
        let agreed = last.and_then(|lanes| lanes.range_in(&self.active)).filter(|(low, high)| low == high);
        let order = match (ordering, agreed.and_then(|(value, _)| u32::try_from(value).ok()), operands) {
            (Ordering::Warp, ..) => Order::Warp(members()),
            (Ordering::Vote, ..) => Order::Vote(members()),
            (Ordering::Tile, Some(size @ 1..=32), _) => {
                let lanes =
                    |thread: usize| (ALL_LANES >> (32 - size)) << (thread as u32 % 32 / size * size) & ALL_LANES;
                Order::Warp(if size == 32 { Lanes::Same(ALL_LANES) } else { (0..self.width).map(lanes).collect() })
            }
            (Ordering::Tile, Some(size @ 33..), _) => Order::Tile(size),
            (Ordering::Named { waits: true }, Some(count), _) if self.is_whole_block(count) => {
                return self.barrier(origin);
            }
            (Ordering::Unaligned, ..) if (self.active | self.exited()).count() == self.width => {
                return self.barrier(origin);
            }
            (Ordering::Named { waits }, _, [(number, _), (count, _)])
                if self.are_known(number) && self.are_known(count) =>
            {
                self.distrust_if_apart();
                Order::Named { number: number.clone(), count: count.clone(), waits }
            }
            (Ordering::Signal(signal), ..) => {
                match signal {
                    Signal::Arrive | Signal::ArriveAndDrop => self.memory.distrusted |= self.is_apart(),
                    Signal::Wait | Signal::WaitParity => self.distrust_if_apart(),
                    _ => {}
                }
                self.signal(signal, operands, origin).unwrap_or(Order::Unmodelled)
            }
            (Ordering::Grid | Ordering::Cluster, ..) => {
                self.barrier(origin);
                self.memory.forget_all();
                if ordering == Ordering::Grid { Order::Grid } else { Order::Cluster }
            }
            (Ordering::Arrival, ..) => Order::Arrival,
            (Ordering::Scratch, threads, _) => match self.scratch(operands, threads) {
                Some(scratch) => scratch,
                None => return,
            },
            (Ordering::Fence, ..) => Order::Fence,
            (Ordering::Commit, ..) => return self.commit(Kind::Plain),
            (Ordering::CommitBulk, ..) => return self.commit(Kind::Bulk),
            (Ordering::CommitProducts, ..) => return self.commit(Kind::Product),
            (Ordering::AwaitProducts, Some(left), _) => self.complete(Kind::Product, left),
            (Ordering::Await, Some(left), _) => self.complete(Kind::Plain, left),
            (Ordering::AwaitBulk, Some(left), _) => self.complete(Kind::Bulk, left),
            (
                Ordering::Tile
                | Ordering::Named { .. }
                | Ordering::Unaligned
                | Ordering::Await
                | Ordering::AwaitBulk
                | Ordering::AwaitProducts
                | Ordering::Unmodelled,
                ..,
            ) => {
                self.distrust_if_apart();
                Order::Unmodelled
            }
        };
        self.record_meeting(StepKind::Order(self.span(origin), order));
    }
}
