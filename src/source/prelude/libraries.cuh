// What WMMA, cuRAND, GLM and DirectXMath do to a kernel's arrays.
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
    d = __cudoc_data(__cudoc_multiply_tiles(a, b, c, D::rows, D::columns, A::columns));
}
} }

struct alignas(8) curandStateXORWOW { unsigned words[12]; };
struct alignas(16) curandStatePhilox4_32_10 { unsigned words[16]; };
struct curandStateSobol32 { unsigned words[35]; };
struct curandStateSobol64 { unsigned long words[67]; };
typedef curandStateXORWOW curandState, curandState_t, curandStateXORWOW_t;
typedef curandStatePhilox4_32_10 curandStatePhilox4_32_10_t;
typedef curandStateSobol32 curandStateSobol32_t;
typedef curandStateSobol64 curandStateSobol64_t;
typedef unsigned curandDirectionVectors32_t[32];
typedef unsigned long long curandDirectionVectors64_t[64];
template <class S> void curand_init(size_t seed, size_t sequence, size_t offset, S* state) { *state = __cudoc_data(); }
// A quasi-random generator keeps a copy of its directions, one for each bit.
template <class Word, class S> void curand_init(const Word* directions, size_t offset, S* state) {
    Word seen = 0;
    for (int bit = 0; bit < 8 * sizeof(Word); bit++) seen ^= directions[bit];
    *state = __cudoc_data(seen);
}
template <class S> void skipahead(size_t count, S* state) { *state = __cudoc_data(*state); }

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
__CUDOC_RANDOM(double2, curand_uniform2_double)
__CUDOC_RANDOM(double2, curand_normal2_double)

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

// DirectXMath's storage types, in which kernels share vertices with Direct3D.
namespace DirectX {
#define __CUDOC_DIRECTX(name, T) struct name##2 { T x, y; }; struct name##3 { T x, y, z; }; struct name##4 { T x, y, z, w; };
__CUDOC_DIRECTX(XMFLOAT, float) __CUDOC_DIRECTX(XMINT, int) __CUDOC_DIRECTX(XMUINT, unsigned)
}
