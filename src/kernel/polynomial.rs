//! Sums of products of the source's own names, and how they are written.

use std::rc::Rc;

use super::term::{self, Flags};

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
    pub atoms: Vec<Atom>,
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
    pub(super) fn constant(value: i64) -> Self {
        Self::default().plus(Self(vec![Monomial { atoms: Vec::new(), factor: value }]))
    }

    pub(super) fn atom(kind: Kind, text: impl Into<Rc<str>>, value: Option<i64>, flags: Flags) -> Self {
        Self(vec![Monomial {
            atoms: vec![Atom { kind, text: text.into(), value, flags: flags & term::INPUTS }],
            factor: 1,
        }])
    }

    pub(super) fn plus(mut self, other: Self) -> Self {
        for monomial in other.0 {
            match self.0.iter_mut().find(|own| own.atoms == monomial.atoms) {
                Some(own) => own.factor = own.factor.wrapping_add(monomial.factor),
                None => self.0.push(monomial),
            }
        }
        self.0.retain(|monomial| monomial.factor != 0);
        self
    }

    pub(super) fn times(&self, other: &Self) -> Self {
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

    pub(super) fn scaled(&self, factor: i64) -> Self {
        self.times(&Self::constant(factor))
    }

    /// Its value, if nothing in it varies.
    pub fn value(&self) -> Option<i64> {
        let is_fixed =
            |monomial: &Monomial| monomial.atoms.iter().all(|atom| atom.kind >= Kind::Size && atom.value.is_some());
        self.0.iter().try_fold(0_i64, |sum, monomial| sum.checked_add(is_fixed(monomial).then(|| monomial.stride())?))
    }

    pub(super) fn most(&self) -> Option<i64> {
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

    pub(super) fn operand(&self) -> String {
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
