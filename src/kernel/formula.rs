//! An address as a polynomial in the source's own names.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::ir::Coordinate;
use super::mask::Mask;
use super::polynomial::{Kind, Monomial, Polynomial};
use super::term::{self, Term, TermId};
use super::trace::{Access, Trace};
use crate::model::Formula as Function;
use crate::syntax::BinaryOp;

const MOST_MONOMIALS: usize = 48;
const LONGEST_ATOM: usize = 120;
const DEEPEST: u32 = 300;
/// How many terms' formulas are kept from one site for the next.
const MOST_KNOWN: usize = 256;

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
