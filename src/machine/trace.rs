//! What a run of a kernel did.

use std::rc::Rc;

use super::lanes::{Lanes, UNKNOWN};

use super::descriptor::{Descriptor, Wgmma};
use super::fragment::{Loaded, Mma};
use super::mask::Mask;
use super::named::NamedLayout;
use super::term::{TermId, Terms};
use crate::config::Dims;
use crate::model::{Collective, Signal};
use crate::source::Span;

/// More than any block has. Checks that keep a mark for each byte of shared memory look no further.
pub const MOST_SHARED_BYTES: usize = 1 << 18;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Exact,
    DataDependent,
    Partial,
    None,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["exact", "data-dependent", "partial", "none"][self as usize]
    }
}

/// What was not understood, and where.
#[derive(Debug, Clone, PartialEq)]
pub struct Reason {
    pub text: String,
    pub span: Span,
    /// The code is understood, but goes over one of cudoc's limits.
    pub is_limit: bool,
}

impl Reason {
    pub fn new(text: impl Into<String>, span: Span) -> Self {
        Self { text: text.into(), span, is_limit: false }
    }

    pub fn limit(text: impl Into<String>, span: Span) -> Self {
        Self { is_limit: true, ..Self::new(text, span) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    Global,
    Texture,
    Constant,
    Shared,
}

impl Space {
    pub fn name(self) -> &'static str {
        ["global", "texture", "constant", "shared"][self as usize]
    }
}

/// Memory that is not a thread's own, under the name by which it enters the kernel.
#[derive(Debug, Clone)]
pub struct Array {
    pub name: String,
    pub space: Space,
    pub element_type: String,
    /// 0 for `void`.
    pub element_size: u32,
    /// What its elements are made of, if that is numbers of one type with nothing between them.
    pub scalar: Option<crate::syntax::Scalar>,
    /// As declared, outermost first. A single variable has `[1]`, and a pointer has none.
    pub extents: Vec<u32>,
    /// It is `extern __shared__`: its size is given at the launch.
    pub dynamic: bool,
    /// What is known of it before the kernel starts: the size of a cell, and each cell's bits by offset.
    pub contents: Option<(u32, Vec<(i64, i64)>)>,
    /// What each pointer in an element leads to, by its offset there. The name is the member's, such as `.x`.
    pub pointees: Vec<(u32, Array)>,
    /// What the host calls it, where the kernel has only a tensor map of it.
    pub host_name: Option<ustr::Ustr>,
}

/// A struct, with the bytes of each member that has a name.
#[derive(Debug, PartialEq)]
pub struct Record {
    pub name: String,
    pub size: u32,
    pub members: Vec<(std::ops::Range<u32>, ustr::Ustr)>,
}

impl Array {
    pub fn new(name: String, space: Space, element_type: String, element_size: u32) -> Self {
        Self {
            name,
            space,
            element_type,
            element_size,
            scalar: None,
            extents: Vec::new(),
            dynamic: false,
            contents: None,
            pointees: Vec::new(),
            host_name: None,
        }
    }

    pub fn declared_bytes(&self) -> Option<u64> {
        (!self.extents.is_empty()).then(|| {
            self.extents
                .iter()
                .fold(self.element_size.into(), |bytes: u64, &extent| bytes.saturating_mul(extent.into()))
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Op {
    Read,
    Write,
    Atomic,
}

impl Op {
    pub fn name(self) -> &'static str {
        ["read", "write", "atomic"][self as usize]
    }
}

/// One access in the source, on one array.
#[derive(Debug, Clone)]
pub struct Site {
    pub array: usize,
    pub op: Op,
    pub span: Span,
    /// The access itself, or the call in the kernel's body that leads to it.
    pub in_kernel: Span,
    pub text: String,
    pub size: u32,
    /// 0 where that is not known.
    pub align: u32,
    /// A group of threads makes it together, and which of them touches which element is not specified.
    pub collective: bool,
    /// It is an atomic exchange, which does not build on the old value.
    pub replaces: bool,
    /// It is half of a copy that goes on behind the thread's back, until an [`Order::Await`] names its step,
    /// or the phase of an mbarrier that it is tied to completes.
    pub asynchronous: bool,
    /// It is a warp group's read of a factor, which is over once any of its threads has waited for the product.
    pub by_warp_group: bool,
}

impl Site {
    /// Whether it, or the call in the kernel's body that leads to it, stands in some code.
    pub fn is_within(&self, code: Span) -> bool {
        code.contains(self.span) || code.contains(self.in_kernel)
    }

    /// Whether it is the same access as one of another trace of its kernel.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.span, self.in_kernel, self.array, self.op) == (other.span, other.in_kernel, other.array, other.op)
    }
}

/// Something that a block's threads do together.
#[derive(Debug, Clone)]
pub struct Step {
    pub block: u32,
    /// The threads that may take part, and those that surely do, as indices of masks.
    pub active: u32,
    pub sure: u32,
    /// The loop iteration that it is in, as an index into [`Trace::iterations`].
    pub iteration: Option<u32>,
    /// Where threads meet: the mask of those that may have returned from the kernel by then, if any have.
    pub returned: Option<u32>,
    /// The tests that lead to it.
    pub path: TermId,
    pub kind: StepKind,
}

#[derive(Debug, Clone)]
pub enum StepKind {
    Access(Access),
    /// A barrier for the whole block. The step's threads are those that arrive.
    Barrier(Span),
    /// A shuffle: each thread takes `value` from the thread in `from`. It orders no memory.
    Exchange {
        from: Lanes,
        /// The lanes that each thread names; unknown where it names whichever run with it.
        members: Lanes,
        /// The width, where it is not one that CUDA defines: a power of two up to 32.
        odd_width: Option<(i64, TermId)>,
        span: Span,
        /// The shuffle itself, or the call in the kernel's body that leads to it.
        in_kernel: Span,
    },
    /// Each run of `threads` threads makes new values from all of theirs, in a library whose own steps are left out.
    Collective {
        kind: Collective,
        threads: u32,
        /// What goes into it.
        value: TermId,
        /// The call in the kernel's body that leads to it.
        in_kernel: Span,
    },
    Order(Span, Order),
}

/// Any other way in which the threads of a step meet or wait.
#[derive(Debug, Clone)]
pub enum Order {
    /// `__syncwarp`, or the `sync` of a tile within a warp: the lanes that each thread names.
    Warp(Lanes),
    /// A warp's vote: the lanes that each thread names. It orders no memory.
    Vote(Lanes),
    /// A barrier for each run of this many threads, which is more than a warp.
    Tile(u32),
    /// One of the block's numbered barriers, for `count` of its threads.
    Named { number: Lanes, count: Lanes, waits: bool },
    /// An operation on the mbarrier at an offset in a shared array.
    Signal {
        signal: Signal,
        array: usize,
        offset: Lanes,
        amount: Lanes,
        /// That of the amount.
        term: TermId,
        /// A bit for the rank of each of the cluster's blocks whose mbarrier is meant; or 0, for the block's own.
        blocks: Lanes,
        /// For [`Signal::Deliver`], how many of the steps before it are its copy.
        copied: u32,
        /// The operation itself, or the call in the kernel's body that leads to it.
        in_kernel: Span,
    },
    /// The [`StepKind::Barrier`] just before this step holds all the grid's blocks.
    Grid,
    /// The same for a cluster's blocks, which [`Trace::cluster`] may tell.
    Cluster,
    /// Threads arrive at a cluster's barrier, which they wait for later. It orders only what they did before this.
    Arrival,
    /// Each run of `threads` threads uses a library's scratch memory. The next step is the meeting within that use.
    Scratch { array: usize, bytes: std::ops::Range<i64>, threads: u32 },
    /// Asynchronous copies end: their steps, each with the mask of the threads whose part of it is over.
    Await(Vec<(u32, u32)>),
    /// A memory fence. With flags it may order any two threads, which a trace does not show.
    Fence,
    /// Something that orders threads in a way that is not followed.
    Unmodelled,
}

#[derive(Debug, Clone)]
pub struct Access {
    pub site: usize,
    pub size: u32,
    pub addresses: Lanes,
    /// The address of the array's start.
    pub base: i64,
    /// How many barriers each thread has passed.
    pub phases: Lanes,
    /// The data does not decide how many those are.
    pub phase_known: bool,
    pub address: TermId,
    /// What is stored.
    pub value: Option<TermId>,
}

impl Access {
    /// The least and the greatest offset among some threads. A step's are all known, or none is.
    pub fn bounds(&self, threads: &Mask) -> Option<(i64, i64)> {
        self.offset(threads.last()?)?;
        let (low, high) = self.addresses.range_in(threads)?;
        Some((low - self.base, high - self.base))
    }

    /// In bytes from the array's start.
    #[inline]
    pub fn offset(&self, thread: usize) -> Option<i64> {
        Some(self.addresses.get(thread)).filter(|&address| address != UNKNOWN).map(|address| address - self.base)
    }
}

/// One iteration of a loop.
#[derive(Debug, Clone)]
pub struct Iteration {
    pub outer: Option<u32>,
    pub span: Span,
    pub number: u32,
    /// The loop's variable, where all threads agree on it.
    pub counter: Option<(&'static str, i64)>,
    /// The test that let it run.
    pub test: Option<TermId>,
}

/// One thread's part in an access.
#[derive(Debug, Clone, Copy)]
pub struct Touch {
    pub site: usize,
    pub block: u32,
    pub thread: u32,
    pub offset: Option<i64>,
    pub size: u32,
    pub certain: bool,
}

/// The first run of one `mma` in the source.
#[derive(Debug, Clone)]
pub struct Multiplication {
    pub mma: Mma,
    /// The instruction, and the calls that lead to it, outermost first.
    pub spans: Vec<Span>,
    /// The first warp that runs it, and how many steps come before.
    pub warp: usize,
    pub steps: u32,
    /// A's, B's and C's.
    pub registers: Vec<TermId>,
    pub result: TermId,
}

/// One run of a `wgmma`.
pub struct GroupProduct {
    pub wgmma: Wgmma,
    /// Its reads: one of A, unless that is in registers, and then those of B.
    pub steps: std::ops::Range<u32>,
    /// A factor's neighbours in memory are not neighbours along k.
    pub is_transposed: bool,
    /// A's and B's, by warp group. There are none for a factor that is in registers, or negated.
    pub descriptors: [Vec<Option<Descriptor>>; 2],
    /// The registers that it adds to, which may be none; unless threads differ in whether it does.
    pub addends: Option<Vec<TermId>>,
    /// The term that its registers are members of.
    pub result: TermId,
}

/// A bulk copy into shared memory, as one of its threads makes it.
pub struct Delivery<'t> {
    pub signal: &'t Step,
    pub thread: usize,
    /// As [`Order::Signal`] has them.
    pub blocks: i64,
    pub steps: std::ops::Range<u32>,
}

impl Delivery<'_> {
    /// The read and the write of each row that lies within its tensor.
    pub fn rows<'t>(&self, trace: &'t Trace) -> impl Iterator<Item = (&'t Access, &'t Access)> + use<'t> {
        let pairs = self.steps.clone().filter_map(|step| trace.access(step).zip(trace.access(step + 1)));
        pairs.filter(|(read, _)| trace.sites[read.site].op == Op::Read)
    }

    /// Whether no row lies outside.
    pub fn is_whole(&self, trace: &Trace) -> bool {
        2 * self.rows(trace).count() == self.steps.len()
    }
}

#[derive(Default)]
pub struct Tensors {
    /// Those of all blocks.
    pub group_products: Vec<GroupProduct>,
    /// For each whole row that a tensor copy moves under a swizzle: the step that writes it, and the swizzle's span.
    pub swizzled_rows: Vec<(u32, i64)>,
    pub multiplications: Vec<Multiplication>,
    /// The registers that `ldmatrix` has filled, in order, each with the term of the rows that it is from.
    pub loaded: Vec<(TermId, Loaded, TermId)>,
    /// The first WMMA product: its left factor, and its m, n and k.
    pub tiles: Option<(TermId, [i64; 3])>,
    pub layouts: Vec<NamedLayout>,
}

/// A loop of which only the first iterations were traced.
pub struct Abridged {
    pub span: Span,
    pub iterations: u32,
    /// The first step after those.
    pub step: u32,
}

/// A kernel or a copy that the kernel starts. Its accesses are not in the trace.
pub struct Started {
    pub name: ustr::Ustr,
    pub span: Span,
    /// The arrays that it is handed.
    pub arrays: std::collections::BTreeSet<usize>,
}

pub struct Trace {
    pub grid: Dims,
    pub block: Dims,
    /// The blocks of a cluster, where the kernel says.
    pub cluster: Option<Dims>,
    /// How many of the grid's blocks were run.
    pub blocks: u32,
    /// Which axes of blockIdx and of threadIdx the kernel reads.
    pub axes: [[bool; 3]; 2],
    pub arrays: Vec<Array>,
    /// The structs that the kernel casts untyped memory to.
    pub casts: Vec<Rc<Record>>,
    pub sites: Vec<Site>,
    /// Block after block, each in the order of its run.
    pub steps: Vec<Step>,
    pub iterations: Vec<Iteration>,
    /// What the first block does with tensor cores, and the CuTe layouts that it names.
    pub tensors: Tensors,
    pub terms: Terms,
    pub status: Status,
    pub reasons: Vec<Reason>,
    /// Inner loops first.
    pub abridged: Vec<Abridged>,
    pub started: Vec<Started>,
    /// It went over a limit, which is the first of the reasons.
    pub is_cut_short: bool,
    pub touch_count: usize,
}

impl Trace {
    /// Whether each index of a block or a thread that the kernel reads takes several values. One that is always 0 here
    /// may cut the arrays up further in another launch.
    pub fn varies_every_index(&self) -> bool {
        let varies = |(read, dims): (&[bool; 3], Dims)| (0..3).all(|axis| !read[axis] || dims.0[axis] > 1);
        self.axes.iter().zip([self.grid, self.block]).all(varies)
    }

    /// The indices of a block's steps.
    pub fn stretch_of(&self, block: u32) -> std::ops::Range<usize> {
        self.steps.partition_point(|step| step.block < block)..self.steps.partition_point(|step| step.block <= block)
    }

    /// With their indices.
    pub fn steps_of(&self, block: u32) -> impl Iterator<Item = (u32, &Step)> {
        let stretch = self.stretch_of(block);
        (stretch.start as u32..).zip(&self.steps[stretch])
    }

    /// Whether the kernel stores to more than one array outside shared memory.
    pub fn has_several_results(&self) -> bool {
        self.are_several_results(self.sites.iter().filter(|site| site.op != Op::Read).map(|site| site.array))
    }

    /// Whether more than one of these arrays is outside shared memory.
    pub fn are_several_results(&self, stored: impl Iterator<Item = usize>) -> bool {
        let mut results = stored.filter(|&array| self.arrays.get(array).is_some_and(|own| own.space != Space::Shared));
        results.next().is_some_and(|first| results.any(|other| other != first))
    }

    /// Whether every iteration of every block was traced.
    pub fn is_whole(&self) -> bool {
        self.has_all_blocks() && self.abridged.is_empty()
    }

    pub fn has_all_blocks(&self) -> bool {
        u64::from(self.blocks) == self.grid.count()
    }

    /// The first block of a block's cluster, and its own rank there.
    pub fn place_in_cluster(&self, block: u32) -> (u32, u32) {
        let (place, extents) = (self.grid.coordinates(block), self.cluster.unwrap_or(Dims::ONE).0);
        let linear = |[x, y, z]: [u32; 3], [width, height, _]: [u32; 3]| x + width * (y + height * z);
        let within = [0, 1, 2].map(|axis| place[axis] % extents[axis]);
        (block - linear(within, self.grid.0), linear(within, extents))
    }

    /// The host's name for the array of a tensor map, unless another has that too; or else the kernel's.
    pub fn matrix_name(&self, array: usize) -> &str {
        let has = |other: &&Array, name: ustr::Ustr| other.name == name.as_str() || other.host_name == Some(name);
        let is_unique = |&name: &ustr::Ustr| self.arrays.iter().filter(|other| has(other, name)).count() == 1;
        self.arrays[array].host_name.filter(is_unique).map_or(&self.arrays[array].name, |name| name.as_str())
    }

    pub fn threads(&self, step: &Step) -> &Mask {
        self.terms.mask(step.active)
    }

    pub fn accesses(&self) -> impl Iterator<Item = (u32, &Step, &Access)> {
        (0..).zip(&self.steps).filter_map(|(index, step)| {
            if let StepKind::Access(access) = &step.kind { Some((index, step, access)) } else { None }
        })
    }

    pub fn deliveries(&self) -> impl Iterator<Item = Delivery<'_>> {
        (0..).zip(&self.steps).filter_map(|(index, step): (u32, &Step)| {
            let StepKind::Order(_, Order::Signal { signal: Signal::Deliver, blocks, copied, .. }) = &step.kind else {
                return None;
            };
            let thread = self.threads(step).last()?;
            Some(Delivery { signal: step, thread, blocks: blocks.get(thread), steps: index - copied..index })
        })
    }

    pub fn access(&self, step: u32) -> Option<&Access> {
        if let StepKind::Access(access) = &self.steps.get(step as usize)?.kind { Some(access) } else { None }
    }

    #[inline]
    pub fn touches_of(&self, index: u32) -> impl Iterator<Item = Touch> {
        let step = &self.steps[index as usize];
        let sure = self.terms.mask(step.sure);
        self.access(index).into_iter().flat_map(move |access| {
            self.threads(step).iter().map(move |thread| Touch {
                site: access.site,
                block: step.block,
                thread: thread as u32,
                offset: access.offset(thread),
                size: access.size,
                certain: sure.has(thread),
            })
        })
    }

    #[cfg(test)]
    pub fn touches(&self) -> impl Iterator<Item = Touch> {
        self.accesses().flat_map(|(index, ..)| self.touches_of(index))
    }

    /// A step's iteration and those around it, innermost first.
    pub fn iterations_of(&self, step: &Step) -> impl Iterator<Item = &Iteration> {
        let iteration = |index: Option<u32>| index.map(|index| &self.iterations[index as usize]);
        std::iter::successors(iteration(step.iteration), move |inner| iteration(inner.outer))
    }
}
