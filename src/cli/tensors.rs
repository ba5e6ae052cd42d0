//! The part of `cudoc trace`'s JSON that tells of CuTe's layouts and of tensor cores.

use schemars::JsonSchema;
use serde::Serialize;

use crate::kernel::{Operand, WarpProduct};
use crate::machine::{Matrix, Trace};
use crate::source::Sources;

#[derive(Serialize, JsonSchema)]
pub struct LayoutJson<'t> {
    name: &'t str,
    line: u32,
    /// As CuTe prints it in the first thread, with `?` for what is not known.
    layout: String,
    /// The array that a tensor lies in.
    array: Option<&'t str>,
}

#[derive(Serialize, JsonSchema)]
pub struct ProductJson<'t> {
    /// Such as `m16n8k16`.
    shape: String,
    line: u32,
    warp: usize,
    /// A, which is m × k; B, which is k × n; and their sum.
    fragments: [FragmentJson<'t>; 3],
}

#[derive(Serialize, JsonSchema)]
struct FragmentJson<'t> {
    /// Row by row, the lane that holds each element.
    lanes: Vec<u32>,
    /// What a factor comes from, or a sum goes to: an array, and beyond a shared one, a global one.
    arrays: Vec<&'t str>,
    /// The index of the product whose sum a factor is made of, or which has this sum for a factor.
    product: Option<usize>,
    /// Such as `ldmatrix.x4.trans`.
    loaded_by: Option<String>,
    /// Row by row, each element's byte in the first of `arrays`, where it is loaded as it lies.
    offsets: Option<Vec<i64>>,
}

impl<'t> LayoutJson<'t> {
    pub fn all(trace: &'t Trace, sources: &Sources) -> Vec<Self> {
        let all = trace.tensors.layouts.iter().map(|layout| Self {
            name: layout.form.name.as_str(),
            line: sources.line(layout.form.span),
            layout: layout.text(),
            array: layout.array.map(|array| trace.arrays[array].name.as_str()),
        });
        all.collect()
    }
}

impl<'t> ProductJson<'t> {
    pub fn all(trace: &'t Trace, sources: &Sources) -> Vec<Self> {
        let described = |WarpProduct { mma, span, warp, operands: [a, b, c] }| {
            let fragment = |(matrix, operand): (Matrix, Operand)| FragmentJson {
                lanes: mma.elements(matrix).map(|(row, column)| mma.lane(matrix, row, column)).collect(),
                arrays: operand.arrays.iter().map(|&array| trace.arrays[array].name.as_str()).collect(),
                product: operand.other,
                loaded_by: operand.loaded.map(|loaded| loaded.instruction()),
                offsets: operand.offsets,
            };
            let fragments = [(Matrix::A, a), (Matrix::B, b), (Matrix::C, c)].map(fragment);
            Self { shape: mma.to_string(), line: sources.line(span), warp, fragments }
        };
        WarpProduct::all(trace).into_iter().map(described).collect()
    }
}
