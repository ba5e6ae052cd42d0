// The types of PyTorch that an extension's kernels use. An extension never carries their headers.
namespace at {
typedef __cudoc_f16 Half;
typedef __cudoc_bf16 BFloat16;
template <class T> struct DefaultPtrTraits { typedef T* PtrType; };
template <class T> struct RestrictPtrTraits { typedef T* PtrType; };
template <class T, bool Device = true> using acc_type = std::conditional_t<std::is_integral_v<T>, long, std::conditional_t<sizeof(T) == 8, double, float>>;
template <class T> using opmath_type = std::conditional_t<sizeof(T) == 2 && !std::is_integral_v<T>, float, T>;

// The tensor is taken to be contiguous.
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = long> struct GenericPackedTensorAccessor {
    T* __self;
    Index sizes[N];
    T* data() const { return __self; }
    Index size(int axis) const { return sizes[axis]; }
    Index stride(int axis) const {
        Index product = 1;
        for (int inner = axis + 1; inner < N; inner++) product *= sizes[inner];
        return product;
    }
    decltype(auto) operator[](Index i) const {
        if constexpr (N == 1) return __self[i];
        else {
            GenericPackedTensorAccessor<T, N - 1, Traits, Index> slice;
            slice.__self = __self + i * stride(0);
            for (int axis = 1; axis < N; axis++) slice.sizes[axis - 1] = sizes[axis];
            return slice;
        }
    }
};
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = long>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, long>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = long>
using TensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;
template <class T> using numeric_limits = std::numeric_limits<T>;
template <class T> constexpr T ceil_div(T a, T b) { return (a + b - 1) / b; }
template <class T> constexpr T round_up(T a, T b) { return ceil_div(a, b) * b; }
using thrust::complex;
struct PhiloxCudaState { uint64_t seed, offset, offset_in_graph; bool captured; };

namespace detail {
template <class T, int N> struct Array {
    T data[N];
    T& operator[](int i) const { return ((T*)data)[i]; }
    static constexpr int size() { return N; }
};
}
namespace native { namespace memory {
template <class T, int N> struct alignas(sizeof(T) * N) aligned_vector { T val[N]; };
} }
namespace cuda {
namespace philox {
std::tuple<uint64_t, uint64_t> unpack(PhiloxCudaState state) { return std::tuple<uint64_t, uint64_t>(__cudoc_data(), __cudoc_data()); }
}
namespace detail {
template <class T, class Index> struct TensorInfo { T* data; Index sizes[25], strides[25]; int dims; };
// `Dims` is -1 where only the tensor knows how many axes it has.
template <class T, class Index, int Dims> struct IndexToOffset {
    template <class Info> static Index get(Index linear, const Info& info) {
        Index offset = 0;
        for (int axis = (Dims < 0 ? info.dims : Dims) - 1; axis > 0; axis--) {
            offset += linear % info.sizes[axis] * info.strides[axis];
            linear /= info.sizes[axis];
        }
        return offset + linear * info.strides[0];
    }
};
} }
}
namespace torch { using namespace at; }
namespace c10 { using at::Half; using at::BFloat16; using thrust::complex; }

#define __CUDOC_WARP_SHUFFLE(name, shuffle) \
    template <class T> T name(T value, int lane, int width = 32, unsigned members = ~0u) { return shuffle(members, value, lane, width); }
__CUDOC_WARP_SHUFFLE(WARP_SHFL, __shfl_sync)
__CUDOC_WARP_SHUFFLE(WARP_SHFL_UP, __shfl_up_sync)
__CUDOC_WARP_SHUFFLE(WARP_SHFL_DOWN, __shfl_down_sync)
__CUDOC_WARP_SHUFFLE(WARP_SHFL_XOR, __shfl_xor_sync)
template <class T, class V> void gpuAtomicAddNoReturn(T* total, V value) { atomicAdd(total, T(value)); }
