//! What host functions run: the pipeline's figure, and the list in which its callees fold and unfold.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagram::{self, Scene};
use crate::english::counted;
use crate::host::{BufferId, Effects, Frame, FrameKind, Pipeline, Stage};
use crate::kernel::apply_effects;
use crate::model::ItemId;
use crate::site::Site;
use crate::site::course::Course;
use crate::site::fields::{Fields, Value, fields, list};
use crate::site::outline::{Content, Node, outline};
use crate::source::Span;

/// How many of the buffers that a folded group reads, and of those that it writes, its row names.
const MOST_BUFFERS: usize = 3;

/// What a step does with a buffer.
struct Verb {
    text: &'static str,
    class: &'static str,
}

const READS: Verb = Verb { text: "reads", class: "reads" };
const WRITES: Verb = Verb { text: "writes", class: "writes" };
const MAY_USE: Verb = Verb { text: "may use", class: "may-use" };

impl Site<'_> {
    /// What a host function runs, if that is more than one step.
    pub(super) fn pipeline(&self, id: ItemId, effects: &Effects) -> Option<(Pipeline, Scene)> {
        let mut pipeline = self.runs.of(id).filter(|run| run.work().nth(1).is_some())?.clone();
        apply_effects(self.program, self.config, &mut pipeline, effects);
        self.report(pipeline.fault.clone());
        let scene = diagram::pipeline(self.model, &pipeline, &|id| self.addresses.item(id).map(str::to_owned));
        Some((pipeline, scene))
    }

    pub(super) fn pipeline_facts(&self, pipeline: &Pipeline, is_long: bool) -> Fields {
        let gap = pipeline
            .gaps
            .first()
            .map(|gap| fields!({ "text": gap.text.replace('`', ""), "place": self.place(gap.span) }));
        fields!({ "summary": pipeline.summary(), "is_long": is_long, "gap": gap })
    }

    /// Every step in full, each with the groups that open before it and those that close after it.
    pub(super) fn step_list(&self, pipeline: &Pipeline) -> Value {
        let mut steps = StepList { site: self, pipeline, items: Vec::new(), places: FxHashMap::default() };
        for node in outline(&Course::new(&pipeline.steps)) {
            steps.add(&node, Vec::new());
        }
        list(steps.items.into_iter().map(|(mut step, closes)| {
            step["closes"] = list(std::iter::repeat_n(true, closes));
            step
        }))
    }
}

struct StepList<'l, 's> {
    site: &'l Site<'s>,
    pipeline: &'l Pipeline,
    /// Each step, with how many groups close after it.
    items: Vec<(Fields, usize)>,
    /// A long list has the same few places over and over.
    places: FxHashMap<Span, Value>,
}

impl StepList<'_, '_> {
    /// Adds each step of a node. The groups in `opens` begin with its first.
    fn add(&mut self, node: &Node, mut opens: Vec<Fields>) {
        let pipeline = self.pipeline;
        let frames = self.frame_links(&pipeline.steps[node.steps.start].frames[node.frames.clone()]);
        let label = match node.content {
            Content::Step => {
                let mut item = self.step(node.steps.start);
                (item["opens"], item["frames"]) = (list(opens), frames);
                return self.items.push((item, 0));
            }
            Content::Frames => String::new(),
            Content::SetUp => "Before the loop".into(),
            Content::Branches => format!("{} conditional branches", node.children.len()),
            Content::Rest => "And after these".into(),
        };
        let (reads, writes) = crossing(pipeline, node.steps.clone());
        let named = |id: BufferId| buffer(pipeline, node.steps.clone(), id);
        let uses = [(READS, reads), (WRITES, writes)].map(|(verb, ids)| used(verb, &ids, MOST_BUFFERS, named));
        opens.push(fields!({
            "label": label,
            "frames": frames,
            "is_folded": !node.is_open,
            "count": counted(node.steps.len(), "step"),
            "uses": list(uses.into_iter().flatten()),
        }));
        node.children.iter().for_each(|child| self.add(child, std::mem::take(&mut opens)));
        self.items.last_mut().into_iter().for_each(|(_, closes)| *closes += 1);
    }

    fn frame_links(&self, frames: &[Frame]) -> Value {
        list(frames.iter().map(|frame| {
            let callee = if let FrameKind::Call(callee) = frame.kind { Some(callee) } else { None };
            fields!({ "label": frame.label(), "is_call": callee.is_some(), "url": callee.and_then(|id| self.site.addresses.item(id)) })
        }))
    }

    fn step(&mut self, at: usize) -> Fields {
        let (pipeline, step) = (self.pipeline, &self.pipeline.steps[at]);
        let named = |id: BufferId| buffer(pipeline, at..at + 1, id);
        let read = |id: BufferId| {
            let mut read = named(id);
            read["from"] = pipeline.producers(at, id).iter().map(usize::to_string).collect::<Vec<_>>().join(" ").into();
            read
        };
        let uses = [
            used(READS, &step.reads, usize::MAX, read),
            used(WRITES, &step.writes, usize::MAX, named),
            used(MAY_USE, &step.unknown, usize::MAX, named),
        ];
        fields!({
            "name": if step.kind.is_work() { step.full_name() } else { step.ordering() },
            "kind": step.kind.name(),
            "url": step.kernel.or(step.kind.callee()).and_then(|id| self.site.addresses.item(id)),
            "uses": list(uses.into_iter().flatten()),
            "said": step.stream.as_ref().filter(|_| !step.kind.is_host_wait()).map(|stream| format!("on {stream}")).unwrap_or_default(),
            "place": self.places.entry(step.span).or_insert_with(|| self.site.place(step.span).into()).clone(),
        })
    }
}

/// The first `most` of the buffers that are used in one way, if there are any.
fn used(
    Verb { text, class }: Verb,
    ids: &[BufferId],
    most: usize,
    item: impl Fn(BufferId) -> Fields,
) -> Option<Fields> {
    let (items, more) = (ids.iter().copied().take(most).map(item), ids.len().saturating_sub(most));
    (!ids.is_empty()).then(|| fields!({ "verb": text, "class": class, "items": list(items), "more": more }))
}

/// A buffer that some steps use. It `is_unsure` if each only has a pointer that may lead to it.
fn buffer(pipeline: &Pipeline, steps: Range<usize>, id: BufferId) -> Fields {
    let uses_it = |step: &&Stage| [&step.reads, &step.writes, &step.unknown].iter().any(|list| list.contains(&id));
    let is_unsure = pipeline.steps[steps].iter().filter(uses_it).all(|step| step.is_unsure_of(id));
    fields!({ "name": pipeline.buffers[id].name.as_str(), "id": id, "is_unsure": is_unsure })
}

/// The buffers that some steps read and that an earlier step writes, and those that they write and a later one reads.
fn crossing(pipeline: &Pipeline, steps: Range<usize>) -> (Vec<BufferId>, Vec<BufferId>) {
    let (before, inside, after) =
        (&pipeline.steps[..steps.start], &pipeline.steps[steps.clone()], &pipeline.steps[steps.end..]);
    let mut written: FxHashSet<BufferId> = before.iter().flat_map(|step| &step.writes).copied().collect();
    let mut read: FxHashSet<BufferId> = after.iter().flat_map(|step| &step.reads).copied().collect();
    let reads = inside.iter().flat_map(|step| &step.reads).copied().filter(|id| written.remove(id));
    let writes = inside.iter().rev().flat_map(|step| &step.writes).copied().filter(|id| read.remove(id));
    (reads.collect(), writes.collect())
}
