//! Values, and the bytes of a thread's own variables.

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::arith;
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::term::{TermId, Terms};
use crate::syntax::Scalar;

const USUAL_CELLS: usize = 4;

/// Makes one number of two.
type Combine<'f> = dyn FnMut(&mut Terms, (&Lanes, TermId), (&Lanes, TermId)) -> (Lanes, TermId) + 'f;

#[derive(Debug, Clone)]
pub enum Value {
    /// A number or an address. In place of a record, it is 0 or unknown and stands for every byte.
    Plain(Lanes, TermId),
    /// The cells follow one another without gaps, and none is a record itself.
    Record(Rc<Vec<Cell>>),
}

#[derive(Debug, Clone)]
pub struct Cell {
    pub offset: u32,
    pub size: u32,
    pub scalar: Option<Scalar>,
    pub lanes: Lanes,
    pub term: TermId,
}

/// A stretch of bytes, and how they are to be read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Extent {
    pub offset: u32,
    pub size: u32,
    pub scalar: Option<Scalar>,
}

impl Cell {
    fn end(&self) -> u32 {
        self.offset + self.size
    }

    pub(super) fn extent(&self) -> Extent {
        Extent { offset: self.offset, size: self.size, scalar: self.scalar }
    }

    /// The part between two offsets.
    fn clipped(&self, start: u32, end: u32) -> Self {
        let (start, end) = (start.max(self.offset), end.min(self.end()));
        let Some(scalar) = self.scalar.filter(|_| end - start < self.size) else {
            return Self { offset: start, size: end - start, ..self.clone() };
        };
        let part = [Scalar::U8, Scalar::U16, Scalar::U32].into_iter().find(|part| part.size() == end - start);
        let bytes = |value| match (arith::to_bits(value, scalar), part) {
            (UNKNOWN, _) | (_, None) => UNKNOWN,
            (bits, Some(part)) => arith::wrap(bits >> (8 * (start - self.offset)), part),
        };
        Self { offset: start, size: end - start, scalar: part, lanes: arith::map(&self.lanes, bytes), term: self.term }
    }
}

/// Where the cell is that has just these bytes, if the cells before it are of its size. So they are in an array.
#[inline(always)]
fn place_in_array(cells: &[Cell], part: Extent) -> Option<usize> {
    let place = part.offset.checked_shr(part.size.trailing_zeros())? as usize;
    cells.get(place).filter(|cell| (cell.offset, cell.size) == (part.offset, part.size)).and(Some(place))
}

/// The cells that overlap a range.
fn overlapping(cells: &[Cell], start: u32, end: u32) -> std::ops::Range<usize> {
    cells.partition_point(|cell| cell.end() <= start)..cells.partition_point(|cell| cell.offset < end)
}

impl Value {
    /// A term that stands for all of it.
    pub fn term(&self, terms: &mut Terms) -> TermId {
        match self {
            Self::Plain(_, term) => *term,
            Self::Record(cells) => {
                cells.iter().map(|cell| cell.term).reduce(|all, term| terms.join(all, term)).unwrap_or(0)
            }
        }
    }

    /// Its cells, if it is laid over `place`.
    pub fn cells(&self, place: Extent) -> SmallVec<[Cell; 1]> {
        match self {
            Self::Plain(lanes, term) => smallvec![Cell {
                offset: place.offset,
                size: place.size,
                scalar: place.scalar,
                lanes: lanes.clone(),
                term: *term,
            }],
            Self::Record(cells) => {
                cells.iter().map(|cell| Cell { offset: cell.offset + place.offset, ..cell.clone() }).collect()
            }
        }
    }

    /// A part of this value, which covers `whole`.
    #[inline]
    pub fn read(&self, whole: Extent, part: Extent, terms: &mut Terms) -> Self {
        match self {
            _ if whole == part && (part.scalar.is_none() || matches!(self, Self::Plain(..))) => self.clone(),
            Self::Plain(lanes, term) if whole.scalar.is_none() => {
                Self::Plain(lanes.clone(), member(*term, whole, part, terms))
            }
            Self::Plain(..) => read_cells(&self.cells(whole), part, terms),
            Self::Record(cells) => match place_in_array(cells, part).map(|place| &cells[place]) {
                Some(cell) if cell.scalar == part.scalar => Self::Plain(cell.lanes.clone(), cell.term),
                _ => read_cells(cells, part, terms),
            },
        }
    }

    /// Replaces a part of this value, which covers `whole`.
    pub fn write(&mut self, whole: Extent, part: Extent, value: Self) {
        if whole == part {
            *self = value;
            return;
        }
        if let Self::Plain(..) = self {
            let mut cells = Vec::with_capacity(USUAL_CELLS);
            cells.extend(self.cells(whole));
            *self = Self::Record(Rc::new(cells));
        }
        let Self::Record(cells) = self else { return };
        let (cells, end) = (Rc::make_mut(cells), part.offset + part.size);
        let range = place_in_array(cells, part).map_or_else(|| overlapping(cells, part.offset, end), |at| at..at + 1);
        match (&mut cells[range.clone()], value) {
            ([], _) => {}
            ([only], Self::Plain(lanes, term)) if (only.offset, only.size) == (part.offset, part.size) => {
                *only = Cell { scalar: part.scalar, lanes, term, ..*only };
            }
            // A record is mostly filled from its start.
            ([only], Self::Plain(lanes, term)) if only.offset == part.offset && only.end() > end => {
                *only = only.clipped(end, u32::MAX);
                cells.insert(
                    range.start,
                    Cell { offset: part.offset, size: part.size, scalar: part.scalar, lanes, term },
                );
            }
            (old, value) => {
                let before =
                    old.first().filter(|first| first.offset < part.offset).map(|first| first.clipped(0, part.offset));
                let after = old.last().filter(|last| last.end() > end).map(|last| last.clipped(end, u32::MAX));
                cells.splice(range, before.into_iter().chain(value.cells(part)).chain(after));
            }
        }
    }

    /// Combines two values of one extent, cell by cell.
    pub fn combine(&self, other: &Self, extent: Extent, terms: &mut Terms, combine: &mut Combine) -> Self {
        if let (Self::Plain(a, first), Self::Plain(b, second)) = (self, other) {
            let (lanes, term) = combine(terms, (a, *first), (b, *second));
            return Self::Plain(lanes, term);
        }
        // Most are two states of one variable, with the same fields set.
        if let (Self::Record(own), Self::Record(theirs)) = (self, other)
            && own.iter().map(Cell::extent).eq(theirs.iter().map(Cell::extent))
        {
            let cell = |(own, theirs): (&Cell, &Cell)| {
                let (lanes, term) = combine(terms, (&own.lanes, own.term), (&theirs.lanes, theirs.term));
                Cell { lanes, term, ..*own }
            };
            return Self::Record(Rc::new(own.iter().zip(theirs.iter()).map(cell).collect()));
        }
        let whole = Extent { offset: 0, ..extent };
        let (theirs, mut cells) = (other.cells(whole), Vec::new());
        for cell in self.cells(whole) {
            let matching = match read_cells(&theirs, Extent { scalar: cell.scalar, ..cell.extent() }, terms) {
                plain @ Self::Plain(..) => plain.cells(cell.extent()),
                record => record.cells(Extent { scalar: None, ..cell.extent() }),
            };
            for part in matching {
                let (lanes, term) = combine(terms, (&cell.lanes, cell.term), (&part.lanes, part.term));
                cells.push(Cell { lanes, term, ..part });
            }
        }
        Self::Record(Rc::new(cells))
    }
}

/// The term for a part of what one term stands for.
fn member(term: TermId, whole: Extent, part: Extent, terms: &mut Terms) -> TermId {
    let is_member = part.size < whole.size && part.scalar.is_some_and(Scalar::is_float);
    if is_member { terms.add_member(term, part.offset.saturating_sub(whole.offset)) } else { term }
}

fn read_cells(cells: &[Cell], part: Extent, terms: &mut Terms) -> Value {
    let end = part.offset + part.size;
    let found = &cells[overlapping(cells, part.offset, end)];
    let clipped = found.iter().map(|cell| cell.clipped(part.offset, end));
    match (found, part.scalar) {
        ([only], _) if only.scalar.is_none() || only.extent() == part && part.scalar.is_some() => {
            Value::Plain(only.lanes.clone(), member(only.term, only.extent(), part, terms))
        }
        ([], _) => Value::Plain(Lanes::Same(UNKNOWN), 0),
        (_, None) => {
            Value::Record(Rc::new(clipped.map(|cell| Cell { offset: cell.offset - part.offset, ..cell }).collect()))
        }
        (_, Some(scalar)) => {
            let (mut bits, mut term) = (Lanes::Same(0), found[0].term);
            for cell in clipped {
                let shifted = |all: i64, value: i64| match arith::to_bits(value, cell.scalar.unwrap_or(Scalar::U64)) {
                    UNKNOWN => UNKNOWN,
                    bits => all | bits << (8 * (cell.offset - part.offset)),
                };
                (bits, term) = (arith::zip(&bits, &cell.lanes, shifted), terms.join(term, cell.term));
            }
            Value::Plain(arith::map(&bits, |bits| arith::from_bits(bits, scalar)), term)
        }
    }
}
