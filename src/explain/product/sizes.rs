//! Names the extents and the pitches of a product after the kernel's parameters, from what they are in two launches.

use ustr::Ustr;

use super::tally::Measured;
use crate::shape::symbolic::gcd;

/// A number in the two launches.
type Pair = [i64; 2];

pub struct Sizes {
    /// Of `i`, `j` and `k`.
    pub extents: [String; 3],
    pub pitches: [String; 3],
    /// All that the two launches have in common, since nothing else was checked.
    pub assumptions: Vec<String>,
    /// The places of the parameters that grow with the sum's length.
    pub along_depth: Vec<usize>,
    /// The parameters that all of these speak of.
    pub names: Vec<Ustr>,
}

impl Sizes {
    /// There are none if a number changes with no parameter, or a parameter with no extent.
    pub fn of(measured: [Measured; 2], parameters: &[(Ustr, Pair)]) -> Option<Self> {
        let extents: [Pair; 3] = [0, 1, 2].map(|axis| measured.map(|own| own.extents[axis]));
        let pitches: [Pair; 3] = [0, 1, 2].map(|matrix| measured.map(|own| own.matrices[matrix].pitch));
        let named = |values: Pair| parameters.iter().position(|parameter| parameter.1 == values);
        let text = |values: Pair| match named(values) {
            Some(parameter) => Some(parameters[parameter].0.to_string()),
            None => (values[0] == values[1]).then(|| values[0].to_string()),
        };
        let texts = |all: [Pair; 3]| Some([text(all[0])?, text(all[1])?, text(all[2])?]);
        let is_times = |[a, b]: Pair, [c, d]: Pair| a > 0 && c % a == 0 && b.checked_mul(c / a) == Some(d);
        let (mut assumptions, mut along_depth) = (Vec::new(), Vec::new());
        for (at, &(name, values)) in parameters.iter().enumerate() {
            let is_size = extents.iter().chain(&pitches).any(|&size| named(size) == Some(at));
            assumptions.push(if values[0] == values[1] {
                format!("{name} == {}", values[0])
            } else if is_size {
                format!("{name} % {} == 0", gcd(values[0], values[1]))
            } else {
                let extent = *extents.iter().find(|&&extent| is_times(values, extent))?;
                let times = Some(extent[0] / values[0]).filter(|&times| times > 1);
                format!("{}{name} == {}", times.map_or(String::new(), |times| format!("{times}*")), text(extent)?)
            });
            along_depth.extend((values[0] != values[1] && is_times(values, extents[2])).then_some(at));
        }
        let names = parameters.iter().map(|parameter| parameter.0).collect();
        Some(Self { extents: texts(extents)?, pitches: texts(pitches)?, assumptions, along_depth, names })
    }
}
