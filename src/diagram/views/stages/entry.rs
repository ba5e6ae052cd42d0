//! A formula or a line of the source in a stage's box, and how some of those are set together.

use std::rc::Rc;

use ustr::Ustr;

use super::lines::{INDENT, MOST_LINES, width, wrapped};
use crate::diagram::study::Subject;
use crate::explain::{Formula, Importance, Quote, Stage};

/// The room for a line's number.
pub const GUTTER: f32 = 36.0;
/// The most lines that one formula may take, and one head.
const LONGEST_FORMULA: usize = 4;
const LONGEST_HEAD: usize = 2;
/// A statement of more lines than this goes without the arguments of its call.
const LONGEST_CALL: usize = 2;
/// The same in a role's lane, which is narrow and has few stages.
const LONGEST_CALL_IN_LANE: usize = 3;
/// More operations than this make a statement no more worth quoting.
const MOST_OPERATIONS: usize = 5;
/// What it adds to a statement's worth that it computes something in a loop.
const WORTH_OF_A_LOOP: usize = 2;
/// However intricate, an index only fills the room that is left.
const WORTH_OF_AN_INDEX: usize = 1;

#[derive(Clone)]
pub struct Entry {
    pub lines: Rc<[String]>,
    pub importance: Importance,
    /// Where there is no room for all, the greatest is taken first.
    pub worth: usize,
    /// It has a gutter, which has the number of its line if that is known.
    pub is_quoted: bool,
    pub number: Option<u32>,
    pub depth: usize,
    /// It only names a value.
    pub is_definition: bool,

    /// The variable of the `for` that it is the head of.
    counter: Option<Ustr>,
    is_else: bool,
}

impl Entry {
    pub fn of_formula(formula: &Formula, stage: &Stage, room: f32) -> Self {
        let is_passed_on = stage.writes.iter().any(|name| formula.target() == name);
        let importance = match () {
            () if formula.result.is_some() => Importance::Result,
            () if is_passed_on || !formula.folds.is_empty() => Importance::PassedOn,
            () => Importance::Local,
        };
        Self {
            lines: wrapped(&formula.whole(), room).into(),
            importance,
            worth: importance as usize + MOST_OPERATIONS,
            is_quoted: false,
            number: None,
            depth: 0,
            is_definition: importance == Importance::Local && !formula.is_recurrence,
            counter: None,

            is_else: false,
        }
    }

    pub fn of_quote(quote: &Quote, subject: &Subject, room: f32) -> Self {
        let repeats = if quote.repeats > 0 { format!(" (+{} alike)", quote.repeats) } else { String::new() };
        let wrap = |text: &String| wrapped(&format!("{text}{repeats}"), room - GUTTER - quote.depth as f32 * INDENT);
        let lines = wrap(&quote.text);
        let longest = if subject.has_roles() { LONGEST_CALL_IN_LANE } else { LONGEST_CALL };
        let lines = quote.short.as_ref().filter(|_| lines.len() > longest).map_or(lines, wrap);
        // Arithmetic says what a stage computes. Where it stores, the names beside its box say too.
        let looping = if quote.is_in_loop && quote.operations > 0 { WORTH_OF_A_LOOP } else { 0 };
        let worth = match quote.importance {
            Importance::Index => WORTH_OF_AN_INDEX,
            _ if quote.is_plain => Importance::PassedOn as usize,
            importance => importance as usize + quote.operations.min(MOST_OPERATIONS) + looping,
        };
        let mut entry = Self {
            worth: worth.saturating_sub(lines.len() / 2),
            lines: lines.into(),
            importance: quote.importance,
            is_quoted: true,
            number: quote.span.map(|span| subject.model.sources.line(span)),
            depth: quote.depth,
            is_definition: false,
            counter: quote.counter,

            is_else: quote.text == "else",
        };
        if entry.is_head() && (!entry.fits(room) || entry.lines.len() > LONGEST_HEAD) {
            entry.lines =
                [format!("{} (…)", quote.text.split(['(', '<']).next().unwrap_or_default().trim_end())].into();
        }
        entry
    }

    pub fn is_head(&self) -> bool {
        self.importance == Importance::Head
    }

    /// Whether it does something, and is not only there to say when others do.
    pub fn is_statement(&self) -> bool {
        self.importance < Importance::Jump
    }

    /// Each line, with where it starts.
    pub fn placed(&self) -> impl Iterator<Item = (f32, &str)> {
        let left = if self.is_quoted { GUTTER } else { 0.0 } + self.depth as f32 * INDENT;
        self.lines.iter().enumerate().map(move |(at, line)| (left + if at > 0 { INDENT } else { 0.0 }, line.as_str()))
    }

    pub fn width(&self) -> f32 {
        self.placed().map(|(left, line)| left + width(line)).fold(0.0, f32::max)
    }

    pub fn fits(&self, room: f32) -> bool {
        self.lines.len() <= if self.is_quoted { MOST_LINES } else { LONGEST_FORMULA } && self.width() <= room
    }
}

/// Short definitions side by side.
pub fn pack(entries: &mut Vec<Entry>, room: f32) {
    entries.dedup_by(|next, last| {
        let are_short = [&*last, &*next].iter().all(|entry| entry.is_definition && entry.lines.len() == 1);
        let both = are_short.then(|| format!("{};\u{a0} {}", last.lines[0], next.lines[0]));
        both.filter(|both| width(both) <= room).map(|both| last.lines = [both].into()).is_some()
    });
}

/// Leaves out the jumps that no statement follows, and then the heads with nothing under them. A test whose `else` is still
/// there stays, with dots for its branch.
pub fn drop_idle(entries: &mut Vec<Entry>) {
    let Some(last) = entries.iter().rposition(Entry::is_statement) else { return entries.clear() };
    // A jump that follows the last statement in its loop still decides how often that runs.
    let is_in_its_loop = entries[last].depth > 0;
    let after = entries[last + 1..].iter().take_while(|entry| is_in_its_loop && entry.depth > 0).count();
    entries.truncate(last + 1 + after);
    for at in (0..entries.len()).rev() {
        let (own, next) = (&entries[at], entries.get(at + 1));
        let inside = || entries[at + 1..].iter().take_while(|entry| entry.depth > own.depth);
        let is_idle_loop = own.counter.is_some()
            && inside().all(|entry| !entry.is_statement() && !entry.lines[0].starts_with("return"));
        if is_idle_loop {
            entries.drain(at..=at + inside().count());
        } else if !own.is_head() || next.is_some_and(|next| next.depth > own.depth) {
            continue;
        } else if next.is_none_or(|next| next.depth < own.depth || !next.is_else) {
            entries.remove(at);
        } else {
            let mut lines = own.lines.to_vec();
            lines.last_mut().into_iter().for_each(|last| *last += " …");
            entries[at].lines = lines.into();
        }
    }
}

/// Puts `return;` and the like on the line of the test that has nothing else under it.
pub fn join_jumps(entries: &mut Vec<Entry>, room: f32) {
    for at in (1..entries.len()).rev() {
        let [head, jump, rest @ ..] = &entries[at - 1..] else { continue };
        let is_alone = jump.depth > head.depth && rest.first().is_none_or(|next| next.depth <= head.depth);
        if jump.importance != Importance::Jump || !is_alone || head.lines.len() > 1 || head.lines[0].starts_with("for")
        {
            continue;
        }
        // Statements may be left out between the two.
        let gap = if head.number.zip(jump.number).is_some_and(|(head, jump)| jump <= head + 1) { "" } else { "… " };
        let both = format!("{} {gap}{}", head.lines[0], jump.lines[0]);
        if GUTTER + head.depth as f32 * INDENT + width(&both) <= room {
            entries.remove(at);
            (entries[at - 1].lines, entries[at - 1].importance) = ([both].into(), Importance::Jump);
        }
    }
}

/// Puts heads with nothing but another head in them on one line, and leaves only its variable of such a `for`, or of a long one.
pub fn abridge_heads(entries: &mut Vec<Entry>, room: f32) {
    let short = |entry: &Entry| match (entry.counter, &entry.lines[..]) {
        (Some(counter), _) => Some(format!("for ({counter} …)")),
        (None, [only]) => Some(only.clone()),
        _ => None,
    };
    for at in (0..entries.len()).rev() {
        let (own, rest) = (&entries[at], &entries[at + 1..]);
        let inside = rest.iter().take_while(|entry| entry.depth > own.depth).count();
        let has_one_child = rest[..inside].iter().filter(|entry| entry.depth == own.depth + 1).count() == 1;
        // On one line, an `else` would seem to go with the inner test.
        let has_else = rest.get(inside).is_some_and(|next| next.depth == own.depth && next.is_else);
        let nested = rest.first().filter(|inner| own.is_head() && inner.is_head() && has_one_child && !has_else);
        let both = nested.and_then(|inner| Some(format!("{} {}", short(own)?, short(inner)?)));
        if let Some(both) = both.filter(|both| GUTTER + own.depth as f32 * INDENT + width(both) <= room) {
            entries[at + 1..=at + inside].iter_mut().for_each(|entry| entry.depth -= 1);
            entries.remove(at + 1);
            (entries[at].lines, entries[at].counter) = ([both].into(), None);
        } else if let Some(head) = short(own).filter(|_| own.lines.len() > 1) {
            entries[at].lines = [head].into();
        }
    }
}
