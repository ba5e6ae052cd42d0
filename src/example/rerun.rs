//! The launch that figures show, run again with contents for some of its arrays.

use std::cell::RefCell;

use super::choose::Chosen;
use super::describe::describe;
use super::given::give_contents;
use super::plan::Plan;
use super::{Example, Purpose, Runnable, Sizing};
use crate::config::Overrides;

/// Takes the contents, and other values for some integer parameters.
pub type Rerun<'a> = Box<dyn Fn(&Overrides) -> Option<Example> + 'a>;

impl<'a> Runnable<'a> {
    pub fn into_rerun(self, drawn: Sizing) -> Rerun<'a> {
        let plan = RefCell::new(self.plan);
        Box::new(move |given| rerun(&mut plan.borrow_mut(), &drawn, given))
    }
}

fn rerun(plan: &mut Plan, drawn: &Sizing, given: &Overrides) -> Option<Example> {
    give_contents(plan, given).ok()?;
    let arrays = &plan.lowerer.code.arrays;
    plan.cells.retain(|&((array, _), _)| !given.contents.contains_key(&arrays[array].name));
    let mut launch = drawn.launch.clone();
    for (passed, number) in plan.passed().zip(&mut launch.numbers) {
        *number = given.arg.get(passed.name.as_str()).map_or(Some(*number), |text| text.parse().ok())?;
    }
    let mut chosen = Chosen::again(plan, drawn, launch);
    plan.check_shapes(&mut chosen.trial).ok()?;
    Some(describe(plan, given, Purpose::Sample, chosen))
}
