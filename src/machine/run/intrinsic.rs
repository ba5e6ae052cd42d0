//! What the built-in functions do.

use smallvec::SmallVec;

use super::copies::LONGEST_COPY;
use super::memory::object_of;
use super::{Machine, Role, Value, address_of_array, arith};
use crate::machine::ir::{Intrinsic, Ir, OriginId, Shape};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::term::{self, Term, TermId};
use crate::machine::trace::Reason;
use crate::model::Formula;
use crate::syntax::BinaryOp;

/// A 32-bit shared address has the array's number above this bit.
const SHARED_SHIFT: u32 = 22;

/// The generic address for a shared one. It may lie a little before its array, or be generic already.
fn from_shared(address: i64) -> i64 {
    let object = address.wrapping_add(1 << (SHARED_SHIFT - 1)) >> SHARED_SHIFT;
    if object_of(address) != 0 { address } else { object * address_of_array(0) + (address - (object << SHARED_SHIFT)) }
}

impl Machine<'_, '_> {
    #[inline(never)]
    pub(super) fn intrinsic(&mut self, intrinsic: &Intrinsic, args: &[Ir], origin: OriginId) -> Value {
        // These pass on whole objects; the others take only numbers and addresses.
        match (intrinsic, args) {
            _ if let Some(unknown) = self.for_any_thread(intrinsic, args) => return unknown,
            (Intrinsic::Shuffle(kind), [members, value, operand, width]) => {
                let members = self.plain(members).0;
                let (value, operand, width) = (self.eval(value), self.plain(operand), self.plain(width));
                if self.counter.is_some() {
                    self.note_whole(&operand.0);
                }
                return self.shuffle(*kind, &value, &operand, &width, members, origin);
            }
            (Intrinsic::Gather, [value, rank, size]) => {
                let (value, rank, size) = (self.eval(value), self.plain(rank), self.plain(size).0.get(0));
                return self.gather(&value, &rank, size);
            }
            (Intrinsic::Collective(kind), [value, size]) => {
                let (value, size) = (self.eval(value), self.plain(size).0.get(0));
                return self.collective(*kind, &value, size);
            }
            (Intrinsic::Layout(form), [_, ..]) => return self.note_layout(form, args),
            _ => {}
        }
        let args: SmallVec<[(Lanes, TermId); 4]> = args.iter().map(|arg| self.plain(arg)).collect();
        let all = match intrinsic {
            Intrinsic::Math(..) if args.len() < 3 => 0,
            _ => args.iter().map(|arg| arg.1).reduce(|all, term| self.terms.join(all, term)).unwrap_or(0),
        };
        if self.counter.is_some() {
            self.count_intrinsic(intrinsic, &args);
        }
        self.impure |= !matches!(intrinsic, Intrinsic::Math(..) | Intrinsic::Assert);
        match (intrinsic, &args[..]) {
            (Intrinsic::Math(formula, operand, result), [first, ..]) => {
                let operands = [0, 1, 2].map(|at| &args.get(at).unwrap_or(first).0);
                let apply = |thread: usize| match operands.map(|lanes| lanes.get(thread)) {
                    values if values.contains(&UNKNOWN) => UNKNOWN,
                    values if self.numbers.is_some() => super::math::math(formula.exact(), *operand, *result, values),
                    values => super::math::math(*formula, *operand, *result, values),
                };
                let lanes = if operands.contains(&&Lanes::Same(UNKNOWN)) {
                    Lanes::Same(UNKNOWN)
                } else {
                    self.lanes_from(&operands, apply)
                };
                let is_lost =
                    |thread| lanes.get(thread) == UNKNOWN && operands.iter().all(|own| own.get(thread) != UNKNOWN);
                if !operands.contains(&&Lanes::Same(UNKNOWN))
                    && lanes.range().is_none()
                    && self.active.iter().any(is_lost)
                {
                    let text = "the exact value of this function is not computed";
                    return self.not_understood(Reason::new(text, self.span(origin)));
                }
                let term = match (formula, &args[..]) {
                    (Formula::Mul24, [a, b]) => Term::Binary(BinaryOp::Mul, a.1, b.1),
                    (Formula::Hadd, [a, b]) if operand.is_float() => Term::Math(Formula::Add, a.1, b.1),
                    (_, [only]) => Term::Math(*formula, only.1, only.1),
                    (_, [a, b]) => Term::Math(*formula, a.1, b.1),
                    _ => Term::Join(all, all),
                };
                return self.computed(lanes, term);
            }
            (Intrinsic::Bits(rule, scalar), [first, ..]) => {
                let operands = [0, 1, 2, 3].map(|at| &args.get(at).unwrap_or(first).0);
                let lanes = self.lanes_from(&operands, |thread| match operands.map(|lanes| lanes.get(thread)) {
                    values if values.contains(&UNKNOWN) => UNKNOWN,
                    values => arith::wrap(rule(*scalar, values), *scalar),
                });
                return self.computed(lanes, Term::Join(all, all));
            }
            (Intrinsic::Opaque(name), _) if self.terms.flags(all) & (term::DATA | term::GAP) == 0 => {
                return self
                    .not_understood(Reason::new(format!("the value of `{name}` is not computed"), self.span(origin)));
            }
            (Intrinsic::AsPointer(pattern), [value]) => return self.as_pointer(value.clone(), pattern),
            // However well the coordinates are known, the texel is not.
            (Intrinsic::Sampled, _) => {
                let texel = self.unknown(0, term::DATA);
                if let [x, y] = &args[..] {
                    self.terms.note_fetch([x.0.clone(), y.0.clone()]);
                }
                return texel;
            }
            (Intrinsic::Opaque(_) | Intrinsic::Data, _) => return self.unknown(all, term::DATA),
            (Intrinsic::Fragment(loaded), _) => return self.fragment(*loaded, all),
            (Intrinsic::Multiply(mma), _) => return self.multiply(*mma, &args, all, origin),
            (Intrinsic::MultiplyInGroup(wgmma, left), _) => {
                return self.multiply_in_group(*wgmma, &args, [*left, origin]);
            }
            (Intrinsic::KnowsMap, [map, rank]) => {
                let is_known = self.knows_map(&map.0, rank.0.get(0), origin);
                return self.eval(&Ir::Const(is_known.into()));
            }
            (Intrinsic::CopyRow, _) => self.copy_row(&args, origin),
            (Intrinsic::InPeer, [address, rank]) => {
                let address = arith::map(&address.0, from_shared);
                return self.in_peer(address, rank.0.clone(), origin);
            }
            (Intrinsic::MultiplyTiles, [a, _, _, m, n, k]) => {
                self.tensors.tiles.get_or_insert((a.1, [m, n, k].map(|side| side.0.get(0))));
                return self.unknown(all, term::DATA);
            }
            (Intrinsic::Barrier, _) => self.barrier(origin),
            (Intrinsic::Order(ordering), _) => self.order(*ordering, &args, origin),
            (Intrinsic::Vote(vote), [.., predicate]) => {
                let lanes = self.vote(*vote, (args.len() > 1).then(|| &args[0].0), &predicate.0);
                if lanes.range_in(&self.active).is_some() && self.awaits_others(origin) {
                    let text = "lanes that are elsewhere in the code may take part in this vote";
                    return self.not_understood(Reason::new(text, self.span(origin)));
                }
                return Value::Plain(lanes, self.terms.add(Term::Join(all, all), term::THREAD));
            }
            (Intrinsic::Atomic { shape, update }, [address, .., operand]) => {
                return self.atomic(address.clone(), operand, (shape, *update), origin);
            }
            (Intrinsic::Copy | Intrinsic::Fill, [to, from, bytes]) => {
                self.copy(to, from, &bytes.0, matches!(intrinsic, Intrinsic::Fill), origin)
            }
            (Intrinsic::AsyncCopy, [to, from, bytes, read]) => self.copy_in_group(to, from, bytes, read, origin),
            (Intrinsic::BulkCopy, [to, from, bytes]) => self.copy_in_bulk(to, from, bytes, origin),
            (Intrinsic::Assert, [test]) if self.seeks_launches() => self.assume(test),
            (Intrinsic::Assert, [test]) => {
                self.note_test(test.1, origin, |_| Role::Assertion);
                let failing = self.threads_with(&test.0, 0) & self.sure;
                if !failing.is_empty() && !self.feedback.failed_asserts.contains(&origin) {
                    self.feedback.failed_asserts.push(origin);
                    self.fault("this assertion fails in the example launch", origin);
                }
            }
            (Intrinsic::Trap, _) if !self.on_host => {
                if !self.sure.is_empty() {
                    self.feedback.failed_asserts.push(origin);
                    self.fault("the example launch is aborted here", origin);
                }
                self.set_active(Mask::NONE, Mask::NONE);
            }
            (Intrinsic::Lane | Intrinsic::Rank, _) => {
                let (is_lane, threads) = (matches!(intrinsic, Intrinsic::Lane), 0..self.width as i64);
                self.feedback.uses_warps |= is_lane;
                let [lane, rank] = self.places.get_or_insert_with(|| {
                    let lanes = threads.clone().map(|thread| thread % 32).collect();
                    [(lanes, term::LANE.into()), (threads.collect(), term::RANK.into())]
                });
                let (lanes, name) = if is_lane { lane } else { rank };
                return Value::Plain(lanes.clone(), self.terms.add(Term::Variable(*name, 0), term::THREAD));
            }
            (Intrinsic::IsData, _) => {
                return self.eval(&Ir::Const((self.terms.flags(all) & (term::DATA | term::GAP) != 0).into()));
            }
            (Intrinsic::ToShared, [(address, term)]) => {
                return Value::Plain(
                    arith::map(address, |address| {
                        (object_of(address) << SHARED_SHIFT) + (address - address_of_array(0) * object_of(address))
                    }),
                    *term,
                );
            }
            (Intrinsic::FromShared, [(address, term)]) => {
                return Value::Plain(arith::map(address, from_shared), *term);
            }
            (Intrinsic::Start(name), _) => self.start(*name, &args, origin),

            (Intrinsic::SharedOut, [(on, _)]) => (self.collective, self.feedback.uses_warps) = (on.get(0) != 0, true),
            _ => {}
        }
        Self::UNDEFINED
    }

    /// `memcpy`; or with `fill`, `memset`.
    fn copy(&mut self, to: &(Lanes, TermId), from: &(Lanes, TermId), bytes: &Lanes, fill: bool, origin: OriginId) {
        let (active, sure, mut rest) = (self.active, self.sure, self.active);
        while let Some(size) = rest.iter().next().map(|thread| bytes.get(thread)) {
            self.set_active(active, sure);
            let threads = self.threads_with(bytes, size) & rest;
            rest = rest - threads;
            self.set_active(threads, sure);
            match u32::try_from(size) {
                Ok(0) => {}
                Ok(size @ ..LONGEST_COPY) => {
                    let shape = Shape::bytes(size, 0);
                    let value = if fill {
                        Value::Plain(arith::map(&from.0, |byte| if byte == 0 { 0 } else { UNKNOWN }), from.1)
                    } else {
                        self.load(from, &shape, origin)
                    };
                    self.store(to, &value, &shape, origin);
                }
                _ => {
                    self.fault("the length of this copy is not known", origin);
                    self.clobber(to.1, from.1);
                    self.memory.forget_all();
                }
            }
        }
        self.set_active(active, sure);
    }
}
