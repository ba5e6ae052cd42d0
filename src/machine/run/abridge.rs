//! Leaves out the later iterations of a loop that is too long to trace.
//!
//! Those iterations are run once in general, as if the data decided their number, and nothing is recorded. That shows what
//! they change, which is not known afterwards, and whether they do anything that the traced iterations did not.

use std::mem::{Discriminant, discriminant};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Blocks, Machine, State, Variable};
use crate::machine::ir::{Loop, OriginId};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::term::{TermId, Terms};
use crate::machine::trace::{Abridged, Reason, StepKind};

/// Steps that stand for one another: those of one kind, at one site if they are accesses.
type Likeness = (Discriminant<StepKind>, Option<usize>);

/// How things stood after the last iteration that was traced.
pub(super) struct Abridgement {
    /// The loop, and how many labels are open in it.
    pub origin: OriginId,
    pub depth: usize,
    latest: FxHashMap<Likeness, u32>,
    state: State,
    phases: Lanes,
    phase_known: bool,
    distrusted: bool,
    depends_on_data: bool,
    sites: usize,
    steps: usize,
    iterations: usize,
    touch_count: usize,
}

fn likeness(kind: &StepKind) -> Likeness {
    (discriminant(kind), if let StepKind::Access(access) = kind { Some(access.site) } else { None })
}

impl Machine<'_, '_> {
    /// Only an example is abridged. A launch that is checked for bugs, or that the author gave, is run as far as it goes.
    pub(super) fn may_abridge(&self) -> bool {
        self.budget.enough.is_some() && self.budget.blocks != Blocks::Ends
    }

    /// Whether the iteration that begins is left out. `is_too_long` is what the loop's pace says.
    pub(super) fn leaves_out(&mut self, looped: &Loop, iterations: u32, is_too_long: bool) -> bool {
        let span = self.span(looped.origin);
        if let Some(abridgement) = &self.abridgement {
            return is_too_long
                || abridgement.origin == looped.origin
                || self.abridged.iter().any(|own| own.span == span);
        }
        if is_too_long {
            self.end_copies(looped.origin);
            let step = self.steps.len() as u32;
            self.abridged.push(Abridged { span, iterations, step });
            self.abridgement = Some(Box::new(Abridgement {
                origin: looped.origin,
                depth: self.targets.len(),
                latest: self.steps.iter().map(|step| likeness(&step.kind)).zip(0..).collect(),
                state: self.state.clone(),
                phases: self.phases.clone(),
                phase_known: self.phase_known,
                distrusted: self.memory.distrusted,
                depends_on_data: self.depends_on_data,
                sites: self.sites.len(),
                steps: self.steps.len(),
                iterations: self.iterations.len(),
                touch_count: self.touch_count,
            }));
        }
        is_too_long
    }

    /// In an iteration that is left out: the traced step that stands for a new one.
    pub(super) fn stand_in(&mut self, kind: &StepKind) -> Option<u32> {
        let abridgement = self.abridgement.as_ref()?;
        let step = *abridgement.latest.get(&likeness(kind))?;
        self.touch_count = abridgement.touch_count;
        Some(step)
    }

    /// After a loop: goes back to tracing, if this is the one whose iterations were left out.
    pub(super) fn resume_tracing(&mut self, looped: &Loop) {
        let depth = self.targets.len() + 1;
        let Some(before) = self.abridgement.take_if(|own| own.depth == depth) else { return };
        if self.active_count == 0 && self.exited().is_empty() && self.calls.len() == 1 {
            self.feedback.is_endless = true;
            return self.halt("evaluation step", looped.origin);
        }
        let span = self.span(looped.origin);
        if let Some(site) = self.sites.get(before.sites) {
            let text =
                format!("this loop is too long to trace whole, and its later iterations may run `{}`", site.text);
            self.report(Reason::new(text, span));
        }
        if self.steps.len() == before.steps {
            self.iterations.truncate(before.iterations);
        }
        (self.phases, self.phase_known) = (before.phases, before.phase_known);
        (self.memory.distrusted, self.depends_on_data) = (before.distrusted, before.depends_on_data);
        self.memory.forget_all();
        self.copies = Default::default();
        let text = "this loop is too long to trace whole, and what comes after it needs its later iterations";
        let lost = self.not_understood(Reason::new(text, span)).term(&mut self.terms);
        for (now, then) in self.state.iter_mut().zip(&before.state) {
            let (Some(now), Some(then)) = (now, then) else { continue };
            if Rc::ptr_eq(now, then) || now.extent != then.extent {
                continue;
            }
            let mut settle = |terms: &mut Terms, now: (&Lanes, TermId), then: (&Lanes, TermId)| match now.0 == then.0 {
                true if then.1 != 0 => (then.0.clone(), then.1),
                true => (now.0.clone(), now.1),
                false => (Lanes::Same(UNKNOWN), terms.join(then.1, lost)),
            };
            let value = now.value.combine(&then.value, now.extent, &mut self.terms, &mut settle);
            *now = Rc::new(Variable { value, ..**now });
        }
    }
}
