//! The rows and planes of a flat array, as its indices imply them.

use super::formula::Formulas;
use super::polynomial::{Kind, Monomial, Polynomial};

/// An array's row, or its plane.
#[derive(Debug, Clone, PartialEq)]
pub struct Stride {
    pub cells: i64,
    pub name: String,
}

/// Innermost first. The indices are in bytes, and `cell` is the size of a cell. The source may have fixed the size.
pub fn implied(indices: &[&Polynomial], cell: i64, is_fixed: bool, formulas: &Formulas) -> Vec<Stride> {
    let candidates = indices.iter().map(|index| strides_in(index, cell, formulas));
    let strides = candidates.rev().max_by_key(Vec::len).unwrap_or_default();
    let terms = || indices.iter().flat_map(|index| &index.0).filter(|monomial| monomial.varying().count() > 0);

    let fits = |cells: i64| indices.iter().all(|index| stays_in_rows(index, cells * cell));
    if !is_fixed || !matches!(&strides[..], [row] if !fits(row.cells)) {
        return strides;
    }
    // With fixed sizes, the step of a thread's own tile looks like a row. Some index then runs past its end.
    let longer =
        terms().filter(|monomial| monomial.stride() / cell > strides[0].cells && fits(monomial.stride() / cell));
    let row = longer.min_by_key(|monomial| monomial.stride());
    row.map_or(strides, |row| vec![Stride { cells: row.stride() / cell, name: row.stride_text(cell) }])
}

/// Whether all that does not step by whole rows adds up to less than one.
fn stays_in_rows(index: &Polynomial, row: i64) -> bool {
    let along = index.0.iter().filter(|monomial| monomial.varying().count() > 0 && monomial.stride() % row != 0);
    let reach = along.map(|monomial| monomial.stride().saturating_abs().saturating_mul(monomial.most().unwrap_or(1)));
    reach.fold(0, i64::saturating_add) < row
}

fn strides_in(index: &Polynomial, cell: i64, formulas: &Formulas) -> Vec<Stride> {
    let varying: Vec<&Monomial> = index.0.iter().filter(|monomial| monomial.varying().count() > 0).collect();
    let in_cells =
        |monomial: &Monomial| Stride { cells: monomial.stride().abs() / cell, name: monomial.stride_text(cell) };
    // Among all that one product of parameters multiplies, the smallest step is a row: the others are tiles of rows.
    let mut found: Vec<(String, Stride)> = Vec::new();
    for monomial in varying.iter().filter(|monomial| monomial.parameters().count() > 0) {
        let (product, name) = monomial.parameter_stride();

        let is_tiled = monomial.has(Kind::Size)
            || monomial.has(Kind::Constant)
                && varying.iter().any(|other| other.parameter_stride().1 == name && !other.has(Kind::Constant));
        let stride = if is_tiled
            && product * cell <= monomial.stride().abs()
            && monomial.stride() % (product * cell).max(1) == 0
        {
            Stride { cells: product, name: name.clone() }
        } else {
            in_cells(monomial)
        };
        match found.iter_mut().find(|known| known.0 == name) {
            Some(known) if stride.cells < known.1.cells => known.1 = stride,
            Some(_) => {}
            None => found.push((name, stride)),
        }
    }
    let mut strides: Vec<Stride> = found.into_iter().map(|found| found.1).collect();
    if strides.is_empty() {
        // With fixed sizes, a row shows as the step of a second axis, or of a quotient.
        let is_row = |monomial: &&&Monomial| {
            monomial.varying().any(|atom| {
                matches!(atom.kind, Kind::Thread(1..) | Kind::Block(1..) | Kind::Derived { is_remainder: false })
            }) && monomial.stride().abs() >= 4 * cell
        };
        // Beside threadIdx.y, blockIdx.y*blockDim.y is a step along the same axis.
        let has_columns = varying
            .iter()
            .any(|monomial| monomial.varying().any(|atom| !matches!(atom.kind, Kind::Thread(1..) | Kind::Block(1..))));
        let row = varying.iter().filter(is_row).min_by_key(|monomial| monomial.stride().abs());
        strides.extend(row.filter(|_| varying.len() > 1 && has_columns).map(|monomial| in_cells(monomial)));
    }
    if strides.is_empty() {
        // A flat index that the kernel itself splits into rows.
        let splits = formulas.splits(&index.text(cell)).into_iter();
        strides.extend(splits.filter_map(|by| Some(Stride { cells: by.value()?, name: by.text(1) })));
    }
    strides.sort_by_key(|stride| stride.cells);
    let mut nested: Vec<Stride> = Vec::new();
    for stride in strides {
        let inner = nested.last().map_or(1, |inner| inner.cells);
        nested.extend((stride.cells > inner && stride.cells % inner == 0).then_some(stride));
    }
    nested
}
