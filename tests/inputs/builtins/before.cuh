#include <cfloat>
#include <climits>
#include <cstdint>
#include <type_traits>
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#define H __half()
#define H2 __half2()
__align__(16) struct Before { float x; };
typedef __align__(16) struct { float x; } Typedefed;
struct Holder { char c; Typedefed t; };
// Tells types apart by a number.
template <class T> constexpr int kind = sizeof(T) + 100 * std::is_unsigned_v<T> + 200 * std::is_floating_point_v<T> + 400 * std::is_class_v<T>
    + 800 * (std::is_same_v<T, long long> || std::is_same_v<T, unsigned long long>);
