// The built-in types of CUDA, with the sizes and alignments of its programming guide.
typedef signed char int8_t, int_least8_t, int_fast8_t;
typedef unsigned char uint8_t, uint_least8_t, uint_fast8_t, u_int8_t, u_char, uchar;
typedef short int16_t, int_least16_t;
typedef unsigned short uint16_t, ushort, uint_least16_t, u_int16_t;
typedef int int32_t, int_least32_t, cudaError_t;
typedef unsigned uint32_t, uint_least32_t, uint, u_int32_t;
typedef long int64_t, ssize_t, ptrdiff_t, intptr_t, intmax_t, off_t, clock_t, int_least64_t, int_fast16_t, int_fast32_t, int_fast64_t;
typedef unsigned long uint64_t, size_t, uintptr_t, ulong, uintmax_t, u_int64_t, uint_least64_t, uint_fast16_t, uint_fast32_t, uint_fast64_t;
typedef unsigned long long CUdeviceptr;
// Arithmetic on 128 bits is not computed.
struct alignas(16) __int128_t { unsigned long __low, __high;  };
struct alignas(16) __uint128_t { unsigned long __low, __high;  };
typedef __cudoc_f16 half, __half, __nv_half, nv_half, _Float16;
typedef __cudoc_bf16 __nv_bfloat16, nv_bfloat16, __hip_bfloat16;
typedef __cudoc_f8 __nv_fp8_e4m3;
typedef __cudoc_f8_e5m2 __nv_fp8_e5m2;
typedef __cudoc_f8_e8m0 __nv_fp8_e8m0;
typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
typedef unsigned long long cudaGraphConditionalHandle;
typedef void *cudaStream_t, *hipStream_t, *cudaEvent_t;
struct __half_raw { unsigned short x; operator half() const { return __cudoc_data(x); } };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
__half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t bits, __nv_fp8_interpretation_t format) { return __cudoc_data(bits); }
struct __nv_bfloat16_raw { unsigned short x; };

#define __CUDOC_VECTORS(T, name, align2, align4) \
    struct name##1 { T x; }; \
    struct alignas(align2) name##2 { T x, y; }; \
    struct name##3 { T x, y, z; }; \
    struct alignas(align4) name##4 { T x, y, z, w; }; \
    name##1 make_##name##1(T x) { return {x}; } \
    name##2 make_##name##2(T x, T y) { return {x, y}; } \
    name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
    name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
__CUDOC_VECTORS(signed char, char, 2, 4)
__CUDOC_VECTORS(unsigned char, uchar, 2, 4)
__CUDOC_VECTORS(short, short, 4, 8)
__CUDOC_VECTORS(unsigned short, ushort, 4, 8)
__CUDOC_VECTORS(int, int, 8, 16)
__CUDOC_VECTORS(unsigned, uint, 8, 16)
__CUDOC_VECTORS(long, long, 16, 16)
__CUDOC_VECTORS(unsigned long, ulong, 16, 16)
__CUDOC_VECTORS(long long, longlong, 16, 16)
__CUDOC_VECTORS(unsigned long long, ulonglong, 16, 16)
__CUDOC_VECTORS(float, float, 8, 16)
__CUDOC_VECTORS(double, double, 16, 16)
typedef float2 cuComplex, cuFloatComplex, cufftComplex;
typedef double2 cuDoubleComplex, cufftDoubleComplex;
typedef float cufftReal;
typedef double cufftDoubleReal;

struct alignas(4) __half2 { half x, y; };
struct alignas(4) __nv_bfloat162 { __nv_bfloat16 x, y; };
typedef __half2 half2;
typedef __nv_bfloat162 nv_bfloat162;
struct alignas(4) __half2_raw { unsigned short x, y; operator half2() const { return __cudoc_data(x, y); } };
struct alignas(4) __nv_bfloat162_raw { unsigned short x, y; operator nv_bfloat162() const { return __cudoc_data(x, y); } };
#define __CUDOC_FP8_VECTOR(name, Storage) struct name { \
    Storage __x; \
    name() = default; \
    template <class... V> explicit name(V... from) : __x(__cudoc_data(from...)) {} \
    template <class V> explicit operator V() const { return __cudoc_data(__x); } };
__CUDOC_FP8_VECTOR(__nv_fp8x2_e4m3, __nv_fp8x2_storage_t)
__CUDOC_FP8_VECTOR(__nv_fp8x2_e5m2, __nv_fp8x2_storage_t)
__CUDOC_FP8_VECTOR(__nv_fp8x4_e4m3, __nv_fp8x4_storage_t)
__CUDOC_FP8_VECTOR(__nv_fp8x4_e5m2, __nv_fp8x4_storage_t)
half2 make_half2(half x, half y) { return {x, y}; }

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    operator uint3() const { return {x, y, z}; }
};
constexpr int warpSize = 32;
#define CLOCKS_PER_SEC 1000000L
clock_t clock() { return __cudoc_data(); }
long long clock64() { return __cudoc_data(); }
unsigned __activemask() { return __cudoc_data(); }

constexpr cudaError_t cudaSuccess = 0;
struct cudaPitchedPtr { void* ptr; size_t pitch, xsize, ysize; };
struct cudaExtent { size_t width, height, depth; };
struct cudaLaunchConfig_t { dim3 gridDim, blockDim; size_t dynamicSmemBytes; cudaStream_t stream; };

// A texture or a surface stands for an array, as a pointer does.
struct __cudoc_texture { char texel; };
typedef __cudoc_texture *cudaTextureObject_t, *cudaSurfaceObject_t, *CUtexObject, *CUsurfObject;
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };
enum cudaRoundMode { cudaRoundNearest, cudaRoundZero, cudaRoundPosInf, cudaRoundMinInf };
template <class T, int Dimensions = 1, int Mode = 0> struct texture { T texel; };

// Which texels a fetch reads depends on the texture's extents and filtering, which only the host knows.
#define __CUDOC_FETCH(name) \
    template <class T, class... A> T name(cudaTextureObject_t t, A... at) { return ((const T*)t)[__cudoc_sampled()]; } \
    template <class T, int D, int M, class... A> T name(texture<T, D, M>& t, A... at) { return (&t.texel)[__cudoc_sampled()]; } \
    template <class T, class... A> void name(T* into, cudaTextureObject_t t, A... at) { *into = name<T>(t, at...); }
__CUDOC_FETCH(tex1D)
// A figure can still show the coordinates of a fetch from an image.
template <class T, class... A> T tex2D(cudaTextureObject_t t, float x, float y, A... more) { return ((const T*)t)[__cudoc_sampled(x, y)]; }
template <class T, int D, int M> T tex2D(texture<T, D, M>& t, float x, float y) { return (&t.texel)[__cudoc_sampled(x, y)]; }
template <class T, class... A> void tex2D(T* into, cudaTextureObject_t t, A... at) { *into = tex2D<T>(t, at...); }
__CUDOC_FETCH(tex3D)
__CUDOC_FETCH(tex1DLod)
__CUDOC_FETCH(tex2DLod)
__CUDOC_FETCH(tex3DLod)
__CUDOC_FETCH(tex2DGrad)
__CUDOC_FETCH(tex2Dgather)
__CUDOC_FETCH(tex1DLayered)
__CUDOC_FETCH(tex2DLayered)
__CUDOC_FETCH(texCubemap)
// A surface's columns are counted in bytes.
template <class T, class... A> T surf2Dread(cudaSurfaceObject_t s, int x, int y, A... mode) { return ((const T*)s)[__cudoc_sampled(float(x / (int)sizeof(T)), float(y))]; }
template <class T, class... A> void surf2Dread(T* into, cudaSurfaceObject_t s, A... at) { *into = surf2Dread<T>(s, at...); }
__CUDOC_FETCH(surf3Dread)
__CUDOC_FETCH(surf2DLayeredread)
#define __CUDOC_STORE(name) \
    template <class T, class... A> void name(T value, cudaSurfaceObject_t s, A... at) { ((T*)s)[__cudoc_sampled()] = value; }
template <class T, class... A> void surf2Dwrite(T value, cudaSurfaceObject_t s, int x, int y, A... mode) { ((T*)s)[__cudoc_sampled(float(x / (int)sizeof(T)), float(y))] = value; }
__CUDOC_STORE(surf3Dwrite)
__CUDOC_STORE(surf2DLayeredwrite)
template <class T> T tex1Dfetch(cudaTextureObject_t t, int i) { return ((const T*)t)[i]; }
template <class T, int D, int M> T tex1Dfetch(texture<T, D, M>& t, int i) { return (&t.texel)[i]; }
template <class T> T surf1Dread(cudaSurfaceObject_t s, int byte, int mode = 0) { return *(T*)((char*)s + byte); }
template <class T> void surf1Dwrite(T value, cudaSurfaceObject_t s, int byte, int mode = 0) { *(T*)((char*)s + byte) = value; }

template <class T> void __pipeline_memcpy_async(T* to, const void* from, size_t bytes, size_t zeros = 0) {
    __cudoc_async_copy(to, from, bytes, bytes - zeros);
}
template <class T> void sincos(T x, T* sine, T* cosine) { *sine = sin(x), *cosine = cos(x); }
void sincosf(float x, float* sine, float* cosine) { sincos(x, sine, cosine); }
void __sincosf(float x, float* sine, float* cosine) { sincos(x, sine, cosine); }
void sincospif(float x, float* sine, float* cosine) { *sine = sinpif(x), *cosine = cospif(x); }
void sincospi(double x, double* sine, double* cosine) { *sine = sinpi(x), *cosine = cospi(x); }
float frexpf(float x, int* exponent) { int power = x == 0 ? 0 : ilogbf(x) + 1; return *exponent = power, ldexpf(x, -power); }
double frexp(double x, int* exponent) { int power = x == 0 ? 0 : ilogb(x) + 1; return *exponent = power, ldexp(x, -power); }
float modff(float x, float* whole) { return x - (*whole = truncf(x)); }
float modf(float x, float* whole) { return modff(x, whole); }
double modf(double x, double* whole) { return x - (*whole = trunc(x)); }

