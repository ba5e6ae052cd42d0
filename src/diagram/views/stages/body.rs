//! The text in a stage's box: its checked formulas, or else lines of its source; as much as there is room for.

use std::cmp::Reverse;

use super::entry::{self, Entry, GUTTER};
use super::lines::{SUBSCRIPT, TEXT, runs};
use crate::diagram::scene::{Anchor, Paint, Point, Scene};
use crate::diagram::study::Subject;
use crate::explain::{Formula, Importance, Stage};

pub const LINE: f32 = 17.0;
/// How far down a subscript goes.
const DROP: f32 = 3.0;
/// More formulas than this share lines.
const MOST_APART: usize = 4;
/// So many of a stage's statements are tried for a place.
const MOST_TRIED: usize = 24;
/// The heads of loops are cut short before a statement of more worth than this is left out.
const SLIGHT_WORTH: usize = 3;

/// Somewhat smaller text is better than a box that misses its point.
const OVERDRAFT: f32 = 2.0 * LINE;

pub struct Body {
    all: Vec<Entry>,
    /// Whether each of those is shown, if it is a statement.
    is_kept: Vec<bool>,
    /// What is shown, as it is set.
    entries: Vec<Entry>,
    pub is_quoted: bool,
    /// How many statements are too long for any box of this width.
    too_long: usize,
    is_abridged: bool,

    /// For formulas, the lines of the source that say the same.
    source: Option<Box<Body>>,
    /// How wide its lines may be.
    room: f32,
}

impl Body {
    pub fn of(subject: &Subject, stage: &Stage, room: f32) -> Self {
        let checked = stage.formulas.iter().filter(|_| subject.computation().is_some());
        let mut formulas: Vec<Entry> = checked.map(|formula| Entry::of_formula(formula, stage, room)).collect();
        let quotes = stage.statements.iter().map(|quote| Entry::of_quote(quote, subject, room));
        let quotes: Vec<Entry> = quotes.filter(|entry| entry.fits(room) || entry.is_head()).collect();
        let quoted = Self { too_long: stage.statements.len() - quotes.len(), ..Self::whole(quotes, true, room) };
        // Formulas that only name values leave out the stage's guards, and what it stores on the way.
        let only_names =
            |formula: &Formula| formula.result.is_none() && formula.folds.is_empty() && !formula.is_recurrence;
        let is_bare = formulas.is_empty() || stage.formulas.iter().all(only_names) && quoted.height() > 0.0;
        // The stage hands on a variable's last value, and the formula under its plain name has the first.
        let has_version = |name: &String| {
            stage.formulas.iter().any(|formula| {
                formula.target().strip_prefix(name.as_str()).is_some_and(|rest| {
                    rest.trim_start_matches('_').parse::<u32>().is_ok()
                        && !stage.writes.iter().any(|other| other == formula.target())
                })
            })
        };
        let has_stale_name = stage.writes.iter().any(has_version) && quoted.height() > 0.0;
        if is_bare || has_stale_name || !formulas.iter().all(|entry| entry.fits(room)) {
            return quoted;
        } else if formulas.len() > MOST_APART {
            entry::pack(&mut formulas, room);
        }
        let own = Self::whole(formulas, false, room);
        // A recurrence is only its loop over again, so it has to be the shorter of the two.
        let is_loop = stage.formulas.iter().any(|formula| formula.is_recurrence);
        if is_loop && (LINE..own.height()).contains(&quoted.height()) {
            quoted
        } else {
            Self { source: Some(Box::new(quoted)), ..own }
        }
    }

    fn whole(all: Vec<Entry>, is_quoted: bool, room: f32) -> Self {
        let is_kept = vec![true; all.len()];
        let mut body =
            Self { all, is_kept, entries: Vec::new(), is_quoted, too_long: 0, is_abridged: false, source: None, room };
        body.set();
        body
    }

    /// Lays out the statements that are kept, under the heads and the jumps that bear on them.
    fn set(&mut self) {
        let shown = self.all.iter().zip(&self.is_kept).filter(|(entry, is_kept)| **is_kept || !entry.is_statement());
        self.entries = shown.map(|(entry, _)| entry.clone()).collect();
        entry::drop_idle(&mut self.entries);
        entry::join_jumps(&mut self.entries, self.room);
        if self.is_abridged {
            entry::abridge_heads(&mut self.entries, self.room);
        }
    }

    fn dropped(&self) -> impl Iterator<Item = &Entry> {
        self.all
            .iter()
            .zip(&self.is_kept)
            .filter(|(entry, is_kept)| entry.is_statement() && !**is_kept)
            .map(|own| own.0)
    }

    pub fn left_out(&self) -> usize {
        self.too_long + self.dropped().count()
    }

    pub fn lacks_only_names(&self) -> bool {
        self.dropped().all(|entry| entry.importance <= Importance::Local)
    }

    /// Whether it lacks the statement that says most.
    pub fn lacks_its_point(&self) -> bool {
        self.ranking().first().is_none_or(|&best| !self.is_kept[best])
    }

    /// Its statements, those that say most first.
    fn ranking(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.all.len()).filter(|&at| self.all[at].is_statement()).collect();
        order.sort_by_key(|&at| Reverse(self.all[at].worth));
        order
    }

    pub fn height(&self) -> f32 {
        self.entries.iter().map(|entry| entry.lines.len() as f32 * LINE).sum()
    }

    pub fn width(&self) -> f32 {
        self.entries.iter().map(Entry::width).fold(0.0, f32::max)
    }

    /// From the middle of its first line on. Returns where a next line would be.
    pub fn draw(&self, scene: &mut Scene, (x, mut y): Point) -> f32 {
        for entry in &self.entries {
            let number = entry.number.map(|number| number.to_string()).unwrap_or_default();
            scene.text((x + GUTTER - 8.0, y), number, SUBSCRIPT, Anchor::End, Paint::Muted);
            let paint = if entry.importance >= Importance::Jump { Paint::Muted } else { Paint::Ink };
            for (left, line) in entry.placed() {
                let mut left = x + left;
                for (run, is_low) in if self.is_quoted { vec![(line, false)] } else { runs(line) } {
                    let (font, y) = if is_low { (SUBSCRIPT, y + DROP) } else { (TEXT, y) };
                    let blank = font.width(&run[..run.len() - run.trim_start().len()]);
                    // Labels that touch would count as overlapping.
                    left = scene.label((left + blank, y), run.trim_start(), font, paint).right() + 0.1;
                }
                y += LINE;
            }
        }

        y
    }

    /// Leaves out the head of a loop around all of it, where a drawing shows what that goes through.
    pub fn drop_outer_loop(&mut self) {
        let [head, inside @ ..] = &mut self.all[..] else { return };
        let is_branch = ["if", "unless"].iter().any(|word| head.lines[0].starts_with(word));
        if head.is_head() && !is_branch && inside.iter().all(|entry| entry.depth > 0) {
            inside.iter_mut().for_each(|entry| entry.depth -= 1);
            self.all.remove(0);
            self.is_kept.remove(0);
            self.set();
        }
    }
}

/// Keeps as much of some bodies as fits a height. Each has a height that its box takes in any case.
pub fn shorten(bodies: &mut [Body], least_heights: &[f32], room: f32) {
    if !fit(bodies, least_heights, room) {
        fill(bodies, least_heights, room);
    }
    // Without one of its steps or cases, a formula would say something else.
    let has_hole = |body: &Body| !body.is_quoted && body.dropped().any(|entry| !entry.is_definition);
    while let Some(body) = bodies.iter_mut().find(|body| has_hole(body)) {
        *body = body.source.take().map_or_else(|| Body::whole(Vec::new(), true, body.room), |source| *source);
        fill(bodies, least_heights, room);
    }
    if bodies.iter().flat_map(Body::dropped).any(|entry| entry.worth > SLIGHT_WORTH) {
        bodies.iter_mut().for_each(|body| body.is_abridged = true);
        fill(bodies, least_heights, room);
    }
}

fn fit(bodies: &[Body], least_heights: &[f32], room: f32) -> bool {
    let heights = bodies.iter().zip(least_heights).map(|(body, &least)| body.height().max(least));
    heights.sum::<f32>() <= room.max(least_heights.iter().sum())
}

/// First each stage's best statement and its best result, and then the others by their worth.
fn fill(bodies: &mut [Body], least_heights: &[f32], room: f32) {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Claim {
        is_best: bool,
        is_best_result: bool,
        worth: usize,
    }
    let mut claims = Vec::new();
    for (which, body) in bodies.iter_mut().enumerate() {
        let ranking = body.ranking();
        let result = ranking.iter().copied().find(|&at| body.all[at].importance == Importance::Result);
        for &at in ranking.iter().take(MOST_TRIED) {
            let (is_best, is_best_result) = (at == ranking[0], Some(at) == result);
            claims.push((Claim { is_best, is_best_result, worth: body.all[at].worth }, which, at));
        }
        body.is_kept.fill(false);
        body.entries.clear();
    }
    claims.sort_by(|a, b| b.0.cmp(&a.0));
    for (claim, which, at) in claims {
        bodies[which].is_kept[at] = true;
        bodies[which].set();
        let overdraft = if claim.is_best || claim.is_best_result { OVERDRAFT } else { 0.0 };
        if !fit(bodies, least_heights, room + overdraft) {
            bodies[which].is_kept[at] = false;
            bodies[which].set();
        }
    }
}
