//! The CuTe layouts that a kernel has names for, with the numbers that they have in a run.

use std::rc::Rc;

use ustr::Ustr;

use super::term::TermId;
use crate::source::Span;

/// Stands for a number in a form's text.
pub const BLANK: char = '?';

/// Flips `bits` bits of an offset, from the one at `base` on, by those that lie `shift` higher.
#[derive(Debug, Clone, Copy)]
pub struct Swizzle {
    pub bits: i64,
    pub base: i64,
    pub shift: i64,
}

/// What a variable's type says of its layout.
#[derive(Debug)]
pub struct Form {
    pub name: Ustr,
    pub span: Span,
    /// As CuTe prints it, with a blank for each size and each stride.
    pub text: String,
    /// How many sizes each of its modes has.
    pub leaves: Vec<usize>,
    pub swizzle: Option<Swizzle>,
    /// It leads to coordinates, and not to offsets.
    pub is_counting: bool,
    /// For a tensor of elements; else 0.
    pub element_size: u32,
}

/// A layout as the first thread to declare it has it.
#[derive(Debug, Clone)]
pub struct NamedLayout {
    pub form: Rc<Form>,
    /// For a tensor that is no thread's own, the array that it lies in.
    pub array: Option<usize>,
    /// The byte of that array at which it starts.
    pub start: Option<i64>,
    /// Its sizes, and then its strides.
    pub numbers: Vec<Option<i64>>,
    /// How a tensor's address came about, and then each of those numbers.
    pub terms: Vec<TermId>,
    /// It is the same in all threads, and so no one thread's part.
    pub is_common: bool,
}

impl Swizzle {
    /// The bits that say which to flip.
    pub fn read_bits(self) -> i64 {
        ((1 << self.bits) - 1) << (self.base + self.shift)
    }

    pub fn of(self, offset: i64) -> i64 {
        offset ^ (offset & self.read_bits()) >> self.shift
    }
}

impl NamedLayout {
    /// As CuTe prints it. A number that is not known stays blank.
    pub fn text(&self) -> String {
        let numbers = self.numbers.iter().map(|number| number.map_or(BLANK.into(), |number| number.to_string()));
        let pieces = self.form.text.split(BLANK).zip(numbers.chain([String::new()]));
        pieces.map(|(before, number)| format!("{before}{number}")).collect()
    }

    /// The sizes and strides of each mode, fastest first, if all are known.
    fn modes(&self) -> Option<Vec<Vec<(i64, i64)>>> {
        let (sizes, strides) = self.numbers.split_at(self.numbers.len() / 2);
        let mut all = sizes.iter().zip(strides).map(|(size, stride)| size.filter(|&size| size > 0).zip(*stride));
        self.form.leaves.iter().map(|&count| all.by_ref().take(count).collect()).collect()
    }

    /// The size of each mode.
    pub fn extents(&self) -> Option<Vec<i64>> {
        let size = |mode: Vec<(i64, i64)>| mode.iter().try_fold(1, |all: i64, leaf| all.checked_mul(leaf.0));
        self.modes()?.into_iter().map(size).collect()
    }

    /// Where an index for each of its first modes leads. The others have 0.
    pub fn offset(&self, indices: &[i64]) -> Option<i64> {
        let mut offset: i64 = 0;
        for (mode, mut index) in
            self.modes().filter(|_| !self.form.is_counting)?.into_iter().zip(indices.iter().copied())
        {
            for (size, stride) in mode {
                offset = offset.checked_add((index % size).checked_mul(stride)?)?;
                index /= size;
            }
        }
        Some(self.form.swizzle.map_or(offset, |swizzle| swizzle.of(offset)))
    }
}
