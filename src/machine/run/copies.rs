//! Asynchronous copies. Their accesses are recorded where they begin, and a later step says where they end.

use super::{Machine, Value, arith};
use crate::machine::ir::{OriginId, Shape};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::term::{self, TermId};
use crate::machine::trace::{Order, StepKind};

/// More than any block's shared memory.
const LONGEST_COPY: u32 = 1 << 20;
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

/// A block's asynchronous copies. Each thread gathers its own into groups, and waits for all but the latest few.
pub(super) struct Copies {
    pending: Vec<Pending>,
    committed: Lanes,
}

impl Default for Copies {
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
        for (step, made) in (first as u32..).zip(&self.steps[first..]) {
            let (threads, group) = (*self.terms.mask(made.active), self.copies.committed.clone());
            self.copies.pending.push(Pending { step, threads, group });
        }
    }

    pub(super) fn copy_in_bulk(&mut self, to: &Operand, from: &Operand, bytes: &Operand, origin: OriginId) {
        let outer = std::mem::replace(&mut self.collective, true);
        self.begin_copy(to, from, bytes, bytes, origin);
        self.collective = outer;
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

    pub(super) fn commit(&mut self) {
        let (committed, doubtful) = (&self.copies.committed, self.active - self.sure - self.may_have_exited());
        let after = |thread: usize| match committed.get(thread) {
            before if before == UNKNOWN || doubtful.has(thread) => UNKNOWN,
            before => before + i64::from(self.active.has(thread)),
        };
        self.copies.committed = if self.active_count == self.width && doubtful.is_empty() {
            arith::map(committed, |before| before + 1)
        } else {
            (0..self.width).map(after).collect()
        };
    }

    /// Ends every copy that is under way.
    pub(super) fn end_copies(&mut self, origin: OriginId) {
        let pending = std::mem::take(&mut self.copies.pending);
        let done: Vec<_> = pending.iter().map(|copy| (copy.step, self.terms.keep_mask(copy.threads))).collect();
        if !done.is_empty() {
            self.record_meeting(StepKind::Order(self.span(origin), Order::Await(done)));
        }
    }

    /// Ends the copies of all but the latest `left` groups.
    pub(super) fn complete(&mut self, left: u32) -> Order {
        let (Copies { pending, committed }, mut done) = (&mut self.copies, Vec::new());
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

fn pieces(size: u32) -> Shape {
    Shape::bytes(size, WIDEST_PIECE.min(1 << size.trailing_zeros()))
}
