//! What a store computes, as one line of mathematics: `y[row] = Σ val[j]*x[col[j]]`.

use super::Traced;
use super::term::{self, Term, TermId};
use super::trace::{Op, Space, Trace};
use crate::model::Formula;
use crate::syntax::BinaryOp;

const LONGEST: usize = 110;
/// A part that no load goes into is written `…` if it is longer than this.
const LONGEST_FIXED: usize = 24;
/// With more such parts than this, it says too little.
const MOST_LEFT_OUT: usize = 2;
const LONGEST_PLACE: usize = 40;
const DEEPEST: u32 = 14;

/// How tightly a piece of text holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Grip {
    Loose,
    Sum,
    Product,
    Atom,
}

struct Writer<'t> {
    traced: &'t Traced,
    trace: &'t Trace,
    thread: usize,
}

impl Traced {
    /// For one thread of a step that writes. There is none where a part of the way is not known, leads through
    /// other threads, or is too long to read.
    pub fn equation(&self, step: u32, thread: usize) -> Option<String> {
        let trace = &self.example.trace;
        let (access, writer) = (trace.access(step)?, Writer { traced: self, trace, thread });
        let value = access.value.filter(|_| trace.sites[access.site].op == Op::Write)?;
        let text = format!("{} = {}", writer.place(access.site), writer.part(value, Grip::Loose, DEEPEST)?);
        (text.len() <= LONGEST && !text.ends_with("= …") && text.matches('…').count() <= MOST_LEFT_OUT).then_some(text)
    }
}

impl Writer<'_> {
    /// As the source has it, unless that goes through a pointer that the figure does not show.
    fn place(&self, site: usize) -> String {
        let subscripted = self
            .traced
            .subscripted(site)
            .filter(|text| text.len() <= LONGEST_PLACE && self.traced.facts.sites[site].is_located);
        let (site, arrays) = (&self.trace.sites[site], &self.trace.arrays);
        let name = &arrays[site.array].name;
        let is_direct = site.text.strip_prefix(name.as_str()).is_some_and(|rest| rest.starts_with('['));
        if is_direct { site.text.replace(" * ", "*") } else { subscripted.unwrap_or_else(|| format!("{name}[…]")) }
    }

    /// In brackets, if it holds together less tightly than `grip`.
    fn part(&self, id: TermId, grip: Grip, depth: u32) -> Option<String> {
        let is_fixed = self.trace.terms.flags(id) & (term::DATA | term::GAP) == 0;
        match depth.checked_sub(1).and_then(|depth| self.text(id, depth)) {
            Some((text, _)) if text.len() > LONGEST_FIXED && is_fixed && self.trace.loads_in(id).is_empty() => {
                Some("…".into())
            }
            Some((text, own)) if text.len() <= LONGEST => Some(if own < grip { format!("({text})") } else { text }),
            _ => is_fixed.then(|| "…".into()),
        }
    }

    fn text(&self, id: TermId, depth: u32) -> Option<(String, Grip)> {
        let (trace, part) = (self.trace, |id, grip| self.part(id, grip, depth));
        let infix = |a, sign: &str, b, own, right| Some((format!("{}{sign}{}", part(a, own)?, part(b, right)?), own));
        let atom = |text: String| Some((text, Grip::Atom));
        match trace.terms.get(id) {
            // Term 0 was never assigned.
            _ if id == 0 => None,
            // The bits of a float.
            Term::Const(bits) if (bits.unsigned_abs() >> 56) != 0 => {
                let number = f64::from_bits(bits as u64) as f32;
                atom([format!("{number}"), format!("{number:e}")].into_iter().find(|text| text.len() < 12)?)
            }
            Term::Const(value) => atom(value.to_string()),
            Term::Name(name, _) => atom(name.to_string()),
            Term::Step(step, _) => {
                let site = trace.access(step)?.site;
                let is_own =
                    trace.arrays[trace.sites[site].array].space != Space::Shared && trace.sites[site].op == Op::Read;
                atom(is_own.then(|| self.place(site))?)
            }
            Term::Element(_, inner, _) => self.text(inner, depth),
            Term::Partly { new, old, mask, .. } => {
                self.text(if trace.terms.mask(mask).has(self.thread) { new } else { old }, depth.checked_sub(1)?)
            }
            Term::Variable(name, _) => self.folded(id, name, depth),
            Term::Binary(BinaryOp::Sub, a, b) if trace.terms.get(a) == Term::Const(0) => {
                Some((format!("-{}", part(b, Grip::Product)?), Grip::Sum))
            }
            Term::Binary(BinaryOp::Add, a, b) | Term::Math(Formula::Add, a, b) => {
                infix(a, " + ", b, Grip::Sum, Grip::Sum)
            }
            Term::Binary(BinaryOp::Sub, a, b) | Term::Math(Formula::Sub, a, b) => {
                infix(a, " - ", b, Grip::Sum, Grip::Product)
            }
            Term::Binary(BinaryOp::Mul, a, b) | Term::Math(Formula::Mul, a, b) => {
                infix(a, "*", b, Grip::Product, Grip::Product)
            }
            Term::Binary(BinaryOp::Div, a, b) | Term::Math(Formula::Div, a, b) => {
                infix(a, "/", b, Grip::Product, Grip::Atom)
            }
            Term::Binary(op, a, b) => {
                let grip = if op.compares() { Grip::Sum } else { Grip::Atom };
                Some((format!("{} {} {}", part(a, grip)?, op.text(), part(b, grip)?), Grip::Loose))
            }
            Term::Math(Formula::Convert | Formula::Bits, a, _) => self.text(a, depth),
            Term::Math(function, a, b) => {
                let second = if a == b { String::new() } else { format!(", {}", part(b, Grip::Loose)?) };
                atom(format!("{}({}{second})", format!("{function:?}").to_lowercase(), part(a, Grip::Loose)?))
            }
            Term::Choice(test, a, b) => Some((
                format!("{} ? {} : {}", part(test, Grip::Loose)?, part(a, Grip::Sum)?, part(b, Grip::Sum)?),
                Grip::Loose,
            )),
            _ => None,
        }
    }

    /// What a loop leaves in a variable, if every turn adds one term to it and it starts from a constant.
    fn folded(&self, id: TermId, name: ustr::Ustr, depth: u32) -> Option<(String, Grip)> {
        let (fold, operand, is_partial) = self.trace.each_turn(id, name, DEEPEST)?;
        let sign =
            fold.sign().filter(|_| !is_partial && self.trace.loads_in(id).is_subset(&self.trace.loads_in(operand)))?;
        Some((format!("{sign} {}", self.part(operand, Grip::Product, depth)?), Grip::Loose))
    }
}
