//! A launcher's code, lowered and run. The plans for its variants, and for each guess at the kernel, start from one.

use std::rc::Rc;

use super::plan::{Planner, Stop};
use crate::host::{HostCode, Variant};
use crate::lower::{Bound, Lowerer, Site, Start};
use crate::model::ItemId;
use crate::tally::Job;

pub struct RouteRun<'a> {
    start: Start,
    /// As the host's code has left it, and the steps that this took.
    lowerer: Lowerer<'a>,
    steps: u32,
    pub code: HostCode<'a>,
    pub sites: Vec<Site>,
    pub variants: Vec<Variant>,
    /// Some run of the launcher comes to a launch.
    pub is_reached: bool,
}

impl<'a> Planner<'a, '_> {
    /// Lowers and runs a call of the last function of the route. The lowerer is then ready for the kernel.
    pub(super) fn run_route(&mut self, first: ItemId, explicit: Vec<Bound>) -> Result<Rc<RouteRun<'a>>, Stop> {
        let start = self.lowerer.start(&explicit);
        let run = match self.assumptions.latest_run.take().filter(|run| run.start == start) {
            Some(run) => {
                self.lowerer = run.lowerer.clone();
                run
            }
            None => Rc::new(self.new_run(start, first, explicit)?),
        };
        self.assumptions.steps += run.steps;
        self.assumptions.latest_run = Some(run.clone());
        Ok(run)
    }

    fn new_run(&mut self, start: Start, first: ItemId, explicit: Vec<Bound>) -> Result<RouteRun<'a>, Stop> {
        let job = Job::LowerLauncher.start();
        let is_launcher = self.lowerer.route().is_some_and(|route| route.functions.len() == 1);
        let values = vec![None; self.model.decl(first).params().len()];
        let call =
            self.lowerer.entry(first, explicit.into_iter().map(Some).collect(), values).map_err(Stop::Failure)?;
        let (steps, (code, slots, sites)) = (self.lowerer.steps(), self.lowerer.leave_host());
        drop(job);
        let mut code = HostCode::new(code, self.model.sources, call, slots);
        let mut variants = code.variants();
        let is_reached = !variants.is_empty();
        if let Some(site) = sites.first().filter(|_| !is_reached && is_launcher) {
            code.narrow_to(site.code.clone(), site.slots);
            variants = code.variants();
        }
        Ok(RouteRun { start, lowerer: self.lowerer.clone(), steps, code, sites, variants, is_reached })
    }
}
