//! What host functions run: the pipeline's figure, and the list in which its callees fold and unfold.

use std::borrow::Cow;

use tera::Value;

use crate::diagram::{self, Scene};
use crate::english::counted;
use crate::host::{Effects, Frame, FrameKind, Pipeline, Reach, Stage};
use crate::kernel::apply_effects;
use crate::model::ItemId;
use crate::site::Site;
use crate::site::fields::{fields, list};

impl Site<'_> {
    /// A run of a function that may start work. That of an entry point is kept, since many pages need its kernels.
    pub(in crate::site) fn run_of(&self, id: ItemId) -> Option<Cow<'_, Pipeline>> {
        let run = || Pipeline::run(self.program, id, &Default::default(), Reach::Page).ok();
        match self.runs.get(&id) {
            _ if !self.program.has_story(id) => None,
            Some(kept) => kept.get_or_init(run).as_ref().map(Cow::Borrowed),
            None => run().map(Cow::Owned),
        }
    }

    /// What a host function runs, if that is more than one step.
    pub(super) fn pipeline(&self, id: ItemId, effects: &Effects) -> Option<(Pipeline, Scene)> {
        let mut pipeline = self.run_of(id).filter(|run| run.work().nth(1).is_some())?.into_owned();
        apply_effects(self.program, self.config, &mut pipeline, effects);
        let scene = diagram::pipeline(self.model, &pipeline, &|id| self.addresses.item(id).map(str::to_owned));
        Some((pipeline, scene))
    }

    /// Every step in full, each with the frames that open before it and those that close after it.
    pub(super) fn step_list(&self, pipeline: &Pipeline) -> Value {
        let is_call = |frame: &Frame| matches!(frame.kind, FrameKind::Call(_));
        let steps = &pipeline.steps;
        let with_next: Vec<usize> = steps.windows(2).map(|pair| pair[0].shared_frames(&pair[1])).collect();
        let item = |(at, step): (usize, &Stage)| {
            let shared = |first: usize| with_next.get(first).copied().unwrap_or(0);
            let opens = step.frames.iter().enumerate().skip(shared(at.wrapping_sub(1))).map(|(depth, frame)| {
                let count = 1 + with_next[at..].iter().take_while(|&&shared| shared > depth).count();
                fields!({ "label": frame.label(), "is_folded": is_call(frame) && count > 1, "count": counted(count, "step") })
            });
            let mut said = pipeline.uses(step);
            said.extend(step.event.iter().map(|event| format!("event {event}")));
            said.extend(step.stream.iter().map(|stream| format!("on {stream}")));
            fields!({
                "opens": list(opens),
                "closes": vec![true; step.frames.len() - shared(at)],
                "name": step.full_name(),
                "url": step.kernel.or(step.kind.callee()).and_then(|id| self.addresses.item(id)),
                "said": said.join("; "),
                "place": self.place(step.span),
            })
        };
        list(steps.iter().enumerate().map(item))
    }
}
