//! A launcher's code, lowered and run. The plans for its variants, and for each guess at the kernel, start from one.

use std::cell::RefCell;
use std::rc::Rc;

use super::plan::{Plan, Planner, Stop};
use crate::host::{HostCode, Variant};
use crate::lower::{Bound, Lowerer, Site};
use crate::model::ItemId;
use crate::source::Span;
use crate::tally::Job;

pub struct RouteRun<'a> {
    /// As the host's code has left it.
    pub lowerer: Lowerer<'a>,
    /// The template arguments of the function that the run starts in.
    explicit: Vec<Bound>,
    pub code: HostCode<'a>,
    pub variants: Vec<Variant>,
    /// Some run of the launcher comes to a launch.
    pub is_reached: bool,
}

/// The run of a kernel's latest plan, which its next plans build on. Copies of this share it.
#[derive(Clone, Default)]
pub struct LatestRun<'a>(Rc<RefCell<Option<Rc<RouteRun<'a>>>>>);

impl<'a> LatestRun<'a> {
    pub fn of(plan: &Plan<'a>) -> Self {
        Self(Rc::new(RefCell::new(plan.host.as_ref().map(|host| host.run.clone()))))
    }

    pub fn get(&self) -> Option<Rc<RouteRun<'a>>> {
        self.0.borrow().clone()
    }
}

impl RouteRun<'_> {
    pub fn sites(&self) -> &[Site] {
        self.lowerer.route().map_or(&[], |route| &route.sites)
    }
}

impl<'a> Planner<'a, '_> {
    /// Lowers and runs a call of the last function of the route. The lowerer is then ready for the kernel.
    pub(super) fn run_route(&mut self, first: ItemId, explicit: Vec<Bound>) -> Result<Rc<RouteRun<'a>>, Stop> {
        let is_same = |run: &Rc<RouteRun<'a>>| {
            let routes = run.lowerer.route().zip(self.lowerer.route());
            run.lowerer.is_reusable()
                && run.explicit == explicit
                && routes.is_some_and(|(earlier, own)| earlier.is_like(own))
        };
        let run = match self.assumptions.latest_run.get().filter(is_same) {
            Some(run) => run,
            None => Rc::new(self.new_run(first, explicit)?),
        };
        self.lowerer = run.lowerer.for_kernel();
        self.assumptions.steps += run.lowerer.steps();
        self.assumptions.latest_run.0.replace(Some(run.clone()));
        Ok(run)
    }

    fn new_run(&mut self, first: ItemId, explicit: Vec<Bound>) -> Result<RouteRun<'a>, Stop> {
        let job = Job::LowerLauncher.start();
        let mut lowerer = std::mem::replace(&mut self.lowerer, Lowerer::new(self.model, Span::default()));
        let values = vec![None; self.model.decl(first).params().len()];
        let call = lowerer.entry(first, explicit.iter().cloned().map(Some).collect(), values).map_err(Stop::Failure)?;
        drop(job);
        let mut code = HostCode::new(lowerer.code.clone(), self.model.sources, call, lowerer.frame.slots);
        let mut variants = code.variants();
        let is_reached = !variants.is_empty();
        let launcher_alone = lowerer.route().filter(|route| route.functions.len() == 1);
        if let Some(site) = launcher_alone.and_then(|route| route.sites.first()).filter(|_| !is_reached) {
            code.narrow_to(site.code.clone(), site.slots);
            variants = code.variants();
        }
        Ok(RouteRun { lowerer, explicit, code, variants, is_reached })
    }
}
