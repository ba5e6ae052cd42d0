//! The pipelines of neighbouring functions follow much the same callees, and so do the routes to one kernel. So one
//! lowerer serves them in turn.
//!
//! What a callee comes to depends on how it is first reached, and on what has been lowered before. So each lowering notes
//! what it saw and did, and a later turn takes its code over only if lowering it again would go the same way.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Host, Route};
use crate::lower::{Instance, InstanceKey, Lowered, Lowerer, MOST_STEPS, STEPS_TO_FINISH};
use crate::machine::Reason;
use crate::model::ItemId;
use crate::preprocess::UnitId;
use crate::syntax::Expr;

/// How a function is reached.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Approach {
    unit: UnitId,
    quiet_depth: u32,
    relayed: Option<*const Expr>,
}

#[derive(Clone)]
pub(super) enum Event {
    /// It needed the function with this index in the code.
    Call(usize, Approach),
    /// Whether the body of this function was too heavy to follow.
    Weighed(ItemId, bool),
    /// This function was not on the route.
    Beside(ItemId),
    /// What it came to holds for this route alone.
    Unique,
    Gap(Reason),
    /// It made an object of this class.
    Made(ItemId),
    /// Whether an object of any of these classes had been made.
    Asked(Vec<ItemId>, bool),
}

struct Lowering {
    key: InstanceKey,
    approach: Approach,
    instance: Instance,
    events: Vec<Event>,
    /// Without those of its callees.
    steps: u32,
}

/// A lowering that is under way.
#[derive(Clone, Default)]
struct Open {
    events: Vec<Event>,
    steps_of_callees: u32,
}

#[derive(Clone, Default)]
pub(super) struct History {
    /// By the function's index in the code.
    finished: FxHashMap<usize, Rc<Lowering>>,
    latest: FxHashMap<(InstanceKey, Approach), usize>,
    /// The innermost last.
    open: Vec<Open>,
}

impl<'a> Lowerer<'a> {
    /// Makes it ready for the pipeline of another function, which follows callees up to a weight.
    pub fn for_next_pipeline(mut self, first: ItemId, heaviest: u32) -> Option<Self> {
        self.start_again(first)?.heaviest = heaviest;
        Some(self)
    }

    /// A copy that is ready for another route in the same unit.
    pub(super) fn for_next_route(&self, first: ItemId) -> Option<Self> {
        let unit = |function| self.model.index.context(function).unit;
        let mut next = self.host.as_ref().filter(|host| unit(host.first) == unit(first)).map(|_| self.clone())?;
        next.start_again(first)?.made_up_sizes = 0;
        // Only the classes that this route needs have to meet their assertions.
        next.forget_layouts();
        next.records.iter_mut().for_each(|record| record.is_searched = false);
        Some(next)
    }

    /// Code that a limit has cut short is not to be taken over.
    pub fn is_reusable(&self) -> bool {
        self.steps < MOST_STEPS - STEPS_TO_FINISH
    }

    fn start_again(&mut self, first: ItemId) -> Option<&mut Host<'a>> {
        let is_reusable = self.is_reusable();
        let host = self.host.as_mut().filter(|_| is_reusable)?;
        host.first = first;
        (host.gaps, host.classes, host.failed) = Default::default();
        (self.frame, self.steps, self.instances, self.doubts) = Default::default();
        self.code.origins[0].span = self.model.decl(first).name.last.span;
        Some(host)
    }

    /// Keeps later routes from taking over what is being lowered.
    pub(in crate::lower) fn note_unique(&mut self) {
        self.host.iter_mut().filter(|host| host.route.is_some()).for_each(|host| host.note(Event::Unique));
    }

    /// The instance with a key. `lower` makes it and enters it among the instances, if there is none yet.
    pub(in crate::lower) fn instance(
        &mut self,
        key: &InstanceKey,
        unit: UnitId,
        lower: impl FnOnce(&mut Self) -> Lowered<Instance>,
    ) -> Lowered<Instance> {
        let known = self.instances.get(key).cloned();
        let Some(host) = &self.host else {
            return known.map_or_else(|| lower(self), Ok);
        };
        let approach = Approach { unit, quiet_depth: host.quiet_depth, relayed: host.relayed.map(std::ptr::from_ref) };
        let before = self.steps;
        let instance = match known.or_else(|| self.taken_over(key, approach)) {
            Some(instance) => instance,
            None => self.noted(key, approach, lower)?,
        };
        if let Some(caller) = self.host.as_mut().and_then(|host| host.history.open.last_mut()) {
            caller.events.push(Event::Call(instance.function, approach));
            caller.steps_of_callees += self.steps - before;
        }
        Ok(instance)
    }

    fn noted(
        &mut self,
        key: &InstanceKey,
        approach: Approach,
        lower: impl FnOnce(&mut Self) -> Lowered<Instance>,
    ) -> Lowered<Instance> {
        let before = self.steps;
        self.host.iter_mut().for_each(|host| host.history.open.push(Open::default()));
        let lowered = lower(self);
        let Some(Host { history, .. }) = &mut self.host else { return lowered };
        let Open { events, steps_of_callees } = history.open.pop().unwrap_or_default();
        match (&lowered, history.open.last_mut()) {
            (Ok(instance), _) => {
                let steps = self.steps - before - steps_of_callees;
                let lowering = Lowering { key: key.clone(), approach, instance: instance.clone(), events, steps };
                history.finished.insert(instance.function, Rc::new(lowering));
                history.latest.insert((key.clone(), approach), instance.function);
            }
            // What a failed attempt did stays done.
            (Err(_), Some(caller)) => {
                caller.events.extend(events);
                caller.steps_of_callees += steps_of_callees;
            }
            (Err(_), None) => {}
        }
        lowered
    }

    fn taken_over(&mut self, key: &InstanceKey, approach: Approach) -> Option<Instance> {
        let host = self.host.as_ref().filter(|host| !host.route.as_ref().is_some_and(Route::is_full))?;
        let function = *host.history.latest.get(&(key.clone(), approach))?;
        let (gaps, classes) = (host.gaps.len(), host.classes.len());
        let mut entered = Vec::new();
        if self.replay(function, approach, &mut entered) {
            self.steps += entered.iter().map(|lowering| lowering.steps).sum::<u32>();
            return self.instances.get(key).cloned();
        }
        entered.iter().for_each(|lowering| drop(self.instances.remove(&lowering.key)));
        let host = self.host.as_mut()?;
        host.gaps.truncate(gaps);
        host.classes.truncate(classes);
        None
    }

    /// Does what lowering a function did. Returns whether all that it saw is as it was.
    fn replay(&mut self, function: usize, approach: Approach, entered: &mut Vec<Rc<Lowering>>) -> bool {
        let Some(lowering) = self.host.as_ref().and_then(|host| host.history.finished.get(&function)).cloned() else {
            return false;
        };
        if let Some(current) = self.instances.get(&lowering.key) {
            return current.function == function;
        } else if lowering.approach != approach {
            return false;
        }
        self.instances.insert(lowering.key.clone(), lowering.instance.clone());
        entered.push(lowering.clone());
        lowering.events.iter().all(|event| match event {
            Event::Call(callee, approach) => self.replay(*callee, *approach, entered),
            _ => self.host.as_mut().is_some_and(|host| host.apply(event)),
        })
    }
}

impl Host<'_> {
    /// Notes what the lowering of a function does or sees.
    pub(super) fn note(&mut self, event: Event) {
        self.apply(&event);
        if let Some(open) = self.history.open.last_mut() {
            open.events.push(event);
        }
    }

    /// Returns whether things are as the event has them.
    fn apply(&mut self, event: &Event) -> bool {
        match event {
            Event::Gap(reason) if !self.gaps.contains(reason) => self.gaps.push(reason.clone()),
            Event::Made(class) if !self.classes.contains(class) => self.classes.push(*class),
            Event::Asked(classes, is_made) => return self.has_made(classes) == *is_made,
            Event::Weighed(function, is_too_heavy) => return self.is_too_heavy(*function) == *is_too_heavy,
            Event::Beside(function) => return self.route.as_ref().is_some_and(|route| !route.has(*function)),
            Event::Unique => return false,
            Event::Call(..) | Event::Gap(_) | Event::Made(_) => {}
        }
        true
    }

    pub(super) fn is_too_heavy(&self, function: ItemId) -> bool {
        function != self.first && self.program.weight(function) > self.heaviest
    }

    pub(super) fn has_made(&self, classes: &[ItemId]) -> bool {
        classes.iter().any(|class| self.classes.contains(class))
    }
}
