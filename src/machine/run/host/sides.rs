//! The sides of the host's branches that lead to one launch.
//!
//! A run that is to check a launch's numbers asks whether the host may come there. Where a test is unknown and only one side
//! can, it takes just that side.

use rustc_hash::FxHashMap;

use super::launches::Way;
use crate::machine::action::Action;
use crate::machine::ir::{Code, Intrinsic, Ir, Label};
use crate::machine::run::Machine;

/// A way, and how to keep to it.
pub struct Course {
    pub way: Way,
    /// For the branches in the functions on the way of which only one side leads on: whether that is the first.
    sides: FxHashMap<*const [Ir; 3], bool>,
}

/// Goes backwards through one function's code. A loop is taken to have one iteration.
struct Search<'s> {
    course: &'s mut Course,
    /// How many of the way's calls lead to the function.
    depth: usize,
    /// The open labels, each with whether what comes after it leads on.
    labels: Vec<(Label, bool)>,
    callees: Vec<usize>,
}

impl Course {
    pub fn new(code: &Code, call: &Ir, way: Way) -> Self {
        let (mut course, mut bodies) = (Self { way, sides: FxHashMap::default() }, vec![call]);
        for depth in 0..=course.way.1.len() {
            let mut search = Search { course: &mut course, depth, labels: Vec::new(), callees: Vec::new() };
            bodies.iter().for_each(|body| _ = search.leads_on(body, false));
            search.callees.sort_unstable();
            search.callees.dedup();
            bodies = search.callees.iter().filter_map(|&callee| Some(&code.functions[callee].as_ref()?.code)).collect();
        }
        course
    }
}

impl Search<'_> {
    /// Whether the way's next call, or its launch, can be reached from the start of some code, given whether it can from
    /// the end.
    fn leads_on(&mut self, ir: &Ir, after: bool) -> bool {
        let (site, calls) = &self.course.way;
        let after = match ir {
            Ir::Call(function, _, origin) if calls.get(self.depth) == Some(origin) => {
                self.callees.push(*function);
                true
            }
            Ir::Intrinsic(Intrinsic::Host(action), ..) => match **action {
                Action::Launch { site: own, .. } => after || own == *site && self.depth == calls.len(),
                Action::Exit => false,
                _ => after,
            },
            Ir::Jump(label) => return self.labels.iter().rfind(|own| own.0 == *label).is_some_and(|own| own.1),
            Ir::If(parts, _) => {
                let [then, otherwise] = [1, 2].map(|side| self.leads_on(&parts[side], after));
                self.course.sides.extend((then != otherwise).then_some((std::ptr::from_ref(&**parts), then)));
                return self.leads_on(&parts[0], then || otherwise);
            }
            Ir::Sequence(parts) => return parts.iter().rfold(after, |after, part| self.leads_on(part, after)),
            _ => after,
        };
        let exit = match ir {
            Ir::Region(exit, _) | Ir::Switch(_, _, exit) => Some(*exit),
            Ir::Loop(looped) => Some(looped.exit),
            _ => None,
        };
        self.labels.extend(exit.map(|exit| (exit, after)));
        let mut parts = Vec::new();
        ir.for_parts(&mut |part| parts.push(part));
        let before = match ir {
            Ir::Region(_, body) => self.leads_on(body, after),
            // Any of the parts may be left out.
            _ => parts.into_iter().rfold(after, |after, part| self.leads_on(part, after) || after),
        };
        self.labels.truncate(self.labels.len() - usize::from(exit.is_some()));
        before
    }
}

impl Machine<'_, '_> {
    /// Whether a branch's test has to hold for the run to come to the launch that is wanted.
    pub(in crate::machine::run) fn side_towards_launch(&self, parts: &[Ir; 3]) -> Option<bool> {
        let course = self.host.as_ref()?.launches.as_ref()?.wanted.as_ref()?;
        course.sides.get(&std::ptr::from_ref(parts)).copied().filter(|_| course.way.1.starts_with(&self.calls))
    }
}
