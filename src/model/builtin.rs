//! The functions at the edge of the program: which library each belongs to, and what it does in a kernel.

use crate::syntax::Scalar;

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
    /// Touches no memory. Its value is computed where the formula is given.
    Math(Returns, Option<Formula>),
    /// Has no effect that shows in a trace.
    Inert,
    Barrier,
    Order(Ordering),
    /// A barrier that also counts a predicate.
    BarrierVote(Vote),
    Shuffle(Shuffle),
    Vote(Vote),
    Atomic,
    Load,
    Store,
    Copy,
    AsyncCopy,
    BulkCopy,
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
    /// Something that depends on the launch's clusters.
    ClusterShape,
    /// A value that is understood, but that only a real run can tell.
    Data,
    /// The index of a texel.
    Sampled,
    /// Until called with 0, accesses belong to a group of threads rather than to one.
    SharedOut,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Returns {
    Scalar(Scalar),
    /// The common type of the arguments.
    Common,
    /// The same, but `double` for integers.
    Real,
    /// The type of the first argument, which may be a vector.
    First,
    /// A type in the prelude.
    Named(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Formula {
    Min,
    Max,
    Abs,
    Floor,
    Ceil,
    Round,
    Nearest,
    Trunc,
    Sqrt,
    Log2,
    Exp2,
    Pow,
    Rsqrt,
    Sin,
    Cos,
    Exp,
    Log,
    Fmod,
    Add,
    Sub,
    Mul,
    Div,
    Fma,
    Saturate,
    Convert,
    Bits,
    Mul24,
    MulHigh,
    Popcount,
    LeadingZeros,
    FirstSet,
    Reverse,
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
    Grid,
    Cluster,
    Fence,
    /// Closes a group of asynchronous copies.
    Commit,
    /// Takes the number of groups that may go on.
    Await,
    Unmodelled,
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
            "__syncthreads" | "__barrier_sync" => Self::Barrier,
            "__cudoc_grid_sync" => Self::Order(Ordering::Grid),
            "__syncwarp" => Self::Order(Ordering::Warp),
            "__cudoc_cluster_sync" => Self::Order(Ordering::Cluster),
            "__barrier_sync_count" => Self::Order(Ordering::Named { waits: true }),
            "__cudoc_tile_sync" => Self::Order(Ordering::Tile),
            "__threadfence" | "__threadfence_block" | "__threadfence_system" => Self::Order(Ordering::Fence),
            "__pipeline_commit" => Self::Order(Ordering::Commit),
            "__pipeline_wait_prior" => Self::Order(Ordering::Await),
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
            "__cudoc_cluster_shape" => Self::ClusterShape,
            "__cudoc_bulk_copy" => Self::BulkCopy,
            "__cudoc_sampled" => Self::Sampled,
            "__cudoc_shared_out" => Self::SharedOut,
            "__cudoc_data" | "clock" | "clock64" | "__activemask" | "__match_any_sync" => Self::Data,
            "printf"
            | "__nanosleep"
            | "__builtin_assume"
            | "__assume"
            | "cudaGraphSetConditional"
            | "cudaGridDependencySynchronize"
            | "cudaTriggerProgrammaticLaunchCompletion" => Self::Inert,
            _ if name.starts_with("__reduce_") => Self::Data,
            _ if is_atomic(name) => Self::Atomic,
            _ => {
                return integer_math(name)
                    .or_else(|| real_math(name))
                    .or_else(|| conversion(name))
                    .or_else(|| narrow_math(name));
            }
        })
    }
}

fn is_atomic(name: &str) -> bool {
    let name = name.trim_end_matches("_block").trim_end_matches("_system");
    let operation = name.strip_prefix("atomic").or(name.strip_prefix("gpuAtomic"));
    matches!(operation, Some("Add" | "Sub" | "Exch" | "Min" | "Max" | "Inc" | "Dec" | "CAS" | "And" | "Or" | "Xor"))
}

fn integer_math(name: &str) -> Option<Builtin> {
    use {Formula::*, Scalar::*};
    let (scalar, formula) = match name {
        "min" | "umin" | "llmin" | "ullmin" => return Some(Builtin::Math(Returns::Common, Some(Min))),
        "max" | "umax" | "llmax" | "ullmax" => return Some(Builtin::Math(Returns::Common, Some(Max))),
        "abs" | "labs" | "llabs" => return Some(Builtin::Math(Returns::Common, Some(Abs))),
        "__mul24" => (I32, Some(Mul24)),
        "__umul24" => (U32, Some(Mul24)),
        "__mulhi" => (I32, Some(MulHigh)),
        "__umulhi" => (U32, Some(MulHigh)),
        "__mul64hi" => (I64, Some(MulHigh)),
        "__umul64hi" => (U64, Some(MulHigh)),
        "__popc" | "__builtin_popcount" => (I32, Some(Popcount)),
        "__popcll" | "__builtin_popcountll" => (I64, Some(Popcount)),
        "__clz" | "__builtin_clz" => (I32, Some(LeadingZeros)),
        "__clzll" => (I64, Some(LeadingZeros)),
        "__ffs" => (I32, Some(FirstSet)),
        "__ffsll" => (I64, Some(FirstSet)),
        "__brev" => (U32, Some(Reverse)),
        "__brevll" => (U64, Some(Reverse)),
        "__dp4a" | "__dp2a_lo" | "__dp2a_hi" | "__rhadd" | "ilogb" | "ilogbf" => (I32, None),
        "__byte_perm" | "__sad" | "__usad" | "__uhadd" | "__urhadd" | "__fns" => (U32, None),
        "isnan" | "isinf" | "isfinite" | "signbit" | "__isnanf" | "__isinff" | "__isnan" | "__isinf" => (Bool, None),
        _ if name.starts_with("__funnelshift_") || name.starts_with("__v") && name.ends_with(['2', '4']) => (U32, None),
        _ => return None,
    };
    Some(Builtin::Math(Returns::Scalar(scalar), formula))
}

/// `sqrt`, `sqrtf`, `__expf`, `__fadd_rn` and so on.
fn real_math(name: &str) -> Option<Builtin> {
    use Formula::*;
    let formula = |stem: &str| {
        Some(match stem {
            "fmin" => Some(Min),
            "fmax" => Some(Max),
            "fabs" => Some(Abs),
            "floor" => Some(Floor),
            "ceil" => Some(Ceil),
            "round" | "lround" | "llround" => Some(Round),
            "rint" | "nearbyint" | "lrint" | "llrint" => Some(Nearest),
            "trunc" => Some(Trunc),
            "sqrt" => Some(Sqrt),
            "log2" => Some(Log2),
            "exp2" => Some(Exp2),
            "pow" => Some(Pow),
            "fmod" => Some(Fmod),
            "fma" => Some(Fma),
            "saturate" => Some(Saturate),
            "rsqrt" => Some(Rsqrt),
            "sin" => Some(Sin),
            "cos" => Some(Cos),
            "exp" => Some(Exp),
            "log" => Some(Log),
            "exp10" | "expm1" | "log10" | "log1p" | "logb" | "cbrt" | "rcbrt" | "tan" | "sinpi" | "cospi" | "asin"
            | "acos" | "atan" | "atan2" | "sinh" | "cosh" | "tanh" | "asinh" | "acosh" | "atanh" | "erf" | "erfc"
            | "erfinv" | "erfcinv" | "erfcx" | "normcdf" | "normcdfinv" | "lgamma" | "tgamma" | "hypot" | "rhypot"
            | "norm3d" | "rnorm3d" | "copysign" | "fdim" | "fdivide" | "ldexp" | "scalbn" | "remainder"
            | "nextafter" | "j0" | "j1" | "nan" => None,
            _ => return None,
        })
    };
    if let Some((stem, mode)) =
        name.strip_prefix("__").and_then(|name| name.split_once("_r")).filter(|split| split.1.len() == 1)
    {
        let scalar = if stem.starts_with('d') || stem == "fma" { Scalar::F64 } else { Scalar::F32 };
        let formula = match stem.strip_prefix(['f', 'd'])? {
            "add" => Some(Add),
            "sub" => Some(Sub),
            "mul" => Some(Mul),
            "div" => Some(Div),
            "sqrt" => Some(Sqrt),
            "ma" | "maf" => Some(Fma),
            "rcp" | "rsqrt" => None,
            _ => return None,
        };
        return Some(Builtin::Math(Returns::Scalar(scalar), formula.filter(|_| mode == "n")));
    }
    let bare = name.strip_prefix("__").unwrap_or(name);
    let (returns, formula) = formula(bare)
        .map(|found| (Returns::Real, found))
        .or_else(|| Some((Returns::Scalar(Scalar::F32), formula(bare.strip_suffix('f')?)?)))?;
    // The fast intrinsics are approximate.
    Some(Builtin::Math(returns, formula.filter(|&formula| bare == name || formula == Saturate)))
}

/// `__float2int_rd`, `__half22float2`, `__int_as_float` and so on.
fn conversion(name: &str) -> Option<Builtin> {
    use Scalar::*;
    let name = name.strip_prefix("__")?;
    let (stem, mode) =
        name.rsplit_once('_').filter(|split| split.1.len() == 2 && split.1.starts_with('r')).unwrap_or((name, ""));
    let ends =
        |target: &str| stem.strip_suffix(target).is_some_and(|from| from.ends_with('2') || from.ends_with("_as_"));
    let pairs = [("half2", "half2"), ("bfloat162", "nv_bfloat162"), ("float2", "float2")];
    if let Some(pair) = pairs.iter().find(|pair| ends(pair.0)) {
        return Some(Builtin::Math(Returns::Named(pair.1), None));
    }
    let scalars = [
        ("half", F16),
        ("bfloat16", Bf16),
        ("float", F32),
        ("double", F64),
        ("int", I32),
        ("uint", U32),
        ("short", I16),
        ("ushort", U16),
        ("ll", I64),
        ("longlong", I64),
        ("ull", U64),
        ("hiint", I32),
        ("loint", I32),
    ];
    let (target, scalar) = *scalars.iter().find(|row| ends(row.0))?;
    let formula = match mode {
        _ if stem.contains("_as_") => Some(Formula::Bits),
        _ if ["low", "high", "hilo"].iter().any(|part| stem.starts_with(part))
            || matches!(target, "hiint" | "loint") =>
        {
            None
        }
        _ if scalar.is_float() => Some(Formula::Convert),
        "rd" => Some(Formula::Floor),
        "ru" => Some(Formula::Ceil),
        "rz" => Some(Formula::Trunc),
        _ => Some(Formula::Nearest),
    };
    Some(Builtin::Math(Returns::Scalar(scalar), formula))
}

/// Arithmetic on `half`, `bfloat16` and their pairs, and on complex numbers.
fn narrow_math(name: &str) -> Option<Builtin> {
    let is_one_of =
        |stem: Option<&str>, names: &str| stem.is_some_and(|stem| names.split(' ').any(|known| known == stem));
    let operation =
        name.strip_prefix("__h").and_then(|rest| rest.split('_').next()).map(|stem| stem.trim_end_matches('2'));
    let function = name.strip_prefix("h2").or(name.strip_prefix('h'));
    let complex = name.strip_prefix("cuC").map(|stem| stem.trim_end_matches('f'));
    let returns = match () {
        () if is_one_of(operation, "add sub mul div fma neg abs min max")
            || name == "__h2div"
            || name == "__lowhigh2highlow" =>
        {
            Returns::First
        }
        () if is_one_of(operation, "eq ne lt le gt ge isnan isinf") => Returns::Scalar(Scalar::I32),
        () if is_one_of(
            function,
            "exp exp2 exp10 log log2 log10 sqrt rsqrt rcp sin cos tanh floor ceil rint trunc",
        ) =>
        {
            Returns::First
        }
        () if is_one_of(complex, "add sub mul div fma onj") => Returns::First,
        () if is_one_of(complex, "real imag abs") => {
            Returns::Scalar(if name.ends_with('f') { Scalar::F32 } else { Scalar::F64 })
        }
        () if matches!(name, "make_cuComplex" | "make_cuFloatComplex") => Returns::Named("float2"),
        () if name == "make_cuDoubleComplex" => Returns::Named("double2"),
        () if name == "make_bfloat162" => Returns::Named("nv_bfloat162"),
        () => return None,
    };
    Some(Builtin::Math(returns, None))
}
