//! What the calls of the CUDA runtime, the driver and NVIDIA's libraries do with their arguments.
//!
//! A signature has a letter for each argument, as [`Role::of`] lists them.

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
    Kernel,
    Block,
    /// An array of pointers to a kernel's arguments.
    Parameters,
    /// A pointer to a struct that describes a launch, a copy or a fill.
    Description,
    /// This and all that follow are a kernel's arguments.
    Argument,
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
        matches!(self, Self::Write | Self::Update | Self::Unknown | Self::Sum | Self::NewSubject)
    }
}

/// Names, without their library's prefix, and the signature that they share.
type Row = (&'static str, Work, &'static str);

const RUNTIME: &[Row] = &[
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
    ("GraphAddKernelNode", Work::Launch, "Ng..d"),
    // CUDA 13 has one more argument before the description.
    ("GraphAddNode", Work::Node, "Ng..dd"),
    ("GraphAddMemcpyNode", Work::Copy, "Ng..d"),
    ("GraphAddMemcpyNode1D GraphAddMemcpyNodeToSymbol GraphAddMemcpyNodeFromSymbol", Work::Copy, "Ng..wr"),
    ("GraphAddMemsetNode", Work::Fill, "Ng..d"),
    (
        "GraphNodeSetParams GraphKernelNodeSetParams GraphMemcpyNodeSetParams GraphMemsetNodeSetParams",
        Work::Renew,
        "Sd",
    ),
    ("GraphExecNodeSetParams GraphExecKernelNodeSetParams", Work::Renew, ".Sd"),
    ("GraphExecMemcpyNodeSetParams GraphExecMemsetNodeSetParams", Work::Renew, ".Sd"),
    ("GraphMemcpyNodeSetParams1D", Work::Renew, "Swr"),
    ("GraphExecMemcpyNodeSetParams1D", Work::Renew, ".Swr"),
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
const DRIVER: &[Row] = &[
    ("LaunchKernel LaunchCooperativeKernel", Work::Launch, "k.......sp"),
    ("LaunchKernelEx", Work::Launch, "dkp"),
    ("ModuleGetFunction LibraryGetKernel", Work::Setup, "N.l"),
    ("ModuleGetGlobal LibraryGetGlobal", Work::Setup, "N..l"),
    ("Memcpy MemcpyAsync MemcpyHtoD MemcpyHtoDAsync MemcpyDtoH MemcpyDtoHAsync", Work::Copy, "wr.s"),
    ("MemcpyDtoD MemcpyDtoDAsync MemcpyAtoH MemcpyAtoD", Work::Copy, "wr.s"),
    ("MemcpyHtoA MemcpyDtoA MemcpyAtoA", Work::Copy, "w.r"),
    ("Memcpy2D Memcpy2DAsync Memcpy2DUnaligned", Work::Copy, "ds"),
    ("MemsetD8 MemsetD16 MemsetD32 MemsetD8Async MemsetD16Async MemsetD32Async", Work::Fill, "w..s"),
];

/// Those in lower case follow the letter of their type.
const CUBLAS: &[Row] = &[
    ("SetStream", Work::Setup, "Ss"),
    ("SetVector GetVector SetVectorAsync GetVectorAsync", Work::Copy, "..r.w.s"),
    ("SetMatrix GetMatrix SetMatrixAsync GetMatrixAsync", Work::Copy, "...r.w.s"),
    ("gemm gemm3m gemmBatched", Work::Library, "h......r.r.zc"),
    ("gemmStridedBatched", Work::Library, "h......r..r..zc"),
    ("GemmEx gemmEx GemmBatchedEx", Work::Library, "h......r..r..zc"),
    ("GemmStridedBatchedEx", Work::Library, "h......r...r...zc"),
    ("gemv", Work::Library, "h....r.r.zc"),
    ("geam", Work::Library, "h.....r.z+.w"),
    ("ger", Work::Library, "h...r.r.u"),
    ("syrk", Work::Library, "h.....r.zc"),
    ("trsm", Work::Library, "h.......r.u"),
    ("axpy", Work::Library, "h..r.u"),
    ("scal", Work::Library, "h..u"),
    ("copy", Work::Library, "h.r.w"),
    ("swap", Work::Library, "h.u.u"),
    ("dot", Work::Library, "h.r.r.w"),
    ("nrm2 asum", Work::Library, "h.r.w"),
    ("LtMatmul", Work::Library, ".C.r.r.z+.w....s"),
    ("LtMatmulDescSetAttribute", Work::Setup, "Sav"),
];

const CUSPARSE: &[Row] = &[
    ("SetStream", Work::Setup, "Ss"),
    ("DnVecSetValues DnMatSetValues", Work::Setup, "Sl"),
    ("CreateCsr CreateCsc CreateCoo CreateConstCsr", Work::Setup, "N...lll"),
    ("CreateDnVec CreateConstDnVec", Work::Setup, "N.l"),
    ("CreateDnMat CreateConstDnMat", Work::Setup, "N...l"),
    ("SpMV", Work::Library, "h..rrzc"),
    ("SpMM", Work::Library, "h...rrzc"),
    ("SpSV_solve", Work::Library, "h..rrw"),
];

const CUSOLVER: &[Row] = &[("DnSetStream SpSetStream", Work::Setup, "Ss")];

const CUFFT: &[Row] = &[
    ("SetStream", Work::Setup, "Ss"),
    ("ExecC2C ExecR2C ExecC2R ExecZ2Z ExecD2Z ExecZ2D XtExec XtExecDescriptorC2C", Work::Library, "hrw"),
    ("XtMemcpy", Work::Copy, "hwr"),
];

const CUDNN: &[Row] = &[
    ("SetStream", Work::Setup, "Ss"),
    ("ConvolutionForward ConvolutionBackwardData ConvolutionBackwardFilter", Work::Library, "h..r.r....z.c"),
    ("ConvolutionBackwardBias AddTensor TransformTensor", Work::Library, "h..rz.c"),
    ("ActivationForward PoolingForward", Work::Library, "h...rz.c"),
    ("ActivationBackward PoolingBackward", Work::Library, "h...r.r.rz.c"),
    ("SoftmaxForward LRNCrossChannelForward", Work::Library, "h....rz.c"),
    ("SoftmaxBackward", Work::Library, "h....r.rz.c"),
];

const CURAND: &[Row] = &[
    ("SetStream", Work::Setup, "Ss"),
    ("Generate GenerateUniform GenerateUniformDouble GenerateNormal GenerateNormalDouble", Work::Library, "hw"),
    ("GenerateLogNormal GenerateLogNormalDouble GenerateLongLong GeneratePoisson", Work::Library, "hw"),
];

const NCCL: &[Row] = &[
    ("AllReduce ReduceScatter Broadcast", Work::Library, "rw....s"),
    ("AllGather", Work::Library, "rw...s"),
    ("Reduce", Work::Library, "rw.....s"),
    ("Bcast", Work::Library, "u....s"),
    ("Send", Work::Library, "r....s"),
    ("Recv", Work::Library, "w....s"),
];

/// Without the policy that may stand first.
const THRUST: &[Row] = &[
    ("copy copy_n", Work::Copy, "r.w"),
    ("fill fill_n uninitialized_fill", Work::Fill, "w"),
    ("sequence generate generate_n tabulate", Work::Library, "w"),
    ("sort stable_sort reverse unique remove remove_if replace partition stable_partition", Work::Library, "u"),
    ("sort_by_key stable_sort_by_key unique_by_key", Work::Library, "u.u"),
    ("reduce count count_if min_element max_element minmax_element transform_reduce", Work::Library, "r"),
    ("find find_if is_sorted all_of any_of none_of", Work::Library, "r"),
    ("inner_product equal", Work::Library, "r.r"),
    ("inclusive_scan exclusive_scan adjacent_difference unique_copy reverse_copy", Work::Library, "r.w"),
    ("inclusive_scan_by_key exclusive_scan_by_key gather scatter", Work::Library, "r.rw"),
    ("reduce_by_key", Work::Library, "r.rww"),
    ("merge set_union set_intersection set_difference", Work::Library, "r.r.w"),
    ("transform copy_if", Work::Library, "r.w"),
    ("lower_bound upper_bound", Work::Library, "r"),
    ("for_each for_each_n", Work::Library, "m"),
];

/// The static methods of CUB's `Device…` classes.
const CUB: &[Row] = &[
    ("Sum Min Max ArgMin ArgMax Reduce SortKeys SortKeysDescending", Work::Library, "t.rw"),
    ("ExclusiveSum InclusiveSum ExclusiveScan InclusiveScan HistogramEven HistogramRange", Work::Library, "t.rw"),
    ("SortPairs SortPairsDescending", Work::Library, "t.rwrw"),
    ("If Unique", Work::Library, "t.rww"),
    ("Flagged", Work::Library, "t.rrww"),
    ("Encode", Work::Library, "t.rwww"),
];

/// The words by which NVIDIA's libraries name the calls that only prepare work.
const PREPARING: [&str; 20] = [
    "Create", "Destroy", "Get", "Set", "Init", "Plan", "Find", "Desc", "Alloc", "Malloc", "Free", "Size", "Estimate",
    "Comm", "Group", "Status", "Error", "Info", "Version", "Logger",
];

fn look_up(rows: &[Row], name: &str) -> Option<Api> {
    let row = rows.iter().find(|row| row.0.split(' ').any(|known| known == name))?;
    Some(Api { work: row.1, signature: row.2 })
}

impl Api {
    /// The kernel, the block, the stream and the arguments.
    pub const CHEVRONS: Self = Self { work: Work::Launch, signature: "kbs*" };
    /// Thrust's `transform` of two ranges, and its `copy_if` with a stencil.
    pub const ZIP: Self = Self { work: Work::Library, signature: "r.rw" };
    /// Thrust's searches for a range of values.
    pub const SEARCH_MANY: Self = Self { work: Work::Library, signature: "r.r.w" };

    /// What a function of a library does, if it matters to a pipeline.
    pub fn named(library: Library, name: &str) -> Option<Self> {
        let name = name.trim_end_matches("_v2").trim_end_matches("_64");
        let rest = name.trim_start_matches(char::is_lowercase);
        let unlisted = || {
            let prepares = PREPARING.iter().any(|word| rest.contains(word));
            (!prepares && !rest.is_empty()).then_some(Self { work: Work::Library, signature: "h?" })
        };
        match library {
            Library::Runtime => look_up(RUNTIME, rest),
            Library::Driver => look_up(DRIVER, rest).or_else(|| look_up(RUNTIME, rest)),
            Library::Thrust => look_up(THRUST, name),
            Library::Cub => look_up(CUB, name).or(Some(Self { work: Work::Library, signature: "t.?" })),
            Library::Named("cuBLAS") => {
                look_up(CUBLAS, rest).or_else(|| look_up(CUBLAS, rest.get(1..)?)).or_else(unlisted)
            }
            Library::Named("cuSPARSE") => look_up(CUSPARSE, rest).or_else(unlisted),
            Library::Named("cuFFT") => look_up(CUFFT, rest).or_else(unlisted),
            Library::Named("cuDNN") => look_up(CUDNN, rest).or_else(unlisted),
            Library::Named("cuRAND") => look_up(CURAND, rest),
            Library::Named("NCCL") => look_up(NCCL, rest),
            Library::Named("cuSOLVER") if name.ends_with("Host") => None,
            Library::Named("cuSOLVER") => look_up(CUSOLVER, rest).or_else(unlisted),
            Library::Named("NPP") => unlisted().map(|api| Self { signature: "?", ..api }),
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
