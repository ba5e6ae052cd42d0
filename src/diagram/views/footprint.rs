//! What one thread and its block touch in every array.

use super::Drawing;
use super::paint::Look;
use super::panel::Panel;
use crate::diagram::font;
use crate::diagram::scene::Paint;
use crate::diagram::study::Subject;
use crate::diagram::study::cells::{Cell, Crew};

pub fn draw(subject: &Subject, until: u32) -> Drawing {
    let (main, hue) = (subject.main.unwrap_or(0), Paint::hue(subject.follow.block));
    let groups = subject.groups();
    let haloed: Vec<usize> =
        groups.iter().map(|group| group[0]).filter(|&array| subject.halo(array).is_some()).collect();
    let look = |panel: &Panel, at: i64, cell: &Cell| {
        let tinted = |fill| Look { fill, label: String::new(), is_hatched: !cell.is_certain() };
        let is_own = |cell: &Cell| cell.is_of(Crew::Block);
        Some(match () {
            () if subject.is_shared(panel.arrays[0]) => Look { fill: Paint::Pale(hue), ..subject.owner_look(cell) },
            () if cell.is_written() && is_own(cell) => subject.owner_look(cell),
            () if !is_own(cell) => return None,
            () if haloed.contains(&panel.arrays[0]) && !subject.cells(main).get(at).is_some_and(is_own) => {
                tinted(Paint::Pale(Paint::SHARED_HUE))
            }
            () => tinted(Paint::Pale(hue)),
        })
    };
    let mut arranged = subject.arrange(groups, Crew::Block, 0.0, until, &look);
    subject.name_the_rest(&mut arranged.scene, arranged.left_out);
    let key = format!(
        "{}Outlined: {}. Tinted: what its block reads. Number: the thread that writes.",
        if haloed.is_empty() { "" } else { "Grey: the halo. " },
        subject.followed(),
    );

    (arranged.scene, subject.caption(), vec![(key, font::NOTE, Paint::Muted)])
}

impl Subject<'_> {
    /// How far the followed block reads an array beyond the part that it writes of the main one, if they have one
    /// shape and that is a margin.
    pub(super) fn halo(&self, array: usize) -> Option<i64> {
        let main = self.main.filter(|&main| main != array && !self.is_shared(array))?;
        let pitches = |array: usize| self.axes(array).iter().map(|axis| axis.pitch);
        pitches(main).eq(pitches(array)).then_some(())?;
        let (own, read) = (self.region(main, Crew::Block), self.region(array, Crew::Block));
        if !own.is_box() || own.count < 2 || read.count <= own.count {
            return None;
        }
        let margin = |axis: usize| {
            let (own, read) = (own.span(axis), read.span(axis));
            let margins = [own.start - read.start, read.end - own.end];
            // A halo reaches no further than the block's own part is long, and is not just all that there is.
            let is_near = margins.iter().all(|margin| (0..=(own.end - own.start).max(2)).contains(margin));
            is_near.then_some(margins[0].max(margins[1]))
        };
        let widest = (0..own.along.len()).map(margin).try_fold(0, |widest, margin| Some(margin?.max(widest)))?;
        let cells = self.cells(array);
        let overlaps = cells.count(Cell::has_several_blocks) > 0 && read.count < cells.0.len();
        (widest > 0 && overlaps).then_some(widest)
    }
}
