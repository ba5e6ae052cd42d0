//! How the followed block's reads lie towards its writes: as in a product of matrices, as in a stencil, or otherwise.

use super::Subject;
use super::cells::Cell;
use crate::kernel::Op;

const MOST_INPUTS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    /// The block reads the rows of its output in `left`, and its columns in `right`.
    Product {
        left: usize,
        right: usize,
        is_transposed: bool,
    },
    /// It reads the same part of `input` as it writes of the output, and this many cells around that.
    Stencil {
        input: usize,
        halo: usize,
    },
    Other,
}

/// The first and the last row, and the first and the last column.
type Span = [(i64, i64); 2];

pub fn in_block(cell: &Cell) -> bool {
    cell.block_turn > 0
}

/// The first and the last place of the followed block's cells along one axis, whose step and length are given in cells.
fn reach(subject: &Subject, array: usize, step: i64, length: Option<i64>) -> Option<(i64, i64)> {
    let own = subject.cells(array).0.iter().filter(|entry| in_block(&entry.1));
    let places = own.map(|entry| length.map_or(entry.0, |length| entry.0.rem_euclid(length)).div_euclid(step));
    places.map(|place| (place, place)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Where the followed block's cells lie. A flat array is one row.
pub fn span(subject: &Subject, array: usize) -> Option<Span> {
    let stride = subject.drawn.facts.arrays[array].strides().first().cloned().map(|row| row.cells);
    Some([
        stride.map_or(Some((0, 0)), |stride| reach(subject, array, stride, None))?,
        reach(subject, array, 1, stride)?,
    ])
}

/// The same along every axis, innermost first.
fn bounding_box(subject: &Subject, array: usize) -> Option<Vec<(i64, i64)>> {
    let strides = || subject.drawn.facts.arrays[array].strides().into_iter().map(|stride| stride.cells);
    let axes = std::iter::once(1).chain(strides()).zip(strides().map(Some).chain([None]));
    axes.map(|(step, length)| reach(subject, array, step, length)).collect()
}

impl Subject<'_> {
    /// The arrays beside the main one of which the block touches most.
    pub(super) fn inputs(&self) -> Vec<usize> {
        let mut inputs: Vec<usize> =
            self.arrays().into_iter().filter(|&array| !self.is_shared(array) && Some(array) != self.main).collect();
        while inputs.len() > MOST_INPUTS {
            let least = (0..inputs.len()).min_by_key(|&at| self.cells(inputs[at]).count(in_block)).unwrap_or(0);
            inputs.remove(least);
        }
        inputs
    }

    pub(super) fn pattern(&self) -> Pattern {
        let find = || {
            let (output, own) = (self.main?, span(self, self.main?)?);
            let spans: Vec<(usize, Span)> =
                self.inputs().into_iter().filter_map(|input| Some((input, span(self, input)?))).collect();
            self.product(output, own, &spans)
                .or_else(|| spans.iter().find_map(|&(input, _)| self.stencil(output, input)))
        };
        *self.pattern.get_or_init(|| find().unwrap_or(Pattern::Other))
    }

    fn product(&self, output: usize, own: Span, spans: &[(usize, Span)]) -> Option<Pattern> {
        let has_rows = |array: usize| !self.drawn.facts.arrays[array].strides().is_empty();
        let has_tiles = self.arrays().into_iter().any(|array| self.is_shared(array));
        let is_operand = |entry: &&(usize, Span)| {
            has_rows(entry.0) && has_rows(output) && (has_tiles || self.cells(entry.0).count(|cell| cell.count > 1) > 0)
        };
        let operands = || spans.iter().filter(is_operand);
        let pairs = || operands().flat_map(|left| operands().map(move |right| (left, right)));
        [false, true].into_iter().find_map(|is_transposed| {
            let fits = |(left, right): &(&(usize, Span), &(usize, Span))| {
                let [inner, columns] = if is_transposed { [right.1[1], right.1[0]] } else { right.1 };
                left.0 != right.0
                    && left.1 == [own[0], inner]
                    && columns == own[1]
                    && (left.1 != own || right.1 != own)
                    && own[0].0 < own[0].1
            };
            pairs().find(fits).map(|(left, right)| Pattern::Product { left: left.0, right: right.0, is_transposed })
        })
    }

    fn stencil(&self, output: usize, input: usize) -> Option<Pattern> {
        let (own, read) = (bounding_box(self, output)?, bounding_box(self, input)?);
        let rows = |array: usize| self.drawn.facts.arrays[array].strides().into_iter().map(|row| row.cells);
        // A halo reaches no further than the block's own part is long.
        let is_near =
            own.iter().zip(read).all(|(own, read)| (own.0 - read.0).max(read.1 - own.1) <= (own.1 - own.0).max(2));
        (is_near && rows(output).eq(rows(input))).then_some(())?;
        let (written, read) = (self.cells(output), self.cells(input));
        let inside =
            written.0.iter().filter(|(at, cell)| in_block(cell) && read.get(*at).is_some_and(in_block)).count();
        let halo = read.count(in_block) - inside;
        let is_shared_out = read.count(|cell| cell.several_blocks) > 0 && read.count(in_block) < read.0.len();
        let is_tile = inside as i64 == own.iter().map(|(first, last)| last - first + 1).product::<i64>();
        (inside > 1
            && is_tile
            && inside == written.count(in_block)
            && (1..=(inside / 2).max(192)).contains(&halo)
            && is_shared_out)
            .then_some(Pattern::Stencil { input, halo })
    }

    /// Whether the footprint shows a product of matrices, a stencil, or tiles in shared memory.
    pub(super) fn has_telling_footprint(&self) -> bool {
        let is_tile = |array: usize| self.is_shared(array) && !self.drawn.facts.arrays[array].strides().is_empty();
        match self.pattern() {
            Pattern::Product { .. } | Pattern::Stencil { halo: 2.., .. } => true,
            _ => {
                self.drawn.example.trace.grid.rank() > 1
                    && self.arrays().into_iter().any(is_tile)
                    && self.main.is_some_and(|main| !self.cells(main).0.is_empty())
            }
        }
    }

    /// Whether the block reads some array's cells more than once over, leaving out small tables that all read.
    pub(super) fn has_reuse(&self) -> bool {
        let trace = &self.drawn.example.trace;
        let is_reused = |array: usize| {
            let cells = self.cells(array);
            let own = cells.count(|cell| cell.by_thread);
            let is_shared_out = if self.is_shared(array) {
                own > 2
            } else {
                own > 1 && cells.count(|cell| cell.several_threads) * 4 > cells.0.len()
            };
            let reads = trace.accesses().filter(|(_, step, access)| {
                step.block == self.follow.block
                    && (trace.sites[access.site].array, trace.sites[access.site].op) == (array, Op::Read)
            });
            let read = reads.map(|(_, step, access)| {
                trace.threads(step).count() * self.drawn.facts.arrays[array].cells(0, access.size).count()
            });
            is_shared_out && cells.0.len() >= 12 && own < cells.0.len() && read.sum::<usize>() > cells.count(in_block)
        };
        self.arrays().into_iter().any(is_reused)
    }
}
