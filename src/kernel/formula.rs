//! An address as a polynomial in the source's own names.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::ir::Coordinate;
use super::mask::Mask;
use super::term::{self, Flags, Term, TermId};
use super::trace::{Access, Trace};
use crate::model::Formula as Function;
use crate::syntax::BinaryOp;

const MOST_MONOMIALS: usize = 48;
const LONGEST_ATOM: usize = 120;
const DEEPEST: u32 = 300;
/// How many terms' formulas are kept from one site for the next.
const MOST_KNOWN: usize = 256;

/// In the order in which they are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Block(u8),
    Thread(u8),
    /// A part of an index that is not a sum of products, such as a remainder.
    Derived {
        is_remainder: bool,
    },
    Turn,
    Data,
    /// `gridDim` or `blockDim`.
    Size,
    Constant,
    Parameter,
}

impl Kind {
    /// The smaller this is, the more likely it is to index the innermost dimension.
    pub fn inwardness(self) -> u8 {
        match self {
            Self::Thread(0) => 0,
            Self::Derived { is_remainder: true } => 1,
            Self::Turn => 2,
            Self::Thread(axis) => 2 + axis,
            Self::Block(axis) => 6 + axis,
            _ => 5,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Atom {
    pub kind: Kind,
    pub text: Rc<str>,
    /// Its value; or if it varies, the greatest that it takes, where that is known.
    value: Option<i64>,
    flags: Flags,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Monomial {
    atoms: Vec<Atom>,
    factor: i64,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Polynomial(pub Vec<Monomial>);

impl Monomial {
    pub fn varying(&self) -> impl Iterator<Item = &Atom> {
        self.atoms.iter().filter(|atom| atom.kind < Kind::Size)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.atoms.iter().any(|atom| atom.kind == kind)
    }

    fn product(&self, test: impl Fn(Kind) -> bool) -> i64 {
        self.atoms
            .iter()
            .filter(|atom| test(atom.kind))
            .fold(1, |product, atom| product.saturating_mul(atom.value.unwrap_or(1)))
    }

    /// The value of all that does not vary.
    pub fn stride(&self) -> i64 {
        self.product(|kind| kind >= Kind::Size).saturating_mul(self.factor)
    }

    /// The greatest value of what varies.
    pub fn most(&self) -> Option<i64> {
        self.varying().try_fold(1_i64, |product, atom| product.checked_mul(atom.value?))
    }

    pub fn is_constant_multiple(&self) -> bool {
        !self.has(Kind::Size) && !self.has(Kind::Parameter)
    }

    pub fn parameter_flags(&self) -> Flags {
        self.parameters().fold(0, |all, atom| all | atom.flags)
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Atom> {
        self.atoms.iter().filter(|atom| atom.kind == Kind::Parameter)
    }

    /// The product of its parameters, and how that is written.
    pub fn parameter_stride(&self) -> (i64, String) {
        (
            self.product(|kind| kind == Kind::Parameter),
            self.parameters().map(|atom| &*atom.text).collect::<Vec<_>>().join("*"),
        )
    }

    /// All that does not vary, as text, in units of `unit`.
    pub fn stride_text(&self, unit: i64) -> String {
        Polynomial(vec![Self {
            atoms: self.atoms.iter().filter(|atom| atom.kind >= Kind::Size).cloned().collect(),
            factor: self.factor.abs(),
        }])
        .text(unit)
    }
}

impl Polynomial {
    fn constant(value: i64) -> Self {
        Self::default().plus(Self(vec![Monomial { atoms: Vec::new(), factor: value }]))
    }

    fn atom(kind: Kind, text: impl Into<Rc<str>>, value: Option<i64>, flags: Flags) -> Self {
        Self(vec![Monomial {
            atoms: vec![Atom { kind, text: text.into(), value, flags: flags & term::INPUTS }],
            factor: 1,
        }])
    }

    fn plus(mut self, other: Self) -> Self {
        for monomial in other.0 {
            match self.0.iter_mut().find(|own| own.atoms == monomial.atoms) {
                Some(own) => own.factor = own.factor.wrapping_add(monomial.factor),
                None => self.0.push(monomial),
            }
        }
        self.0.retain(|monomial| monomial.factor != 0);
        self
    }

    fn times(&self, other: &Self) -> Self {
        let product = |a: &Monomial, b: &Monomial| {
            let mut atoms: Vec<Atom> = a.atoms.iter().chain(&b.atoms).cloned().collect();
            atoms.sort_by(|a, b| {
                a.kind
                    .cmp(&b.kind)
                    .then_with(|| if a.kind == Kind::Size { b.text.cmp(&a.text) } else { a.text.cmp(&b.text) })
            });
            Monomial { atoms, factor: a.factor.wrapping_mul(b.factor) }
        };
        Self::default().plus(Self(self.0.iter().flat_map(|a| other.0.iter().map(move |b| product(a, b))).collect()))
    }

    fn scaled(&self, factor: i64) -> Self {
        self.times(&Self::constant(factor))
    }

    /// Its value, if nothing in it varies.
    pub fn value(&self) -> Option<i64> {
        let is_fixed =
            |monomial: &Monomial| monomial.atoms.iter().all(|atom| atom.kind >= Kind::Size && atom.value.is_some());
        self.0.iter().try_fold(0_i64, |sum, monomial| sum.checked_add(is_fixed(monomial).then(|| monomial.stride())?))
    }

    fn most(&self) -> Option<i64> {
        self.0.iter().try_fold(0_i64, |sum, monomial| {
            sum.checked_add(if monomial.stride() < 0 && monomial.varying().count() > 0 {
                0
            } else {
                monomial.stride().checked_mul(monomial.most()?)?
            })
        })
    }

    /// As C, in units of `unit`. What is multiplied by the same parameters is bracketed together, outermost first.
    pub fn text(&self, unit: i64) -> String {
        let key = |monomial: &Monomial| {
            if monomial.varying().count() > 0 { monomial.parameter_stride() } else { (1, String::new()) }
        };
        let mut sorted: Vec<&Monomial> = self.0.iter().collect();
        sorted.sort_by_cached_key(|monomial| {
            let first = monomial.atoms.first().map(|atom| match atom.kind {
                Kind::Block(axis) => Kind::Block(2 - axis),
                Kind::Thread(axis) => Kind::Thread(2 - axis),
                kind => kind,
            });
            (
                std::cmp::Reverse((
                    monomial.parameters().count() * usize::from(!key(monomial).1.is_empty()),
                    key(monomial),
                )),
                first.is_none(),
                first,
            )
        });
        let mut text = String::new();
        for group in sorted.chunk_by(|a, b| key(a) == key(b)) {
            let (stride, is_whole) = (key(group[0]).1, group.iter().all(|monomial| monomial.factor % unit == 0));
            let is_bracketed = group.len() > 1 && (!stride.is_empty() || !is_whole);
            let mut inner = String::new();
            for monomial in group {
                let factor = monomial.factor / if is_whole { unit } else { 1 };
                let atoms = monomial.atoms.iter().filter(|atom| stride.is_empty() || atom.kind != Kind::Parameter);
                let mut parts: Vec<&str> = atoms.map(|atom| &*atom.text).collect();
                let number = factor.unsigned_abs().to_string();
                parts.extend((number != "1" || parts.is_empty()).then_some(number.as_str()));
                let is_first = inner.is_empty() && (is_bracketed || text.is_empty());
                inner += [[" + ", " - "], ["", "-"]][usize::from(is_first)][usize::from(factor < 0)];
                inner += &parts.join("*");
            }
            text +=
                &if is_bracketed { format!("{}({inner})", if text.is_empty() { "" } else { " + " }) } else { inner };
            text += &if stride.is_empty() { String::new() } else { format!("*{stride}") };
            text += &if is_whole { String::new() } else { format!("/{unit}") };
        }
        if text.is_empty() { "0".into() } else { text }
    }

    /// As an index into cells of this size: without the offset of a field, and without needless brackets.
    pub fn index_text(&self, cell: i64) -> String {
        let is_whole = self.0.iter().all(|monomial| monomial.atoms.is_empty() || monomial.factor % cell == 0);
        let field = self.0.iter().find(|monomial| is_whole && monomial.atoms.is_empty());
        let index = self.clone().plus(Self::constant(field.map_or(0, |field| -field.factor.rem_euclid(cell))));
        let text = index.text(cell);
        match &index.0[..] {
            [only] if only.factor == cell && only.atoms.len() == 1 && text.starts_with('(') && text.ends_with(')') => {
                text[1..text.len() - 1].to_owned()
            }
            _ => text,
        }
    }

    fn operand(&self) -> String {
        let text = self.text(1);
        if matches!(&self.0[..], [] | [_]) && !text.contains(['*', '-'])
            || self.0.len() == 1 && self.0[0].atoms.len() == 1 && self.0[0].factor == 1
        {
            text
        } else {
            format!("({text})")
        }
    }
}

/// Turns a trace's terms into polynomials.
pub struct Formulas<'t> {
    trace: &'t Trace,
    /// The threads for which the formula has to hold.
    threads: Mask,
    known: FxHashMap<TermId, Option<Polynomial>>,
    /// The names given to the turns of loops, by their first induction.
    counters: Vec<(u32, String)>,
    /// The induction whose step is being found.
    stepping: Vec<u32>,
    depth: u32,
    /// How many more terms may be looked at for the present formula.
    work: u32,
    /// Each remainder met: of what, and by what.
    remainders: Vec<(Polynomial, Polynomial)>,
    /// The term behind each atom that is a parameter.
    pub parameters: FxHashMap<Rc<str>, TermId>,
}

impl<'t> Formulas<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self {
            trace,
            threads: Mask::NONE,
            known: FxHashMap::default(),
            counters: Vec::new(),
            stepping: Vec::new(),
            depth: 0,
            work: 0,
            remainders: Vec::new(),
            parameters: FxHashMap::default(),
        }
    }

    /// The parameters by which the kernel divides an index, and their products with those that divide the quotient.
    pub fn splits(&self, index: &str) -> Vec<Polynomial> {
        let mut own: Vec<&(Polynomial, Polynomial)> = Vec::new();
        for split @ (whole, by) in &self.remainders {
            let has_parameter = by.0.iter().any(|monomial| monomial.parameters().count() > 0);
            own.extend((has_parameter && !own.contains(&split) && whole.text(1) == index).then_some(split));
        }
        let with_outer = |(whole, by): &(Polynomial, Polynomial)| {
            let outer = self.splits(&format!("({}/{})", whole.operand(), by.operand()));
            std::iter::once(by.clone()).chain(outer.iter().map(|outer| outer.times(by))).collect::<Vec<_>>()
        };
        own.into_iter().flat_map(with_outer).collect()
    }

    /// For each site, the offset in bytes, if one formula serves both its first and its last access.
    pub fn of_sites(&mut self) -> Vec<Option<Polynomial>> {
        let mut ends: Vec<Option<[(u32, &Access); 2]>> = vec![None; self.trace.sites.len()];
        for (_, step, access) in self.trace.accesses() {
            ends[access.site].get_or_insert([(step.active, access); 2])[1] = (step.active, access);
        }
        let mut formula = |(mask, access): (u32, &Access)| {
            // Each formula names its loops' turns anew.
            let (terms, before) =
                (&self.trace.terms, std::mem::replace(&mut self.threads, *self.trace.terms.mask(mask)));
            let stale = if before.is(&self.threads) { term::TURN } else { term::TURN | term::THREAD };
            let has_room = self.known.len() < MOST_KNOWN;
            self.known.retain(|&id, known| has_room && terms.flags(id) & stale == 0 && known.is_some());
            self.work = 2000;
            self.counters.clear();
            self.of(access.address)
        };
        let ends: Vec<[(u32, &Access); 2]> = ends.into_iter().flatten().collect();
        let firsts: Vec<Option<Polynomial>> = ends.iter().map(|ends| formula(ends[0])).collect();
        let same_text = |a: &Polynomial, b: &Polynomial| a == b || a.text(1) == b.text(1);
        let confirmed = |(first, ends): (Option<Polynomial>, [(u32, &Access); 2])| {
            first.filter(|first| {
                std::ptr::eq(ends[0].1, ends[1].1) || formula(ends[1]).is_some_and(|last| same_text(first, &last))
            })
        };
        firsts.into_iter().zip(ends).map(confirmed).collect()
    }

    fn of(&mut self, id: TermId) -> Option<Polynomial> {
        if let Some(known) = self.known.get(&id).filter(|_| self.stepping.is_empty()) {
            return known.clone();
        }
        self.depth += 1;
        self.work = self.work.saturating_sub(1);
        let polynomial = if self.depth < DEEPEST && self.work > 0 { self.convert(id) } else { None };
        let polynomial = polynomial.filter(|polynomial| polynomial.0.len() <= MOST_MONOMIALS);
        self.depth -= 1;
        if self.stepping.is_empty() {
            self.known.insert(id, polynomial.clone());
        }
        polynomial
    }

    /// A part that is not taken apart further.
    fn opaque(&mut self, id: TermId, text: String, value: Option<i64>, is_remainder: bool) -> Option<Polynomial> {
        let flags = self.trace.terms.flags(id);
        let kind = match () {
            () if flags & (term::DATA | term::GAP) != 0 => Kind::Data,
            () if flags & (term::THREAD | term::BLOCK | term::TURN) != 0 || value.is_none() => {
                Kind::Derived { is_remainder }
            }
            () if flags & (term::PARAMETER | term::INPUTS) != 0 => Kind::Parameter,
            () if flags & (term::BLOCK_SIZE | term::GRID_SIZE) != 0 => Kind::Size,
            () => Kind::Constant,
        };
        let text: Rc<str> = Some(text).filter(|text| !text.is_empty() && text.len() <= LONGEST_ATOM)?.into();
        if kind == Kind::Parameter {
            self.parameters.insert(text.clone(), id);
        }
        Some(Polynomial::atom(kind, text, value, flags))
    }

    fn convert(&mut self, id: TermId) -> Option<Polynomial> {
        let (trace, flags) = (self.trace, self.trace.terms.flags(id));
        match trace.terms.get(id) {
            Term::Base(_) => Some(Polynomial::default()),
            // The bits of a float.
            Term::Const(value) if value.unsigned_abs() >> 56 != 0 => {
                self.opaque(id, format!("{:?}", f64::from_bits(value as u64) as f32), None, false)
            }
            Term::Const(value) => Some(Polynomial::constant(value)),
            Term::Name(name, value) => {
                self.opaque(id, name.to_string(), (value.unsigned_abs() >> 56 == 0).then_some(value), false)
            }
            Term::Coordinate(coordinate, axis) => {
                let (grid, block) =
                    (i64::from(trace.grid.0[usize::from(axis)]), i64::from(trace.block.0[usize::from(axis)]));
                let (kind, value) = match coordinate {
                    Coordinate::BlockIdx => (Kind::Block(axis), grid - 1),
                    Coordinate::ThreadIdx => (Kind::Thread(axis), block - 1),
                    Coordinate::GridDim => (Kind::Size, grid),
                    Coordinate::BlockDim => (Kind::Size, block),
                };
                // The prelude's linear ranks bring in axes that the kernel never uses.
                let is_unused = axis > 0
                    && !trace.axes[usize::from(matches!(coordinate, Coordinate::ThreadIdx | Coordinate::BlockDim))]
                        [usize::from(axis)];
                if is_unused && value == i64::from(kind == Kind::Size) {
                    return Some(Polynomial::constant(value));
                }
                Some(Polynomial::atom(
                    kind,
                    format!("{}.{}", coordinate.name(), ["x", "y", "z"][usize::from(axis)]),
                    Some(value),
                    0,
                ))
            }
            Term::Offset(base, index, stride) => Some(self.of(base)?.plus(self.of(index)?.scaled(stride))),
            Term::Binary(op, left, right) => {
                let (left, right) = (self.of(left)?, self.of(right)?);
                self.binary(id, op, left, right)
            }
            Term::Math(function, left, right) => {
                let (first, second) = (self.of(left)?, self.of(right)?);
                let (name, value) = match function {
                    Function::Min => ("min".into(), first.most().into_iter().chain(second.most()).min()),
                    Function::Max => ("max".into(), first.most().zip(second.most()).map(|(a, b)| a.max(b))),
                    Function::Convert => ("wrap".into(), None),
                    Function::Reverse => ("__brev".into(), None),
                    other => (format!("{other:?}").to_lowercase(), None),
                };
                let operands =
                    if left == right { first.text(1) } else { format!("{}, {}", first.text(1), second.text(1)) };
                self.opaque(id, format!("{name}({operands})"), value, false)
            }
            Term::Choice(test, yes, no) => {
                let text =
                    format!("({} ? {} : {})", self.of(test)?.text(1), self.of(yes)?.text(1), self.of(no)?.text(1));
                self.opaque(id, text, None, false)
            }
            Term::Partly { new, mask, .. } if (self.threads - *trace.terms.mask(mask)).is_empty() => self.of(new),
            Term::Partly { old, mask, .. } if (self.threads & *trace.terms.mask(mask)).is_empty() => self.of(old),
            // A pointer is no index.
            Term::Partly { .. } | Term::Either(..) | Term::Variable(..) if trace.terms.is_address(id) => None,
            Term::Partly { name, .. } | Term::Either(name, ..) | Term::Variable(name, _) => {
                self.opaque(id, name.to_string(), None, false)
            }
            Term::Element(name, value, address)
                if trace.terms.flags(address) & (term::THREAD | term::BLOCK | term::TURN) == 0 && !name.is_empty() =>
            {
                self.of(value)
            }
            Term::Element(name, ..) => self.opaque(id, format!("{name}[…]"), None, false),
            Term::Carried(induction, _) => self.carried(id, induction),
            Term::Step(step, _) => {
                let text = trace.access(step).map_or("shuffled".into(), |access| trace.sites[access.site].text.clone());
                Some(Polynomial::atom(
                    if flags & term::DATA == 0 { Kind::Derived { is_remainder: false } } else { Kind::Data },
                    text,
                    None,
                    0,
                ))
            }
            Term::Join(..) | Term::Gap(_) | Term::Input(_) => None,
        }
    }

    fn binary(&mut self, id: TermId, op: BinaryOp, left: Polynomial, right: Polynomial) -> Option<Polynomial> {
        let is_literal = |side: &Polynomial| side.0.iter().all(|monomial| monomial.atoms.is_empty());
        let apply = |a: i64, b: i64| {
            super::run::arith::binary(
                op,
                crate::syntax::Scalar::I64,
                &super::lanes::Lanes::Same(a),
                &super::lanes::Lanes::Same(b),
            )
            .get(0)
        };
        let value = match (op, right.value()) {
            (BinaryOp::Add, _) => return Some(left.plus(right)),
            (BinaryOp::Sub, _) => return Some(left.plus(right.scaled(-1))),
            (BinaryOp::Mul, _) => {
                return (left.0.len() * right.0.len() <= 4 * MOST_MONOMIALS
                    && left.0.iter().chain(&right.0).all(|monomial| monomial.atoms.len() < 12))
                .then(|| left.times(&right));
            }
            (BinaryOp::Shl, Some(by @ 0..32)) if right.0.iter().all(Monomial::is_constant_multiple) => {
                return Some(left.scaled(1 << by));
            }
            (_, Some(b)) if let Some(a) = left.value() => {
                Some(apply(a, b)).filter(|&value| value != super::lanes::UNKNOWN)
            }
            (BinaryOp::Rem, Some(divisor)) => Some(divisor.saturating_sub(1)),
            (BinaryOp::BitAnd, Some(mask @ 0..)) => Some(mask),
            (BinaryOp::Div | BinaryOp::Shr, Some(by @ 1..)) => left.most().map(|most| apply(most, by)),
            _ => None,
        };
        if let Some(value) = value.filter(|_| is_literal(&left) && is_literal(&right)) {
            return Some(Polynomial::constant(value));
        }
        let gap = if matches!(op, BinaryOp::Div | BinaryOp::Rem) { "" } else { " " };
        let text = format!("({}{gap}{}{gap}{})", left.operand(), op.text(), right.operand());
        if matches!(op, BinaryOp::Rem | BinaryOp::Div)
            && left.value().is_none()
            && right.value().is_some()
            && self.remainders.len() < 64
        {
            self.remainders.push((left, right));
        }
        self.opaque(id, text, value, matches!(op, BinaryOp::Rem | BinaryOp::BitAnd))
    }

    /// A variable that a loop changes: its start plus the turn times its step, if the step is always the same.
    fn carried(&mut self, id: TermId, index: u32) -> Option<Polynomial> {
        let induction = self.trace.terms.inductions[index as usize];
        let own = Polynomial::atom(Kind::Derived { is_remainder: false }, induction.name.as_str(), None, 0);
        if self.stepping.contains(&index) || self.stepping.len() > 4 {
            return Some(own);
        }
        let Some((next, mask)) = induction.next else { return self.of(induction.start) };
        let Some(step) = self.step(index, next, mask) else {
            return self.opaque(id, induction.name.to_string(), None, false);
        };
        let turns = self.trace.terms.inductions[induction.run as usize].turns;
        let counter = Polynomial::atom(Kind::Turn, self.counter(induction.run), Some(i64::from(turns.max(1)) - 1), 0);
        Some(self.of(induction.start)?.plus(counter.times(&step)))
    }

    fn step(&mut self, index: u32, next: TermId, mask: u32) -> Option<Polynomial> {
        let name = self.trace.terms.inductions[index as usize].name;
        let threads = std::mem::replace(&mut self.threads, *self.trace.terms.mask(mask));
        self.stepping.push(index);
        let after = self.of(next);
        self.stepping.pop();
        self.threads = threads;
        let step =
            after?.plus(Polynomial::atom(Kind::Derived { is_remainder: false }, name.as_str(), None, 0).scaled(-1));
        step.0.iter().all(|monomial| monomial.varying().count() == 0).then_some(step)
    }

    /// A loop's turn is called by its variable that counts 0, 1, 2; otherwise `turn`, `turn2` and so on.
    fn counter(&mut self, run: u32) -> String {
        if let Some(known) = self.counters.iter().find(|known| known.0 == run) {
            return known.1.clone();
        }
        let inductions = self.trace.terms.inductions[run as usize..]
            .iter()
            .zip(run..)
            .take_while(|(induction, _)| induction.run == run);
        let from_zero: Vec<_> = inductions
            .filter(|(induction, _)| matches!(self.trace.terms.get(induction.start), Term::Const(0)))
            .collect();
        let counting = from_zero.into_iter().find(|(induction, index)| {
            !self.stepping.contains(index)
                && induction.next.and_then(|(next, mask)| self.step(*index, next, mask))
                    == Some(Polynomial::constant(1))
        });
        let unnamed = self.counters.iter().filter(|known| known.1.starts_with("turn")).count();
        let name = counting.map_or_else(
            || if unnamed == 0 { "turn".into() } else { format!("turn{}", unnamed + 1) },
            |(induction, _)| induction.name.to_string(),
        );
        self.counters.push((run, name.clone()));
        name
    }
}
