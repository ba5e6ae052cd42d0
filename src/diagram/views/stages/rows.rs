//! Which stages share a box in the overview, and which are only named.

use std::ops::Range;

use crate::diagram::study::Subject;
use crate::diagram::study::reduction::Reduction;
use crate::english::listed;
use crate::explain::{Formula, Frame, Stage, split_frame};
use crate::machine::{Space, Status};
use crate::source::Span;

/// The boxes of a figure. The first three lists have an entry for each.
pub struct Rows<'s> {
    pub stages: Vec<Stage>,
    /// The indices of the stages in it.
    pub members: Vec<Range<usize>>,
    pub reductions: Vec<Vec<&'s Reduction>>,
    pub detours: Vec<Detour>,
}

/// A branch that the example does not take, and that makes nothing which the other does not.
#[derive(Clone)]
pub struct Detour {
    /// The frames around it, and then its own.
    pub frames: Vec<Frame>,
    pub members: Range<usize>,
}

fn has_fold(stage: &Stage) -> bool {
    stage.formulas.iter().any(|formula| !formula.folds.is_empty())
}

impl Subject<'_> {
    /// Whether the example gets to a stage's accesses.
    pub(super) fn runs(&self, stage: &Stage) -> bool {
        let mut sites = self.real.example.trace.sites.iter();
        sites.any(|site| site.is_within(stage.span))
    }

    fn is_global(&self, name: &str) -> bool {
        self.real.example.trace.arrays.iter().any(|array| array.name == name && array.space != Space::Shared)
    }

    fn has_result(&self, stage: &Stage) -> bool {
        stage.writes.iter().any(|name| self.is_global(name))
    }

    /// The stage that some code is in, or the only one whose calls lead to it.
    fn stage_of(&self, stages: &[Stage], place: [Span; 2]) -> Option<usize> {
        let (model, function) = (self.model, self.explanation?.function);
        let leads = |stage: &Stage| {
            let mut calls = model.calls_from(function).into_iter().filter(|call| stage.span.contains(call.span));
            calls.any(|call| model.reached_from(call.to).iter().any(|&id| model.decl(id).span.contains(place[0])))
        };
        stages.iter().position(|stage| place.iter().any(|&span| stage.span.contains(span))).or_else(|| {
            let mut leading = (0..stages.len()).filter(|&at| leads(&stages[at]));
            leading.next().filter(|_| leading.next().is_none())
        })
    }

    /// The reductions of which it is known in which stages they lie.
    fn placed_reductions(&self, stages: &[Stage]) -> Vec<(&Reduction, Range<usize>)> {
        let drawable = if self.has_true_cells() { self.reductions() } else { &[] };
        let placed = |reduction: &Reduction| {
            let all: Vec<usize> =
                reduction.places().map(|place| self.stage_of(stages, place)).collect::<Option<_>>()?;
            all.is_sorted().then(|| all[0]..all[all.len() - 1] + 1)
        };
        drawable.iter().filter_map(|own| Some((own, placed(own)?))).collect()
    }

    fn detours(&self, stages: &[Stage]) -> Vec<Detour> {
        let (mut all, mut at) = (Vec::new(), 0);
        let is_whole = self.real.example.trace.status <= Status::DataDependent;
        // Where only the calls of a wrapper are known, an access may be in any stage that calls something.
        let sites = &self.real.example.trace.sites;
        let function = self.explanation.map_or(self.analysis.kernel, |own| own.function);
        let is_placed = sites.iter().all(|site| site.is_within(self.model.decl(function).span));
        while let Some(stage) = stages.get(at).filter(|_| is_whole && is_placed) {
            let detour = |(depth, frame): (usize, &Frame)| {
                let count = stages[at..].iter().take_while(|other| other.frames.contains(frame)).count();
                let is_sibling = |own: &Frame| own.statement == frame.statement && own != frame;
                let taken = || stages.iter().filter(|other| other.frames.iter().any(is_sibling) && self.runs(other));
                let mut results =
                    stages[at..at + count].iter().flat_map(|own| &own.writes).filter(|name| self.is_global(name));
                let is_first = at == 0 || !stages[at - 1].frames.contains(frame);
                let is_skipped = !stages[at..at + count].iter().any(|own| self.runs(own)) && taken().next().is_some();
                (is_first && is_skipped && results.all(|name| taken().any(|other| other.writes.contains(name))))
                    .then(|| Detour { frames: stage.frames[..=depth].to_vec(), members: at..at + count })
            };
            all.extend(stage.frames.iter().enumerate().find_map(detour));
            at = all.last().map_or(0, |last: &Detour| last.members.end).max(at + 1);
        }
        all
    }

    /// A stage with a fold in its formulas, and those around it that only bring that fold about.
    fn around_fold(&self, stages: &[Stage], fold: usize) -> Range<usize> {
        let tells = |formula: &Formula| formula.result.is_some() || !formula.folds.is_empty() || formula.is_recurrence;
        let is_means = |stage: &Stage| !stage.formulas.iter().any(tells) && !self.has_result(stage);
        let feeds = |from: usize| stages[from].writes.iter().any(|name| stages[from + 1].reads.contains(name));
        let finishes = |at: usize| {
            let is_own = |name: &String| stages[fold].writes.contains(name) || !stages[at].means.is_empty();
            stages[at].writes.iter().all(is_own) && !stages[at].reads.iter().any(|name| self.is_global(name))
        };
        let before = (0..fold).rev().take_while(|&at| is_means(&stages[at]) && feeds(at)).count();
        let after = (fold + 1..stages.len()).take_while(|&at| is_means(&stages[at]) && feeds(at - 1) && finishes(at));
        fold - before..fold + 1 + after.count()
    }

    /// Several stages as one. It is called after its results, or else after what it makes last.
    pub(super) fn joined(&self, members: &[Stage], frames: Option<usize>) -> Stage {
        let stage = frames.map_or_else(|| Stage::joined(members), |count| Stage::joined_inside(members, count));
        let Some(last) = members.last().filter(|_| members.len() > 1) else { return stage };
        let folded = stage.formulas.iter().filter(|formula| !formula.folds.is_empty()).map(Formula::target);
        let names = [
            stage.writes.iter().map(String::as_str).filter(|name| self.is_global(name)).collect(),
            folded.filter(|_| self.computation().is_some()).collect(),
            last.writes.iter().map(String::as_str).collect::<Vec<_>>(),
        ];
        let title = names.into_iter().find(|names| !names.is_empty()).map(listed).unwrap_or_default();
        Stage { title, is_titled: false, ..stage }
    }
}

impl<'s> Rows<'s> {
    /// Each stage in a box of its own.
    pub fn apart(subject: &'s Subject, stages: &[Stage]) -> Self {
        Self::grouped(subject, stages, (0..stages.len()).map(|at| at..at + 1).collect(), Vec::new())
    }

    /// The stages that one reduction goes through share a box, and detours have none.
    pub fn overview(subject: &'s Subject, stages: &[Stage]) -> Self {
        let detours = subject.detours(stages);
        let folds = (0..stages.len()).filter(|&at| subject.computation().is_some() && has_fold(&stages[at]));
        let reductions = subject.placed_reductions(stages).into_iter().map(|placed| placed.1);
        let is_detour = |at: &usize| detours.iter().any(|detour| detour.members.contains(at));
        let mut groups: Vec<Range<usize>> =
            (0..stages.len()).filter(|at| !is_detour(at)).map(|at| at..at + 1).collect();
        for wanted in reductions.chain(folds.map(|fold| subject.around_fold(stages, fold))) {
            let [first, last] =
                [wanted.start, wanted.end - 1].map(|at| groups.iter().position(|group| group.contains(&at)));
            let Some((first, last)) = first.zip(last) else { continue };
            let group = groups[first].start..groups[last].end;
            // Two folds keep two boxes, though one stage may end the first and begin the second.
            let folds = |group: &&Range<usize>| stages[(*group).clone()].iter().any(has_fold);
            let is_one_fold = groups[first..=last].iter().filter(folds).count() <= 1;
            if is_one_fold && !group.clone().any(|at| is_detour(&at)) && split_frame(stages, group.clone()).is_none() {
                groups.splice(first..=last, [group]);
            }
        }
        Self::grouped(subject, stages, groups, detours)
    }

    /// With the two neighbours joined that say least between them. Two trees are not, nor are formulas and quotations.
    pub fn with_one_less(&self, subject: &'s Subject, stages: &[Stage]) -> Option<Self> {
        let both = |at: usize| self.members[at].start..self.members[at + 1].end;
        let can_join = |&at: &usize| {
            let has_formulas = |at: usize| subject.computation().is_some() && !self.stages[at].formulas.is_empty();
            self.members[at].end == self.members[at + 1].start
                && (self.reductions[at].is_empty() || self.reductions[at + 1].is_empty())
                && (has_formulas(at) == has_formulas(at + 1)
                    || !has_formulas(at) && !subject.has_result(&self.stages[at]))
                && split_frame(stages, both(at)).is_none()
        };
        let operations = |at: usize| self.stages[at].statements.iter().map(|quote| 1 + quote.operations).sum::<usize>();
        let at = (0..self.stages.len() - 1).filter(can_join).min_by_key(|&at| operations(at) + operations(at + 1))?;
        let mut members = self.members.clone();
        members.splice(at..=at + 1, [both(at)]);
        Some(Self::grouped(subject, stages, members, self.detours.clone()))
    }

    fn grouped(subject: &'s Subject, stages: &[Stage], members: Vec<Range<usize>>, detours: Vec<Detour>) -> Self {
        let placed = subject.placed_reductions(stages);
        let within = |group: &Range<usize>| {
            let own = placed.iter().filter(|(_, own)| group.start <= own.start && own.end <= group.end);
            own.map(|placed| placed.0).collect()
        };
        Self {
            stages: members.iter().map(|group| subject.joined(&stages[group.clone()], None)).collect(),
            reductions: members.iter().map(within).collect(),
            members,
            detours,
        }
    }
}
