// Where the tree lacks CuTe, the prelude's takes its name, and brings CUTLASS's number types with it.
#define __CUDOC_CUTE cute
#define CUTE_UNROLL
#define CUTE_NO_UNROLL
#define CUTE_HOST __host__
#define CUTE_DEVICE __device__
#define CUTE_HOST_DEVICE __host__ __device__
#define CUTE_STATIC_ASSERT(...)
#define CUTE_STATIC_ASSERT_V(...)
#define CUTE_STATIC_V(value) decltype(value)::value
// The copies here are asynchronous on any architecture, so a program has to be told to wait for them.
#define CUTE_ARCH_CP_ASYNC_SM80_ENABLED
namespace cutlass {
typedef half half_t;
typedef __nv_bfloat16 bfloat16_t;
struct alignas(16) uint128_t { uint64_t low, high; };
constexpr int NumThreadsPerWarp = 32, NumThreadsPerWarpGroup = 128;
template <class T, int N> struct Array : std::array<T, N> { static constexpr int kElements = N; };
template <class To, class From> struct NumericConverter { To operator()(const From& value) const { return To(value); } };
template <class To, class From, int N> struct NumericArrayConverter {
    Array<To, N> operator()(const Array<From, N>& values) const {
        Array<To, N> converted;
        for (int i = 0; i < N; i++) converted.items[i] = To(values.items[i]);
        return converted;
    }
};
template <class T> T fast_tanh(T x) { return __cudoc_data(x); }
}
namespace cute {
using cutlass::half_t; using cutlass::bfloat16_t; using cutlass::uint128_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t;
using std::is_same; using std::is_same_v; using std::conditional_t; using std::true_type; using std::false_type;
using std::array;
}
namespace __cudoc_cute = cute;
