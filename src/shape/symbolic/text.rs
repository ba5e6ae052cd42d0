//! Writes sums as C, in the source's own names.

use std::cmp::Reverse;

use ustr::Ustr;

use super::traits::{self, PARAMETER};
use super::{Atom, Kind, Monomial, Operation, Sum};
use crate::machine::term::Coordinate;

/// No formula is written whose operations are nested more deeply.
const DEEPEST_WRITTEN: u8 = 6;
const MOST_NAMES: usize = 200;

/// The variables of a kernel that hold indices, and those that hold sizes.
#[derive(Default)]
pub struct Names {
    indices: Vec<(Sum, Ustr)>,
    sizes: Vec<(Sum, Ustr)>,
    /// Those of the sizes' names that are an accessor's word for the length of an axis.
    lengths: Vec<Ustr>,
}

/// What is left to read once a variable stands for a part of a sum, the weightiest first. The least is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Leftover {
    terms_saved: Reverse<usize>,
    factors: usize,
    is_scaled: bool,
}

impl Names {
    pub fn add(&mut self, sum: &Sum, name: Ustr) {
        if sum.varies() && self.indices.len() < MOST_NAMES && self.of(sum).is_none() {
            self.indices.push((sum.clone(), name));
        }
    }

    pub fn add_size(&mut self, sum: &Sum, name: Ustr) {
        if sum.has(PARAMETER) && self.sizes.len() < MOST_NAMES {
            self.sizes.push((sum.clone(), name));
        }
    }

    pub fn add_length(&mut self, sum: &Sum, name: Ustr) {
        self.add_size(sum, name);
        self.lengths.push(name);
    }

    pub fn is_length(&self, name: Ustr) -> bool {
        self.lengths.contains(&name)
    }

    pub fn of(&self, sum: &Sum) -> Option<Ustr> {
        self.indices.iter().find(|known| known.0 == *sum).map(|known| known.1)
    }

    pub fn of_size(&self, sum: &Sum) -> Option<Ustr> {
        self.sizes.iter().find(|known| known.0 == *sum).map(|known| known.1)
    }

    /// What a variable holds, if it is given only one index.
    pub fn index_called(&self, name: &str) -> Option<&Sum> {
        let mut own = self.indices.iter().filter(|known| known.1 == name);
        own.next().filter(|_| own.next().is_none()).map(|known| &known.0)
    }

    pub fn size_called(&self, name: Ustr) -> Option<&Sum> {
        self.sizes.iter().find(|known| known.1 == name).map(|known| &known.0)
    }

    /// The variable that holds a parameter, if that is only a part of a struct or an array.
    pub fn of_field(&self, parameter: Ustr) -> Option<Ustr> {
        parameter.contains(['.', '[']).then(|| self.of_size(&Kind::Parameter(parameter).into()))?
    }

    pub fn has(&self, name: &str) -> bool {
        self.indices.iter().any(|known| known.1 == name)
    }

    pub fn sums(&self) -> impl Iterator<Item = &Sum> {
        self.indices.iter().map(|known| &known.0)
    }

    /// With each part that a variable holds called by that variable's name.
    pub fn abbreviated(&self, sum: &Sum) -> Sum {
        let (mut rest, mut named) = (sum.clone(), Sum::from(0));
        while let Some((part, name, times)) = self.largest_in(&rest) {
            rest = rest.minus(&part.times_monomial(&times));
            let variable = Kind::Opaque { name: name.as_str().into(), id: 0, traits: traits::OPAQUE };
            named = named.plus(&Sum::from(variable).times_monomial(&times));
        }
        let inside = |atom: &Atom| match atom.kind() {
            Kind::Parameter(name) => self.of_field(*name).map(|name| Kind::Parameter(name).into()),
            _ => atom.with_operands(|own| Some(self.abbreviated(own))),
        };
        named.plus(&rest.replacing_factors(|atom| inside(atom).filter(|_| atom.height() <= DEEPEST_WRITTEN)))
    }

    /// The longest variable of which a sum holds a multiple.
    fn largest_in(&self, sum: &Sum) -> Option<(&Sum, Ustr, Monomial)> {
        let found = self.indices.iter().filter_map(|(part, name)| {
            let lead = part.monomials().first()?;
            let alike = sum.monomials().iter().filter(|own| own.atoms.first() == lead.atoms.first());
            let times = alike.filter_map(|own| own.over(lead)).find(|times| !times.varies())?;
            let is_held = |own: &Monomial| sum.monomials().contains(&own.times(&times));
            part.monomials().iter().all(is_held).then_some((part, *name, times))
        });
        found.min_by_key(|(part, _, times)| Leftover {
            terms_saved: Reverse(part.monomials().len()),
            factors: times.atoms.len(),
            is_scaled: times.factor != 1,
        })
    }
}

impl Sum {
    pub fn is_writable(&self) -> bool {
        !self.has(traits::NAMELESS) && self.atoms().all(|atom| atom.height() <= DEEPEST_WRITTEN)
    }

    /// Whether both have one text, as they may though their values without a formula are different ones.
    pub fn reads_like(&self, other: &Self) -> bool {
        let outline = |sum: &Self| sum.is_writable().then(|| (sum.monomials().len(), sum.number()));
        self == other || outline(self) == outline(other) && self.text() == other.text()
    }

    /// As C; `…` where it cannot be written.
    pub fn text(&self) -> String {
        self.text_in(1)
    }

    /// In units of `unit`, which need not go into it.
    pub fn text_in(&self, unit: i64) -> String {
        if !self.is_writable() {
            return "…".into();
        }
        let mut loops: Vec<Atom> = self.all_atoms();
        loops.retain(|atom| matches!(atom.kind(), Kind::Iteration { counter: None, .. }));
        loops.sort();
        let text = Writer { loops }.sum(self, unit);
        let is_lone = self.only_monomial().is_some_and(|only| only.factor == unit && only.atoms.len() == 1);
        let bare = text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).filter(|_| is_lone);
        bare.map_or(text.clone(), str::to_owned)
    }
}

struct Writer {
    /// The iterations that no variable counts, outermost first.
    loops: Vec<Atom>,
}

fn is_parameter(atom: &Atom) -> bool {
    !atom.varies() && atom.traits() & PARAMETER != 0
}

/// Where an atom stands in a product, and in a sum the monomial that it leads.
fn place(atom: &Atom) -> (u8, u8) {
    match atom.kind() {
        Kind::Coordinate(Coordinate::BlockIdx, axis) => (0, 2 - axis),
        Kind::Coordinate(Coordinate::ThreadIdx, axis) => (1, 2 - axis),
        Kind::Iteration { depth, .. } => (3, *depth),
        _ if atom.traits() & traits::DATA != 0 => (4, 0),
        _ if atom.varies() => (2, atom.applying(Operation::Remainder).is_some().into()),
        _ if is_parameter(atom) => (7, 0),
        _ if atom.traits() & traits::SIZE != 0 => (5, (atom.traits() & traits::GRID_SIZE == 0).into()),
        _ => (6, 0),
    }
}

/// Where a monomial is written in its sum.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    pitch_factors: Reverse<usize>,
    pitch: Vec<String>,
    is_taken_away: bool,
    /// By [`place`].
    first_atom: (u8, u8),
    step: Reverse<i64>,
}

impl Writer {
    /// What the same parameters multiply is bracketed together, outermost first.
    fn sum(&self, sum: &Sum, unit: i64) -> String {
        let pitch_of = |monomial: &Monomial| {
            let parameters = monomial.atoms.iter().filter(|atom| monomial.varies() && is_parameter(atom));
            self.factors(parameters)
        };
        let mut sorted: Vec<(Vec<String>, &Monomial)> =
            sum.monomials().iter().map(|own| (pitch_of(own), own)).collect();
        sorted.sort_by_cached_key(|(pitch, monomial)| Position {
            pitch_factors: Reverse(pitch.len()),
            pitch: pitch.clone(),
            is_taken_away: monomial.factor < 0,
            first_atom: monomial.atoms.iter().map(place).min().unwrap_or((u8::MAX, 0)),
            step: Reverse(monomial.constant_factor()),
        });
        let mut text = String::new();
        for group in sorted.chunk_by(|a, b| a.0 == b.0) {
            let (pitch, is_whole) = (&group[0].0, group.iter().all(|own| own.1.factor % unit == 0));
            let is_bracketed = group.len() > 1 && (!pitch.is_empty() || !is_whole);
            let mut inner = String::new();
            for (_, monomial) in group {
                let factor = monomial.factor / if is_whole { unit } else { 1 };
                let mut parts =
                    self.factors(monomial.atoms.iter().filter(|atom| pitch.is_empty() || !is_parameter(atom)));
                if factor.unsigned_abs() != 1 || parts.is_empty() {
                    parts.insert(if monomial.varies() { parts.len() } else { 0 }, factor.unsigned_abs().to_string());
                }
                let is_first = inner.is_empty() && (is_bracketed || text.is_empty());
                inner += [[" + ", " - "], ["", "-"]][usize::from(is_first)][usize::from(factor < 0)];
                inner += &parts.join("*");
            }
            if is_bracketed {
                inner = format!("{}({inner})", if text.is_empty() { "" } else { " + " });
            }
            text += &inner;
            text.extend(pitch.iter().map(|factor| format!("*{factor}")));
            text.extend((!is_whole).then(|| format!("/{unit}")));
        }
        if text.is_empty() { "0".into() } else { text }
    }

    fn factors<'a>(&self, atoms: impl Iterator<Item = &'a Atom>) -> Vec<String> {
        let mut written: Vec<((u8, u8), String)> = atoms.map(|atom| (place(atom), self.atom(atom))).collect();
        written.sort();
        written.into_iter().map(|entry| entry.1).collect()
    }

    fn operand(&self, sum: &Sum) -> String {
        let is_plain = sum.only_atom().is_some() || sum.literal() >= Some(0);
        if is_plain { self.sum(sum, 1) } else { format!("({})", self.sum(sum, 1)) }
    }

    fn atom(&self, atom: &Atom) -> String {
        let (operation, operands) = match atom.kind() {
            Kind::Constant(name, _) | Kind::Parameter(name) | Kind::Iteration { counter: Some(name), .. } => {
                return name.to_string();
            }
            Kind::Input(input) => return format!("#{input}"),
            Kind::Opaque { name, .. } => return name.to_string(),
            Kind::Coordinate(coordinate, axis) => {
                return format!("{}.{}", coordinate.name(), ["x", "y", "z"][usize::from(*axis)]);
            }
            Kind::Iteration { .. } => {
                let outer = self.loops.iter().position(|own| own == atom).filter(|&outer| outer > 0);
                return outer.map_or("iteration".into(), |outer| format!("iteration{}", outer + 1));
            }
            Kind::Group(sum) => return self.operand(sum),
            Kind::Apply(operation, operands) => (*operation, operands),
        };
        let infix = |sign: &str| format!("({}{sign}{})", self.operand(&operands[0]), self.operand(&operands[1]));
        let whole: Vec<String> = match operation {
            Operation::Quotient | Operation::Ratio => return infix("/"),
            Operation::Remainder => return infix("%"),
            Operation::Binary(op) => return infix(&format!(" {} ", op.text())),
            _ => operands.iter().map(|operand| self.sum(operand, 1)).collect(),
        };
        let name = match operation {
            Operation::Choice => return format!("({} ? {} : {})", whole[0], whole[1], whole[2]),
            Operation::Function(name) => name.as_str(),
            Operation::Min => "min",
            Operation::Max => "max",
            _ => "smear",
        };
        format!("{name}({})", whole.join(", "))
    }
}
