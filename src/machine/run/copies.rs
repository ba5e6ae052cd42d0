//! Asynchronous copies. Their accesses are recorded where they begin, and a later step says where they end.

use super::{Machine, Value, arith};
use crate::machine::ir::{OriginId, Shape};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::term::{self, TermId};
use crate::machine::trace::{Op, Order, Space, StepKind};

/// More than any block's shared memory.
pub(super) const LONGEST_COPY: u32 = 1 << 20;
/// The hardware moves the largest aligned pieces that it can, up to this size.
const WIDEST_PIECE: u32 = 16;

type Operand = (Lanes, TermId);

/// A step of an asynchronous copy that some threads have not waited for yet.
struct Pending {
    step: u32,
    threads: Mask,
    /// How many groups each thread had committed when it began.
    group: Lanes,
}

/// Each kind of copy has groups of its own.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Plain,
    Bulk,
    /// The reads of a warp group's products.
    Product,
}

/// A block's asynchronous copies.
#[derive(Default)]
pub(super) struct Copies {
    /// By [`Kind`].
    groups: [Groups; 3],
    /// The first step of the bulk copy that no mbarrier has been told of yet.
    pub undelivered: Option<usize>,
}

/// Each thread gathers its own copies into groups, and waits for all but the latest few.
pub(super) struct Groups {
    pending: Vec<Pending>,
    committed: Lanes,
}

impl Default for Groups {
    fn default() -> Self {
        Self { pending: Vec::new(), committed: Lanes::Same(0) }
    }
}

impl Machine<'_, '_> {
    /// Begins a copy as part of each thread's open group.
    pub(super) fn copy_in_group(
        &mut self,
        to: &Operand,
        from: &Operand,
        bytes: &Operand,
        read: &Operand,
        origin: OriginId,
    ) {
        let first = self.steps.len();
        self.begin_copy(to, from, bytes, read, origin);
        self.join_group(Kind::Plain, first);
    }

    /// Adds the steps from `first` on to each thread's open group.
    pub(super) fn join_group(&mut self, kind: Kind, first: usize) {
        let Groups { pending, committed } = &mut self.copies.groups[kind as usize];
        for (step, made) in (first as u32..).zip(&self.steps[first..]) {
            pending.push(Pending { step, threads: *self.terms.mask(made.active), group: committed.clone() });
        }
    }

    /// One into shared memory ends at an mbarrier, and any other with its group.
    pub(super) fn copy_in_bulk(&mut self, to: &Operand, from: &Operand, bytes: &Operand, origin: OriginId) {
        let (first, outer) = (self.steps.len(), std::mem::replace(&mut self.collective, true));
        self.begin_copy(to, from, bytes, bytes, origin);
        self.collective = outer;
        let is_into_shared = self.steps[first..].iter().any(|made| {
            let StepKind::Access(access) = &made.kind else { return false };
            let site = &self.sites[access.site];
            site.op == Op::Write && self.arrays[site.array].space == Space::Shared
        });
        if is_into_shared { self.await_delivery(first) } else { self.join_group(Kind::Bulk, first) }
    }

    /// The steps from `first` on end with the mbarrier's phase that is next told of bytes.
    pub(super) fn await_delivery(&mut self, first: usize) {
        self.copies.undelivered.get_or_insert(first);
    }

    /// Copies `read` bytes, and clears the rest of `bytes`.
    fn begin_copy(&mut self, to: &Operand, from: &Operand, bytes: &Operand, read: &Operand, origin: OriginId) {
        let (first, active, sure, mut rest) = (self.steps.len(), self.active, self.sure, self.active);
        while let Some(thread) = rest.last() {
            let (size, length) = (bytes.0.get(thread), read.0.get(thread));
            let alike = read.0.threads_with(length, bytes.0.threads_with(size, rest));
            rest = rest - alike;
            self.set_active(alike, sure);
            match u32::try_from(size) {
                Ok(0) => {}
                Ok(size @ ..LONGEST_COPY) => {
                    let value = self.read_up_to(from, size, (length, read.1), origin);
                    self.store(to, &value, &pieces(size), origin);
                }
                _ => {
                    self.fault("the length of this copy is not known", origin);
                    self.memory.forget_all();
                }
            }
        }
        self.set_active(active, sure);
        self.mark_asynchronous(first);
    }

    pub(super) fn mark_asynchronous(&mut self, first: usize) {
        for made in &self.steps[first..] {
            if let StepKind::Access(access) = &made.kind {
                self.sites[access.site].asynchronous = true;
            }
        }
    }

    /// The `size` bytes that a copy writes. Where the data decides how many it reads, all of them may be read.
    fn read_up_to(&mut self, from: &Operand, size: u32, (length, why): (i64, TermId), origin: OriginId) -> Value {
        let (active, sure) = (self.active, self.sure);
        let loaded = match u32::try_from(length) {
            Ok(0) => return Value::Plain(Lanes::Same(0), why),
            Ok(length) if length >= size => return self.load(from, &pieces(size), origin),
            Ok(length) => self.load(from, &pieces(length), origin),
            Err(_) => {
                self.blame(why, origin);
                self.set_active(active, Mask::NONE);
                self.load(from, &pieces(size), origin)
            }
        };
        self.set_active(active, sure);
        let loaded = loaded.term(&mut self.terms);
        self.unknown(loaded, term::DATA)
    }

    pub(super) fn commit(&mut self, kind: Kind) {
        let (committed, doubtful) =
            (&self.copies.groups[kind as usize].committed, self.active - self.sure - self.may_have_exited());
        let after = |thread: usize| match committed.get(thread) {
            before if before == UNKNOWN || doubtful.has(thread) => UNKNOWN,
            before => before + i64::from(self.active.has(thread)),
        };
        self.copies.groups[kind as usize].committed = if self.active_count == self.width && doubtful.is_empty() {
            arith::map(committed, |before| before + 1)
        } else {
            (0..self.width).map(after).collect()
        };
    }

    /// Ends every copy that is under way.
    pub(super) fn end_copies(&mut self, origin: OriginId) {
        let pending = self.copies.groups.iter_mut().flat_map(|groups| std::mem::take(&mut groups.pending));
        let done: Vec<_> = pending.map(|copy| (copy.step, self.terms.keep_mask(copy.threads))).collect();
        if !done.is_empty() {
            self.record_meeting(StepKind::Order(self.span(origin), Order::Await(done)));
        }
    }

    /// Ends the copies of all but the latest `left` groups.
    pub(super) fn complete(&mut self, kind: Kind, left: u32) -> Order {
        let (Groups { pending, committed }, mut done) = (&mut self.copies.groups[kind as usize], Vec::new());
        if !committed.threads_with(UNKNOWN, self.active).is_empty() {
            pending.clear();
            return Order::Unmodelled;
        }
        pending.retain_mut(|copy| {
            let is_old = arith::zip(committed, &copy.group, |now, then| (now - then > left.into()).into());
            let threads = is_old.threads_with(1, copy.threads & self.active);
            if !threads.is_empty() {
                done.push((copy.step, self.terms.keep_mask(threads)));
                copy.threads = copy.threads - threads;
            }
            !copy.threads.is_empty()
        });
        Order::Await(done)
    }
}

pub(super) fn pieces(size: u32) -> Shape {
    Shape::bytes(size, WIDEST_PIECE.min(1 << size.trailing_zeros()))
}
