//! Where the matrices of a `wgmma` lie, after the PTX ISA: its factors in shared memory, and its sums in registers.
//!
//! The tests hold these tables against the layouts that CUTLASS gives in `mma_traits_sm90_gmma.hpp`.

use crate::syntax::Scalar;

/// The threads of a warp group.
pub const WARP_GROUP: usize = 128;
/// A swizzle moves, and a product reads, pieces of this many bytes.
pub const PIECE: i64 = 16;
/// A row of a factor has this many bytes along k, whatever its type.
const DEPTH: i64 = 32;
/// A factor is made of cores of this many pieces.
const CORE: i64 = 8;

/// `D += A × B`, where A is `64 × k` and B is `k × n`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wgmma {
    pub n: u32,
    pub k: u32,
    pub has_a_in_registers: bool,
    pub is_float: bool,
    /// The type of A and B, where those are 16-bit floats and D is `float`. Only such a product is computed on numbers.
    pub factor: Option<Scalar>,
}

impl Wgmma {
    pub const M: u32 = 64;

    /// The row and the column of D that a thread of the warp group has as its element with this index.
    pub fn element(thread: usize, index: usize) -> (i64, i64) {
        let (warp, quad, lane) = (thread / 32, thread % 32 / 4, thread % 4);
        ((16 * warp + quad + index / 2 % 2 * 8) as i64, (index / 4 * 8 + 2 * lane + index % 2) as i64)
    }
}

/// Permutes the pieces of each row of `span` bytes, by which 128 bytes of a 1,024-byte pattern the row lies in.
pub fn swizzled(offset: i64, span: i64) -> i64 {
    offset ^ (offset >> 7 & (span / PIECE - 1)) << 4
}

/// A factor in shared memory. All is in bytes.
#[derive(Clone, Copy)]
pub struct Descriptor {
    start: i64,
    leading: i64,
    stride: i64,
    /// Of its swizzle; one piece, if it has none.
    span: i64,
    /// Neighbours in memory are neighbours along m or n, and not along k.
    is_transposed: bool,
}

impl Descriptor {
    /// There is none with a base offset, which shifts the swizzle's pattern.
    pub fn decode(bits: i64, is_transposed: bool) -> Option<Self> {
        let field = |at: u32| (bits >> at & 0x3fff) * PIECE;
        let span = [PIECE, 128, 64, 32][(bits >> 62 & 3) as usize];
        (bits >> 49 & 7 == 0).then_some(Self {
            start: field(0),
            leading: field(16),
            stride: field(32),
            span,
            is_transposed,
        })
    }

    /// Where an element is. `row` runs along m or n. Only elements of 2 bytes can be transposed.
    pub fn offset(self, row: i64, k: i64, element_size: i64) -> i64 {
        let Self { start, leading, stride, span, is_transposed } = self;
        let (line, byte) = if is_transposed { (k, row * element_size) } else { (row, k * element_size) };
        let (between_cores, between_spans) =
            if is_transposed && span == PIECE { (leading, stride) } else { (stride, leading) };
        swizzled(
            start + line % CORE * span + line / CORE * between_cores + byte % span + byte / span * between_spans,
            span,
        )
    }

    /// How many pieces so many rows have.
    pub fn pieces(rows: u32) -> usize {
        rows as usize * (DEPTH / PIECE) as usize
    }

    /// Where a piece is. Each run of 32 makes up 16 rows, which of A are those of one warp.
    pub fn piece(self, index: i64) -> i64 {
        const HALF: i64 = 2;
        let (depth, width) = (DEPTH / HALF, PIECE / HALF);
        match self.is_transposed {
            true => self.offset(index / depth * width, index % depth, HALF),
            false => self.offset(index / (depth / width), index % (depth / width) * width, HALF),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A CuTe layout, as the sizes and strides of its modes.
    fn at(mut index: i64, modes: &[(i64, i64)]) -> i64 {
        let mut digit = |&(size, stride): &(i64, i64)| {
            let own = index % size;
            index /= size;
            own * stride
        };
        modes.iter().map(&mut digit).sum()
    }

    /// `Swizzle<bits, 4, 3>`.
    fn cute_swizzle(offset: i64, bits: u32) -> i64 {
        offset ^ (offset & ((1 << bits) - 1) << 7) >> 3
    }

    #[test]
    fn sums_lie_as_in_cutlass() {
        for (thread, index) in (0..128).flat_map(|thread| (0..128).map(move |index| (thread, index))) {
            let place = at(thread, &[(4, 128), (8, 1), (4, 16)]) + at(index, &[(2, 64), (2, 8), (32, 512)]);
            assert_eq!(Wgmma::element(thread as usize, index as usize), (place % 64, place / 64));
        }
    }

    #[test]
    fn factors_lie_as_in_cutlass() {
        // In halves, of which a piece has 8.
        let (start, lbo, sbo, t) = (2048, 4096, 512, 8);
        for (mode, bits) in [(0, 0), (3, 1), (2, 2), (1, 3)] {
            let (encoded, w) = ((start / t) | (lbo / t) << 16 | (sbo / t) << 32 | mode << 62, 1 << bits);
            let k_major = [vec![(8, w * t), (8, sbo)], vec![(t, 1), (2, if bits == 0 { lbo } else { t })]];
            let (across, along) = if bits == 0 { (sbo, lbo) } else { (lbo, sbo) };
            let mn_major = [vec![(t, 1), (w, t), (8, across)], vec![(8, w * t), (2, along)]];
            for (is_transposed, [rows, depth]) in [(false, k_major), (true, mn_major)] {
                let descriptor = Descriptor::decode(encoded, is_transposed).unwrap();
                let mut pieces = Vec::new();
                for (row, k) in (0..64).flat_map(|row| (0..16).map(move |k| (row, k))) {
                    let expected = cute_swizzle(2 * (start + at(row, &rows) + at(k, &depth)), bits);
                    assert_eq!(descriptor.offset(row, k, 2), expected);
                    pieces.extend((expected % PIECE == 0).then_some(expected));
                }
                let mut read: Vec<i64> = (0..128).map(|index| descriptor.piece(index)).collect();
                read.sort_unstable();
                pieces.sort_unstable();
                assert_eq!(read, pieces);
            }
        }
    }
}
