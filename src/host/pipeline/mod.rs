//! What a host function runs on the GPU: its launches, copies and library calls, in order, through all callees.
//!
//! The function is lowered and run like a kernel, with its arguments unknown. This module puts the journal of that run
//! into words.

mod effects;
mod flags;
mod flow;
mod gaps;
mod handles;
mod parent;
mod steps;
mod wording;

use std::collections::BTreeMap;

use ustr::Ustr;

pub use effects::Effects;
pub use flags::Flags;
pub use handles::HandleLaunches;

use crate::config::Failure;
use crate::lower::{Lowerer, Program};
use crate::machine::Reason;
use crate::machine::action::ScopeKind;
use crate::model::ItemId;
use crate::source::{Diagnostic, Span, contain_panic};
use crate::syntax::joined;
use crate::tally::Job;

/// A page follows all the callees of a function up to this weight, and of a `main` up to the next.
const HEAVIEST_ON_PAGE: u32 = 128;
const HEAVIEST_MAIN: u32 = 1024;
/// Of a heavier function, it follows the callees up to this weight.
const HEAVIEST_CALLEE: u32 = 12;

/// How far a run follows callees.
#[derive(Clone, Copy)]
pub enum Reach {
    All,
    /// A site runs every function, so in a heavy one, a heavy callee is one step and is left to its own page.
    Page,
}

impl Reach {
    /// The weight up to which the callees of a function are followed.
    fn heaviest(self, program: &Program, function: ItemId) -> u32 {
        let whole = if program.model.is_main(function) { HEAVIEST_MAIN } else { HEAVIEST_ON_PAGE };
        match self {
            Self::Page if program.weight(function) > whole => HEAVIEST_CALLEE,
            _ => u32::MAX,
        }
    }
}

/// An index into [`Pipeline::buffers`].
pub type BufferId = usize;

#[derive(Clone)]
pub struct Pipeline {
    pub function: ItemId,
    pub steps: Vec<Stage>,
    pub buffers: Vec<Buffer>,
    /// Where steps may be missing.
    pub gaps: Vec<Reason>,
    /// A bug in cudoc that has ended the run.
    pub fault: Option<Diagnostic>,
}

#[derive(Clone, PartialEq)]
pub struct Buffer {
    pub name: String,
    /// The callee that it is a variable of, if the first function never sees it.
    pub owner: Option<ItemId>,
    /// Tells apart the elements that are written alike.
    key: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Launch,
    Copy,
    Fill,
    Library,
    /// A call that is beyond the run's [`Reach`], or one of very many that a call may mean.
    Call(ItemId),
    /// It records an event in its stream.
    Record,
    /// Its stream waits for an event.
    Wait,
    /// The host waits for its stream, for its event, or with `whole_device` for everything.
    HostWait {
        whole_device: bool,
    },
}

/// One step of a pipeline.
#[derive(Clone)]
pub struct Stage {
    pub kind: Kind,
    pub name: String,
    pub kernel: Option<ItemId>,
    pub template_args: String,
    /// Those of them that are numbers, if the run knows the instance.
    template_values: Option<Vec<Option<i64>>>,
    /// The threads in a block, as numbers or as written.
    pub block: String,
    pub span: Span,
    pub reads: Vec<BufferId>,
    pub writes: Vec<BufferId>,
    /// Handed to code that is not followed, which may read or write them.
    pub unknown: Vec<BufferId>,
    /// For each pointer that may lead into several buffers, those.
    pub one_of: Vec<Vec<BufferId>>,
    /// `None` is the default stream.
    pub stream: Option<String>,
    pub event: Option<String>,
    /// Outermost first.
    pub frames: Vec<Frame>,
    /// A kernel's arguments, until its effects are known.
    arguments: Vec<Argument>,
}

/// A pointer among a kernel's arguments.
#[derive(Clone)]
struct Argument {
    position: usize,
    /// The part of a record, as `.data`.
    field: &'static str,
    buffers: Vec<BufferId>,
}

/// A call, loop or condition around some steps.
#[derive(Clone, PartialEq)]
pub struct Frame {
    /// Tells it from its neighbours that read the same.
    pub id: usize,
    pub kind: FrameKind,
    /// Interned, since each step has its own copy of its frames.
    pub text: Ustr,
    scope: Option<ScopeKind>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FrameKind {
    Call(ItemId),
    Loop,
    Condition,
    /// The condition of an `#if`, which holds in this configuration.
    Configuration,
    Graph,
    /// What a kernel launches itself.
    Device,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::Copy => "copy",
            Self::Fill => "fill",
            Self::Library => "library",
            Self::Call(_) => "call",
            Self::Record => "record",
            Self::Wait => "wait",
            Self::HostWait { .. } => "host wait",
        }
    }

    pub fn callee(self) -> Option<ItemId> {
        if let Self::Call(callee) = self { Some(callee) } else { None }
    }

    /// Whether it does something to buffers, and does not only order other steps.
    pub fn is_work(self) -> bool {
        !matches!(self, Self::Record | Self::Wait | Self::HostWait { .. })
    }

    pub fn is_host_wait(self) -> bool {
        matches!(self, Self::HostWait { .. })
    }
}

impl Frame {
    pub fn is_condition(&self) -> bool {
        matches!(self.kind, FrameKind::Condition | FrameKind::Configuration)
    }

    /// As it heads the steps in it.
    pub fn label(&self) -> String {
        match self.kind {
            FrameKind::Condition => format!("if {}", self.text),
            FrameKind::Configuration => format!("#if {}", self.text),
            _ => self.text.to_string(),
        }
    }

    /// Whether both are alternatives of one choice.
    pub fn excludes(&self, other: &Self) -> bool {
        self.scope.as_ref().zip(other.scope.as_ref()).is_some_and(|(own, theirs)| own.excludes(theirs))
    }

    /// Whether it holds what follows an early `return`, `break` or `continue`.
    pub fn is_after_exit(&self) -> bool {
        matches!(self.scope, Some(ScopeKind::Unless(_)))
    }

    /// Whether it is the side of a branch on which the test fails.
    pub fn is_else(&self) -> bool {
        matches!(self.scope, Some(ScopeKind::Side(_, false)))
    }
}

impl Stage {
    /// With its template arguments.
    pub fn full_name(&self) -> String {
        if self.template_args.is_empty() { self.name.clone() } else { format!("{}<{}>", self.name, self.template_args) }
    }

    /// What a step that is no work does, in words.
    pub fn ordering(&self) -> String {
        match (self.kind, self.event.as_deref(), self.stream.as_deref()) {
            (Kind::HostWait { whole_device: true }, ..) => "host waits for the device".into(),
            (Kind::HostWait { .. }, Some(awaited), _) | (Kind::HostWait { .. }, _, Some(awaited)) => {
                format!("host waits for {awaited}")
            }
            (Kind::HostWait { .. }, ..) => "host waits for the default stream".into(),
            (kind, event, _) => format!("{} {}", kind.name(), event.unwrap_or("an event")),
        }
    }

    /// Whether it belongs to one stream. A callee's steps may use any, and a wait for an event or the device has none.
    pub fn has_stream(&self) -> bool {
        match self.kind {
            Kind::Call(_) => false,
            Kind::HostWait { whole_device } => !whole_device && self.event.is_none(),
            _ => true,
        }
    }

    /// Whether a buffer is only one of several that a pointer may lead into.
    pub fn is_unsure_of(&self, buffer: BufferId) -> bool {
        self.one_of.iter().any(|group| group.contains(&buffer))
    }

    /// The texts of the frames that `wanted` picks.
    pub fn within(&self, wanted: impl Fn(&Frame) -> bool) -> Vec<&str> {
        self.frames.iter().filter(|frame| wanted(frame)).map(|frame| frame.text.as_str()).collect()
    }

    /// How many outer frames two steps share.
    pub fn shared_frames(&self, other: &Self) -> usize {
        self.frames.iter().zip(&other.frames).take_while(|(own, theirs)| own == theirs).count()
    }

    /// Whether at most one of the two runs.
    pub fn excludes(&self, other: &Self) -> bool {
        let shared = self.shared_frames(other);
        let [own, theirs] =
            [self, other].map(|step| step.frames[shared..].iter().take_while(|frame| frame.is_condition()));
        own.into_iter().any(|frame| theirs.clone().any(|their| frame.excludes(their)))
    }
}

impl Pipeline {
    /// Runs a function. What its kernels read and write is not known until [`Self::apply`]. It fails only where one of the
    /// `given` arguments is wrong.
    pub fn run<'a>(
        program: &'a Program<'a>,
        function: ItemId,
        given: &BTreeMap<String, String>,
        reach: Reach,
    ) -> Result<Self, Failure> {
        Self::run_after(&mut None, program, function, given, reach)
    }

    /// Runs each of some functions as far as its page shows. Callees that they share are lowered once.
    pub fn for_pages<'a>(program: &'a Program<'a>, functions: &[ItemId]) -> Vec<Option<Self>> {
        let mut lowerer = None;
        let run = |&function| Self::run_after(&mut lowerer, program, function, &BTreeMap::new(), Reach::Page).ok();
        functions.iter().map(run).collect()
    }

    /// `latest` is the lowerer of the run before, and then that of this one.
    fn run_after<'a>(
        latest: &mut Option<Lowerer<'a>>,
        program: &'a Program<'a>,
        function: ItemId,
        given: &BTreeMap<String, String>,
        reach: Reach,
    ) -> Result<Self, Failure> {
        let _job = Job::RunPipeline.start();
        let (sources, span) = (program.model.sources, program.model.decl(function).name.last.span);
        let empty = || Self { function, steps: Vec::new(), buffers: Vec::new(), gaps: Vec::new(), fault: None };
        let run = || {
            let (mut pipeline, heaviest) = (empty(), reach.heaviest(program, function));
            let used = latest.take().and_then(|lowerer| lowerer.for_next_pipeline(function, heaviest));
            let mut lowerer = used.unwrap_or_else(|| Lowerer::for_host(program, function, heaviest));
            steps::add_run(&mut pipeline, program, (&mut lowerer, function), given, None)?;
            *latest = Some(lowerer);
            Ok(pipeline)
        };
        contain_panic(sources, span, run).unwrap_or_else(|fault| {
            Ok(Self { gaps: vec![Reason::new(&fault.message, span)], fault: Some(fault), ..empty() })
        })
    }

    /// Each kernel once, in the order in which they first run.
    pub fn kernels(&self) -> Vec<ItemId> {
        let mut seen = rustc_hash::FxHashSet::default();
        self.steps.iter().filter_map(|step| step.kernel).filter(|&kernel| seen.insert(kernel)).collect()
    }

    pub fn work(&self) -> impl Iterator<Item = &Stage> {
        self.steps.iter().filter(|step| step.kind.is_work())
    }

    /// Without its events; or with `keep_waits`, without those that nothing waits for, which only measure time.
    pub fn without_events(&self, keep_waits: bool) -> Self {
        let is_awaited =
            |step: &Stage| self.steps.iter().any(|other| other.kind == Kind::Wait && other.event == step.event);
        let is_kept = |step: &&Stage| step.kind.is_work() || step.kind.is_host_wait() || keep_waits && is_awaited(step);
        let steps = self.steps.iter().filter(is_kept);
        Self {
            steps: steps.cloned().collect(),
            buffers: self.buffers.clone(),
            gaps: self.gaps.clone(),
            fault: None,
            ..*self
        }
    }

    /// How many steps of each kind it has, in words.
    pub fn summary(&self) -> String {
        let nouns = [
            ("launch", "launch", "launches"),
            ("library", "library call", "library calls"),
            ("copy", "copy", "copies"),
            ("fill", "fill", "fills"),
            ("call", "call with more steps", "calls with more steps"),
        ];
        let part = |(kind, one, many)| match self.steps.iter().filter(|step| step.kind.name() == kind).count() {
            0 => None,
            count => Some(format!("{count} {}", if count == 1 { one } else { many })),
        };
        let parts: Vec<String> = nouns.into_iter().filter_map(part).collect();
        let has_alternatives = self.work().zip(self.work().skip(1)).any(|(step, next)| step.excludes(next));
        match (parts.is_empty(), has_alternatives) {
            (true, _) if self.gaps.is_empty() => "nothing runs on the GPU".into(),
            (true, _) => "no GPU work was found, but not everything was followed".into(),
            (_, true) => format!("{}, alternatives included", crate::english::listed(parts)),
            _ => crate::english::listed(parts),
        }
    }

    pub fn names(&self, buffers: &[BufferId]) -> Vec<&str> {
        buffers.iter().map(|&id| self.buffers[id].name.as_str()).collect()
    }

    /// What a step does with its buffers, as "reads a, b or c" and the like.
    pub fn uses(&self, step: &Stage) -> Vec<String> {
        let listed = |buffers: &[BufferId]| {
            let mut groups: Vec<&[BufferId]> = Vec::new();
            for buffer in buffers {
                let is_whole = |group: &&Vec<BufferId>| group.iter().all(|member| buffers.contains(member));
                let group = step.one_of.iter().filter(is_whole).find(|group| group.contains(buffer));
                let group = group.map_or(std::slice::from_ref(buffer), Vec::as_slice);
                groups.extend((!groups.contains(&group)).then_some(group));
            }
            joined(groups.into_iter().map(|group| self.names(group).join(" or ")))
        };
        let uses = [("reads", &step.reads), ("writes", &step.writes), ("may use", &step.unknown)];
        let uses = uses.into_iter().filter(|(_, buffers)| !buffers.is_empty());
        uses.map(|(verb, buffers)| format!("{verb} {}", listed(buffers))).collect()
    }

    fn note_gap(&mut self, gap: Reason) {
        self.gaps.extend((!self.gaps.contains(&gap)).then_some(gap));
    }

    fn buffer(&mut self, buffer: Buffer) -> BufferId {
        self.buffers.iter().position(|known| *known == buffer).unwrap_or_else(|| {
            self.buffers.push(buffer);
            self.buffers.len() - 1
        })
    }
}

fn add_new(list: &mut Vec<BufferId>, buffers: &[BufferId]) {
    for buffer in buffers {
        list.extend((!list.contains(buffer)).then_some(*buffer));
    }
}
