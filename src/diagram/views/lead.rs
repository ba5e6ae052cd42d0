//! Which views of a kernel are worth showing, and which of them leads.

use super::{arrange, lanes, layouts, tiles, timeline, warp};
use crate::config::View;
use crate::diagram::study::Subject;
use crate::diagram::study::cells::Crew;
use crate::machine::{Site, Status};

/// A longer axis is only drawn as a strip with dots in it.
const LONGEST_AXIS: i64 = 5000;
/// A kernel with more is not just the reduction in it.
const MOST_PLAIN_FORMULAS: usize = 3;
/// A gather or a window is worth a map that leaves some arrays out, but not one that leaves out so many results.
const MOST_RESULTS: usize = 2;

impl Subject<'_> {
    /// The views that say something, the one that says most first.
    pub fn views(&self) -> Vec<View> {
        let (trace, waste) = (&self.real.example.trace, warp::worst_waste(self));
        let has_halo = self.arrays().into_iter().any(|array| self.halo(array).is_some());
        let has_shared = self.arrays().into_iter().any(|array| self.is_shared(array));
        let is_network = self.network().is_worth_drawing() && self.is_network();
        let has_tiles = tiles::has_ring(self) || self.product().is_some() || !self.stagings().is_empty() && !is_network;
        let tiles_lead = has_tiles && tiles::is_the_point(self) && !lanes::has_unstaged_factor(self);
        let overlaps = timeline::overlaps(self);
        let flow_leads = is_network || self.funnel().is_some() || self.long_scan().is_some();
        let has_stages = self.explanation.is_some_and(|own| !own.stages.is_empty());
        if has_stages && self.analysis.report.is_misfit {
            return vec![View::Stages];
        }
        let is_special = tiles_lead || !trace.tensors.multiplications.is_empty();
        let stages_lead = has_stages && (self.focus.stage.is_some() || !self.is_one_picture(is_special, flow_leads));
        let in_order = [
            (View::Stages, stages_lead),
            (View::Tiles, tiles_lead),
            (View::Lanes, !trace.tensors.multiplications.is_empty()),
            (View::Flow, flow_leads),
            (View::Timeline, overlaps && tiles_lead),
            (
                View::Stages,
                !stages_lead && self.explanation.is_some_and(|own| own.stages.len() > 1) && (is_special || flow_leads),
            ),
            (View::Map, true),
            (View::Tiles, has_tiles && !tiles_lead),
            (View::Timeline, overlaps && !tiles_lead),
            (View::Footprint, has_halo || has_shared && trace.sites.len() > 2 && !has_tiles),
            (View::Flow, self.network().is_worth_drawing() && !flow_leads),
            (View::Layouts, !layouts::tabled(self).is_empty()),
            (View::Warp, waste.is_some()),
        ];
        in_order.into_iter().filter(|view| view.1).map(|view| view.0).collect()
    }

    /// Where the example's threads get in one another's way, some of their accesses are missed, or the instance
    /// is not one that the program is known to launch, a stage's cells would say nothing of a real launch.
    pub(super) fn has_true_cells(&self) -> bool {
        let example = &self.real.example;
        !self.analysis.report.is_misfit
            && example.trace.status <= Status::DataDependent
            && !example.grounds.is_instance_unsure
            && !self.starts_before_an_array()
    }

    /// Then the example's sizes are too small for what the kernel does at the edges.
    fn starts_before_an_array(&self) -> bool {
        let starts_before =
            |&array: &usize| self.drawn.facts.arrays[array].sure_range.as_ref().is_some_and(|range| range.start < 0);
        self.drawn.example.grid_source == crate::example::Source::Assumed && self.arrays().iter().any(starts_before)
    }

    /// Whether a drawing of cells tells the whole kernel: a product's tiles, a plain reduction or network, or a small map.
    fn is_one_picture(&self, has_tiles: bool, has_flow: bool) -> bool {
        let formulas =
            self.explanation.iter().flat_map(|own| &own.computation).map(|own| own.formulas.len()).sum::<usize>();
        let is_plain_flow = || {
            self.result_count() == 1
                && formulas <= MOST_PLAIN_FORMULAS
                && self.funnel().is_none_or(|funnel| funnel.is_alone)
        };
        match () {
            () if self.focus.is_narrowed() => true,
            () if self.real.example.trace.status > Status::DataDependent => false,
            () if has_tiles || self.long_scan().is_some() => true,
            () if has_flow => is_plain_flow() && (self.is_network() || formulas == 1 || !self.formulas().is_empty()),
            () => self.story().crew == Crew::Thread && self.has_true_cells() && self.is_one_map(),
        }
    }

    fn result_count(&self) -> usize {
        self.explanation.map_or(0, |own| own.results.len())
    }

    /// Whether a map has true cells for all arrays, room for those that matter, and words for what is computed.
    fn is_one_map(&self) -> bool {
        let (trace, arrays) = (&self.real.example.trace, self.arrays());
        let has_window = |&array: &usize| self.has_sliding_window(array) || self.image(array).is_some();
        let is_picked = |&array: &usize| self.story().is_picked(array);
        let has_cells = |array: &usize| {
            let is_placed = self.unlocated(*array).is_none() || is_picked(array);
            let is_short = self.axes(*array).iter().all(|axis| axis.extent <= LONGEST_AXIS);
            is_placed && is_short && (self.has_proven_axes(*array) || has_window(array)) && !self.is_shared(*array)
        };
        // Bytes of one number that are stored one by one would look like threads that share it.
        let splits_cell = |site: &Site| trace.arrays[site.array].scalar.is_some_and(|scalar| site.size < scalar.size());
        let is_indirect = arrays.iter().any(|array| is_picked(array) || has_window(array));
        let drawn = self.groups().iter().filter(|group| !self.is_settings(group[0])).count();
        let fits = drawn <= arrange::MOST_PANELS || is_indirect && self.result_count() <= MOST_RESULTS;
        let says_what = || {
            !self.formulas().is_empty()
                || arrays.iter().any(has_window)
                || self.only_box().is_some_and(|own| own.is_whole || is_indirect)
        };
        fits && arrays.iter().all(has_cells) && !trace.sites.iter().any(splits_cell) && says_what()
    }
}
