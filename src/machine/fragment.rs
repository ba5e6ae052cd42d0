//! Which lane holds which element of the matrices that a warp multiplies with `mma`, after the PTX ISA.
//!
//! A warp is eight quads of lanes. Each quad has one of every eight rows of A and C, and columns of B. Its four lanes
//! take turns along those, a register at a time.

const QUAD: u32 = 4;
const QUADS: u32 = 8;
/// A lane holds neighbours of C in pairs, whatever their type.
const SUMS_TOGETHER: u32 = 2;

/// `ldmatrix` moves matrices of 8 rows of 16 bytes.
pub const MATRIX_ROWS: u32 = 8;
pub const ROW_BYTES: u32 = 16;
pub const REGISTER_BYTES: u32 = 4;

/// One of the registers that an `ldmatrix` fills.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Loaded {
    pub matrix: u32,
    pub matrices: u32,
    pub is_transposed: bool,
}

/// `C += A × B`, where A is `m × k` and B is `k × n`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mma {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    /// How many elements of A or B one register holds.
    pub packed: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Matrix {
    A,
    B,
    C,
}

impl Matrix {
    pub fn letter(self) -> &'static str {
        ["A", "B", "C"][self as usize]
    }
}

impl Loaded {
    /// For a byte of a lane's register: the lane that gave its row's address, and where it lies in that row.
    pub fn source(self, lane: u32, byte: u32) -> (u32, u32) {
        let (quad, iteration) = (lane / QUAD, lane % QUAD);
        // What is transposed are pairs of bytes.
        let (row, place) = if self.is_transposed {
            (2 * iteration + byte / 2, 2 * quad + byte % 2)
        } else {
            (quad, REGISTER_BYTES * iteration + byte)
        };
        (MATRIX_ROWS * self.matrix + row, place)
    }

    pub fn instruction(self) -> String {
        format!("ldmatrix.x{}{}", self.matrices, if self.is_transposed { ".trans" } else { "" })
    }
}

impl std::fmt::Display for Mma {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "m{}n{}k{}", self.m, self.n, self.k)
    }
}

impl Mma {
    /// From a modifier such as `m16n8k16`, and the number of registers for A and for B. The forms that are laid out
    /// otherwise give `None`: in those, the registers hold more or less than one A and one B.
    pub fn named(shape: &str, registers: [usize; 2]) -> Option<Self> {
        let (m, rest) = shape.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        let [m, n, k]: [u32; 3] = [m.parse().ok()?, n.parse().ok()?, k.parse::<u16>().ok()?.into()];
        if !matches!((m, n), (8 | 16, 8)) {
            return None;
        }
        let [for_a, for_b] = registers.map(|count| QUAD * QUADS * count as u32);
        let packed = (m * k).checked_div(for_a).filter(|&packed| packed > 0)?;
        (packed * for_a == m * k && packed * for_b == k * n).then_some(Self { m, n, k, packed })
    }

    /// Its rows and columns.
    pub fn extents(self, matrix: Matrix) -> (u32, u32) {
        match matrix {
            Matrix::A => (self.m, self.k),
            Matrix::B => (self.k, self.n),
            Matrix::C => (self.m, self.n),
        }
    }

    /// Each element's row and column, row by row.
    pub fn elements(self, matrix: Matrix) -> impl Iterator<Item = (u32, u32)> {
        let (rows, columns) = self.extents(matrix);
        (0..rows).flat_map(move |row| (0..columns).map(move |column| (row, column)))
    }

    pub fn lane(self, matrix: Matrix, row: u32, column: u32) -> u32 {
        let (quad, iteration) = match matrix {
            Matrix::A => (row, column / self.packed),
            Matrix::B => (column, row / self.packed),
            Matrix::C => (row, column / SUMS_TOGETHER),
        };
        quad % QUADS * QUAD + iteration % QUAD
    }

    /// How many rows and columns of neighbours one lane holds.
    pub fn together(self, matrix: Matrix) -> (u32, u32) {
        [(1, self.packed), (self.packed, 1), (1, SUMS_TOGETHER)][matrix as usize]
    }

    /// For A or B: which of its lane's registers holds an element, and how many others come before it there.
    pub fn register(self, matrix: Matrix, row: u32, column: u32) -> (u32, u32) {
        let (across, along, each) =
            if matrix == Matrix::B { (0, row, 1) } else { (row / QUADS, column, self.m / QUADS) };
        (across + along / (QUAD * self.packed) * each, along % self.packed)
    }

    /// How many elements each lane holds.
    pub fn share(self, matrix: Matrix) -> u32 {
        let (rows, columns) = self.extents(matrix);
        rows * columns / (QUAD * QUADS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held_by_lane_5(mma: Mma, matrix: Matrix) -> Vec<(u32, u32)> {
        mma.elements(matrix).filter(|&(row, column)| mma.lane(matrix, row, column) == 5).collect()
    }

    #[test]
    fn lanes_hold_what_the_isa_says() {
        let half = Mma::named("m16n8k16", [4, 2]).unwrap();
        assert_eq!(
            held_by_lane_5(half, Matrix::A),
            [(1, 2), (1, 3), (1, 10), (1, 11), (9, 2), (9, 3), (9, 10), (9, 11)]
        );
        assert_eq!(held_by_lane_5(half, Matrix::B), [(2, 1), (3, 1), (10, 1), (11, 1)]);
        assert_eq!(held_by_lane_5(half, Matrix::C), [(1, 2), (1, 3), (9, 2), (9, 3)]);
        let tf32 = Mma::named("m16n8k8", [4, 2]).unwrap();
        assert_eq!(held_by_lane_5(tf32, Matrix::A), [(1, 1), (1, 5), (9, 1), (9, 5)]);
        let byte = Mma::named("m8n8k16", [1, 1]).unwrap();
        assert_eq!(held_by_lane_5(byte, Matrix::B), [(4, 1), (5, 1), (6, 1), (7, 1)]);
    }

    #[test]
    fn volta_and_sparse_forms_are_not_guessed() {
        assert_eq!([Mma::named("m8n8k4", [2, 2]), Mma::named("m16n8k32", [4, 4])], [None; 2]);
    }
}
