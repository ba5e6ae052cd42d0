//! Names the extents and the pitches of a product after the kernel's parameters, from what they are in two launches.

use ustr::Ustr;

use super::tally::Measured;
use crate::shape::symbolic::gcd;

/// A number in the two launches.
type Pair = [i64; 2];

/// For each matrix, the places of its indices among `i`, `j` and `k`.
const AXES: [[usize; 2]; 3] = [[0, 2], [1, 2], [0, 1]];

pub struct Sizes {
    /// Of `i`, `j` and `k`.
    pub extents: [String; 3],
    pub pitches: [String; 3],
    /// For each matrix, its indices as it lies: the outer one first.
    pub axes: [[usize; 2]; 3],
    /// All that the two launches have in common, since nothing else was checked.
    pub assumptions: Vec<String>,
    /// Each parameter, and the index whose extent it grows with.
    pub parameters: Vec<(Ustr, Option<usize>)>,
}

/// How many times one number is another, if that is the same in both launches.
fn ratio([a, b]: Pair, [c, d]: Pair) -> Option<i64> {
    c.checked_div(a).filter(|times| a * times == c && b.checked_mul(*times) == Some(d))
}

impl Sizes {
    /// There are none if a number changes with no parameter, or a parameter with no extent.
    pub fn of(measured: [Measured; 2], parameters: &[(Ustr, Pair)]) -> Option<Self> {
        let extents: [Pair; 3] = [0, 1, 2].map(|axis| measured.map(|own| own.extents[axis]));
        let pitches: [Pair; 3] = [0, 1, 2].map(|matrix| measured.map(|own| own.matrices[matrix].pitch));
        let axes = [0, 1, 2].map(|matrix| {
            let [first, second] = AXES[matrix];
            if measured[0].matrices[matrix].is_transposed { [second, first] } else { [first, second] }
        });
        let named = |values: Pair| parameters.iter().position(|parameter| parameter.1 == values);
        let text = |values: Pair| match named(values) {
            Some(parameter) => Some(parameters[parameter].0.to_string()),
            None => (values[0] == values[1]).then(|| values[0].to_string()),
        };
        let texts = |all: [Pair; 3]| Some([text(all[0])?, text(all[1])?, text(all[2])?]);
        let (mut assumptions, mut grown) = (Vec::new(), Vec::new());
        for (at, &(name, values)) in parameters.iter().enumerate() {
            let is_it = |&size: &Pair| named(size) == Some(at);
            let along = extents.iter().position(is_it).or(pitches.iter().position(is_it).map(|own| axes[own][1]));
            let (assumption, axis) = match along {
                _ if values[0] == values[1] => (format!("{name} == {}", values[0]), None),
                Some(axis) => (format!("{name} % {} == 0", gcd(values[0], values[1])), Some(axis)),
                None => {
                    let multiples = (0..3).filter_map(|axis| Some((ratio(values, extents[axis])?, axis)));
                    let (times, axis) = multiples.min()?;
                    let times = if times == 1 { String::new() } else { format!("{times}*") };
                    (format!("{times}{name} == {}", text(extents[axis])?), Some(axis))
                }
            };
            assumptions.push(assumption);
            grown.push((name, axis));
        }
        Some(Self { extents: texts(extents)?, pitches: texts(pitches)?, axes, assumptions, parameters: grown })
    }
}
