//! What each byte of a cluster's shared memory holds, as far as that is a copy of something.

use rustc_hash::FxHashMap;

use crate::machine::{MOST_SHARED_BYTES, swizzled};

/// No factor and no sum has fewer bytes.
pub const CELL: i64 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Held {
    Unknown,
    /// What a global array had there at the launch. The offset is in bytes.
    Copy {
        array: u32,
        offset: i64,
    },
    /// The start of a finished sum of this many bytes.
    Sum {
        row: u32,
        column: u32,
        size: u32,
    },
    /// More of the sum that starts before it.
    Rest,
}

/// One memory of the block with some rank.
#[derive(Default)]
pub struct Cells(Vec<Held>);

impl Cells {
    pub fn get(&self, offset: i64) -> Held {
        let cell = usize::try_from(offset / CELL).ok().filter(|_| offset % CELL == 0);
        cell.and_then(|cell| self.0.get(cell)).copied().unwrap_or(Held::Unknown)
    }

    /// Stores `size` bytes under a swizzle of some `span`. `held` takes an offset within them.
    pub fn set(&mut self, offset: i64, size: i64, span: i64, held: impl Fn(i64) -> Held) -> Option<()> {
        (offset >= 0 && offset + size <= MOST_SHARED_BYTES as i64).then_some(())?;
        let end = (((offset + size) / span + 1) * span / CELL) as usize;
        self.0.resize(self.0.len().max(end), Held::Unknown);
        let is_aligned = offset % CELL == 0 && size % CELL == 0;
        for byte in (offset / CELL * CELL..offset + size).step_by(CELL as usize) {
            self.0[(swizzled(byte, span) / CELL) as usize] =
                if is_aligned { held(byte - offset) } else { Held::Unknown };
        }
        Some(())
    }

    /// The row and the column of the sum that fills just these bytes.
    pub fn sum(&self, offset: i64, size: i64) -> Option<[i64; 2]> {
        let Held::Sum { row, column, size: own } = self.get(offset) else { return None };
        let is_whole = (CELL..size).step_by(CELL as usize).all(|byte| self.get(offset + byte) == Held::Rest);
        (i64::from(own) == size && is_whole).then_some([row.into(), column.into()])
    }
}

/// By a block's rank and a memory.
pub type Shared = FxHashMap<(u32, usize), Cells>;
