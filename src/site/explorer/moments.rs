//! A block's run cut into moments, which a reader steps through. Each lies in one stage.
//!
//! A moment ends with its stage, at a barrier, at a shuffle, with an iteration of the outermost loop, and before shared
//! memory is read that was written in it. So what a moment reads is what those before it left.

use crate::machine::{Iteration, Mask, Op, Space, Step, StepKind, Trace, UNKNOWN, WARP};
use crate::site::locator::Locator;
use crate::source::Span;
use crate::syntax::joined;

/// A stage's last moment takes all that is left. A tree over the largest block has ten.
const MOST_IN_A_STAGE: usize = 16;
/// So many iterations of a loop without barriers show how it moves, and the rest are one moment.
const ITERATIONS_APART: u32 = 3;

/// How the threads of a moment pass values among themselves.
#[derive(PartialEq)]
pub struct Exchange {
    /// What they do, as in "take a value from the lane 16 above".
    pub words: String,
    pub threads: Mask,
    pub span: Option<Span>,
}

pub struct Moment {
    pub stage: Option<usize>,
    pub exchange: Option<Exchange>,
    /// Its first and its last step in the trace.
    ends: [u32; 2],
    is_rest: bool,
}

/// The moments of one block.
#[derive(Default)]
pub struct Course {
    pub moments: Vec<Moment>,
    /// From each of these steps of the trace on, the index into `moments`.
    cuts: Vec<(u32, usize)>,
}

/// What the trace's steps within one moment have in common.
#[derive(PartialEq)]
struct Setting {
    stage: Option<usize>,
    barriers: u32,
    outermost: Option<(Span, u32)>,
}

fn exchange(trace: &Trace, step: &Step) -> Option<Exchange> {
    let threads = *trace.threads(step);
    let (from, span) = match &step.kind {
        StepKind::Exchange { from, span, .. } => (from, *span),
        StepKind::Collective { kind, threads: count, .. } => {
            let words = format!("{} values in groups of {count}, inside a library", kind.name());
            return Some(Exchange { words, threads, span: None });
        }
        _ => return None,
    };
    let takers: Mask = threads.iter().filter(|&thread| from.get(thread) != thread as i64).collect();
    let alike = |measure: fn(i64, i64) -> i64| {
        let mut all = takers
            .iter()
            .map(|thread| Some(from.get(thread)).filter(|&own| own != UNKNOWN).map(|own| measure(thread as i64, own)));
        let first = all.next()??;
        all.all(|own| own == Some(first)).then_some(first)
    };
    let source = if let Some(by) = alike(|thread, from| from - thread) {
        format!("the lane {} {}", by.abs(), if by > 0 { "above" } else { "below" })
    } else if let Some(lane) = alike(|_, from| from % WARP as i64) {
        format!("lane {lane}")
    } else {
        alike(|thread, from| from ^ thread).map_or("another lane".into(), |bits| format!("lane ^ {bits}"))
    };
    let words = format!("take a value from {source} by a shuffle");
    Some(Exchange { words, threads: if takers.is_empty() { threads } else { takers }, span: Some(span) })
}

impl Course {
    /// One for each block that was run.
    pub fn all(trace: &Trace, locator: &Locator) -> Vec<Self> {
        let mut all: Vec<Self> = (0..trace.blocks).map(|_| Self::default()).collect();
        let stages: Vec<_> = trace.sites.iter().map(|site| locator.stage_of(site.span, site.in_kernel)).collect();
        let (mut barriers, mut setting, mut written) = (0, None, Vec::new());
        for (index, step) in (0..).zip(&trace.steps) {
            all.resize_with(all.len().max(step.block as usize + 1), Self::default);
            let course = &mut all[step.block as usize];
            let latest = course.cuts.last().map(|cut| &course.moments[cut.1]);
            let (stage, site) = match &step.kind {
                StepKind::Access(access) => (stages[access.site], Some(&trace.sites[access.site])),
                StepKind::Exchange { span, in_kernel, .. } => (locator.stage_of(*span, *in_kernel), None),
                StepKind::Collective { in_kernel, .. } => (locator.stage_of(*in_kernel, *in_kernel), None),
                StepKind::Barrier(_) | StepKind::Order(..) => {
                    barriers += u32::from(matches!(step.kind, StepKind::Barrier(_)));
                    continue;
                }
            };
            let outermost = trace.iterations_of(step).last().map(|own| (own.span, own.number.min(ITERATIONS_APART)));
            let (now, exchange) =
                (Some(Setting { stage, barriers, outermost }), site.is_none().then(|| exchange(trace, step)).flatten());
            let reads_own = site.is_some_and(|site| site.op == Op::Read && written.contains(&site.array));
            let says_the_same =
                |last: &Moment| last.exchange.iter().map(|own| &own.words).eq(exchange.iter().map(|own| &own.words));
            let goes_on = latest.is_some_and(|last| last.is_rest || says_the_same(last));
            if now != setting || reads_own || !goes_on {
                (setting, written) = (now, Vec::new());
                course.cut(index, stage, exchange);
            }
            let is_store =
                |site: &&crate::machine::Site| site.op != Op::Read && trace.arrays[site.array].space == Space::Shared;
            written.extend(site.filter(is_store).map(|site| site.array).filter(|array| !written.contains(array)));
            course.cuts.last().into_iter().for_each(|cut| course.moments[cut.1].ends[1] = index);
        }
        all
    }

    fn cut(&mut self, index: u32, stage: Option<usize>, exchange: Option<Exchange>) {
        let mut own = (0..self.moments.len()).filter(|&at| self.moments[at].stage == stage);
        let at = match own.nth(MOST_IN_A_STAGE - 1) {
            Some(last) => {
                (self.moments[last].is_rest, self.moments[last].exchange) = (true, None);
                last
            }
            None => {
                self.moments.push(Moment { stage, exchange, ends: [index; 2], is_rest: false });
                self.moments.len() - 1
            }
        };
        self.cuts.extend(self.cuts.last().is_none_or(|last| last.1 != at).then_some((index, at)));
    }

    /// The moment that a step of the trace is in.
    pub fn moment_at(&self, index: u32) -> usize {
        self.cuts[..self.cuts.partition_point(|cut| cut.0 <= index)].last().map_or(0, |cut| cut.1)
    }
}

impl Moment {
    /// The iterations that it lies in, as "tile = 1, gap = 4".
    pub fn name(&self, trace: &Trace) -> String {
        if self.is_rest {
            return "all the rest".into();
        }
        let [first, last] = self.ends.map(|index| {
            let mut around: Vec<&Iteration> = trace.iterations_of(&trace.steps[index as usize]).collect();
            around.reverse();
            around
        });
        let called = |own: &Iteration| {
            own.counter.map_or(format!("iteration {}", own.number + 1), |(name, value)| format!("{name} = {value}"))
        };
        let shared = first.iter().zip(&last).take_while(|(own, other)| std::ptr::eq(**own, **other)).count();
        match first.first() {
            Some(outermost) if shared == 0 => format!("from {} on", called(outermost)),
            _ => joined(first[..shared].iter().map(|own| called(own))),
        }
    }
}
