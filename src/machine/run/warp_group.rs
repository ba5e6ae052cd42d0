//! `wgmma`. Its reads of shared memory are shared out among a warp group's threads, and last until they are waited for.

use rustc_hash::FxHashSet;

use super::copies::Kind;
use super::memory::object_of;
use super::{Extent, Machine, Value, address_of_array, arith};
use crate::machine::descriptor::{Descriptor, PIECE, WARP_GROUP, Wgmma};
use crate::machine::ir::{OriginId, Shape};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::term::{self, Term, TermId};
use crate::machine::trace::{GroupProduct, Reason, Space, StepKind};
use crate::syntax::{BinaryOp, Scalar};

type Operand = (Lanes, TermId);

/// How many terms a descriptor may be made of.
const MOST_PARTS: usize = 400;

/// A factor in shared memory.
struct Factor {
    /// The address of its array.
    base: i64,
    /// That of the pointer that its descriptor is made from.
    start: TermId,
    /// By warp group; none where that is not active, or the data decides.
    descriptors: Vec<Option<Descriptor>>,
}

impl Machine<'_, '_> {
    /// Takes A, B, whether to add to D, the signs of A and B, whether each is transposed, and then D's registers.
    pub(super) fn multiply_in_group(
        &mut self,
        wgmma: Wgmma,
        operands: &[Operand],
        [of_a, origin]: [OriginId; 2],
    ) -> Value {
        let [a, b, adds, sign_a, sign_b, turns_a, turns_b, sums @ ..] = operands else { return Self::UNDEFINED };
        self.feedback.uses_warps = true;
        let left = (!wgmma.has_a_in_registers).then(|| self.factor(a, &turns_a.0, origin));
        let (None | Some(Some(_)), Some(right)) = (&left, self.factor(b, &turns_b.0, origin)) else {
            let reason = Reason::new("where this `wgmma` finds its matrices is not understood", self.span(origin));
            self.report(reason.clone());
            return self.not_understood(reason);
        };
        let left = left.flatten();
        if self.numbers.is_some() {
            let sign = sign_a.0.get(0) * sign_b.0.get(0);
            let product = left.and_then(|left| self.product(wgmma, [&left, &right], sign, &adds.0, sums));
            return product.unwrap_or_else(|| self.unknown(0, term::DATA));
        }
        let (first, outer) = (self.steps.len(), std::mem::replace(&mut self.collective, true));
        let read_of_a = left.as_ref().map_or(a.1, |left| self.read_factor_rows(left, Wgmma::M, of_a));
        let read_of_b = self.read_factor_rows(&right, wgmma.n, origin);
        self.collective = outer;
        self.mark_asynchronous(first);
        for made in &self.steps[first..] {
            if let StepKind::Access(access) = &made.kind {
                self.sites[access.site].by_warp_group = true;
            }
        }
        let is_transposed = [turns_a, turns_b].iter().any(|turns| turns.0 != Lanes::Same(0));
        self.join_group(Kind::Product, first);
        let earlier: Vec<TermId> = sums.iter().filter(|_| adds.0 != Lanes::Same(0)).map(|sum| sum.1).collect();
        let all = earlier.iter().chain([&read_of_b]).fold(read_of_a, |all, &part| self.terms.join(all, part));
        let value = self.unknown(all, term::DATA);
        let is_always = |operand: &Operand, number: i64| self.threads_with(&operand.0, number) == self.active;
        let descriptors = [(left, sign_a), (Some(right), sign_b)]
            .map(|(factor, sign)| factor.filter(|_| is_always(sign, 1)).map_or(Vec::new(), |own| own.descriptors));
        let addends = if is_always(adds, 0) { Some(Vec::new()) } else { is_always(adds, 1).then_some(earlier) };
        let (steps, result) = (first as u32..self.steps.len() as u32, value.term(&mut self.terms));
        let product = GroupProduct { wgmma, steps, is_transposed, descriptors, addends, result };
        self.tensors.group_products.extend((!product.steps.is_empty()).then_some(product));
        value
    }

    /// Whether a value may be a product's sum, which a term then has to tell from any integer that is made of it.
    pub(super) fn follows_sums(&self, value: TermId) -> bool {
        !self.tensors.group_products.is_empty() && self.terms.flags(value) & term::DATA != 0
    }

    fn factor(&mut self, (bits, term): &Operand, is_transposed: &Lanes, origin: OriginId) -> Option<Factor> {
        // A descriptor keeps too few bits of an address to tell its array, but its term has that.
        let base = self.shared_base(*term)?;
        let mut descriptors = Vec::new();
        for first in (0..self.width).step_by(WARP_GROUP) {
            let members = (Mask::first(self.width.min(first + WARP_GROUP)) - Mask::first(first)) & self.active;
            let own = bits.get(first);
            if !members.is_empty() && (members.count() < WARP_GROUP || bits.threads_with(own, members) != members) {
                self.feedback.has_fault = true;
                return None;
            }
            descriptors.push(match own {
                _ if members.is_empty() => None,
                UNKNOWN => None,
                _ => Some(Descriptor::decode(own, is_transposed.get(first) != 0)?),
            });
        }
        self.blame(*term, origin);
        let start = self.start_in(*term).unwrap_or_else(|| {
            let (base, offset) =
                (self.address(base).term(&mut self.terms), self.terms.add(Term::Join(*term, *term), 0));
            self.terms.add(Term::Offset(base, offset, 1), 0)
        });
        Some(Factor { base, start, descriptors })
    }

    /// The address of the one shared array that a number is computed from.
    fn shared_base(&self, number: TermId) -> Option<i64> {
        let (mut pending, mut seen, mut found) = (vec![number], FxHashSet::default(), FxHashSet::default());
        while let Some(id) = pending.pop().filter(|_| seen.len() < MOST_PARTS) {
            match self.terms.get(id) {
                _ if !seen.insert(id) => {}
                Term::Base(address) => {
                    let array = usize::try_from(object_of(address) - 1).ok();
                    found.extend(array.filter(|&at| self.arrays.get(at).is_some_and(|own| own.space == Space::Shared)));
                }
                Term::Offset(base, ..) => pending.push(base),
                term => pending.extend(term.operands().into_iter().flatten()),
            }
        }
        found.iter().next().filter(|_| found.len() == 1).map(|&array| address_of_array(array))
    }

    /// The address in a descriptor, where that is shifted, masked and merged with the other fields in the usual way.
    fn start_in(&mut self, descriptor: TermId) -> Option<TermId> {
        match self.terms.get(descriptor) {
            Term::Binary(BinaryOp::BitOr, a, b) => self.start_in(if self.shared_base(a).is_some() { a } else { b }),
            Term::Binary(BinaryOp::BitAnd, inner, _) => self.start_in(inner),
            Term::Binary(BinaryOp::Add, inner, pieces) => {
                let start = self.start_in(inner)?;
                Some(self.terms.add(Term::Offset(start, pieces, PIECE), 0))
            }
            Term::Binary(BinaryOp::Shr, address, by) if self.terms.get(by) == Term::Const(PIECE.ilog2().into()) => {
                match self.terms.get(address) {
                    Term::Binary(BinaryOp::BitAnd, unmasked, _) => Some(unmasked),
                    _ => Some(address),
                }
            }
            _ => None,
        }
    }

    /// Returns the term of what is read.
    fn read_factor_rows(&mut self, factor: &Factor, rows: u32, origin: OriginId) -> TermId {
        let (active, sure, pieces, mut all) = (self.active, self.sure, Descriptor::pieces(rows), None);
        let within = self.terms.add(Term::Join(0, 0), term::THREAD);
        let address = self.terms.add(Term::Offset(factor.start, within, PIECE), 0);
        for first in (0..pieces).step_by(WARP_GROUP) {
            let piece = |thread: usize| first + thread % WARP_GROUP;
            let place = |thread: usize| match factor.descriptors[thread / WARP_GROUP] {
                Some(descriptor) => factor.base + descriptor.piece(piece(thread) as i64),
                None if active.has(thread) => UNKNOWN,
                None => factor.base,
            };
            let addresses = ((0..self.width).map(place).collect(), address);
            self.set_active(active.iter().filter(|&thread| piece(thread) < pieces).collect(), sure);
            let read = self.load(&addresses, &Shape::bytes(PIECE as u32, PIECE as u32), origin).term(&mut self.terms);
            all = Some(all.map_or(read, |all| self.terms.join(all, read)));
        }
        self.set_active(active, sure);
        all.unwrap_or(0)
    }

    /// D's registers, in a run on numbers. Where threads take turns, shared memory need not hold what it then would.
    fn product(
        &mut self,
        wgmma: Wgmma,
        factors: [&Factor; 2],
        sign: i64,
        adds: &Lanes,
        sums: &[Operand],
    ) -> Option<Value> {
        let scalar = wgmma.factor.filter(|_| !self.memory.is_out_of_turn)?;
        let (depth, mut results) = (wgmma.k as usize, vec![vec![UNKNOWN; self.width]; sums.len()]);
        for first in (0..self.width).step_by(WARP_GROUP).filter(|&first| self.active.has(first)).collect::<Vec<_>>() {
            let mut matrix = |factor: &Factor, rows: u32| {
                let descriptor = factor.descriptors[first / WARP_GROUP]?;
                let elements = (0..rows.into()).flat_map(|row| (0..wgmma.k.into()).map(move |k| (row, k)));
                let number = |(row, k)| {
                    let bits = self.number_at(factor.base + descriptor.offset(row, k, scalar.size().into()), scalar);
                    (bits != UNKNOWN).then(|| arith::float(bits))
                };
                elements.map(number).collect::<Option<Vec<f64>>>()
            };
            let (a, b) = (matrix(factors[0], Wgmma::M)?, matrix(factors[1], wgmma.n)?);
            self.budget.steps -= i64::from(Wgmma::M * wgmma.n) / 4;
            for (index, (result, old)) in results.iter_mut().zip(sums).enumerate() {
                for (thread, sum) in result.iter_mut().enumerate().skip(first).take(WARP_GROUP) {
                    let (row, column) = Wgmma::element(thread - first, index);
                    let pairs = a[row as usize * depth..][..depth].iter().zip(&b[column as usize * depth..]);
                    let product = pairs.map(|(a, b)| a * b).sum::<f64>() * sign as f64;
                    *sum = match (adds.get(thread), old.0.get(thread)) {
                        (0, _) => arith::from_float(product, Scalar::F32),
                        (UNKNOWN, _) | (_, UNKNOWN) => UNKNOWN,
                        (_, old) => arith::from_float(arith::float(old) + product, Scalar::F32),
                    };
                }
            }
        }
        let (size, term) = (Scalar::F32.size(), self.terms.add(Term::Join(0, 0), term::THREAD));
        let (whole, mut value) = (Extent { offset: 0, size: size * sums.len() as u32, scalar: None }, Self::UNDEFINED);
        for (offset, lanes) in (0..).step_by(size as usize).zip(results) {
            let register = Value::Plain(lanes.into_iter().collect(), term);
            value.write(whole, Extent { offset, size, scalar: Some(Scalar::F32) }, register);
        }
        Some(value)
    }
}
