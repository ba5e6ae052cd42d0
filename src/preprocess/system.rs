//! What the compiler and the toolkit bring: the answers to `__has_include` and its kin.

const C: &str = "assert complex ctype errno fenv float inttypes limits locale math setjmp signal stdalign stdarg stdbool \
    stddef stdint stdio stdlib string tgmath time uchar wchar wctype";
const CXX: &str = "algorithm any array atomic barrier bit bitset charconv chrono codecvt compare complex concepts \
    condition_variable coroutine deque exception execution filesystem forward_list fstream functional future \
    initializer_list iomanip ios iosfwd iostream istream iterator latch limits list locale map memory memory_resource \
    mutex new numbers numeric optional ostream queue random ranges ratio regex scoped_allocator semaphore set \
    shared_mutex source_location span sstream stack stdexcept stop_token streambuf string string_view system_error \
    thread tuple type_traits typeindex typeinfo unordered_map unordered_set utility valarray variant vector version \
    nvfunctional";
const LINUX: &str = "alloca byteswap cxxabi dirent dlfcn emmintrin endian execinfo fcntl features getopt glob immintrin \
    libgen malloc memory netdb omp poll pthread sched semaphore strings termios unistd x86intrin xmmintrin arpa/inet \
    netinet/in sys/ioctl sys/mman sys/resource sys/socket sys/stat sys/time sys/types sys/wait";
const TOOLKIT: &str = "builtin_types cooperative_groups cuComplex cublas cublasLt cublasXt cublas_api cublas_v2 cuda \
    cuda_awbarrier cuda_bf16 cuda_device_runtime_api cuda_fp16 cuda_fp8 cuda_gl_interop cuda_occupancy cuda_pipeline \
    cuda_pipeline_primitives cuda_profiler_api cuda_runtime cuda_runtime_api cudaTypedefs cufft cufftXt curand \
    curand_kernel cusolverDn cusolverSp cusparse cusparse_v2 device_atomic_functions device_functions \
    device_launch_parameters driver_functions driver_types library_types math_constants mma npp nvToolsExt nvjpeg nvml \
    nvrtc vector_functions vector_types";
/// The toolkit's libraries that have a folder. Projects often carry their own copy.
const TOOLKIT_FOLDERS: [&str; 6] = ["cooperative_groups/", "cub/", "cuda/", "nv/", "nvtx3/", "thrust/"];
/// Headers of other systems, which are no more the tree's for being absent.
const ELSEWHERE: [&str; 2] = ["io.h", "windows.h"];

const STANDARD_ATTRIBUTES: [(&str, u64); 8] = [
    ("deprecated", 201309),
    ("fallthrough", 201603),
    ("likely", 201803),
    ("maybe_unused", 201603),
    ("no_unique_address", 201803),
    ("nodiscard", 201907),
    ("noreturn", 200809),
    ("unlikely", 201803),
];
const GNU_ATTRIBUTES: &str = "aligned always_inline cold const constructor destructor flatten format hot malloc may_alias \
    noinline nonnull packed pure section unused used vector_size visibility warn_unused_result weak";
const BUILTINS: &str = "add_overflow assume_aligned bit_cast bswap16 bswap32 bswap64 clz clzl clzll constant_p ctz ctzl \
    ctzll expect ffs is_constant_evaluated memcpy memset mul_overflow popcount popcountl popcountll prefetch \
    sub_overflow trap unreachable";

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|entry| entry == name)
}

fn is_single_header(name: &str) -> bool {
    match name.strip_suffix(".h") {
        Some(stem) => [C, LINUX, TOOLKIT].iter().any(|list| lists(list, stem)),
        None => lists(CXX, name) || name.strip_prefix('c').is_some_and(|stem| lists(C, stem)),
    }
}

/// Whether the compiler would find `<name>` with no `-I`.
pub(super) fn has_header(name: &str) -> bool {
    is_single_header(name) || TOOLKIT_FOLDERS.iter().any(|folder| name.starts_with(folder))
}

/// Whether `<name>` means the system's header, even where the tree has a namesake.
pub(super) fn owns_header(name: &str) -> bool {
    is_single_header(name) || ELSEWHERE.contains(&name)
}

/// The value of `__has_attribute(name)` and of `__has_cpp_attribute(name)`.
pub(super) fn attribute(name: &str) -> u64 {
    let name = name.trim_start_matches("gnu::").trim_matches('_');
    let standard = STANDARD_ATTRIBUTES.iter().find(|(known, _)| *known == name);
    standard.map_or(lists(GNU_ATTRIBUTES, name).into(), |(_, date)| *date)
}

pub(super) fn has_builtin(name: &str) -> bool {
    name.strip_prefix("__builtin_").is_some_and(|name| lists(BUILTINS, name))
}
