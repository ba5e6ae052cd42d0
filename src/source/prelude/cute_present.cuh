// Where the tree has CuTe, the call graph keeps to that. Only traces take the prelude's in its place.
#define __CUDOC_CUTE __cudoc_cute
namespace __cudoc_cute { using cutlass::half_t; using cutlass::bfloat16_t; }
