//! Writes expressions in a few short lines. What does not fit, or is not known, goes by the source's name for it.

use std::collections::BTreeSet;

use super::expression::{Expressions, Id, Instance, Node};
use super::reader::Reader;
use crate::kernel::{Fold, Traced};
use crate::source::Sources;
use crate::syntax::{BinaryOp, one_line};

/// In characters.
const LONGEST_LINE: usize = 96;
const LONGEST_PLACE: usize = 44;
const LONGEST_INDEX: usize = 16;
const LONGEST_CALL: usize = 64;
/// A part with at least this many nodes is worth a name where it occurs twice.
const WORTH_A_NAME: u32 = 4;
/// With this many nodes, a function's name says more than its formula.
const LONG_CALL: u32 = 18;

/// How tightly a piece of text holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Loose,
    Sum,
    Product,
    Atom,
}

pub struct Writer<'w> {
    traced: &'w Traced,
    sources: &'w Sources,
    reader: &'w Reader<'w>,
    all: &'w Expressions,
    /// The parts that go by their variable's name or their call's text, in the order in which they were met.
    named: Vec<Id>,
    /// So many of those have a line already.
    defined: usize,
    brevity: Brevity,
    /// The arrays that earlier lines assign to. Where this block stores, a load is of what was there before.
    pub overwritten: Vec<usize>,
}

/// How loads are written: `x[i]` or `x[…]`.
#[derive(Clone, Copy, PartialEq)]
enum Brevity {
    Full,
    Terse,
}

impl<'w> Writer<'w> {
    pub fn new(traced: &'w Traced, sources: &'w Sources, reader: &'w Reader<'w>) -> Self {
        Self {
            traced,
            sources,
            reader,
            all: &reader.expressions,
            named: Vec::new(),
            defined: 0,
            brevity: Brevity::Full,
            overwritten: Vec::new(),
        }
    }

    /// As the source has it, unless that goes through a pointer that the figure does not show.
    pub fn place(&self, site: usize) -> String {
        let is_short = |text: &String| text.chars().count() <= LONGEST_PLACE;
        let (own, facts) = (&self.traced.example.trace.sites[site], &self.traced.facts.sites[site]);
        let name = &self.traced.example.trace.arrays[own.array].name;
        let written = element_in(&own.text, name).map(|text| text.replace(" * ", "*")).filter(is_short);
        let subscripted =
            self.traced.subscripted(site).filter(|text| is_short(text) && facts.is_located && !text.contains("[-"));
        // A vector that is a whole row is at none of its columns alone.
        let is_vector = own.size > self.traced.facts.arrays[own.array].cell;
        let subscripted = subscripted.map(|text| match text.strip_suffix("[0]") {
            Some(row) if is_vector => row.to_owned(),
            _ => text,
        });
        // The axes say more than one index into all of them, unless it has to be taken apart for that.
        let is_plain = subscripted.as_ref().is_some_and(|text| !text.contains(['/', '%', '+', '-']));
        // Nor do the bytes of a record say as much as its members.
        let is_member = self.traced.facts.arrays[own.array].cell == 1;
        let choices = match is_member {
            true => {
                [written, Some(own.text.replace(" * ", "*")).filter(|text| is_short(text) && !text.is_empty()), None]
            }
            false => {
                let indexed = facts.formula.as_ref().filter(|text| text.len() <= LONGEST_INDEX && facts.is_located);
                [
                    subscripted.clone().filter(|_| is_plain),
                    written,
                    subscripted.or(indexed.map(|index| format!("{name}[{index}]"))),
                ]
            }
        };
        match self.brevity {
            _ if self.traced.example.trace.arrays[own.array].extents == [1] => name.clone(),
            Brevity::Full if let Some(text) = choices.into_iter().flatten().next() => text.replace(" + 0]", "]"),
            _ => format!("{name}[…]"),
        }
    }

    fn loaded(&self, site: usize, instance: Option<Instance>) -> String {
        let array = self.traced.example.trace.sites[site].array;
        let is_old = self.overwritten.contains(&array)
            && matches!(instance, Some(Instance::At(byte)) if self.reader.is_changed(array, byte));
        if is_old { format!("old({})", self.place(site)) } else { self.place(site) }
    }

    /// `.x`, for the member at a byte of a site's array, if the site's text stands for the whole element.
    pub fn member(&self, site: usize, byte: i64) -> Option<String> {
        let trace = &self.traced.example.trace;
        let record = trace.arrays[trace.sites[site].array].record.as_ref()?;
        let within = u32::try_from(byte.checked_rem_euclid(record.size.into())?).ok()?;
        let (bytes, name) = record.members.iter().find(|member| member.0.contains(&within))?;
        (self.place(site).ends_with(']') && bytes.len() <= size_of::<f64>()).then(|| format!(".{name}"))
    }

    /// Lets a value that is stored go by its variable's name in the other lines, and returns that.
    pub fn name_stored(&mut self, id: Id) -> Option<&'static str> {
        let name = self.variable(id).filter(|_| self.may_be_named(id, Id::MAX))?;
        self.named.push(id);
        self.defined += 1;
        Some(name)
    }

    /// One line, with `around` making it of the text of `id`. There is none if it would say too little.
    pub fn line(&mut self, id: Id, around: impl Fn(&Self, String) -> String) -> Option<String> {
        let before = self.named.len();
        for brevity in [Brevity::Full, Brevity::Terse] {
            self.brevity = brevity;
            self.named.truncate(before);
            self.name_the_unknown(id, true);
            self.name_the_repeated(id);
            self.name_long_calls(id);
            loop {
                let text = around(self, self.whole(id));
                if text.chars().count() <= LONGEST_LINE {
                    let is_whole = |text: &String| !text.replace("[…]", "").replace("(…)", "").contains('…');
                    return Some(text).filter(is_whole).or_else(|| Some(around(self, self.call(id)?)));
                }
                let parts = self.written(id).into_iter().skip(1).filter(|&part| self.may_be_named(part, id));
                let parts =
                    parts.filter(|&part| self.short(part).is_some_and(|short| short.len() < self.whole(part).len()));
                match parts.max_by_key(|&part| self.all.size(part)) {
                    Some(part) => self.named.push(part),
                    None => break,
                }
            }
        }
        self.named.truncate(before);
        Some(around(self, self.call(id)?)).filter(|text| text.chars().count() <= LONGEST_LINE)
    }

    /// What the names stand for, nearest first.
    pub fn add_definitions(&mut self, lines: &mut Vec<String>, most: usize) {
        let mut at = self.defined;
        while let Some(&id) = self.named.get(at).filter(|_| lines.len() < most) {
            let is_used = |name: &&str| {
                lines
                    .iter()
                    .any(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == *name))
            };
            if let Some(name) =
                self.variable(id).filter(is_used).filter(|_| !matches!(self.all.get(id), Node::Load(..)))
            {
                lines.extend(self.line(id, |_, text| format!("{name} = {text}")));
            }
            at += 1;
        }
    }

    fn variable(&self, id: Id) -> Option<&'static str> {
        let name = self.reader.labels.get(&id)?.variable?.as_str();
        let is_array = self.traced.example.trace.arrays.iter().any(|array| array.name == name);
        (!is_array).then_some(name)
    }

    fn call(&self, id: Id) -> Option<String> {
        let span = self.reader.labels.get(&id)?.call?;
        let text = one_line(self.sources.text(span));
        if text.len() <= LONGEST_CALL { Some(text) } else { Some(format!("{}(…)", text.split(['(', '<']).next()?)) }
    }

    fn short(&self, id: Id) -> Option<String> {
        self.variable(id).map(str::to_owned).or_else(|| self.call(id))
    }

    /// A variable that is assigned twice names only one of its values.
    fn may_be_named(&self, id: Id, line: Id) -> bool {
        let is_taken = |&other: &Id| self.variable(id).is_some() && self.variable(other) == self.variable(id);
        self.short(id).is_some() && !self.named.contains(&id) && !self.named.iter().chain([&line]).any(is_taken)
    }

    /// The parts that are written out in the line of `id`, outermost first.
    fn written(&self, id: Id) -> Vec<Id> {
        let (mut all, mut at) = (vec![id], 0);
        while let Some(&next) = all.get(at) {
            all.extend(self.all.get(next).operands().filter(|operand| !self.named.contains(operand)));
            at += 1;
        }
        all
    }

    /// Names the smallest parts that hold what has no formula. Tells whether some of that is still to be seen.
    fn name_the_unknown(&mut self, id: Id, is_line: bool) -> bool {
        if !is_line && self.named.contains(&id) {
            return false;
        }
        let node = self.all.get(id);
        let mut shows = match node {
            Node::Load(site, ..) => !self.traced.facts.sites[site].is_located && self.place(site).ends_with("[…]"),
            Node::Name(name) => name == "…",
            _ => matches!(node, Node::Unknown(_) | Node::Either(..)),
        };
        let is_load = matches!(node, Node::Load(..));
        for operand in node.operands() {
            shows |= self.name_the_unknown(operand, false);
        }
        let is_named = shows && !is_line && self.may_be_named(id, Id::MAX);
        self.named.extend(is_named.then_some(id));
        shows && !is_named && !is_load
    }

    fn name_the_repeated(&mut self, id: Id) {
        while let Some(part) = {
            let parts = self.written(id);
            let is_repeated = |part: &&Id| parts.iter().filter(|other| other == part).count() > 1;
            let is_large = |part: &&Id| self.all.size(**part) >= WORTH_A_NAME || self.all.is_total(**part);
            parts.iter().filter(is_large).filter(is_repeated).copied().find(|&part| self.may_be_named(part, id))
        } {
            self.named.push(part);
        }
    }

    fn name_long_calls(&mut self, id: Id) {
        let is_long = |writer: &Self, part: Id| {
            let has_sums = writer.all.within(part).into_iter().any(|own| matches!(writer.all.get(own), Node::Many(..)));
            writer.all.size(part) >= LONG_CALL
                && writer.call(part).is_some()
                && !has_sums
                && writer.may_be_named(part, id)
        };
        while let Some(part) = self.written(id).into_iter().skip(1).find(|&part| is_long(self, part)) {
            self.named.push(part);
        }
    }

    fn whole(&self, id: Id) -> String {
        let has_gaps =
            self.written(id).into_iter().any(|part| matches!(self.all.get(part), Node::Unknown(_) | Node::Either(..)));
        self.call(id)
            .filter(|_| {
                has_gaps || self.named.contains(&id) && self.all.size(id) >= LONG_CALL && !self.all.is_total(id)
            })
            .unwrap_or_else(|| self.text(id, &self.loads(id)).0)
    }

    /// The loads in a part, without those in its sums.
    fn loads(&self, id: Id) -> BTreeSet<(usize, Option<Instance>)> {
        match self.all.get(id) {
            Node::Load(site, instance, _) => BTreeSet::from([(site, instance)]),
            Node::Many(..) | Node::PlaceOf(..) => BTreeSet::new(),
            node => node.operands().filter(|own| !self.named.contains(own)).flat_map(|own| self.loads(own)).collect(),
        }
    }

    /// Its name, if it goes by one.
    fn named_text(&self, id: Id, loads: &BTreeSet<(usize, Option<Instance>)>) -> (String, Precedence) {
        let short = self.named.contains(&id).then(|| self.short(id)).flatten();
        short.map_or_else(|| self.text(id, loads), |short| (short, Precedence::Atom))
    }

    fn text(&self, id: Id, loads: &BTreeSet<(usize, Option<Instance>)>) -> (String, Precedence) {
        let node = self.all.get(id);
        let written = |operand: Id| match node {
            Node::Many(..) | Node::PlaceOf(..) => self.named_text(operand, &self.loads(operand)),
            _ => self.named_text(operand, loads),
        };
        let operands: Vec<(Id, (String, Precedence))> =
            node.operands().map(|operand| (operand, written(operand))).collect();
        // In brackets, if it holds together less tightly than `precedence`.
        let part = |id: Id, precedence: Precedence| match operands.iter().find(|operand| operand.0 == id) {
            Some((_, (text, own))) if *own < precedence => format!("({text})"),
            operand => operand.map(|operand| operand.1.0.clone()).unwrap_or_default(),
        };
        let infix = |a, sign: &str, b, own, right| (format!("{}{sign}{}", part(a, own), part(b, right)), own);
        let of_many = |sign: &str, each: Id| (format!("{sign} {}", part(each, Precedence::Product)), Precedence::Loose);
        let atom = |text: String| (text, Precedence::Atom);
        match node {
            Node::Unknown(_) | Node::Nothing | Node::Either(..) => atom("…".into()),
            Node::Number(_, name) | Node::Name(name) | Node::Running(name, _) if !name.is_empty() => {
                atom(name.to_string())
            }
            Node::Number(bits, _) => atom(shortest(f64::from_bits(bits))),
            Node::Name(_) | Node::Running(..) => atom("…".into()),
            Node::Load(site, Some(Instance::At(byte)), _)
                if let Some(member) = self.member(site, byte).filter(|_| self.reader.is_member(id)) =>
            {
                atom(self.loaded(site, Some(Instance::At(byte))) + &member)
            }
            Node::Load(site, instance, _) => {
                // One place in the source may stand for several numbers: a vector's, or those of several iterations.
                let alike = loads.iter().filter(|load| self.place(load.0) == self.place(site));
                let alike: BTreeSet<_> = alike.map(|load| load.1).collect();
                let at = alike.iter().position(|own| *own == instance).filter(|_| alike.len() > 1);
                let digits = at.map(|at| at.to_string()).unwrap_or_default();
                let low = digits.chars().filter_map(|digit| char::from_u32('₀' as u32 + digit.to_digit(10)?));
                atom(self.loaded(site, instance) + &low.collect::<String>())
            }
            Node::Shuffled(value) => atom(format!("shuffle({})", part(value, Precedence::Loose))),
            Node::Many(fold, each) => of_many(fold.sign().unwrap_or_default(), each),
            Node::PlaceOf(fold, each) => of_many(&format!("arg{}", fold.sign().unwrap_or_default()), each),
            Node::Pair(Fold::Sum, a, b) if matches!(self.all.get(b), Node::Many(..)) => {
                (format!("{} + {}", part(a, Precedence::Sum), part(b, Precedence::Loose)), Precedence::Loose)
            }
            Node::Pair(Fold::Sum, a, b) if let Some(rest) = part(b, Precedence::Product).strip_prefix('-') => {
                (format!("{} - {rest}", part(a, Precedence::Sum)), Precedence::Sum)
            }
            Node::Pair(Fold::Sum, a, b) => infix(a, " + ", b, Precedence::Sum, Precedence::Sum),
            Node::Pair(Fold::Product, a, b)
                if part(a, Precedence::Atom) == part(b, Precedence::Atom) && self.all.has_load(a) =>
            {
                (format!("{}²", part(a, Precedence::Atom)), Precedence::Product)
            }
            Node::Pair(Fold::Product, a, b) => infix(a, "*", b, Precedence::Product, Precedence::Product),
            Node::Pair(fold, a, b) => atom(format!(
                "{}({}, {})",
                fold.sign().unwrap_or_default(),
                part(a, Precedence::Loose),
                part(b, Precedence::Loose)
            )),
            Node::Binary(BinaryOp::Sub, a, b) if part(a, Precedence::Atom) == "0" => {
                (format!("-{}", part(b, Precedence::Product)), Precedence::Sum)
            }
            Node::Binary(BinaryOp::Sub, a, b) => infix(a, " - ", b, Precedence::Sum, Precedence::Product),
            Node::Binary(BinaryOp::Div, a, b) => infix(a, "/", b, Precedence::Product, Precedence::Atom),
            Node::Binary(op, a, b) => {
                let precedence = if op.compares() { Precedence::Sum } else { Precedence::Atom };
                (format!("{} {} {}", part(a, precedence), op.text(), part(b, precedence)), Precedence::Loose)
            }
            Node::Call(name, _) => atom(format!(
                "{name}({})",
                crate::syntax::joined(node.operands().map(|own| part(own, Precedence::Loose)))
            )),
            Node::Choice(test, a, b) => (
                format!(
                    "{} ? {} : {}",
                    part(test, Precedence::Loose),
                    part(a, Precedence::Sum),
                    part(b, Precedence::Sum)
                ),
                Precedence::Loose,
            ),
        }
    }
}

/// `x[i]`, from that or from `FLOAT4(x[i])`.
fn element_in<'t>(text: &'t str, array: &str) -> Option<&'t str> {
    let is_word = |at: usize| !text[..at].ends_with(|c: char| c.is_alphanumeric() || "_.>".contains(c));
    let (start, _) = text.match_indices(array).find(|found| is_word(found.0))?;
    let (mut depth, mut end) = (0, start + array.len());
    for c in text[end..].chars() {
        if depth == 0 && c != '[' {
            break;
        }
        depth += i32::from(c == '[') - i32::from(c == ']');
        end += c.len_utf8();
    }
    // A cast or a macro may go on to a further element of what it is given.
    let is_whole = text[end..].chars().all(|c| c == ')') || text[end..].trim_start_matches(')') == "[0]";
    (is_whole && (end > start + array.len() || text == array)).then(|| &text[start..end])
}

fn shortest(number: f64) -> String {
    let single = number as f32;
    match () {
        () if number.fract() == 0.0 && number.abs() < 1e10 => format!("{number}"),
        () if single.is_infinite() => if number < 0.0 { "-∞" } else { "∞" }.into(),
        () => [format!("{single}"), format!("{single:e}")]
            .into_iter()
            .find(|text| text.len() < 12)
            .unwrap_or(format!("{single:.3e}")),
    }
}
