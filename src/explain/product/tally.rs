//! What the blocks of a launch have multiplied and stored so far. The first factor and the first stores propose how the
//! matrices lie, and all later ones are held to that.

use fixedbitset::FixedBitSet;

use super::Flaw;

/// A result has no more elements than this in a launch that is checked.
const MOST_ELEMENTS: usize = 1 << 28;

/// An array as a matrix.
#[derive(Clone, Copy, PartialEq)]
pub struct Matrix {
    pub array: usize,
    /// In elements.
    pub pitch: i64,
    /// Neighbours in memory are neighbours along its first index: a factor's own, or the result's that A has too.
    pub is_transposed: bool,
}

impl Matrix {
    pub fn element(self, [first, second]: [i64; 2]) -> i64 {
        if self.is_transposed { second * self.pitch + first } else { first * self.pitch + second }
    }

    pub fn indices(self, element: i64) -> [i64; 2] {
        let (line, within) = (element.div_euclid(self.pitch), element.rem_euclid(self.pitch));
        if self.is_transposed { [within, line] } else { [line, within] }
    }
}

/// One of the two ways in which the result may lie.
#[derive(Clone, Copy, Default)]
enum Pitch {
    #[default]
    Open,
    Is(i64),
    Refuted,
}

impl Pitch {
    /// After a store to a line and a place within it.
    fn after(self, element: i64, line: i64, within: i64) -> Self {
        match self {
            Self::Open if line == 0 && element == within => self,
            Self::Open if line > 0 && (element - within) % line == 0 => Self::Is((element - within) / line),
            Self::Is(pitch) if element == line * pitch + within => self,
            _ => Self::Refuted,
        }
    }
}

#[derive(Default)]
pub struct Tally {
    pub factors: [Option<Matrix>; 2],
    /// How many terms each sum has.
    depth: Option<i64>,
    result: Option<usize>,
    /// Plain, and transposed.
    pitches: [Pitch; 2],
    stored: FixedBitSet,
    ends: [i64; 2],
}

/// `result[i][j] = Σ left[i][k] * right[j][k]`, where each may be transposed.
#[derive(Clone, Copy, PartialEq)]
pub struct Measured {
    /// The left factor, the right one and the result.
    pub matrices: [Matrix; 3],
    /// Of `i`, `j` and `k`.
    pub extents: [i64; 3],
}

impl Tally {
    pub fn note_depth(&mut self, depth: i64) -> Result<(), Flaw> {
        if *self.depth.get_or_insert(depth) == depth { Ok(()) } else { Err(Flaw::Terms) }
    }

    pub fn store(&mut self, array: usize, element: i64, [row, column]: [i64; 2]) -> Result<(), Flaw> {
        let place = usize::try_from(element).ok().filter(|&place| place < MOST_ELEMENTS).ok_or(Flaw::Places)?;
        if *self.result.get_or_insert(array) != array {
            return Err(Flaw::Stores);
        } else if place >= self.stored.len() {
            self.stored.grow(2 * place + 1);
        }
        self.pitches = [self.pitches[0].after(element, row, column), self.pitches[1].after(element, column, row)];
        self.ends = [self.ends[0].max(row + 1), self.ends[1].max(column + 1)];
        if self.stored.put(place) { Err(Flaw::Places) } else { Ok(()) }
    }

    /// Of the elements that are stored.
    pub fn count(&self) -> i64 {
        self.stored.count_ones(..) as i64
    }

    /// Whether every element up to the last was stored.
    pub fn is_covered(&self) -> bool {
        self.count() == self.ends[0] * self.ends[1]
    }

    pub fn measured(&self) -> Result<Measured, Flaw> {
        let ([Some(left), Some(right)], Some(depth), Some(array)) = (self.factors, self.depth, self.result) else {
            return Err(Flaw::Stores);
        };
        let lying = |is_transposed: bool| match self.pitches[usize::from(is_transposed)] {
            Pitch::Is(pitch) => Some(Matrix { array, pitch, is_transposed }),
            _ => None,
        };
        let (result, [rows, columns]) = (lying(false).or(lying(true)).ok_or(Flaw::Places)?, self.ends);
        let fits = |matrix: Matrix, extents: [i64; 2]| extents[usize::from(!matrix.is_transposed)] <= matrix.pitch;
        let all_fit = fits(left, [rows, depth]) && fits(right, [columns, depth]) && fits(result, [rows, columns]);
        let is_apart = array != left.array && array != right.array;
        let measured = Measured { matrices: [left, right, result], extents: [rows, columns, depth] };
        if all_fit && is_apart { Ok(measured) } else { Err(Flaw::Places) }
    }
}
