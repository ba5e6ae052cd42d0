//! One stage's cells without its box, for a page that has the stage's source and words beside them.

use super::side::{Ends, Marks, Side};
use super::{across, fold_of};
use crate::diagram::font;
use crate::diagram::scene::{Anchor, Paint, Scene};
use crate::diagram::study::Subject;
use crate::tally::Job;

/// About as tall as a dozen lines of the source.
const TALLEST: f32 = 230.0;

impl Subject<'_> {
    /// What the stage with this index reads, and what it makes of that. `None` where it has no cells to show.
    pub fn panel(&self, at: usize) -> Option<Scene> {
        let _job = Job::Draw.start();
        let (stages, mut marks) = (&self.explanation?.stages, Marks::default());
        let (within, ends) =
            (self.has_true_cells().then(|| self.within(stages[at].span))??, Ends::of(self, stages, at, true));
        let [inputs, results] = [Anchor::End, Anchor::Start]
            .map(|anchor| Side::of(self, Some(&within), &ends, anchor, TALLEST, &mut marks));
        let fold = fold_of(&stages[at], &inputs);
        let scene = across(inputs.scene, results.scene, fold, 0.0);
        let hatching = if marks.has_hatching { " Hatched: under a test of the data." } else { "" };
        let key = format!("Cells: {}. Number: thread.{hatching}", self.followed_block());
        marks
            .has_cells
            .then(|| scene.tidied().framed(stages[at].title.clone(), String::new(), &[(key, font::NOTE, Paint::Muted)]))
    }
}
