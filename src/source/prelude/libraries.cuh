// What WMMA, CUB, cuRAND and PyTorch's accessors do to a kernel's arrays. Their private scratch memory is left out.
namespace nvcuda { namespace wmma {
struct matrix_a {};
struct matrix_b {};
struct accumulator {};
struct row_major {};
struct col_major {};
enum layout_t { mem_row_major, mem_col_major };
namespace precision { typedef float tf32; }
float __float_to_tf32(float x) { return __cudoc_data(x); }

template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
    static constexpr int rows = std::is_same_v<Use, matrix_b> ? K : M, columns = std::is_same_v<Use, matrix_a> ? K : N;
    static constexpr bool by_column = std::is_same_v<Layout, col_major>;
    static constexpr int num_elements = std::is_same_v<T, half> && !std::is_same_v<Use, accumulator> ? 16 : rows * columns / 32;
    T x[num_elements];
};

// A tile belongs to the warp as a whole: which lane holds which element is not specified.
template <class F, class T> void load_matrix_sync(F& tile, const T* from, unsigned stride, bool by_column = F::by_column) {
    const int run = by_column ? F::rows : F::columns;
    T seen = 0;
    __cudoc_shared_out(1);
    for (int at = __cudoc_lane(); at < F::rows * F::columns; at += 32) seen += from[at / run * stride + at % run];
    __cudoc_shared_out(0);
    tile = __cudoc_data(seen);
}
template <class T, class F> void store_matrix_sync(T* to, const F& tile, unsigned stride, bool by_column) {
    const int run = by_column ? F::rows : F::columns;
    __cudoc_shared_out(1);
    for (int at = __cudoc_lane(); at < F::rows * F::columns; at += 32) to[at / run * stride + at % run] = __cudoc_data(tile);
    __cudoc_shared_out(0);
}
template <class F, class T> void fill_fragment(F& tile, T value) { tile = __cudoc_data(value); }
template <class D, class A, class B, class C> void mma_sync(D& d, const A& a, const B& b, const C& c, bool saturate = false) {
    d = __cudoc_data(a, b, c);
}
} }

namespace cub {
enum BlockLoadAlgorithm { BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE };
enum BlockStoreAlgorithm { BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE };
enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
struct Sum { template <class T> T operator()(T a, T b) const { return a + b; } };
struct Max { template <class T> T operator()(T a, T b) const { return max(a, b); } };
struct Min { template <class T> T operator()(T a, T b) const { return min(a, b); } };
struct ArgMax {};
struct ArgMin {};
struct NullType {};
template <class K, class V> struct KeyValuePair { K key; V value; };

#define __CUDOC_COLLECTIVE(name) struct TempStorage { char reserved; }; \
    name() { __cudoc_unmodelled_sync(); } name(TempStorage& storage) { __cudoc_unmodelled_sync(); }
#define __CUDOC_REDUCE(name) template <class T, int... Shape> struct name { \
    __CUDOC_COLLECTIVE(name) \
    template <class V, class... A> T Sum(V& value, A... rest) { return __cudoc_data(value); } \
    template <class V, class... A> T Reduce(V& value, A... rest) { return __cudoc_data(value); } };
__CUDOC_REDUCE(BlockReduce)
__CUDOC_REDUCE(WarpReduce)
#define __CUDOC_SCAN_STEP(sum, scan) \
    template <class V, class W> void sum(V& in, W& out) { out = __cudoc_data(in); } \
    template <class V, class W> void sum(V& in, W& out, T& total) { total = __cudoc_data(in), out = __cudoc_data(in); } \
    template <class V, class W, class Op> void scan(V& in, W& out, Op op) { out = __cudoc_data(in); }
#define __CUDOC_SCAN(name) template <class T, int... Shape> struct name { \
    __CUDOC_COLLECTIVE(name) __CUDOC_SCAN_STEP(InclusiveSum, InclusiveScan) __CUDOC_SCAN_STEP(ExclusiveSum, ExclusiveScan) };
__CUDOC_SCAN(BlockScan)
__CUDOC_SCAN(WarpScan)
template <class K, int Threads, int Items, class V = NullType, int... Tuning> struct BlockRadixSort {
    __CUDOC_COLLECTIVE(BlockRadixSort)
    void Sort(K (&keys)[Items], int first = 0, int last = 0) { keys = __cudoc_data(keys); }
    void Sort(K (&keys)[Items], V (&values)[Items], int first = 0, int last = 0) { values = __cudoc_data(keys, values), Sort(keys); }
    template <class... A> void SortDescending(A&... all) { Sort(all...); }
};

// The element that a thread moves between the array and the block, by algorithm.
template <int Threads, int Items, int Algorithm> int __element(int item) {
    int rank = cooperative_groups::thread_block::thread_rank();
    if (Algorithm == BLOCK_LOAD_WARP_TRANSPOSE) return rank / 32 * 32 * Items + item * 32 + rank % 32;
    return Algorithm == BLOCK_LOAD_STRIPED || Algorithm == BLOCK_LOAD_TRANSPOSE ? item * Threads + rank : rank * Items + item;
}
template <class T, int Threads, int Items, int Algorithm = BLOCK_LOAD_DIRECT> struct BlockLoad {
    __CUDOC_COLLECTIVE(BlockLoad)
    template <class U, class... Fill> void Load(const U* from, T (&items)[Items], int valid = Threads * Items, Fill... fill) {
        for (int item = 0; item < Items; item++) {
            int at = __element<Threads, Items, Algorithm>(item);
            items[item] = at < valid ? __cudoc_data(from[at]) : __cudoc_data();
        }
    }
};
template <class T, int Threads, int Items, int Algorithm = BLOCK_STORE_DIRECT> struct BlockStore {
    __CUDOC_COLLECTIVE(BlockStore)
    template <class U> void Store(U* to, T (&items)[Items], int valid = Threads * Items) {
        for (int item = 0; item < Items; item++) {
            int at = __element<Threads, Items, Algorithm>(item);
            if (at < valid) to[at] = __cudoc_data(items[item]);
        }
    }
};
}

struct alignas(8) curandStateXORWOW { unsigned words[12]; };
struct alignas(16) curandStatePhilox4_32_10 { unsigned words[16]; };
struct curandStateSobol32 { unsigned words[35]; };
struct curandStateSobol64 { unsigned long words[67]; };
typedef curandStateXORWOW curandState, curandState_t, curandStateXORWOW_t;
typedef curandStatePhilox4_32_10 curandStatePhilox4_32_10_t;
template <class S> void curand_init(size_t seed, size_t sequence, size_t offset, S* state) { *state = __cudoc_data(); }

#define __CUDOC_RANDOM(T, name) template <class S> T name(S* state) { *state = __cudoc_data(*state); return __cudoc_data(); }
__CUDOC_RANDOM(unsigned, curand)
__CUDOC_RANDOM(uint4, curand4)
__CUDOC_RANDOM(float, curand_uniform)
__CUDOC_RANDOM(float4, curand_uniform4)
__CUDOC_RANDOM(double, curand_uniform_double)
__CUDOC_RANDOM(float, curand_normal)
__CUDOC_RANDOM(float2, curand_normal2)
__CUDOC_RANDOM(float4, curand_normal4)
__CUDOC_RANDOM(double, curand_normal_double)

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
}
namespace torch { using namespace at; }
namespace c10 { using at::Half; using at::BFloat16; }
namespace thrust { using std::pair; using std::make_pair; using std::swap; }

// GLM's vectors and matrices, which trees keep as a submodule. Only their layout matters: their values are data.
namespace glm {
#define __CUDOC_GLM(name, Part, ...) struct name { \
    Part __VA_ARGS__; \
    name() {} \
    template <class... A> name(A... parts) { *this = __cudoc_data(parts...); } \
    Part& operator[](int i) { return ((Part*)this)[i]; } };
__CUDOC_GLM(vec2, float, x, y)
__CUDOC_GLM(vec3, float, x, y, z)
__CUDOC_GLM(vec4, float, x, y, z, w)
__CUDOC_GLM(mat2, vec2, columns[2])
__CUDOC_GLM(mat3, vec3, columns[3])
__CUDOC_GLM(mat4, vec4, columns[4])
#define __CUDOC_GLM_PRODUCT(M, V) \
    V operator*(M a, V b) { return __cudoc_data(a, b); } \
    V operator*(V a, M b) { return __cudoc_data(a, b); }
__CUDOC_GLM_PRODUCT(mat2, vec2)
__CUDOC_GLM_PRODUCT(mat3, vec3)
__CUDOC_GLM_PRODUCT(mat4, vec4)
template <class V> float dot(V a, V b) { return __cudoc_data(a, b); }
template <class V> float length(V a) { return __cudoc_data(a); }
template <class M> float determinant(M a) { return __cudoc_data(a); }
template <class V> V cross(V a, V b) { return __cudoc_data(a, b); }
template <class V> V normalize(V a) { return __cudoc_data(a); }
template <class M> M transpose(M a) { return __cudoc_data(a); }
template <class M> M inverse(M a) { return __cudoc_data(a); }
}
