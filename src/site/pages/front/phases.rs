//! A program's map: its main loop with its few phases, each opening into its kernels.

use std::ops::Range;

use super::Map;
use crate::host::{FrameKind, Kind};
use crate::model::ItemId;
use crate::site::Site;
use crate::site::course::{Branch, Course, Extent};
use crate::site::fields::{Fields, fields, list};

/// The map names the innermost few of the conditions around a phase or a kernel.
const MOST_CONDITIONS: usize = 2;

/// A step as a part of a phase.
#[derive(Clone)]
struct Member {
    step: usize,
    /// The frames that lead from the main loop, or from `main`, to the phase's call.
    approach: Range<usize>,
}

/// All the calls of one function, or all the launches of one kernel or library call that stand by themselves.
struct Phase<'p> {
    name: &'p str,
    function: Option<ItemId>,
    members: Vec<Member>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Loop,
    Before,
    After,
}

/// Of several places at which something runs, the least is the usual one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    rarity: usize,
    step: usize,
}

struct Program<'p> {
    site: &'p Site<'p>,
    course: Course<'p>,
    /// For each step, its kernel, or those of the callee that it stands for.
    kernels: Vec<Vec<ItemId>>,
    main_loop: Option<Extent>,
}

impl Site<'_> {
    pub(super) fn phase_map(&self, main: ItemId) -> Map {
        let run = self.runs.of(main);
        let course = Course::new(run.as_ref().map_or(&[], |run| &run.steps));
        let kernels = course.steps.iter().map(|step| match step.kind.callee() {
            Some(callee) => self.kernels_reached(callee),
            None => step.kernel.into_iter().collect(),
        });
        let kernels: Vec<Vec<ItemId>> = kernels.collect();
        let main_loop = course.main_loop(|step| kernels[step].clone());
        let program = Program { site: self, course, kernels, main_loop };
        let mut phases = program.phases();
        phases.sort_by_key(|phase| program.standing(program.usual(phase).step));
        let in_section = |section: Section| {
            phases.iter().filter(|phase| program.section(program.usual(phase).step) == section).collect::<Vec<_>>()
        };
        let shown = |section: Section| list(in_section(section).into_iter().map(|phase| program.phase(phase)));
        let label = |extent: &Extent| program.course.steps[extent.steps.start].frames[extent.depth].label();
        let fields = fields!({
            "kind": "program",
            "loop": program.main_loop.as_ref().map(label),
            "before": shown(Section::Before),
            "phases": shown(Section::Loop),
            "after": shown(Section::After),
            "is_incomplete": run.as_ref().is_some_and(|run| !run.gaps.is_empty()),
        });
        let mut kernels = program.kernels_of((0..program.kernels.len()).map(|step| (step, 0)).collect());
        for kernel in self.kernels_reached(main) {
            let is_new = kernels.iter().all(|(known, _)| *known != kernel);
            kernels.extend(is_new.then(|| (kernel, Some(fields!({ "is_unseen": true })))));
        }
        let by_weight = [Section::Loop, Section::Before, Section::After].into_iter().flat_map(in_section);
        let reading_order = std::iter::once(main).chain(by_weight.filter_map(|phase| phase.function)).collect();
        Map { fields, kernels, reading_order }
    }
}

impl<'p> Program<'p> {
    fn section(&self, step: usize) -> Section {
        match &self.main_loop {
            Some(main) if step < main.steps.start => Section::Before,
            Some(main) if step >= main.steps.end => Section::After,
            _ => Section::Loop,
        }
    }

    fn standing(&self, step: usize) -> Standing {
        Standing { rarity: self.course.rarity(step), step }
    }

    /// Where a phase usually runs. One that is in the main loop at all belongs there.
    fn usual<'m>(&self, phase: &'m Phase) -> &'m Member {
        let rank = |member: &&Member| (self.section(member.step), self.standing(member.step));
        phase.members.iter().min_by_key(rank).unwrap_or(&phase.members[0])
    }

    /// The outermost calls. While one of them has all the kernels, its own calls stand in its place.
    fn phases(&self) -> Vec<Phase<'p>> {
        let steps = self.course.steps;
        let first_frame = |step: usize| match &self.main_loop {
            Some(main) => steps[step].shared_frames(&steps[main.steps.start]).min(main.depth + 1),
            None => 0,
        };
        let computes =
            |&step: &usize| !self.kernels[step].is_empty() || matches!(steps[step].kind, Kind::Launch | Kind::Library);
        let member = |step: usize| Member { step, approach: first_frame(step)..first_frame(step) };
        let mut phases = self.grouped((0..steps.len()).filter(computes).map(member).collect());
        loop {
            let has_kernels = |phase: &Phase| phase.members.iter().any(|member| !self.kernels[member.step].is_empty());
            let [only] = (0..phases.len()).filter(|&at| has_kernels(&phases[at])).collect::<Vec<_>>()[..] else {
                return phases;
            };
            let is_inside = |member: &Member| member.approach.end < steps[member.step].frames.len();
            if !phases[only].members.iter().all(is_inside) {
                return phases;
            }
            let mut members = phases.remove(only).members;
            members.iter_mut().for_each(|member| member.approach.end += 1);
            members.extend(phases.into_iter().flat_map(|phase| phase.members));
            phases = self.grouped(members);
        }
    }

    /// Takes each member on to its next call, and gathers those that have the same.
    fn grouped(&self, members: Vec<Member>) -> Vec<Phase<'p>> {
        let mut phases: Vec<Phase> = Vec::new();
        for mut member in members {
            let step = &self.course.steps[member.step];
            let call = step.frames.iter().enumerate().skip(member.approach.end).find_map(|(depth, frame)| {
                if let FrameKind::Call(callee) = frame.kind { Some((depth, callee)) } else { None }
            });
            member.approach.end = call.map_or(step.frames.len(), |(depth, _)| depth);
            let function = call.map(|(_, callee)| callee).or(step.kernel).or(step.kind.callee());
            let name = function.map_or(step.name.as_str(), |id| self.site.model.decl(id).bare().as_str());
            match phases.iter_mut().find(|phase| (phase.name, phase.function) == (name, function)) {
                Some(phase) => phase.members.push(member),
                None => phases.push(Phase { name, function, members: vec![member] }),
            }
        }
        phases
    }

    fn phase(&self, phase: &Phase) -> Fields {
        let (site, steps, usual) = (self.site, self.course.steps, self.usual(phase));
        let approaches: Vec<_> = phase.members.iter().map(|member| (member.step, member.approach.clone())).collect();
        let loops =
            steps[usual.step].frames[usual.approach.clone()].iter().filter(|frame| frame.kind == FrameKind::Loop);
        let kernels = self.kernels_of(phase.members.iter().map(|member| (member.step, member.approach.end)).collect());
        let kernels = kernels.into_iter().map(|(kernel, when)| {
            let mut link = site.new_link(kernel);
            link["when"] = when.into();
            link
        });
        let mut calls: Vec<&str> = Vec::new();
        for step in phase.members.iter().map(|member| &steps[member.step]).filter(|step| step.kind == Kind::Library) {
            calls.extend((!calls.contains(&step.name.as_str())).then_some(step.name.as_str()));
        }
        fields!({
            "name": phase.name,
            "function": phase.function.map(|id| site.function_link(id)),
            "loops": list(loops.map(|frame| frame.label())),
            "when": self.when(&approaches),
            "kernels": list(kernels),
            "library_calls": list(calls),
        })
    }

    /// The kernels of some steps in their usual order, each with its conditions from the depth that is given with its step.
    fn kernels_of(&self, mut steps: Vec<(usize, usize)>) -> Vec<(ItemId, Option<Fields>)> {
        steps.sort_by_key(|&(step, _)| self.standing(step));
        let mut all: Vec<(ItemId, Vec<_>)> = Vec::new();
        for (step, depth) in steps {
            let place = (step, depth..self.course.steps[step].frames.len());
            for &kernel in &self.kernels[step] {
                match all.iter_mut().find(|(known, _)| *known == kernel) {
                    Some((_, places)) => places.push(place.clone()),
                    None => all.push((kernel, vec![place.clone()])),
                }
            }
        }
        all.into_iter().map(|(kernel, places)| (kernel, self.when(&places))).collect()
    }

    /// The `conditions` that hold at all of some places, and whether that makes them a fallback. There may be none, though each
    /// place is off the usual path.
    fn when(&self, places: &[(usize, Range<usize>)]) -> Option<Fields> {
        let conditions = self.course.shared_conditions(places);
        let innermost = &conditions[conditions.len().saturating_sub(MOST_CONDITIONS)..];
        let fallback = innermost.iter().rev().find_map(|(_, branch)| match branch {
            Branch::Fallback(kernel) => Some(kernel.map(|kernel| self.site.model.decl(kernel).bare().as_str())),
            _ => None,
        });
        let is_rare = |(step, depths): &(usize, Range<usize>)| {
            depths.clone().any(|depth| self.course.branch(*step, depth).is_rare())
        };
        (!conditions.is_empty() || places.iter().all(is_rare)).then(|| {
            fields!({
                "conditions": list(innermost.iter().map(|(text, _)| *text)),
                "is_fallback": fallback.is_some(),
                "instead_of": fallback.flatten(),
            })
        })
    }
}
