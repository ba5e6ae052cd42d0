//! What a thread's variables hold while it is lifted.

use ustr::Ustr;

use crate::explain::expr::{Exprs, Id, Kind, Node};

/// Enough for a pointer into one of eight arrays.
const MOST_PARTS: usize = 14;

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Array(usize),
    Variable(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Pointer {
    pub target: Target,
    /// In bytes.
    pub offset: Id,
    /// It is not null.
    pub present: Id,
}

#[derive(Clone, PartialEq)]
pub enum Value {
    /// Where it is 0, undefined or unknown, it may stand for any number of bytes.
    Number(Id),
    Pointer(Pointer),
    /// A pointer into one array where a test holds, and into another elsewhere.
    Either(Id, Box<[Value; 2]>),
    /// The cells follow one another without gaps, and none is a record itself.
    Record(Vec<Cell>),
}

#[derive(Clone, PartialEq)]
pub struct Cell {
    pub offset: u32,
    pub size: u32,
    pub value: Value,
}

#[derive(Clone)]
pub struct Variable {
    pub name: Ustr,
    pub cells: Vec<Cell>,
}

impl Value {
    pub const UNDEFINED: Self = Self::Number(Exprs::UNDEFINED);

    /// All the expressions in it.
    pub fn parts(&self) -> Vec<Id> {
        match self {
            Self::Number(id) => vec![*id],
            Self::Pointer(pointer) => vec![pointer.offset],
            Self::Either(test, sides) => sides.iter().flat_map(Self::parts).chain([*test]).collect(),
            Self::Record(cells) => cells.iter().flat_map(|cell| cell.value.parts()).collect(),
        }
    }

    pub fn mapped(&self, map: &mut dyn FnMut(Id) -> Id) -> Self {
        match self {
            Self::Number(id) => Self::Number(map(*id)),
            Self::Pointer(pointer) => Self::Pointer(Pointer { offset: map(pointer.offset), ..*pointer }),
            Self::Either(test, sides) => {
                Self::Either(map(*test), Box::new(sides.each_ref().map(|side| side.mapped(map))))
            }
            Self::Record(cells) => {
                Self::Record(cells.iter().map(|cell| Cell { value: cell.value.mapped(map), ..*cell }).collect())
            }
        }
    }
}

impl Cell {
    fn end(&self) -> u32 {
        self.offset + self.size
    }

    fn clipped(&self, exprs: &mut Exprs, start: u32, end: u32) -> Self {
        let (start, end) = (start.max(self.offset), end.min(self.end()));
        let value = match self.value {
            _ if end - start == self.size => self.value.clone(),
            Value::Number(id) if id == Exprs::ZERO || matches!(exprs.node(id), Node::Undefined | Node::Unknown(..)) => {
                Value::Number(id)
            }
            Value::Number(id) if exprs.real_value(id) == Some(0.0) => Value::Number(Exprs::ZERO),
            _ => Value::Number(exprs.misread("it takes a number's bits apart", self.value.parts(), Kind::Int)),
        };
        Self { offset: start, size: end - start, value }
    }
}

impl Variable {
    pub fn new(name: Ustr, size: u32, value: Value) -> Self {
        let cells = match value {
            Value::Record(cells) => cells,
            value => vec![Cell { offset: 0, size, value }],
        };
        Self { name, cells }
    }

    pub fn size(&self) -> u32 {
        self.cells.last().map_or(0, Cell::end)
    }

    fn overlapping(&self, start: u32, end: u32) -> std::ops::Range<usize> {
        let first = self.cells.partition_point(|cell| cell.end() <= start);
        first..self.cells.partition_point(|cell| cell.offset < end).max(first)
    }

    pub fn read(&self, exprs: &mut Exprs, offset: u32, size: u32) -> Value {
        let end = offset.saturating_add(size);
        let cells = &self.cells[self.overlapping(offset, end)];
        if let [only] = cells {
            return only.clipped(exprs, offset, end).value;
        }
        let cells = cells.iter().map(|cell| cell.clipped(exprs, offset, end));
        let cells: Vec<Cell> = cells.map(|cell| Cell { offset: cell.offset - offset, ..cell }).collect();
        if cells.is_empty() { Value::UNDEFINED } else { Value::Record(cells) }
    }

    pub fn write(&mut self, exprs: &mut Exprs, offset: u32, size: u32, value: Value) {
        let end = offset.saturating_add(size);
        let range = self.overlapping(offset, end);
        let old = &self.cells[range.clone()];
        if old.is_empty() || end > self.size() {
            return;
        }
        if let ([only], Value::Number(_) | Value::Pointer(_)) = (old, &value)
            && (only.offset, only.size) == (offset, size)
        {
            return self.cells[range.start].value = value;
        }
        let before = old.first().filter(|first| first.offset < offset).map(|first| first.clipped(exprs, 0, offset));
        let after = old.last().filter(|last| last.end() > end).map(|last| last.clipped(exprs, end, u32::MAX));
        let new = Self::new(self.name, size, value)
            .cells
            .into_iter()
            .map(|cell| Cell { offset: cell.offset + offset, ..cell });
        self.cells.splice(range, before.into_iter().chain(new).chain(after));
    }

    /// This where a test holds, and the other elsewhere.
    pub fn or(&self, exprs: &mut Exprs, test: Id, other: &Self) -> Self {
        let place = |cell: &Cell| (cell.offset, cell.size);
        if self.cells.iter().map(place).eq(other.cells.iter().map(place)) {
            let cell = |(yes, no): (&Cell, &Cell)| Cell { value: chosen(exprs, test, &yes.value, &no.value), ..*yes };
            return Self { name: self.name, cells: self.cells.iter().zip(&other.cells).map(cell).collect() };
        }
        let mut ends: Vec<u32> = self.cells.iter().chain(&other.cells).map(Cell::end).chain([0]).collect();
        ends.sort_unstable();
        ends.dedup();
        let cell = |ends: &[u32]| {
            let (offset, size) = (ends[0], ends[1] - ends[0]);
            let [yes, no] = [self, other].map(|side| side.read(exprs, offset, size));
            Cell { offset, size, value: chosen(exprs, test, &yes, &no) }
        };
        Self { name: self.name, cells: ends.windows(2).map(cell).collect() }
    }
}

/// `test ? yes : no`
pub fn chosen(exprs: &mut Exprs, test: Id, yes: &Value, no: &Value) -> Value {
    match (yes, no) {
        _ if yes == no || test == Exprs::ONE || *no == Value::UNDEFINED => yes.clone(),
        _ if test == Exprs::ZERO || *yes == Value::UNDEFINED => no.clone(),
        (&Value::Number(yes), &Value::Number(no)) => Value::Number(exprs.select(test, yes, no)),
        (Value::Pointer(a), Value::Pointer(b)) if a.target == b.target => Value::Pointer(Pointer {
            target: a.target,
            offset: exprs.select(test, a.offset, b.offset),
            present: exprs.select(test, a.present, b.present),
        }),
        (Value::Pointer(only), Value::Number(Exprs::ZERO)) => {
            Value::Pointer(Pointer { present: exprs.select(test, only.present, Exprs::ZERO), ..*only })
        }
        (Value::Number(Exprs::ZERO), Value::Pointer(only)) => {
            Value::Pointer(Pointer { present: exprs.select(test, Exprs::ZERO, only.present), ..*only })
        }
        (Value::Pointer(_) | Value::Either(..), Value::Pointer(_) | Value::Either(..))
            if yes.parts().len() + no.parts().len() <= MOST_PARTS =>
        {
            Value::Either(test, Box::new([yes.clone(), no.clone()]))
        }
        (Value::Record(cells), _) | (_, Value::Record(cells)) => {
            let size = cells.last().map_or(0, Cell::end);
            let [yes, no] = [yes, no].map(|side| Variable::new(Ustr::default(), size, side.clone()));
            Value::Record(yes.or(exprs, test, &no).cells)
        }
        _ => Value::Number(exprs.misread("a pointer leads into one of several arrays", vec![test], Kind::Int)),
    }
}
