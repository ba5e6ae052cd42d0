//! What the calls of the CUDA runtime, the driver and NVIDIA's libraries do with their arguments.
//!
//! A signature has a letter for each argument, as [`Role::of`] lists them.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::algorithms::{CUB, THRUST};
use super::libraries::{CUBLAS, CUDNN, CUFFT, CURAND, CUSOLVER, CUSPARSE, NCCL};
use crate::model::{ItemId, Library};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Work {
    Launch,
    /// A graph's node of any kind, which is a launch if its description names a kernel.
    Node,
    /// Gives a graph's node other arguments.
    Renew,
    Copy,
    Fill,
    Library,
    /// A function of the tree that is not followed.
    Callee(ItemId),
    /// Records an event in a stream.
    Record,
    /// Makes a stream wait for an event.
    Wait,
    /// Makes the host wait for a stream, an event or the whole device.
    Synchronize,
    /// Adds edges to a graph.
    Connect,
    RunGraph,
    BeginCapture,
    EndCapture,
    /// Only ties handles and descriptors to what they stand for.
    Setup,
}

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum Role {
    #[default]
    Other,
    Read,
    Write,
    Update,
    /// Read, and it may be overwritten.
    Consume,
    /// A pair of buffers, each of which may be read and written.
    DoubleBuffer,
    /// A number or a function object. An overload with one does not fit a call that has none there.
    Value,
    /// A pointer to a scalar, which may lie on the device.
    Factor,
    /// It may be read or written, if it is a pointer.
    Unknown,
    /// The same, and it is a pointer whatever its type.
    Range,
    /// A pointer to the factor of the next two roles.
    Beta,
    /// Read unless beta is 0.
    Addend,
    /// Written, and read unless beta is 0.
    Sum,
    /// If it is null, the call only works out a size.
    Workspace,
    Stream,
    /// A library's handle, which may have been given a stream.
    Handle,
    Event,
    /// The handle or descriptor that the call is about, and a pointer that receives it.
    Subject,
    NewSubject,
    /// What the subject stands for from now on.
    Link,
    /// The name of an attribute, and a pointer to its value. The subject carries a value that is a pointer.
    Attribute,
    AttributeValue,
    /// A descriptor, which may use the pointers that it carries.
    Carrier,
    /// The graph that gets the work as a node.
    Graph,
    /// Arrays of a graph's nodes: those that the subject, or each of the successors, runs after.
    Predecessors,
    Successors,
    /// How many edges those make.
    EdgeCount,
    Kernel,
    Block,
    /// An array of pointers to a kernel's arguments.
    Parameters,
    /// A pointer to a struct that describes a launch, a copy or a fill.
    Description,
    /// This and all that follow are a kernel's arguments.
    Argument,
}

/// As much of an argument's type as tells overloads apart.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Category {
    Number,
    Pointer,
    DoubleBuffer,
    Object,
    Unknown,
}

#[derive(Debug, Clone, Copy)]
pub struct Api {
    pub work: Work,
    signature: &'static str,
}

impl Role {
    fn of(letter: u8) -> Self {
        match letter {
            b'r' => Self::Read,
            b'w' => Self::Write,
            b'u' => Self::Update,
            b'x' => Self::Consume,
            b'D' => Self::DoubleBuffer,
            b'n' => Self::Value,
            b'f' => Self::Factor,
            b'<' => Self::Predecessors,
            b'>' => Self::Successors,
            b'#' => Self::EdgeCount,
            b'?' => Self::Unknown,
            b'm' => Self::Range,
            b'z' => Self::Beta,
            b'+' => Self::Addend,
            b'c' => Self::Sum,
            b't' => Self::Workspace,
            b's' => Self::Stream,
            b'h' => Self::Handle,
            b'e' => Self::Event,
            b'S' => Self::Subject,
            b'N' => Self::NewSubject,
            b'l' => Self::Link,
            b'a' => Self::Attribute,
            b'v' => Self::AttributeValue,
            b'C' => Self::Carrier,
            b'g' => Self::Graph,
            b'k' => Self::Kernel,
            b'b' => Self::Block,
            b'p' => Self::Parameters,
            b'd' => Self::Description,
            b'*' => Self::Argument,
            _ => Self::Other,
        }
    }

    /// Whether a variable of the host that it points to may change.
    pub fn changes_pointee(self) -> bool {
        matches!(self, Self::Write | Self::Update | Self::Consume | Self::Unknown | Self::Sum | Self::NewSubject)
    }

    pub fn is_range(self) -> bool {
        matches!(self, Self::Read | Self::Write | Self::Update | Self::Range)
    }

    fn accepts(self, argument: Category) -> bool {
        match self {
            Self::DoubleBuffer => argument == Category::DoubleBuffer,
            _ if self.is_range() => argument != Category::Number,
            Self::Value | Self::EdgeCount => argument != Category::Pointer,
            Self::Stream => argument != Category::Object,
            _ => true,
        }
    }
}

/// Names, without their library's prefix, and the signature that they share.
pub(super) type Row = (&'static str, Work, &'static str);

static RUNTIME: &[Row] = &[
    ("LaunchKernel LaunchCooperativeKernel", Work::Launch, "k.bp.s"),
    ("LaunchKernelGGL", Work::Launch, "k.b.s*"),
    ("LaunchKernelEx", Work::Launch, "dk*"),
    ("LaunchKernelExC", Work::Launch, "dkp"),
    ("Memcpy MemcpyAsync", Work::Copy, "wr..s"),
    ("MemcpyToSymbol MemcpyToSymbolAsync MemcpyFromSymbol MemcpyFromSymbolAsync", Work::Copy, "wr...s"),
    ("MemcpyPeer MemcpyPeerAsync", Work::Copy, "w.r..s"),
    ("Memcpy2D Memcpy2DAsync", Work::Copy, "w.r....s"),
    ("MemcpyToArray MemcpyToArrayAsync", Work::Copy, "w..r..s"),
    ("MemcpyFromArray MemcpyFromArrayAsync", Work::Copy, "wr....s"),
    ("MemcpyArrayToArray Memcpy2DArrayToArray", Work::Copy, "w..r"),
    ("Memcpy2DToArray Memcpy2DToArrayAsync", Work::Copy, "w..r....s"),
    ("Memcpy2DFromArray Memcpy2DFromArrayAsync", Work::Copy, "w.r.....s"),
    ("Memcpy3D Memcpy3DAsync Memcpy3DPeer Memcpy3DPeerAsync", Work::Copy, "ds"),
    ("Memset MemsetAsync Memset3D Memset3DAsync", Work::Fill, "w..s"),
    ("Memset2D Memset2DAsync", Work::Fill, "w....s"),
    ("EventRecord EventRecordWithFlags", Work::Record, "es"),
    ("StreamWaitEvent", Work::Wait, "se"),
    ("StreamSynchronize", Work::Synchronize, "s"),
    ("EventSynchronize", Work::Synchronize, "e"),
    ("DeviceSynchronize ThreadSynchronize CtxSynchronize", Work::Synchronize, ""),
    ("LaunchCooperativeKernelMultiDevice", Work::Launch, ""),
    ("MemcpyBatchAsync", Work::Copy, "mm....n.s"),
    ("Memcpy3DBatchAsync", Work::Copy, ".m..s"),
    ("GraphAddDependencies", Work::Connect, ".<>.#"),
    ("GraphAddDependencies", Work::Connect, ".<>#"),
    ("GraphAddEmptyNode GraphAddHostNode GraphAddChildGraphNode", Work::Setup, "Ng<"),
    ("GraphAddEventRecordNode GraphAddEventWaitNode GraphAddMemFreeNode", Work::Setup, "Ng<"),
    ("GraphAddKernelNode", Work::Launch, "Ng<.d"),
    // CUDA 13 has one more argument before the description.
    ("GraphAddNode", Work::Node, "Ng<.dd"),
    ("GraphAddMemcpyNode", Work::Copy, "Ng<.d"),
    ("GraphAddMemcpyNode1D GraphAddMemcpyNodeToSymbol GraphAddMemcpyNodeFromSymbol", Work::Copy, "Ng<.wr"),
    ("GraphAddMemsetNode", Work::Fill, "Ng<.d"),
    (
        "GraphNodeSetParams GraphKernelNodeSetParams GraphMemcpyNodeSetParams GraphMemsetNodeSetParams",
        Work::Renew,
        "Sd",
    ),
    ("GraphExecNodeSetParams GraphExecKernelNodeSetParams", Work::Renew, ".Sd"),
    ("GraphExecMemcpyNodeSetParams GraphExecMemsetNodeSetParams", Work::Renew, ".Sd"),
    (
        "GraphMemcpyNodeSetParams1D GraphMemcpyNodeSetParamsToSymbol GraphMemcpyNodeSetParamsFromSymbol",
        Work::Renew,
        "Swr",
    ),
    ("GraphExecMemcpyNodeSetParams1D GraphExecMemcpyNodeSetParamsToSymbol", Work::Renew, ".Swr"),
    ("GraphExecMemcpyNodeSetParamsFromSymbol", Work::Renew, ".Swr"),
    ("GraphInstantiate GraphInstantiateWithFlags GraphInstantiateWithParams GraphClone", Work::Setup, "Nl"),
    ("GraphExecUpdate", Work::Setup, "Sl"),
    ("GraphLaunch", Work::RunGraph, "Ss"),
    ("StreamBeginCapture", Work::BeginCapture, "s"),
    ("StreamBeginCaptureToGraph", Work::BeginCapture, "sg"),
    ("StreamEndCapture", Work::EndCapture, "sN"),
    ("GetSymbolAddress HostGetDevicePointer", Work::Setup, "Nl"),
    ("CreateTextureObject CreateSurfaceObject", Work::Setup, "Nd"),
];

/// Where the driver differs from the runtime.
static DRIVER: &[Row] = &[
    ("LaunchKernel LaunchCooperativeKernel", Work::Launch, "k.......sp"),
    ("LaunchKernelEx", Work::Launch, "dkp"),
    ("ModuleGetFunction LibraryGetKernel", Work::Setup, "N.l"),
    ("ModuleGetGlobal LibraryGetGlobal", Work::Setup, "N..l"),
    ("Memcpy MemcpyAsync MemcpyHtoD MemcpyHtoDAsync MemcpyDtoH MemcpyDtoHAsync", Work::Copy, "wr.s"),
    ("MemcpyDtoD MemcpyDtoDAsync", Work::Copy, "wr.s"),
    ("MemcpyAtoH MemcpyAtoHAsync MemcpyAtoD", Work::Copy, "wr..s"),
    ("MemcpyHtoA MemcpyHtoAAsync MemcpyDtoA", Work::Copy, "w.r.s"),
    ("MemcpyAtoA", Work::Copy, "w.r"),
    ("Memcpy2D Memcpy2DAsync Memcpy2DUnaligned", Work::Copy, "ds"),
    ("MemsetD2D8 MemsetD2D16 MemsetD2D32 MemsetD2D8Async MemsetD2D16Async MemsetD2D32Async", Work::Fill, "w....s"),
    ("StreamWriteValue32 StreamWriteValue64", Work::Fill, "sw"),
    ("Launch LaunchGrid LaunchGridAsync", Work::Launch, "k..s"),
    ("MemsetD8 MemsetD16 MemsetD32 MemsetD8Async MemsetD16Async MemsetD32Async", Work::Fill, "w..s"),
];

/// The words by which NVIDIA's libraries name the calls that only prepare work.
const PREPARING: [&str; 20] = [
    "Create", "Destroy", "Get", "Set", "Init", "Plan", "Find", "Desc", "Alloc", "Malloc", "Free", "Size", "Estimate",
    "Comm", "Group", "Status", "Error", "Info", "Version", "Logger",
];

/// The overloads of a name in one of the tables, which are told apart by where they lie.
fn look_up(rows: &'static [Row], name: &str) -> Option<Vec<Api>> {
    static OVERLOADS: LazyLock<FxHashMap<&str, Vec<(usize, Api)>>> = LazyLock::new(|| {
        let tables = [RUNTIME, DRIVER, THRUST, CUBLAS, CUSPARSE, CUSOLVER, CUFFT, CUDNN, CURAND, NCCL];
        let mut all = FxHashMap::<_, Vec<_>>::default();
        for table in tables.into_iter().chain(CUB.iter().map(|(_, methods)| *methods)) {
            for &(names, work, signature) in table {
                let api = (table.as_ptr().addr(), Api { work, signature });
                names.split_whitespace().for_each(|name| all.entry(name).or_default().push(api));
            }
        }
        all
    });
    let named = OVERLOADS.get(name)?.iter().filter(|(table, _)| *table == rows.as_ptr().addr());
    let overloads: Vec<Api> = named.map(|&(_, api)| api).collect();
    (!overloads.is_empty()).then_some(overloads)
}

impl Api {
    /// The kernel, the block, the stream and the arguments.
    pub const CHEVRONS: Self = Self { work: Work::Launch, signature: "kbs*" };

    /// What a function of a library does, if it matters to a pipeline. Of several overloads, it is the first.
    pub fn named(library: Library, name: &str) -> Option<Self> {
        Self::overloads(library, "", name)?.first().copied()
    }

    /// The overload that a call with such arguments means. `class` is that of one of CUB's methods.
    pub fn called(library: Library, class: &str, name: &str, arguments: &[Category]) -> Option<Self> {
        let overloads = Self::overloads(library, class, name)?;
        let mut viable = overloads.iter().filter(|api| api.accepts(arguments));
        let takes_all = |api: &&Self| arguments.len() <= api.signature.len();
        viable.clone().find(takes_all).or(viable.next()).or(overloads.last()).copied()
    }

    fn accepts(self, arguments: &[Category]) -> bool {
        let required = self.signature.trim_end_matches(['.', 's']).len();
        arguments.len() >= required && arguments.iter().enumerate().all(|(at, &given)| self.role(at).accepts(given))
    }

    fn overloads(library: Library, class: &str, name: &str) -> Option<Vec<Self>> {
        let name = ["_64", "_v2"].iter().fold(name, |name, suffix| name.strip_suffix(suffix).unwrap_or(name));
        let rest = name.trim_start_matches(char::is_lowercase);
        let unlisted = |signature| {
            let prepares = PREPARING.iter().any(|word| rest.contains(word));
            (!prepares && !rest.is_empty()).then(|| vec![Self { work: Work::Library, signature }])
        };
        match library {
            Library::Runtime => look_up(RUNTIME, rest),
            Library::Driver => look_up(DRIVER, rest).or_else(|| look_up(RUNTIME, rest)),
            Library::Thrust => look_up(THRUST, name),
            Library::Cub => {
                let methods = CUB.iter().find(|(known, _)| *known == class).map_or(&[][..], |(_, methods)| methods);
                look_up(methods, name).or_else(|| Some(vec![Self { work: Work::Library, signature: "t.?" }]))
            }
            Library::Named("cuBLAS") => {
                look_up(CUBLAS, rest).or_else(|| look_up(CUBLAS, rest.get(1..)?)).or_else(|| unlisted("h?"))
            }
            Library::Named("cuSPARSE") => look_up(CUSPARSE, rest).or_else(|| unlisted("h?")),
            Library::Named("cuFFT") => look_up(CUFFT, rest).or_else(|| unlisted("h?")),
            Library::Named("cuDNN") => look_up(CUDNN, rest).or_else(|| unlisted("h?")),
            Library::Named("cuRAND") => look_up(CURAND, rest),
            Library::Named("NCCL") => look_up(NCCL, rest),
            Library::Named("cuSOLVER") if name.ends_with("Host") => None,
            Library::Named("cuSOLVER") => look_up(CUSOLVER, rest).or_else(|| unlisted("h?")),
            Library::Named("NPP") => unlisted("?"),
            _ => None,
        }
    }

    /// The last letter of a signature repeats if it is `?` or `*`.
    pub fn role(self, position: usize) -> Role {
        let letters = self.signature.as_bytes();
        let repeated = letters.last().filter(|last| matches!(last, b'?' | b'*'));
        letters.get(position).or(repeated).map_or(Role::Other, |&letter| Role::of(letter))
    }
}
