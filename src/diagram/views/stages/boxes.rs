//! One box of the figure: a heading, formulas or lines of the source, and the reduction that they make.

use std::ops::Range;

use super::body::{self, Body, LINE};
use super::rows::Rows;
use super::tree;
use crate::diagram::font;
use crate::diagram::scene::{Anchor, Meaning, Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::explain::Stage;
use crate::source::Span;

pub const PAD: f32 = 10.0;
const HEAD: f32 = 25.0;
/// The height of a box beside that of its text.
pub const AROUND_TEXT: f32 = HEAD + 6.0;
const NARROWEST: f32 = 300.0;
/// The widths that are tried for the inside of a box. The narrower it is, the more a slide enlarges it.
pub const WIDTHS: [f32; 3] = [600.0, 500.0, 410.0];
const BESIDE_TREE: f32 = 14.0;

pub struct StageBox<'b> {
    stage: &'b Stage,
    /// The indices of the stages that it stands for.
    members: Range<usize>,
    pub body: Body,
    pub tree: Option<Scene>,
    pub has_one_tree: bool,
    /// It leaves out a branch of its lines.
    is_one_path: bool,
}

/// "lines 29–33", with the file where that is not the kernel's.
pub fn place(subject: &Subject, span: Span) -> String {
    let sources = subject.model.sources;
    let [first, last] = [span.start, span.end.saturating_sub(1)].map(|start| sources.line(Span { start, ..span }));
    let start = match subject.model.index.file(subject.analysis.kernel) == span.file {
        true => format!("line{} {first}", if last > first { "s" } else { "" }),
        false => sources.short_place(span),
    };
    if last > first { format!("{start}–{last}") } else { start }
}

/// "3" or "3–5"
pub fn numbers(members: &Range<usize>) -> String {
    if members.len() == 1 { members.end.to_string() } else { format!("{}–{}", members.start + 1, members.end) }
}

impl<'b> StageBox<'b> {
    /// Those of some rows, no `wider` inside, and together no `taller`.
    pub fn all(subject: &Subject, rows: &'b Rows, shown: &[usize], [wider, taller]: [f32; 2]) -> Vec<Self> {
        let trees: Vec<_> = shown.iter().map(|&at| tree::draw(subject, &rows.reductions[at])).collect();
        let body = |(&at, tree): (&usize, &Option<Scene>)| {
            Body::of(subject, &rows.stages[at], wider - tree.as_ref().map_or(0.0, |tree| tree.width / 2.0))
        };
        let mut bodies: Vec<Body> = shown.iter().zip(&trees).map(body).collect();
        let least: Vec<f32> = trees.iter().map(|tree| tree.as_ref().map_or(0.0, |tree| tree.height)).collect();
        body::shorten(&mut bodies, &least, taller - shown.len() as f32 * AROUND_TEXT);
        let boxed = |((&at, body), tree): ((&usize, Body), Option<Scene>)| Self {
            stage: &rows.stages[at],
            members: rows.members[at].clone(),
            body,
            tree,
            has_one_tree: rows.reductions[at].iter().all(|own| own.tree.place == rows.reductions[at][0].tree.place),
            is_one_path: false,
        };
        shown.iter().zip(bodies).zip(trees).map(boxed).collect()
    }

    pub fn plain(stage: &'b Stage, members: Range<usize>, body: Body, is_one_path: bool) -> Self {
        Self { stage, members, body, tree: None, has_one_tree: false, is_one_path }
    }

    /// Nothing has checked the author's words, so they stand as a quotation.
    fn heading(&self) -> String {
        if self.stage.is_titled { format!("“{}”", self.stage.title) } else { self.stage.title.clone() }
    }

    /// What stands at the right end of its heading.
    fn remark(&self, subject: &Subject) -> String {
        let (stage, body) = (self.stage, &self.body);
        let more = (body.left_out() > 0 && !body.is_quoted).then(|| "more on the page".to_owned());
        let from = match () {
            () if self.is_one_path => "one path through ",
            () if body.is_quoted && body.height() > 0.0 => "from ",
            () => "",
        };
        let place = format!("{from}{}", place(subject, stage.span));
        let means = stage.means.iter().filter(|&&means| self.tree.is_none() || means != "shared memory");
        means.map(|means| (*means).to_owned()).chain(more).chain([place]).collect::<Vec<_>>().join(" · ")
    }

    fn badge(&self) -> Rect {
        Rect::new(PAD - 2.0, 4.0, (font::STRONG.width(&numbers(&self.members)) + 8.0).max(17.0), 17.0)
    }

    /// The least that it needs, where a heading of more than `widest` is wrapped.
    pub fn width(&self, subject: &Subject, widest: f32) -> f32 {
        let heading = font::HEADING.width(&self.heading()) + font::NOTE.width(&self.remark(subject));
        let inside = self.body.width() + self.tree.as_ref().map_or(0.0, |tree| BESIDE_TREE + tree.width);
        inside.max((heading + self.badge().w + 2.5 * PAD).clamp(NARROWEST, widest)).ceil() + 2.0 * PAD
    }

    pub fn height(&self) -> f32 {
        self.body.height().max(self.tree.as_ref().map_or(0.0, |tree| tree.height)) + AROUND_TEXT
    }

    /// It is no lower than `least`.
    pub fn draw(&self, subject: &Subject, width: f32, least: f32) -> Scene {
        let (mut text, remark, badge) = (Scene::default(), self.remark(subject), self.badge());
        text.rounded(badge, Paint::Ink, Stroke::NONE, 8.5);
        text.centred(badge.centre(), numbers(&self.members), font::STRONG, Paint::Paper);
        text.text((width - PAD, badge.centre().1), &remark, font::NOTE, Anchor::End, Paint::Muted);
        let room = width - 3.0 * PAD - badge.right() - font::NOTE.width(&remark);
        let mut y = badge.centre().1;
        for line in font::HEADING.wrap(&self.heading(), room, 3) {
            text.label((badge.right() + 6.0, y), line, font::HEADING, Paint::Ink);
            y += LINE;
        }
        let (top, inside) = (y + 3.0 - LINE / 2.0, self.height() - AROUND_TEXT);
        self.body.draw(&mut text, (PAD, top + (inside - self.body.height() + LINE) / 2.0));
        if let Some(tree) = &self.tree {
            text.place(tree.clone(), (width - PAD - tree.width, top + (inside - tree.height) / 2.0));
        }
        let needed = (top + inside + 3.0).max(HEAD);
        let (mut scene, rect) = (Scene::default(), Rect::new(0.0, 0.0, width, needed.max(least).round()));
        let is_missed = subject.analysis.reasons().iter().any(|reason| self.stage.span.contains(reason.span));
        scene.rounded(rect, Paint::Panel, if is_missed { Stroke::of(Paint::Bad, 1.0) } else { Stroke::GRID }, 6.0);
        scene.place(text, (0.0, (rect.h - needed) / 2.0));
        scene.meanings.push((Meaning::Stage(self.members.start), rect));
        scene
    }
}
