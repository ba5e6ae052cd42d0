//! The functions at the edge of the program: which library each belongs to, and what it does in a kernel.

use super::Math;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Library {
    Intrinsics,
    Math,
    Runtime,
    Driver,
    CooperativeGroups,
    Wmma,
    Cub,
    Thrust,
    /// One of NVIDIA's host libraries.
    Named(&'static str),
}

impl Library {
    pub fn name(self) -> &'static str {
        match self {
            Self::Intrinsics => "intrinsics",
            Self::Math => "libdevice math",
            Self::Runtime => "CUDA runtime",
            Self::Driver => "CUDA driver",
            Self::CooperativeGroups => "cooperative groups",
            Self::Wmma => "WMMA",
            Self::Cub => "CUB",
            Self::Thrust => "Thrust",
            Self::Named(name) => name,
        }
    }

    /// Sorted calls, by the name of their library.
    pub fn group(calls: impl IntoIterator<Item = (Self, &'static str)>) -> Vec<(&'static str, Vec<&'static str>)> {
        let calls: Vec<_> = calls.into_iter().collect();
        calls
            .chunk_by(|a, b| a.0 == b.0)
            .map(|group| (group[0].0.name(), group.iter().map(|call| call.1).collect()))
            .collect()
    }

    /// The library of a function that the tree does not declare, or of a namespace.
    pub fn of(name: &str) -> Option<Self> {
        const PREFIXES: [(&str, &str); 10] = [
            ("cublas", "cuBLAS"),
            ("cudnn", "cuDNN"),
            ("cufft", "cuFFT"),
            ("curand", "cuRAND"),
            ("cusparse", "cuSPARSE"),
            ("cusolver", "cuSOLVER"),
            ("nccl", "NCCL"),
            ("nvrtc", "NVRTC"),
            ("nvtx", "NVTX"),
            ("npp", "NPP"),
        ];
        let continues =
            |prefix: &str| name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase));
        Some(match name {
            "cooperative_groups" => Self::CooperativeGroups,
            "nvcuda" | "wmma" => Self::Wmma,
            "cub" => Self::Cub,
            "thrust" => Self::Thrust,
            _ if name.starts_with("__cudoc") => return None,
            _ if matches!(Builtin::named(name), Some(Builtin::Math(..))) && !name.starts_with("__") => Self::Math,
            _ if ["__", "atomic", "tex1D", "tex2D", "tex3D", "surf1D", "surf2D", "surf3D"]
                .iter()
                .any(|start| name.starts_with(start)) =>
            {
                Self::Intrinsics
            }
            _ if continues("cuda") || continues("hip") => Self::Runtime,
            _ if continues("cu") => Self::Driver,
            _ => Self::Named(PREFIXES.iter().find(|row| name.starts_with(row.0))?.1),
        })
    }
}

/// What a built-in function does. The ones that can be written in CUDA are in the prelude instead.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Builtin {
    /// Touches no memory.
    Math(Math),
    /// Has no effect that shows in a trace.
    Inert,
    Barrier,
    Order(Ordering),
    /// A barrier that also counts a predicate.
    BarrierVote(Vote),
    Shuffle(Shuffle),
    Vote(Vote),
    Atomic(Update),
    Load,
    Store,
    Copy,
    AsyncCopy,
    BulkCopy,
    /// See the prelude's `tensor_maps.cuh`.
    KnowsMap,
    CopyRow,
    Fill,
    Assert,
    Trap,
    Identity,
    SharedAddress,
    Lane,
    /// The thread's linear index in its block.
    Rank,
    /// A value as another member of the thread's group holds it.
    Gather,
    /// Marks a value as the outcome of one step that a group takes together.
    Collective(Collective),
    /// Whether a value depends on what is not known.
    IsData,
    /// How many blocks a cluster has along an axis.
    ClusterExtent,
    /// A shared address, in the cluster's block of some rank.
    InPeer,
    /// A value that is understood, but that only a real run can tell.
    Data,
    /// The same, made by the lanes that a mask names.
    WarpData,
    /// The index of a texel.
    Sampled,
    /// Until called with 0, accesses belong to a group of threads rather than to one.
    SharedOut,
    /// The product of a warp's WMMA tiles.
    MultiplyTiles,
}

/// What a library's collective does with its members' values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Collective {
    Reduce,
    Scan,
    Exchange,
    Sort,
}

impl Collective {
    pub fn name(self) -> &'static str {
        ["reduce", "scan", "exchange", "sort"][self as usize]
    }
}

/// What an atomic operation does to its element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Add,
    Sub,
    Max,
    Min,
    Exchange,
    Other,
}

/// A way to order threads, other than a block's barrier.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ordering {
    /// Takes a mask of lanes, or means all.
    Warp,
    /// Takes a mask of lanes.
    Vote,
    /// Takes the tile's size.
    Tile,
    /// Takes the barrier's number, and how many threads it is for.
    Named {
        waits: bool,
    },
    /// A block's barrier that is not `.aligned`, so that threads may come to it at different places in the code.
    Unaligned,
    Grid,
    Cluster,
    /// The first half of a cluster's barrier.
    Arrival,
    /// Takes the address of a library's scratch memory, its bytes, and the size of the group that shares it.
    Scratch,
    Fence,
    /// Closes a group of asynchronous copies.
    Commit,
    /// Takes the number of groups that may go on.
    Await,
    /// The same two for bulk copies, which have groups of their own.
    CommitBulk,
    AwaitBulk,
    /// And for a warp group's products.
    CommitProducts,
    AwaitProducts,
    /// Takes the address of an mbarrier and a number; and for a multicast, a mask of the cluster's blocks.
    Signal(Signal),
    Unmodelled,
}

/// An operation on an mbarrier. A phase completes when no arrivals and no bytes are pending.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Signal {
    /// Sets the number of arrivals in each phase.
    Init,
    Arrive,
    /// Arrives, and lowers the number for later phases.
    ArriveAndDrop,
    ExpectBytes,
    CompleteBytes,
    /// The bulk copy just before it completes this many bytes when it ends.
    Deliver,
    /// The current phase also waits for the thread's asynchronous copies so far.
    TieCopies,
    /// Waits for the phase of the thread's latest arrival.
    Wait,
    /// Waits until the current phase has another parity than the number.
    WaitParity,
}

impl Signal {
    pub fn is_wait(self) -> bool {
        matches!(self, Self::Wait | Self::WaitParity)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vote {
    Any,
    All,
    Ballot,
    Count,
}

impl Builtin {
    /// Whether it takes an object of a class as it is, and not as the number that it converts to.
    pub fn takes_objects(self) -> bool {
        matches!(self, Self::Shuffle(_) | Self::Store | Self::Data | Self::Gather | Self::Collective(_) | Self::IsData)
    }

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "__syncthreads" => Self::Barrier,
            "__barrier_sync" => Self::Order(Ordering::Unaligned),
            "__cluster_barrier_arrive" | "__cluster_barrier_arrive_relaxed" => Self::Order(Ordering::Arrival),
            "__cudoc_scratch" => Self::Order(Ordering::Scratch),
            "__cudoc_grid_sync" => Self::Order(Ordering::Grid),
            "__syncwarp" => Self::Order(Ordering::Warp),
            "__cudoc_cluster_sync" => Self::Order(Ordering::Cluster),
            "__barrier_sync_count" => Self::Order(Ordering::Named { waits: true }),
            "__cudoc_tile_sync" => Self::Order(Ordering::Tile),
            "__threadfence" | "__threadfence_block" | "__threadfence_system" => Self::Order(Ordering::Fence),
            "__pipeline_commit" => Self::Order(Ordering::Commit),
            "__pipeline_wait_prior" => Self::Order(Ordering::Await),
            "__cudoc_bulk_commit" => Self::Order(Ordering::CommitBulk),
            "__cudoc_bulk_wait" => Self::Order(Ordering::AwaitBulk),
            "__cudoc_mbarrier_init" => Self::Order(Ordering::Signal(Signal::Init)),
            "__cudoc_mbarrier_arrive" => Self::Order(Ordering::Signal(Signal::Arrive)),
            "__cudoc_mbarrier_drop" => Self::Order(Ordering::Signal(Signal::ArriveAndDrop)),
            "__cudoc_mbarrier_expect" => Self::Order(Ordering::Signal(Signal::ExpectBytes)),
            "__cudoc_mbarrier_deliver" => Self::Order(Ordering::Signal(Signal::Deliver)),
            "__cudoc_mbarrier_tie" => Self::Order(Ordering::Signal(Signal::TieCopies)),
            "__cudoc_mbarrier_wait" => Self::Order(Ordering::Signal(Signal::Wait)),
            "__cudoc_mbarrier_wait_parity" => Self::Order(Ordering::Signal(Signal::WaitParity)),
            "__cudoc_unmodelled_sync" => Self::Order(Ordering::Unmodelled),
            "__cudoc_async_copy" => Self::AsyncCopy,
            "__syncthreads_or" => Self::BarrierVote(Vote::Any),
            "__syncthreads_and" => Self::BarrierVote(Vote::All),
            "__syncthreads_count" => Self::BarrierVote(Vote::Count),
            "__shfl_sync" | "__shfl" => Self::Shuffle(Shuffle::Index),
            "__shfl_up_sync" | "__shfl_up" => Self::Shuffle(Shuffle::Up),
            "__shfl_down_sync" | "__shfl_down" => Self::Shuffle(Shuffle::Down),
            "__shfl_xor_sync" | "__shfl_xor" => Self::Shuffle(Shuffle::Xor),
            "__any_sync" | "__any" => Self::Vote(Vote::Any),
            "__all_sync" | "__all" => Self::Vote(Vote::All),
            "__ballot_sync" | "__ballot" => Self::Vote(Vote::Ballot),
            "__ldg" | "__ldca" | "__ldcg" | "__ldcs" | "__ldlu" | "__ldcv" => Self::Load,
            "__stwb" | "__stcg" | "__stcs" | "__stwt" => Self::Store,
            "memcpy" | "memmove" | "__builtin_memcpy" => Self::Copy,
            "memset" | "__builtin_memset" => Self::Fill,
            "assert" | "CUDA_KERNEL_ASSERT" => Self::Assert,
            "__trap" | "abort" | "exit" | "__builtin_trap" | "__builtin_unreachable" => Self::Trap,
            "__builtin_expect" | "__builtin_assume_aligned" => Self::Identity,
            "__cvta_generic_to_shared" => Self::SharedAddress,
            "__cudoc_lane" => Self::Lane,
            "__cudoc_rank" => Self::Rank,
            "__cudoc_at" => Self::Gather,
            "__cudoc_reduced" => Self::Collective(Collective::Reduce),
            "__cudoc_scanned" => Self::Collective(Collective::Scan),
            "__cudoc_exchanged" => Self::Collective(Collective::Exchange),
            "__cudoc_sorted" => Self::Collective(Collective::Sort),
            "__cudoc_is_data" => Self::IsData,
            "__cudoc_cluster_extent" => Self::ClusterExtent,
            "__cudoc_in_peer" => Self::InPeer,
            "__cudoc_knows_map" => Self::KnowsMap,
            "__cudoc_copy_row" => Self::CopyRow,
            "__cudoc_bulk_copy" => Self::BulkCopy,
            "__cudoc_sampled" => Self::Sampled,
            "__cudoc_shared_out" => Self::SharedOut,
            "__cudoc_multiply_tiles" => Self::MultiplyTiles,
            "__cudoc_data" => Self::Data,
            "__match_any_sync" => Self::WarpData,
            "printf"
            | "__nanosleep"
            | "__builtin_assume"
            | "__assume"
            | "cudaGraphSetConditional"
            | "cudaGridDependencySynchronize"
            | "cudaTriggerProgrammaticLaunchCompletion" => Self::Inert,
            _ if name.starts_with("__reduce_") => Self::WarpData,
            _ if let Some(update) = atomic_update(name) => Self::Atomic(update),
            _ => Self::Math(Math::named(name)?),
        })
    }
}

fn atomic_update(name: &str) -> Option<Update> {
    let operation = name.strip_prefix("atomic").or(name.strip_prefix("gpuAtomic"))?;
    Some(match operation.trim_end_matches("_block").trim_end_matches("_system") {
        "Add" => Update::Add,
        "Sub" => Update::Sub,
        "Max" => Update::Max,
        "Min" => Update::Min,
        "Exch" => Update::Exchange,
        "Inc" | "Dec" | "CAS" | "And" | "Or" | "Xor" => Update::Other,
        _ => return None,
    })
}
