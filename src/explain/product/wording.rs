//! A checked product as mathematics and as Python.

use super::sizes::Sizes;
use super::tally::Matrix;
use crate::english::listed;
use crate::explain::notation::python_name;
use crate::explain::{Computation, Evidence, Formula};
use crate::machine::{Op, Trace};
use crate::syntax::{Decl, joined};

struct Product<'p> {
    trace: &'p Trace,
    matrices: [Matrix; 3],
    sizes: &'p Sizes,
}

pub fn computation(kernel: &Decl, trace: &Trace, matrices: [Matrix; 3], sizes: &Sizes) -> Computation {
    let product = Product { trace, matrices, sizes };
    let (indices, [left, right, result]) = (product.indices(), [0, 1, 2].map(|matrix| product.name(matrix)));
    let element = |matrix: usize| {
        let [outer, inner] = sizes.axes[matrix].map(|axis| &indices[axis]);
        format!("{}[{outer}][{inner}]", product.name(matrix))
    };
    let range = |axis: usize| format!("{} < {}", indices[axis], sizes.extents[axis]);
    let store = trace.sites.iter().find(|site| site.array == matrices[2].array && site.op == Op::Write);
    let formula = Formula {
        text: format!("{} = Σ_{{{}}} {}*{}", element(2), range(2), element(0), element(1)),
        ranges: sizes.axes[2].map(range).into(),
        result: Some(result.to_owned()),
        folds: vec![("Σ", left.to_owned()), ("Σ", right.to_owned())],
        place: store.iter().flat_map(|site| [site.span, site.in_kernel]).collect(),
        ..Formula::default()
    };
    Computation {
        outline: vec![(0, format!("for {}:", joined(&formula.ranges))), (1, formula.text.clone())],
        formulas: vec![formula],
        assumptions: sizes.assumptions.clone(),
        remarks: product.remarks(),
        evidence: Evidence::Provenance,
        block: None,
        python: product.python(kernel),
    }
}

impl Product<'_> {
    fn name(&self, matrix: usize) -> &str {
        self.trace.matrix_name(self.matrices[matrix].array)
    }

    fn parameter(&self, matrix: usize) -> &str {
        &self.trace.arrays[self.matrices[matrix].array].name
    }

    /// Its pitch, where its rows are not packed.
    fn padded_pitch(&self, matrix: usize) -> Option<&String> {
        Some(&self.sizes.pitches[matrix]).filter(|&pitch| *pitch != self.sizes.extents[self.sizes.axes[matrix][1]])
    }

    /// Each is called after its extent, if that is one capital letter.
    fn indices(&self) -> [String; 3] {
        let mut taken: Vec<String> = self.sizes.parameters.iter().map(|own| own.0.to_string()).collect();
        taken.extend((0..3).map(|matrix| self.name(matrix).to_owned()));
        [0, 1, 2].map(|axis| {
            let extent =
                Some(&self.sizes.extents[axis]).filter(|own| own.len() == 1 && own.starts_with(char::is_uppercase));
            let numbered = (0..).map(|number| format!("i{number}"));
            let all = extent.map(|own| own.to_lowercase()).into_iter().chain(["i", "j", "k", "l"].map(String::from));
            let free = all.chain(numbered).find(|name| !taken.contains(name)).unwrap_or_default();
            taken.push(free.clone());
            free
        })
    }

    fn remarks(&self) -> Vec<String> {
        let mapped: Vec<usize> = (0..3).filter(|&matrix| self.name(matrix) != self.parameter(matrix)).collect();
        let maps = listed(mapped.iter().map(|&matrix| self.parameter(matrix)));
        let arrays = listed(mapped.iter().map(|&matrix| self.name(matrix)));
        let described = format!("{maps} describe{} {arrays}.", if mapped.len() == 1 { "s" } else { "" });
        let padded = |matrix| Some(format!("Rows of {} are {} apart.", self.name(matrix), self.padded_pitch(matrix)?));
        (!mapped.is_empty()).then_some(described).into_iter().chain((0..3).filter_map(padded)).collect()
    }

    fn python(&self, kernel: &Decl) -> Result<String, String> {
        let numbers = self.sizes.parameters.iter().map(|own| own.0.as_str());
        let mut parameters: Vec<&str> = numbers.chain((0..3).map(|matrix| self.parameter(matrix))).collect();
        // Sizes that reach the kernel only through a tensor map come last.
        parameters.sort_by_key(|name| kernel.params().iter().position(|own| own.name == *name).unwrap_or(usize::MAX));
        parameters.dedup();
        let is_plain =
            |name: &&str| python_name(name) == **name && name.chars().all(|own| own.is_alphanumeric() || own == '_');
        if !parameters.iter().copied().chain((0..3).map(|matrix| self.name(matrix))).all(|name| is_plain(&name)) {
            return Err("a parameter has no name that Python could use".into());
        }
        let tests = self.sizes.assumptions.iter().filter(|test| !test.ends_with("nullptr"));
        let mut body: Vec<String> = tests.map(|test| format!("assert {test}")).collect();
        for matrix in 0..3 {
            let [rows, columns] = self.sizes.axes[matrix].map(|axis| &self.sizes.extents[axis]);
            let shaped = match self.padded_pitch(matrix) {
                Some(pitch) => format!("reshape(-1, {pitch})[:{rows}, :{columns}]"),
                None => format!("reshape({rows}, {columns})"),
            };
            body.push(format!("{} = {}.{shaped}", self.name(matrix), self.parameter(matrix)));
        }
        // The factor with the result's outer index comes first.
        let [outer, inner] = self.sizes.axes[2];
        let factor = |matrix: usize, first_axis: usize| {
            format!("{}{}", self.name(matrix), if self.sizes.axes[matrix][0] == first_axis { "" } else { ".T" })
        };
        body.push(format!("{}[:] = {} @ {}", self.name(2), factor(outer, outer), factor(inner, 2)));
        let body: String = body.iter().map(|line| format!("    {line}\n")).collect();
        Ok(format!("import numpy as np\n\n\ndef {}({}):\n{body}", python_name(&kernel.bare()), parameters.join(", ")))
    }
}
