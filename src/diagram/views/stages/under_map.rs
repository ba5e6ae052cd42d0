//! All of a kernel in one box, to stand under a drawing of its cells.

use super::body::{self, Body, LINE};
use super::boxes::{StageBox, WIDTHS};
use super::rows::Rows;
use crate::diagram::scene::{Note, Scene};
use crate::diagram::study::Subject;
use crate::explain::Stage;

/// The lines that it may have.
const MOST_QUOTED: f32 = 6.0;
const MOST_FORMULAS: f32 = 7.0;
/// Nothing stands beside it, so it may be wider than the box of a stage.
const WIDEST: f32 = 1.25 * WIDTHS[0];

pub struct OnlyBox {
    pub scene: Scene,
    /// What its formulas assume.
    pub terms: Option<Note>,
    /// It has all but the statements or formulas that only name a value on the way.
    pub is_whole: bool,
}

impl Subject<'_> {
    pub(in crate::diagram::views) fn only_box(&self) -> Option<&OnlyBox> {
        self.only_box.get_or_init(|| OnlyBox::of(self)).as_ref()
    }
}

impl OnlyBox {
    fn of(subject: &Subject) -> Option<Self> {
        let all = &subject.explanation?.stages;
        let rows = Rows::overview(subject, all);
        let stages: Vec<Stage> = rows.members.iter().flat_map(|members| all[members.clone()].to_vec()).collect();
        let stage = subject.joined(Some(&stages).filter(|stages| !stages.is_empty())?, Some(0));
        let mut body = Body::of(subject, &stage, WIDEST);
        body.drop_outer_loop();
        let lines = if body.is_quoted { MOST_QUOTED } else { MOST_FORMULAS };
        body::shorten(std::slice::from_mut(&mut body), &[0.0], lines * LINE);
        (body.height() > 0.0).then_some(())?;
        let (is_whole, terms) =
            (body.lacks_only_names() && !body.lacks_its_point(), subject.formulas_terms().filter(|_| !body.is_quoted));
        let own =
            StageBox::plain(&stage, rows.members[0].start..rows.members.last()?.end, body, !rows.detours.is_empty());
        Some(Self { scene: own.draw(subject, own.width(subject, WIDEST), 0.0), terms, is_whole })
    }
}
