//! A kernel that is one reduction by shuffles, and the array that it reduces.

use super::Subject;
use super::cells::Crew;
use super::reduction::Reduction;

pub struct Funnel {
    pub reduction: Reduction,
    pub input: usize,
    /// No other reduction follows it.
    pub is_alone: bool,
}

impl Funnel {
    pub fn of(subject: &Subject) -> Option<Self> {
        let trace = &subject.drawn.example.trace;
        let (reduction, others) = subject.reductions().split_first()?;
        (reduction.tree.is_by_shuffles() && reduction.meeting.as_ref().is_none_or(|own| own.warps() > 1))
            .then_some(())?;
        let loaded = trace.loads_in(reduction.tree.input).into_iter().map(|site| trace.sites[site].array);
        let input = (loaded.filter(|&array| !subject.is_shared(array)).rev())
            .max_by_key(|&array| (subject.region(array, Crew::Warp).count, subject.cells(array).0.len()))?;
        Some(Self { reduction: reduction.clone(), input, is_alone: others.is_empty() })
    }

    pub fn crew(&self) -> Crew {
        if self.reduction.meeting.is_some() { Crew::Block } else { Crew::Warp }
    }
}
