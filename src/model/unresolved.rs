//! The calls that lead to no function of the tree, and that are not known to leave the GPU alone.

use std::sync::LazyLock;

use ustr::{Ustr, UstrSet};

use super::{Builtin, ItemId, Library};
use crate::syntax::{Expr, ExprKind};

/// A call that the graph has no edge for.
#[derive(Clone, Copy)]
pub struct Unresolved<'a> {
    pub from: ItemId,
    pub expr: &'a Expr,
    pub cause: Cause,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    /// The tree does not define the callee.
    Absent,
    /// The same, and it is handed this kernel.
    AbsentLauncher(ItemId),
    /// The callee is a value: a pointer to a function, or an object of an unknown class.
    Indirect,
}

/// The namespaces whose functions run on the host alone.
const HOST_NAMESPACES: [&str; 5] = ["std", "boost", "fmt", "py", "pybind11"];

/// The functions of C, POSIX and the standard containers, and the methods of tensors that start no work.
const HOST_FUNCTIONS: &str = "printf fprintf sprintf snprintf vprintf vfprintf vsnprintf puts fputs putchar fputc perror \
    scanf fscanf sscanf fgets fgetc getchar fopen fclose fread fwrite fseek ftell fflush feof ferror rewind open close read \
    write mmap munmap stat access malloc calloc realloc free aligned_alloc posix_memalign alloca memcmp memmove strlen \
    strcmp strncmp strcasecmp strncasecmp strcpy strncpy strcat strchr strrchr strstr strdup strtok strtol strtod strtoul \
    atoi atol atof tolower toupper isdigit isspace rand srand random drand48 qsort getenv setenv time clock clock_gettime \
    gettimeofday sleep usleep exit abort assert va_start va_end \
    size length empty capacity reserve resize clear push_back emplace_back pop_back push pop insert emplace erase find \
    count at front back top begin end data get reset release swap c_str str substr append compare lock unlock join \
    value has_value value_or what \
    data_ptr mutable_data_ptr const_data_ptr sizes stride strides dim ndimension numel nbytes element_size itemsize \
    options dtype type scalar_type device get_device index layout defined is_cuda is_cpu is_contiguous view view_as \
    is_floating_point is_non_overlapping_and_dense is_pinned is_sparse storage_offset suggest_memory_format \
    transpose transpose_ t permute squeeze unsqueeze expand expand_as narrow select slice detach requires_grad \
    empty_like empty_strided TensorOptions stream getCurrentCUDAStream getCurrentCUDABlasHandle \
    getCurrentDeviceProperties device_of";

/// The words in the names of macros that only check, log or run the code that they are handed.
const MACRO_WORDS: [&str; 8] = ["CHECK", "ASSERT", "ENFORCE", "ERROR", "WARN", "LOG", "DISPATCH", "NVTX"];

/// Whether a callee that the tree does not define is known to start no work, or is one of NVIDIA's, which have a table.
pub(super) fn is_understood(callee: &Expr) -> bool {
    static ON_HOST: LazyLock<UstrSet> = LazyLock::new(|| HOST_FUNCTIONS.split(' ').map(Ustr::from).collect());
    let name = match &callee.kind {
        ExprKind::Member { name, .. } => name.name,
        ExprKind::Name(path) => {
            let is_known = |namespace: &str| HOST_NAMESPACES.contains(&namespace) || Library::of(namespace).is_some();
            if path.qualifiers.iter().any(|namespace| is_known(&namespace.name)) {
                return true;
            }
            path.last.name
        }
        _ => return false,
    };
    let is_macro = !name.contains(char::is_lowercase);
    ON_HOST.contains(&name)
        || Builtin::named(&name).is_some()
        || Library::of(&name).is_some()
        || is_macro && MACRO_WORDS.iter().any(|word| name.contains(word))
}
