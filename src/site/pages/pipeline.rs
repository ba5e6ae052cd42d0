//! What host functions run: the pipeline's figure, and the list in which its callees fold and unfold.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::diagram::{self, Scene};
use crate::english::counted;
use crate::host::{BufferId, Effects, Frame, FrameKind, Pipeline, Stage};
use crate::kernel::apply_effects;
use crate::model::ItemId;
use crate::site::Site;
use crate::site::course::Course;
use crate::site::fields::{Fields, Value, fields, list};
use crate::site::outline::{Content, Node, outline};

/// How many of the buffers that a folded group reads, and of those that it writes, its row names.
const MOST_BUFFERS: usize = 3;

impl Site<'_> {
    /// What a host function runs, if that is more than one step.
    pub(super) fn pipeline(&self, id: ItemId, effects: &Effects) -> Option<(Pipeline, Scene)> {
        let mut pipeline = self.runs.of(id).filter(|run| run.work().nth(1).is_some())?.clone();
        apply_effects(self.program, self.config, &mut pipeline, effects);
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
        let mut items = Vec::new();
        for node in outline(&Course::new(&pipeline.steps)) {
            self.add_steps(pipeline, &node, Vec::new(), &mut items);
        }
        list(items.into_iter().map(|(mut step, closes)| {
            step["closes"] = list(std::iter::repeat_n(true, closes));
            step
        }))
    }

    /// Adds each step of a node, with how many groups close after it. Those in `opens` begin with its first.
    fn add_steps(&self, pipeline: &Pipeline, node: &Node, mut opens: Vec<Fields>, items: &mut Vec<(Fields, usize)>) {
        let step = &pipeline.steps[node.steps.start];
        let frames = &step.frames[node.frames.clone()];
        let label = match node.content {
            Content::Step => {
                let mut item = self.step(pipeline, node.steps.start);
                (item["opens"], item["frames"]) = (list(opens), self.frame_links(frames));
                return items.push((item, 0));
            }
            Content::Frames => String::new(),
            Content::SetUp => "Before the loop".into(),
            Content::Branches => format!("{} conditional branches", node.children.len()),
            Content::Rest => "And after these".into(),
        };
        let (reads, writes) = crossing(pipeline, node.steps.clone());
        let buffers = |buffers: Vec<BufferId>| {
            let named = buffers.iter().take(MOST_BUFFERS).map(|&id| buffer(pipeline, node.steps.clone(), id));
            fields!({ "items": list(named), "more": buffers.len().saturating_sub(MOST_BUFFERS) })
        };
        opens.push(fields!({
            "label": label,
            "frames": self.frame_links(frames),
            "is_folded": !node.is_open,
            "count": counted(node.steps.len(), "step"),
            "reads": buffers(reads),
            "writes": buffers(writes),
        }));
        node.children.iter().for_each(|child| self.add_steps(pipeline, child, std::mem::take(&mut opens), items));
        items.last_mut().into_iter().for_each(|(_, closes)| *closes += 1);
    }

    fn frame_links(&self, frames: &[Frame]) -> Value {
        list(frames.iter().map(|frame| {
            let callee = if let FrameKind::Call(callee) = frame.kind { Some(callee) } else { None };
            fields!({ "label": frame.label(), "is_call": callee.is_some(), "url": callee.and_then(|id| self.addresses.item(id)) })
        }))
    }

    fn step(&self, pipeline: &Pipeline, at: usize) -> Fields {
        let step = &pipeline.steps[at];
        let used = |id: BufferId| buffer(pipeline, at..at + 1, id);
        let read = |&id: &BufferId| {
            let mut read = used(id);
            read["from"] = list(pipeline.producers(at, id));
            read
        };
        fields!({
            "name": if step.kind.is_work() { step.full_name() } else { step.ordering() },
            "kind": step.kind.name(),
            "url": step.kernel.or(step.kind.callee()).and_then(|id| self.addresses.item(id)),
            "reads": used_list(step.reads.iter().map(read)),
            "writes": used_list(step.writes.iter().copied().map(used)),
            "unknown": used_list(step.unknown.iter().copied().map(used)),
            "said": step.stream.as_ref().filter(|_| !step.kind.is_host_wait()).map(|stream| format!("on {stream}")).unwrap_or_default(),
            "place": self.place(step.span),
        })
    }
}

/// Most steps leave some of their lists empty.
fn used_list(buffers: impl ExactSizeIterator<Item = Fields>) -> Value {
    thread_local!(static EMPTY: Value = fields!({ "items": Vec::<Value>::new() }).into());
    if buffers.len() == 0 { EMPTY.with(Value::clone) } else { fields!({ "items": list(buffers) }).into() }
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
