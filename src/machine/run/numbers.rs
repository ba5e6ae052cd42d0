//! Memory for a run on numbers, in which every array is filled. No thread then goes two ways, and nothing is traced.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::{Extent, Machine, Value, address_of_array, arith, extent};
use crate::machine::ir::Shape;
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::trace::{Array, Space};
use crate::model::{Formula, Update};
use crate::syntax::{BinaryOp, Scalar};

/// What an element of an array holds at the launch.
pub type Fill = Box<dyn Fn(usize, i64, Scalar) -> i64>;

const WORD: i64 = 8;
/// In words.
const PAGE: i64 = 128;
const NOBODY: u32 = u32::MAX;
const UNTOUCHED: u32 = u32::MAX;

/// Each mask has a bit for each byte.
#[derive(Clone, Copy)]
struct Word {
    bits: u64,
    known: u8,
    written: u8,
    /// Two threads have stored different values there.
    contested: u8,
    writers: [u32; WORD as usize],
}

/// The words that have been touched, in pages. Neighbouring threads mostly stay on one.
#[derive(Default)]
struct Words {
    /// Where each page's slots start, by its array and its place there.
    pages: FxHashMap<(usize, i64), usize>,
    latest: Option<((usize, i64), usize)>,
    /// Positions in `all`.
    slots: Vec<u32>,
    /// Each with its array and its place there.
    all: Vec<((usize, i64), Word)>,
}

pub struct Numbers {
    fill: Fill,
    words: Words,
    shared: Words,
    /// For each array, the first and the last byte that is touched.
    ends: FxHashMap<usize, (i64, i64)>,
    /// Those of the whole run, once it has ended.
    pub steps: i64,
}

impl Words {
    #[inline]
    fn entry(&mut self, (array, at): (usize, i64), new: impl FnOnce() -> Word) -> &mut Word {
        let page = (array, at.div_euclid(PAGE));
        let start = match self.latest {
            Some((latest, start)) if latest == page => start,
            _ => {
                let start = *self.pages.entry(page).or_insert(self.slots.len());
                self.slots.resize(self.slots.len().max(start + PAGE as usize), UNTOUCHED);
                self.latest = Some((page, start));
                start
            }
        };
        let slot = &mut self.slots[start + at.rem_euclid(PAGE) as usize];
        if *slot == UNTOUCHED {
            *slot = self.all.len() as u32;
            self.all.push(((array, at), new()));
        }
        &mut self.all[*slot as usize].1
    }

    fn get(&self, (array, at): (usize, i64)) -> Option<&Word> {
        let start = self.pages.get(&(array, at.div_euclid(PAGE)))?;
        Some(&self.all.get(self.slots[start + at.rem_euclid(PAGE) as usize] as usize)?.1)
    }
}

impl Numbers {
    pub fn new(fill: Fill) -> Self {
        Self { fill, words: Words::default(), shared: Words::default(), ends: FxHashMap::default(), steps: 0 }
    }

    #[inline]
    fn word(&mut self, (number, array): (usize, &Array), offset: i64) -> &mut Word {
        let at = offset.div_euclid(WORD);
        let words = if array.space == Space::Shared { &mut self.shared } else { &mut self.words };
        words.entry((number, at), || {
            let mut word = Word { bits: 0, known: 0, written: 0, contested: 0, writers: [NOBODY; WORD as usize] };
            let Some(scalar) = array.scalar.filter(|_| array.space != Space::Shared) else { return word };
            let count = WORD >> scalar.size().ilog2();
            word.known = u8::MAX;
            for within in 0..count {
                let bits = arith::to_bits((self.fill)(number, at * count + within, scalar), scalar);
                word.bits |= (bits as u64) << (8 * i64::from(scalar.size()) * within);
                word.known = if bits == UNKNOWN { 0 } else { word.known };
            }
            word
        })
    }

    #[inline]
    fn read(&mut self, array: (usize, &Array), offset: i64, scalar: Scalar) -> i64 {
        self.word(array, offset).get(offset, scalar)
    }

    fn write(&mut self, array: (usize, &Array), offset: i64, (value, scalar): (i64, Scalar), writer: u32) {
        let (word, first, bits) =
            (self.word(array, offset), offset.rem_euclid(WORD) as u32, arith::to_bits(value, scalar));
        let bytes = bytes_at(offset, scalar);
        let is_others = ![NOBODY, writer].contains(&word.writers[first as usize]) && writer != NOBODY;
        word.contested |= if is_others && word.get(offset, scalar) != value { bytes } else { 0 };
        let field = u64::MAX >> (64 - 8 * scalar.size()) << (8 * first);
        word.bits = word.bits & !field | (bits as u64) << (8 * first) & field;
        word.known =
            if bits == UNKNOWN || !is_aligned(offset, scalar) { word.known & !bytes } else { word.known | bytes };
        (word.written, word.writers[first as usize]) = (word.written | bytes, writer);
    }

    /// For each array, the elements from the first to the last that is touched.
    pub fn touched(&self, arrays: &[Array]) -> Vec<Option<RangeInclusive<i64>>> {
        let range = |(number, array): (usize, &Array)| {
            let ((first, last), size) = (self.ends.get(&number)?, i64::from(array.scalar?.size()));
            Some(first.div_euclid(size)..=last.div_euclid(size))
        };
        arrays.iter().enumerate().map(range).collect()
    }

    /// The elements outside shared memory that were stored to.
    pub fn written(&self, arrays: &[Array]) -> Vec<(usize, i64)> {
        let mut all = Vec::new();
        for &((array, at), word) in self.words.all.iter().filter(|(_, word)| word.written != 0) {
            let size = arrays[array].scalar.map_or(1, Scalar::size);
            all.extend(
                (0..WORD)
                    .step_by(size as usize)
                    .filter(|byte| word.written >> byte & 1 == 1)
                    .map(|byte| (array, (at * WORD + byte) / i64::from(size))),
            );
        }
        all.sort_unstable();
        all
    }

    /// What an element holds in the end, unless the order of the threads decides that.
    pub fn result(&self, array: usize, index: i64, scalar: Scalar) -> Option<i64> {
        let offset = index * i64::from(scalar.size());
        match self.words.get((array, offset.div_euclid(WORD))) {
            Some(word) => (word.contested & bytes_at(offset, scalar) == 0).then(|| word.get(offset, scalar)),
            None => Some((self.fill)(array, index, scalar)),
        }
    }

    pub fn is_contested(&self) -> bool {
        self.words.all.iter().any(|(_, word)| word.contested != 0)
    }

    /// A block starts with nothing in its shared memory.
    pub(super) fn forget_shared(&mut self) {
        self.shared = Words::default();
    }
}

fn is_aligned(offset: i64, scalar: Scalar) -> bool {
    offset.trailing_zeros() >= scalar.size().trailing_zeros()
}

fn bytes_at(offset: i64, scalar: Scalar) -> u8 {
    (((1_u32 << scalar.size()) - 1) << offset.rem_euclid(WORD)) as u8
}

impl Word {
    fn get(&self, offset: i64, scalar: Scalar) -> i64 {
        let bytes = bytes_at(offset, scalar);
        if self.known & bytes != bytes || !is_aligned(offset, scalar) {
            return UNKNOWN;
        }
        arith::from_bits(
            (self.bits >> (8 * offset.rem_euclid(WORD)) & u64::MAX >> (64 - 8 * scalar.size())) as i64,
            scalar,
        )
    }
}

/// Some bytes as integers, each as wide as will fit.
fn as_integers(offset: u32, size: u32, widest: u32) -> impl Iterator<Item = (u32, Scalar)> {
    let unit = [Scalar::U32, Scalar::U16]
        .into_iter()
        .find(|unit| unit.size() <= widest && (size | offset).is_multiple_of(unit.size()))
        .unwrap_or(Scalar::U8);
    (offset..offset + size).step_by(unit.size() as usize).map(move |at| (at, unit))
}

impl Machine<'_, '_> {
    /// Does something at each thread's offset in an array. All dynamic shared arrays are one memory. `visit` takes the array
    /// with its number, a thread, and that thread's offset.
    fn at_offsets(
        &mut self,
        (array, threads): (usize, Mask),
        addresses: &Lanes,
        size: u32,
        mut visit: impl FnMut(&mut Numbers, (usize, &Array), usize, i64),
    ) {
        let memory = self.arrays.iter().position(|own| own.dynamic && self.arrays[array].dynamic).unwrap_or(array);
        self.depends_on_data |=
            !(threads - self.sure).is_empty() || !addresses.threads_with(UNKNOWN, threads).is_empty();
        self.budget.steps -= threads.count() as i64 / 4;
        let (Some(numbers), Some((low, high)), false) =
            (&mut self.numbers, addresses.range_in(&threads), self.depends_on_data)
        else {
            return;
        };
        let (base, ends) = (address_of_array(array), numbers.ends.entry(memory).or_insert((i64::MAX, i64::MIN)));
        *ends = (ends.0.min(low - base), ends.1.max(high - base + i64::from(size) - 1));
        threads
            .iter()
            .for_each(|thread| visit(numbers, (memory, &self.arrays[memory]), thread, addresses.get(thread) - base));
    }

    /// Does something at one address in an array.
    fn at_address<T>(
        &mut self,
        address: i64,
        size: u32,
        visit: impl FnOnce(&mut Numbers, (usize, &Array), i64) -> T,
    ) -> Option<T> {
        let array =
            usize::try_from(super::memory::object_of(address) - 1).ok().filter(|&own| own < self.arrays.len())?;
        let memory = self.arrays.iter().position(|own| own.dynamic && self.arrays[array].dynamic).unwrap_or(array);
        let (numbers, offset) = (self.numbers.as_mut()?, address - address_of_array(array));
        let ends = numbers.ends.entry(memory).or_insert((i64::MAX, i64::MIN));
        *ends = (ends.0.min(offset), ends.1.max(offset + i64::from(size) - 1));
        Some(visit(numbers, (memory, &self.arrays[memory]), offset))
    }

    pub(super) fn number_at(&mut self, address: i64, scalar: Scalar) -> i64 {
        self.at_address(address, scalar.size(), |numbers, array, offset| numbers.read(array, offset, scalar))
            .unwrap_or(UNKNOWN)
    }

    pub(super) fn set_number_at(&mut self, address: i64, value: (i64, Scalar), thread: usize) {
        let writer = self.block_index.wrapping_mul(self.width as u32).wrapping_add(thread as u32);
        self.at_address(address, value.1.size(), |numbers, array, offset| {
            numbers.write(array, offset, value, if array.1.space == Space::Shared { NOBODY } else { writer })
        });
    }

    pub(super) fn load_numbers(&mut self, part: (usize, Mask), addresses: &Lanes, shape: &Shape) -> Value {
        let leaves: Vec<(u32, Scalar)> = match (shape.scalar, &shape.leaves) {
            (Some(scalar), _) => vec![(0, scalar)],
            (_, Some(leaves)) if leaves.iter().map(|leaf| leaf.1.size()).sum::<u32>() == shape.size => leaves.to_vec(),
            _ => as_integers(0, shape.size, self.arrays[part.0].scalar.map_or(4, Scalar::size)).collect(),
        };
        let mut value = Self::UNDEFINED;
        for (within, scalar) in leaves {
            let mut lanes = vec![UNKNOWN; self.width];
            self.at_offsets(part, addresses, shape.size, |numbers, array, thread, offset| {
                lanes[thread] = numbers.read(array, offset + i64::from(within), scalar)
            });
            let leaf = Value::Plain(
                lanes.into_iter().collect(),
                self.terms.add(crate::machine::term::Term::Join(0, 0), crate::machine::term::THREAD),
            );
            value.write(extent(0, shape), Extent { offset: within, size: scalar.size(), scalar: Some(scalar) }, leaf);
        }
        value
    }

    pub(super) fn store_numbers(&mut self, part: (usize, Mask), addresses: &Lanes, value: &Value, shape: &Shape) {
        let is_shared = self.arrays[part.0].space == Space::Shared;
        let first = self.block_index.wrapping_mul(self.width as u32);
        for cell in value.cells(extent(0, shape)) {
            let leaves: Vec<(u32, Scalar)> = cell
                .scalar
                .map_or_else(|| as_integers(cell.offset, cell.size, 4).collect(), |scalar| vec![(cell.offset, scalar)]);
            for (within, scalar) in leaves {
                self.at_offsets(part, addresses, shape.size, |numbers, array, thread, offset| {
                    numbers.write(
                        array,
                        offset + i64::from(within),
                        (cell.lanes.get(thread), scalar),
                        if is_shared { NOBODY } else { first.wrapping_add(thread as u32) },
                    );
                });
            }
        }
    }

    /// The threads take turns in order. What they get back is not computed, since no order is sure.
    pub(super) fn update_numbers(
        &mut self,
        part: (usize, Mask),
        addresses: &Lanes,
        operands: &Lanes,
        (shape, update): (&Shape, Update),
    ) {
        let Some(scalar) = shape.scalar else { return self.store_numbers(part, addresses, &Self::UNDEFINED, shape) };
        self.at_offsets(part, addresses, shape.size, |numbers, array, thread, offset| {
            let (old, operand) = (numbers.read(array, offset, scalar), operands.get(thread));
            let new = match update {
                Update::Exchange => operand,
                _ if old == UNKNOWN || operand == UNKNOWN => UNKNOWN,
                Update::Add => arith::of_numbers(BinaryOp::Add, scalar, old, operand),
                Update::Sub => arith::of_numbers(BinaryOp::Sub, scalar, old, operand),
                Update::Max => super::math::math(Formula::Max, scalar, scalar, [old, operand, 0]),
                Update::Min => super::math::math(Formula::Min, scalar, scalar, [old, operand, 0]),
                Update::Other => UNKNOWN,
            };
            numbers.write(
                array,
                offset,
                (new, scalar),
                if update == Update::Exchange { thread as u32 } else { NOBODY },
            );
        });
    }
}
