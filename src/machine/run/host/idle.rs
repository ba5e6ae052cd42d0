//! The long loops over ranges that a run with values passes over.
//!
//! A range may be empty, so such a loop cannot keep the run from its launch. All that it can do is change something. Where
//! the run for any inputs shows that it only makes some flags and counts unknown, the others just forget those.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{POINTER, number};
use crate::machine::ir::{Ir, Label, Loop, OriginId, RETURN};
use crate::machine::run::{Machine, State};

/// A shorter loop is run in any case, since values might keep a flag from being changed.
const LONG_STEPS: i64 = 5000;

/// For each loop, whether it has been long and idle in all its runs.
pub type IdleLoops = FxHashMap<OriginId, bool>;

impl Machine<'_, '_> {
    /// Runs the `code` of a launcher's loop over a range, unless that is known to be idle.
    pub(super) fn run_unless_idle(&mut self, code: &Ir, looped: &Loop) {
        let Some(course) = self.launches().wanted.clone() else { return self.run_and_judge(code, looped) };
        // In any other function, it may return a result.
        let is_on_the_way = course.way.1.starts_with(&self.calls);
        if !is_on_the_way || self.launches().idle.get(&looped.origin) != Some(&true) {
            return self.execute(code);
        }
        for &slot in &looped.carried {
            let slot = self.frame + slot as usize;
            if let Some(extent) = self.state[slot].as_ref().map(|variable| variable.extent) {
                self.write_local(slot, extent, Self::UNDEFINED, None);
            }
        }
    }

    fn run_and_judge(&mut self, code: &Ir, looped: &Loop) {
        let (before, steps, changes) = (self.state.clone(), self.budget.steps, self.launches().changes);
        self.execute(code);
        let is_idle = steps - self.budget.steps > LONG_STEPS
            && self.active_count > 0
            && self.launches().changes == changes
            && self.has_only_lost_numbers(looped, &before)
            && !jumps_out(&looped.body, looped.exit);
        *self.launches().idle.entry(looped.origin).or_insert(true) &= is_idle;
    }

    /// Whether what a loop carries are numbers that it has left unknown, and all else outside it is as it was `before`.
    fn has_only_lost_numbers(&self, looped: &Loop, before: &State) -> bool {
        before.iter().zip(&self.state).enumerate().all(|(slot, (old, new))| {
            let is_among = |slots: &[u32]| slots.iter().any(|&own| self.frame + own as usize == slot);
            match new {
                Some(new) if is_among(&looped.carried) => {
                    new.extent.scalar.is_some() && new.extent.size < POINTER && number(&new.value).is_none()
                }
                _ => old.as_ref().map(Rc::as_ptr) == new.as_ref().map(Rc::as_ptr) || is_among(&looped.inner),
            }
        })
    }
}

/// Whether a loop's body has a `goto` that leaves it. The labels within it are numbered after its `exit`.
fn jumps_out(body: &Ir, exit: Label) -> bool {
    let mut found = matches!(*body, Ir::Jump(label) if label != RETURN && label < exit);
    body.for_parts(&mut |part| found = found || jumps_out(part, exit));
    found
}
