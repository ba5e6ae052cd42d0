//! A run that counts a launch's bytes, requests and arithmetic, and notes what tells its classes apart.

use std::cell::Cell;
use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Machine, Value, address_of_array, arith};
use crate::machine::count::{Choice, Count, Runs, Tally, Traffic, Unit, classes};
use crate::machine::descriptor::{WARP_GROUP, Wgmma};
use crate::machine::ir::{Intrinsic, Ir, OriginId};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::{Mask, WARP};
use crate::machine::request::{MOST_JUDGED_BYTES, is_judged, period, request_bytes, services};
use crate::machine::term::{self, Term, TermId};
use crate::machine::trace::{Array, Reason, Site, Space};
use crate::model::{Formula, Update};
use crate::syntax::{BinaryOp, Scalar};

/// A site's addresses mostly have one pattern, at up to eight places within a sector.
const MOST_PATTERNS: usize = 16;
/// A block's terms are kept until it ends, and this many take about half a gigabyte.
const MOST_TERMS: TermId = 12_000_000;
/// The kind of the choice that an access's place within a sector is. The others are those of the operators.
const ALIGNMENT: u8 = u8::MAX;

#[derive(Default)]
pub(super) struct Counter {
    pub tally: Tally,
    /// By site, the latest first.
    patterns: FxHashMap<usize, Vec<Pattern>>,
}

/// One access of a block, and what any other with its threads and its distances between them comes to.
struct Pattern {
    addresses: Lanes,
    threads: Mask,
    size: u32,
    traffic: Traffic,
    /// From the first thread's address.
    runs: Runs,
    distances: u64,
}

/// The totals of a whole launch.
pub struct Counted {
    pub tally: Tally,
    pub arrays: Vec<Array>,
    pub sites: Vec<Site>,
    /// It starts kernels or copies, which are not counted.
    pub starts_work: bool,
}

fn hash_of(lanes: &Lanes, threads: &Mask, part: impl Fn(i64) -> i64) -> u64 {
    let mut hasher = FxBuildHasher.build_hasher();
    let mut add = |value: i64| if value == UNKNOWN { value } else { part(value) }.hash(&mut hasher);
    match lanes {
        Lanes::Same(value) => add(*value),
        Lanes::Each(_) => threads.iter().for_each(|thread| add(lanes.get(thread))),
    }
    hasher.finish()
}

fn is_constant(ir: &Ir) -> bool {
    match ir {
        Ir::Const(_) | Ir::Named(..) => true,
        Ir::Convert(_, _, inner) => is_constant(inner),
        Ir::Binary(_, _, left, right, _) => is_constant(left) && is_constant(right),
        _ => false,
    }
}

fn unit_of(scalar: Scalar) -> Unit {
    match scalar {
        Scalar::F64 | Scalar::LongDouble => Unit::Double,
        _ if scalar.is_narrow_float() => Unit::Half,
        _ => Unit::Single,
    }
}

/// The arithmetic in a function or an instruction whose value is not computed: `__hfma2`, `add.f16x2`, an odd `mma`.
fn flops_of(name: &str) -> Option<(Unit, Option<u64>)> {
    let operation = name.strip_prefix("__h2").or(name.strip_prefix("__h")).unwrap_or(name);
    let is = |names: &[&str]| names.iter().any(|start| operation.starts_with(start));
    let count = match () {
        () if is(&["mma"]) => return Some((Unit::Tensor, None)),
        // The operators of `half2`.
        () if ["+", "-", "*", "/"].contains(&name) => return Some((Unit::Half, Some(2))),
        () if is(&["add", "sub", "mul", "div"]) => 1,
        () if is(&["fma", "mad"]) => 2,
        () => return None,
    };
    let unit = match () {
        () if name.starts_with("__h") || name.contains("f16") => Unit::Half,
        () if name.contains(".f64") => Unit::Double,
        () if name.contains(".f32") => Unit::Single,
        () => return None,
    };
    let is_pair = name.contains("x2") || name.starts_with("__h") && name.contains('2');
    Some((unit, Some(count << u8::from(is_pair))))
}

impl Pattern {
    fn of(addresses: &Lanes, threads: Mask, size: u32, site: &Site, space: Space) -> Self {
        let first = threads.iter().next().map_or(0, |thread| addresses.get(thread));
        let mut traffic =
            Traffic { bytes: Count(Some(u64::from(size) * threads.count() as u64)), ..Traffic::default() };
        let is_judged = is_judged(site, space) && size <= MOST_JUDGED_BYTES;
        if !is_judged {
            (traffic.actual, traffic.ideal) = (Count(None), Count(None));
        }
        for warp in (0..=threads.last().unwrap_or(0) / WARP).filter(|_| is_judged) {
            let present = (0..WARP).filter(|lane| threads.warp(warp) >> lane & 1 == 1);
            let lanes: Vec<(usize, i64)> = present.map(|lane| (lane, addresses.get(warp * WARP + lane))).collect();
            for service in services(&lanes, space, size, request_bytes(site)).filter(|_| !lanes.is_empty()) {
                let [actual, ideal] = [service.actual, service.ideal].map(|count| Count(Some(count.into())));
                traffic.add(&Traffic { actual, ideal, worst: service.actual, ..Traffic::default() });
            }
        }
        let starts = threads.iter().filter(|_| space == Space::Global).map(|thread| addresses.get(thread) - first);
        let runs = starts.map(|start| (start, start + i64::from(size))).collect();
        let distances = hash_of(addresses, &threads, |address| address - first);
        Self { addresses: addresses.clone(), threads, size, traffic, runs, distances }
    }
}

impl Machine<'_, '_> {
    /// Counts all blocks of a launch. `arguments` makes the kernel's anew for each block, since terms are not kept.
    pub fn count(mut self, kernel: usize, arguments: &dyn Fn(&mut Self) -> Vec<Value>) -> Result<Counted, Reason> {
        (self.arrays, self.counter) = (self.code.arrays.clone(), Some(Box::default()));
        if u32::try_from(self.grid.count()).is_err() {
            self.halt("grid size", 0);
        }
        let [columns, rows, planes] = self.grid.0.map(u64::from);
        // A class takes three blocks along each axis, so a block that needs more than its share is given up at once.
        let fewest: u64 = [columns, rows, planes].map(|extent| extent.clamp(1, 3)).iter().product();
        // Past those of one axis, a third may be at an edge and cost next to nothing.
        let dear_blocks = fewest.min(3).max(fewest * 2 / 3);
        let (left, most) = (Cell::new(self.budget.steps), self.budget.steps / dear_blocks as i64);
        let mut block = |index: u64| {
            let allowed = left.get().min(most);
            self.budget.steps = allowed;
            self.terms.clear();
            self.terms.add(Term::Const(UNKNOWN), 0);
            self.steps.clear();
            self.iterations.clear();
            let arguments = arguments(&mut self);
            self.run_block(kernel, &arguments, index as u32, 0);
            left.update(|left| left - (allowed - self.budget.steps));
            self.reasons.is_empty().then(|| std::mem::take(self.tally()))
        };
        let tally = classes::sum(planes, &left, &mut |z| {
            classes::sum(rows, &left, &mut |y| {
                classes::sum(columns, &left, &mut |x| block((z * rows + y) * columns + x))
            })
        });
        if tally.is_none() && self.reasons.is_empty() {
            self.halt("evaluation step", 0);
        }
        let Self { arrays, sites, started, mut reasons, .. } = self;
        tally
            .map(|tally| Counted { tally, arrays, sites, starts_work: !started.is_empty() })
            .ok_or_else(|| reasons.swap_remove(0))
    }

    /// Only in a run that counts.
    pub(super) fn tally(&mut self) -> &mut Tally {
        &mut self.counter.get_or_insert_default().tally
    }

    /// Each active thread does `each` operations.
    fn count_flops(&mut self, unit: Unit, each: Option<u64>) {
        let count = each.filter(|_| self.active.is(&self.sure)).map(|each| each * self.active_count as u64);
        if self.active_count > 0 {
            self.tally().flops[unit as usize].add(Count(count));
        }
    }

    /// Notes a value that must not change within a class.
    #[cold]
    pub(super) fn note_whole(&mut self, lanes: &Lanes) {
        if *lanes != Lanes::Same(UNKNOWN) {
            let hash = hash_of(lanes, &self.active, |value| value);
            self.tally().signature.note(hash);
        }
    }

    /// Notes which of two integers is the greater in each thread.
    pub(super) fn note_order(&mut self, left: &Lanes, right: &Lanes) {
        if *left == Lanes::Same(UNKNOWN) || *right == Lanes::Same(UNKNOWN) {
            return;
        }
        let active = self.active;
        let (less, greater) = match left.range().zip(right.range()) {
            Some((left, right)) if left.1 < right.0 => (active, Mask::NONE),
            Some((left, right)) if left.0 > right.1 => (Mask::NONE, active),
            _ => {
                let orders = arith::zip(left, right, |a, b| a.cmp(&b) as i64);
                (self.threads_with(&orders, -1), self.threads_with(&orders, 1))
            }
        };
        self.tally().signature.note((less, greater));
    }

    fn note_choice(&mut self, origin: OriginId, kind: u8, hashes: [u64; 2], division: Option<(i64, i64)>) {
        let place = (origin, self.calls.last().copied().unwrap_or(0), kind);
        self.tally().signature.note_choice(place, Choice { hashes, division });
    }

    /// For an operation that does to the remainder of a division by `modulus` what it likes, and keeps the rest even.
    fn note_division_by(
        &mut self,
        origin: OriginId,
        op: BinaryOp,
        [whole, other]: [&Lanes; 2],
        modulus: &Lanes,
        is_low: bool,
    ) {
        let (active, first) = (self.active, self.active.iter().next().unwrap_or(0));
        let parts = [BinaryOp::Div, BinaryOp::Rem].map(|op| {
            let mut part = whole.clone();
            // Other bits than the low ones change unevenly even within one quotient.
            if op == BinaryOp::Rem || is_low {
                self.memo.apply(op, Scalar::I64, &mut part, modulus);
            }
            part
        });
        let fixed = hash_of(other, &active, |value| value);
        let hashes = parts.map(|part| FxBuildHasher.hash_one((hash_of(&part, &active, |value| value), fixed)));
        let division = Some((whole.get(first), modulus.get(first)))
            .filter(|&(whole, by)| whole != UNKNOWN && by != UNKNOWN && by > 0);
        self.note_choice(origin, op as u8, hashes, division);
    }

    #[cold]
    pub(super) fn count_binary(
        &mut self,
        op: BinaryOp,
        scalar: Scalar,
        sides: [(&Ir, &Lanes, TermId); 2],
        origin: OriginId,
    ) {
        use BinaryOp::*;
        let [left, right] = sides.map(|side| side.1);
        if scalar.is_float() {
            // A negation is lowered as a subtraction from 0.
            let is_negation = op == Sub && is_constant(sides[0].0) && *left == Lanes::Same(0);
            if op.compares() {
                // Floats need not move evenly.
                [left, right].into_iter().for_each(|side| self.note_whole(side));
            } else if !is_negation && !sides.iter().all(|side| is_constant(side.0)) {
                self.count_flops(unit_of(scalar), Some(1));
            }
            return;
        }
        if *left == Lanes::Same(UNKNOWN) || *right == Lanes::Same(UNKNOWN) || scalar == Scalar::Bool {
            return;
        }
        let varies = sides.map(|side| self.terms.flags(side.2) & (term::BLOCK | term::ITERATION) != 0);
        match op {
            _ if op.compares() => self.note_order(left, right),
            Mul if varies == [true; 2] => {
                let hashes = [left, right].map(|side| hash_of(side, &self.active, |value| value));
                self.note_choice(origin, op as u8, hashes, None);
            }
            Shl => self.note_whole(right),
            Div | Rem => self.note_division_by(origin, op, [left, right], right, true),
            Shr => {
                self.note_division_by(origin, op, [left, right], &arith::map(right, |by| 1 << by.clamp(0, 62)), true)
            }
            BitAnd | BitOr | BitXor => {
                // The bits that the narrower operand has, or lacks if it is negative, are the ones at stake.
                let width = |side: &Lanes| {
                    let (low, high) = side.range_in(&self.active).unwrap_or_default();
                    let bits = |value: i64| if scalar == Scalar::U32 { i64::from(value as i32) } else { value };
                    [low, high]
                        .map(|end| 64 - bits(end).max(!bits(end)).leading_zeros())
                        .into_iter()
                        .max()
                        .unwrap_or(0)
                        .min(62)
                };
                let is_left_mask = if varies[0] == varies[1] { width(left) < width(right) } else { varies[1] };
                let [whole, mask] = if is_left_mask { [right, left] } else { [left, right] };
                let modulus = 1_i64 << width(mask);
                let is_low = op == BitAnd
                    && matches!(mask, Lanes::Same(mask) if [0, modulus - 1].contains(&(mask & (modulus - 1))));
                self.note_division_by(origin, op, [whole, mask], &Lanes::Same(modulus), is_low);
            }
            _ => {}
        }
    }

    #[cold]
    pub(super) fn count_conversion(&mut self, from: Scalar, to: Scalar, lanes: &Lanes) {
        match from.is_float() {
            true if !to.is_float() => self.note_whole(lanes),
            false if to == Scalar::Bool => self.note_order(lanes, &Lanes::Same(0)),
            _ => {}
        }
    }

    #[cold]
    pub(super) fn count_intrinsic(&mut self, intrinsic: &Intrinsic, args: &[(Lanes, TermId)]) {
        // Each lane of a warp has its share of a product of matrices.
        let share =
            |sides: [i64; 3]| u64::try_from(2 * sides.iter().product::<i64>()).ok().map(|all| all / WARP as u64);
        match (intrinsic, args) {
            (Intrinsic::Math(formula, operand, _), _) if operand.is_float() => match formula {
                Formula::Add | Formula::Sub | Formula::Mul | Formula::Div | Formula::FastDiv | Formula::Hadd => {
                    self.count_flops(unit_of(*operand), Some(1))
                }
                Formula::Fma => self.count_flops(unit_of(*operand), Some(2)),
                _ => {}
            },
            (Intrinsic::Math(Formula::Min | Formula::Max, ..), [left, right]) => self.note_order(&left.0, &right.0),
            (Intrinsic::Math(Formula::Abs, ..), [only]) => self.note_order(&only.0, &Lanes::Same(0)),
            (Intrinsic::Math(Formula::Mul24, ..), [_, (Lanes::Same(_), factor)] | [(Lanes::Same(_), factor), _])
                if self.terms.flags(*factor) & term::VARYING == 0 => {}
            (Intrinsic::Math(..) | Intrinsic::Bits(..), _) => args.iter().for_each(|arg| self.note_whole(&arg.0)),
            (Intrinsic::Opaque(name), _) if let Some((unit, count)) = flops_of(name) => self.count_flops(unit, count),
            // Elements of 8 bits or fewer may be integers.
            (Intrinsic::Multiply(mma), _) => {
                self.count_flops(Unit::Tensor, share([mma.m, mma.n, mma.k].map(i64::from)).filter(|_| mma.packed <= 2))
            }
            (Intrinsic::MultiplyInGroup(wgmma, _), _) => {
                let of_warp = [Wgmma::M / (WARP_GROUP / WARP) as u32, wgmma.n, wgmma.k];
                self.count_flops(Unit::Tensor, share(of_warp.map(i64::from)).filter(|_| wgmma.is_float))
            }
            (Intrinsic::MultiplyTiles, [_, _, _, m, n, k]) => {
                self.count_flops(Unit::Tensor, share([m, n, k].map(|side| side.0.get(0))))
            }
            (Intrinsic::Atomic { shape, update: Update::Add | Update::Sub }, _) => {
                let scalars =
                    shape.scalar.into_iter().chain(shape.leaves.iter().flat_map(|all| all.iter()).map(|leaf| leaf.1));
                scalars
                    .filter(|scalar| scalar.is_float())
                    .for_each(|scalar| self.count_flops(unit_of(scalar), Some(1)));
            }
            _ => {}
        }
    }

    /// `a ? b : c`, in which a thread's arithmetic counts only on its own side.
    #[cold]
    pub(super) fn select_counted(&mut self, parts: &[Ir; 3]) -> Value {
        let ((test, why), (active, sure)) = (self.plain(&parts[0]), (self.active, self.sure));
        let (no, open) = (self.threads_with(&test, 0), self.threads_with(&test, UNKNOWN));
        let [yes, no] = [(active - no, &parts[1]), (no | open, &parts[2])].map(|(threads, side)| {
            self.set_active(threads, sure - open);
            self.plain(side)
        });
        self.set_active(active, sure);
        let lanes = match test {
            Lanes::Same(0) => no.0,
            Lanes::Same(1) => yes.0,
            _ => self.lanes_from(&[&test, &yes.0, &no.0], |thread| {
                match (test.get(thread), yes.0.get(thread), no.0.get(thread)) {
                    (0, _, no) => no,
                    (UNKNOWN, yes, no) if yes != no => UNKNOWN,
                    (_, yes, _) => yes,
                }
            }),
        };
        self.computed(lanes, Term::Choice(why, yes.1, no.1))
    }

    #[cold]
    pub(super) fn count_access(
        &mut self,
        site: usize,
        [threads, sure]: [Mask; 2],
        addresses: &Lanes,
        size: u32,
        origin: OriginId,
    ) {
        if self.terms.next() > MOST_TERMS {
            self.halt("evaluation step", origin);
        }
        let Some(first) = threads.iter().next().map(|thread| addresses.get(thread)) else { return };
        let (array, space) = (self.sites[site].array, self.arrays[self.sites[site].array].space);
        let Counter { tally, patterns } = &mut **self.counter.get_or_insert_default();
        let mut footprint =
            matches!(space, Space::Global | Space::Texture).then(|| tally.footprints.entry(site).or_default());
        if !threads.is(&sure) || first == UNKNOWN || space == Space::Texture {
            let bytes = Count(threads.is(&sure).then(|| u64::from(size) * threads.count() as u64));
            tally.traffic.entry(site).or_default().add(&Traffic {
                bytes,
                actual: Count(None),
                ideal: Count(None),
                worst: 0,
            });
            footprint.iter_mut().for_each(|footprint| footprint.is_open = true);
            return;
        }
        let known = patterns.entry(site).or_default();
        let is_like = |pattern: &Pattern| {
            let is_moved = || addresses.shift_from(&pattern.addresses).is_some_and(|shift| shift % period(space) == 0);
            pattern.size == size && pattern.threads.is(&threads) && is_moved()
        };
        let at = known.iter().position(is_like).unwrap_or_else(|| {
            known.truncate(MOST_PATTERNS - 1);
            known.insert(0, Pattern::of(addresses, threads, size, &self.sites[site], space));
            0
        });
        let (pattern, offset) = (&known[at], first - address_of_array(array));
        tally.traffic.entry(site).or_default().add(&pattern.traffic);
        footprint.iter_mut().for_each(|footprint| footprint.add_runs(&pattern.runs, offset));
        tally.signature.note(pattern.distances);
        let choice = Choice {
            hashes: [offset, offset.rem_euclid(period(space))].map(|part| part as u64),
            division: Some((offset, period(space))),
        };
        tally.signature.note_choice((site as u32, 0, ALIGNMENT), choice);
        self.budget.steps -= pattern.runs.count() as i64;
    }
}
