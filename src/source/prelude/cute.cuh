// CuTe's types and its instructions. The functions that have no body here are worked out in kernel/lower/cute.
#define __CUDOC_NATIVE(name) template <int... I, class... A> auto name(const A&... args)
#define __CUDOC_NATIVE_OF(name) template <class Element = void, class... A> auto name(const A&... args)
#define __CUDOC_FOR_ABC(name, ...) __CUDOC_NATIVE(name##_A) __VA_ARGS__; __CUDOC_NATIVE(name##_B) __VA_ARGS__; __CUDOC_NATIVE(name##_C) __VA_ARGS__
namespace __CUDOC_CUTE {
template <int V> struct C {
    static constexpr int value = V;
    typedef C type;
    typedef int value_type;
    constexpr operator int() const;
    constexpr int operator()() const { return V; }
};
template <int V> using Int = C<V>;
#define __CUDOC_STATIC(op) template <int A, int B> constexpr C<(A op B)> operator op(C<A> a, C<B> b) { return {}; }
__CUDOC_STATIC(+) __CUDOC_STATIC(-) __CUDOC_STATIC(*) __CUDOC_STATIC(/) __CUDOC_STATIC(%) __CUDOC_STATIC(==) __CUDOC_STATIC(!=)
#define __CUDOC_INTS(a, b, c, d) typedef C<a> _##a; typedef C<b> _##b; typedef C<c> _##c; typedef C<d> _##d;
__CUDOC_INTS(0, 1, 2, 3) __CUDOC_INTS(4, 5, 6, 7) __CUDOC_INTS(8, 9, 10, 12) __CUDOC_INTS(16, 24, 32, 40) __CUDOC_INTS(48, 56, 64, 72)
__CUDOC_INTS(80, 96, 112, 128) __CUDOC_INTS(144, 160, 192, 224) __CUDOC_INTS(256, 384, 512, 768) __CUDOC_INTS(1024, 2048, 4096, 8192)
struct Underscore {};
typedef Underscore X;
constexpr Underscore _ = {};

template <class... T> struct tuple {};
#define __CUDOC_PLAIN_TUPLE(each) \
    template <each(__CUDOC_CLASS, __CUDOC_COMMA)> struct tuple<each(__CUDOC_TYPE, __CUDOC_COMMA)> { each(__CUDOC_FIELD, __CUDOC_NOTHING) };
__CUDOC_PLAIN_TUPLE(__CUDOC_UP_TO_1) __CUDOC_PLAIN_TUPLE(__CUDOC_UP_TO_2) __CUDOC_PLAIN_TUPLE(__CUDOC_UP_TO_3) __CUDOC_PLAIN_TUPLE(__CUDOC_UP_TO_4)
__CUDOC_PLAIN_TUPLE(__CUDOC_UP_TO_5) __CUDOC_PLAIN_TUPLE(__CUDOC_UP_TO_6) __CUDOC_PLAIN_TUPLE(__CUDOC_UP_TO_7) __CUDOC_PLAIN_TUPLE(__CUDOC_UP_TO_8)
template <class... T> using Shape = tuple<T...>;
template <class... T> using Stride = tuple<T...>;
template <class... T> using Coord = tuple<T...>;
template <class... T> using Step = tuple<T...>;
template <class... T> using Tile = tuple<T...>;

__CUDOC_NATIVE(make_tuple); __CUDOC_NATIVE(make_shape); __CUDOC_NATIVE(make_stride); __CUDOC_NATIVE(make_coord);
__CUDOC_NATIVE(make_tile); __CUDOC_NATIVE(make_step); __CUDOC_NATIVE(get); __CUDOC_NATIVE(select); __CUDOC_NATIVE(take);
__CUDOC_NATIVE(group); __CUDOC_NATIVE(group_modes); __CUDOC_NATIVE(flatten); __CUDOC_NATIVE(append); __CUDOC_NATIVE(prepend);
__CUDOC_NATIVE(shape); __CUDOC_NATIVE(stride); __CUDOC_NATIVE(layout); __CUDOC_NATIVE(size); __CUDOC_NATIVE(cosize); __CUDOC_NATIVE(rank);
__CUDOC_NATIVE(product); __CUDOC_NATIVE(product_each); __CUDOC_NATIVE(ceil_div); __CUDOC_NATIVE(elem_less);
__CUDOC_NATIVE(make_layout); __CUDOC_NATIVE(make_ordered_layout); __CUDOC_NATIVE(make_layout_like); __CUDOC_NATIVE(get_nonswizzle_portion);
__CUDOC_NATIVE(coalesce); __CUDOC_NATIVE(filter); __CUDOC_NATIVE(filter_zeros); __CUDOC_NATIVE(composition); __CUDOC_NATIVE(complement);
__CUDOC_NATIVE(right_inverse); __CUDOC_NATIVE(left_inverse); __CUDOC_NATIVE(tile_to_shape);
__CUDOC_NATIVE(logical_divide); __CUDOC_NATIVE(zipped_divide); __CUDOC_NATIVE(tiled_divide); __CUDOC_NATIVE(flat_divide);
__CUDOC_NATIVE(logical_product); __CUDOC_NATIVE(zipped_product); __CUDOC_NATIVE(tiled_product); __CUDOC_NATIVE(flat_product);
__CUDOC_NATIVE(blocked_product); __CUDOC_NATIVE(raked_product);
__CUDOC_NATIVE_OF(make_tensor); __CUDOC_NATIVE_OF(make_tensor_like); __CUDOC_NATIVE_OF(make_fragment_like); __CUDOC_NATIVE_OF(recast);
__CUDOC_NATIVE(make_identity_tensor); __CUDOC_NATIVE(local_tile); __CUDOC_NATIVE(local_partition); __CUDOC_NATIVE(domain_offset);
__CUDOC_NATIVE(make_tiled_copy_impl);
__CUDOC_NATIVE(make_tiled_copy); __CUDOC_FOR_ABC(make_tiled_copy); __CUDOC_NATIVE(make_tiled_mma); __CUDOC_NATIVE(tile_size);
__CUDOC_NATIVE(partition_fragment_C); __CUDOC_NATIVE(copy); __CUDOC_NATIVE(copy_aligned); __CUDOC_NATIVE(copy_if); __CUDOC_NATIVE(gemm);

template <int Bytes> struct alignas(Bytes) __bytes { unsigned char all[Bytes]; };
template <int Bytes> using uint_byte_t = __bytes<Bytes>;
template <int Bits> using uint_bit_t = __bytes<Bits / 8>;
struct LayoutLeft {};
struct LayoutRight {};
typedef LayoutLeft GenColMajor;
typedef LayoutRight GenRowMajor;
template <class T> constexpr int rank_v = decltype(rank(std::declval<T>()))::value;
template <class T> constexpr int size_v = decltype(size(std::declval<T>()))::value;
template <class T> constexpr int cosize_v = decltype(cosize(std::declval<T>()))::value;
__CUDOC_NATIVE(__is_static); __CUDOC_NATIVE(congruent);
template <class T> struct is_static { static constexpr bool value = decltype(__is_static(std::declval<T>()))::value; };
template <class T> constexpr bool is_static_v = is_static<T>::value;
// CuTe's own would answer wrongly for the pointers here, so these have no answer.
template <class T, class = void> struct is_gmem;
template <class T, class = void> struct is_smem;
template <class T, class = void> struct is_rmem;
#define __CUDOC_MAPPING(Modes) \
    static constexpr int rank = rank_v<Modes>; \
    __CUDOC_NATIVE(operator()) const; __CUDOC_NATIVE(shape) const; __CUDOC_NATIVE(stride) const; __CUDOC_NATIVE(layout) const; \
    __CUDOC_NATIVE(compose) const; __CUDOC_NATIVE(with_shape) const;
__CUDOC_NATIVE(__strides);
template <class S, class D = decltype(__strides(std::declval<S>()))> struct Layout {
    S __shape;
    D __stride;
    __CUDOC_MAPPING(S)
    __CUDOC_NATIVE(get_flat_coord) const;
};
template <class T, int Axis> struct ScaledBasis { T __self; };
template <int Bits, int Base, int Shift = Bits> struct Swizzle { __CUDOC_NATIVE(operator()) const; };
template <class Outer, class Offset, class Inner> struct ComposedLayout {
    Outer __outer;
    Offset __offset;
    Inner __inner;
    __CUDOC_MAPPING(Inner)
};

// A pointer into global or shared memory. A bare one is taken to lead to registers.
template <class T> struct __memory_ptr {
    T* __self;
    T* get() const { return __self; }
    T& operator*() const { return *__self; }
    template <class I> T& operator[](I i) const { return __self[i]; }
    template <class I> __memory_ptr operator+(I i) const { return {__self + i}; }
};
#define __CUDOC_MARK(name) \
    template <class T> __memory_ptr<T> name(T* raw) { return {raw}; } \
    template <class T> __memory_ptr<T> name(__memory_ptr<T> marked) { return marked; } \
    template <class T> __memory_ptr<T> name(std::type_identity_t<const void>* raw, int = 0) { return {(T*)raw}; }
__CUDOC_MARK(make_gmem_ptr)
__CUDOC_MARK(make_smem_ptr)
template <class T> T* make_rmem_ptr(T* raw) { return raw; }
template <class T> T* make_rmem_ptr(std::type_identity_t<const void>* raw, int = 0) { return (T*)raw; }
template <class T> T* raw_pointer_cast(T* raw) { return raw; }
template <class T> T* raw_pointer_cast(__memory_ptr<T> marked) { return marked.get(); }
unsigned cast_smem_ptr_to_uint(const void* raw) { return __cvta_generic_to_shared(raw); }
template <class T, int N> struct alignas(N * sizeof(T) % 16 == 0 ? 16 : alignof(T)) ArrayEngine {
    typedef T value_type;
    T __self[N];
    T* begin() const { return (T*)__self; }
};
template <class T, size_t N, size_t Alignment = 16> struct alignas(Alignment) array_aligned : std::array<T, N> {};
template <class P> struct ViewEngine {
    using value_type = std::remove_cvref_t<decltype(*std::declval<P>())>;
    P __self;
};
template <class Engine, class L> struct Tensor {
    Engine __self;
    L __layout;
    typedef L layout_type;
    typedef typename Engine::value_type value_type;
    __CUDOC_MAPPING(L)
    __CUDOC_NATIVE(operator[]) const; __CUDOC_NATIVE(data) const; __CUDOC_NATIVE(size) const;
};
template <class T, class V> void fill(const T& tensor, V value) { for (int i = 0; i < size(tensor); i++) tensor(i) = value; }
template <class T> void clear(const T& tensor) { fill(tensor, typename T::value_type()); }
template <class A, class X, class B, class Y> void axpby(A alpha, const X& x, B beta, const Y& y) {
    for (int i = 0; i < size(x); i++) {
        if (beta == 0) y(i) = alpha * x(i);
        else y(i) = alpha * x(i) + beta * y(i);
    }
}
bool thread0() { return cooperative_groups::grid_group::thread_rank() == 0; }
bool block0() { return cooperative_groups::grid_group::block_rank() == 0; }
template <class... A> void print(const A&... args) {}
void cp_async_fence() { __pipeline_commit(); }
template <int N> void cp_async_wait() {
    if (N == 0) __pipeline_commit();
    __pipeline_wait_prior(N);
}

// A copy's layouts lead from a thread and one of its bits to a bit of all that is moved. `__way` says how it moves.
#define __CUDOC_COPY(way, From, To, Reference) \
    typedef C<way> __way; \
    typedef From SrcLayout; \
    typedef To DstLayout; \
    typedef Reference RefLayout; \
    typedef Layout<decltype(size<0>(From()))> ThrID;
template <class T, int Way> struct __by_one_thread {
    typedef Layout<Shape<_1, C<8 * sizeof(T)>>> __bits;
    __CUDOC_COPY(Way, __bits, __bits, __bits)
};
template <class S, class D = S> struct UniversalCopy : __by_one_thread<S, 0> {};
template <int Bits = 128> struct AutoVectorizingCopyWithAssumedAlignment {
    typedef Layout<Shape<_1, _1>, Stride<_0, _0>> __any;
    typedef C<Bits / 8> __alignment;
    __CUDOC_COPY(1, __any, __any, __any)
};
typedef AutoVectorizingCopyWithAssumedAlignment<128> AutoVectorizingCopy;
typedef AutoVectorizingCopyWithAssumedAlignment<8> DefaultCopy;
template <class S, class D = S> struct SM80_CP_ASYNC_CACHEALWAYS : __by_one_thread<S, 2> {};
template <class S, class D = S> struct SM80_CP_ASYNC_CACHEGLOBAL : __by_one_thread<S, 2> {};
template <class S, class D = S> struct SM80_CP_ASYNC_CACHEALWAYS_ZFILL : __by_one_thread<S, 3> {};
template <class S, class D = S> struct SM80_CP_ASYNC_CACHEGLOBAL_ZFILL : __by_one_thread<S, 3> {};
#define __CUDOC_MATRICES(count, name, transposed_name) \
    typedef Layout<Shape<Shape<C<8 * count>, C<4 / count>>, _128>, Stride<Stride<_128, _0>, _1>> __rows##count; \
    typedef Layout<Shape<_32, Shape<_32, C<count>>>, Stride<_32, Stride<_1, _1024>>> __along##count; \
    typedef Layout<Shape<Shape<_4, _8>, Shape<_16, _2, C<count>>>, Stride<Stride<_256, _16>, Stride<_1, _128, _1024>>> __across##count; \
    struct SM75_##name##_LDSM_N { __CUDOC_COPY(4, __rows##count, __along##count, __along##count) }; \
    struct SM75_##transposed_name##_LDSM_T { __CUDOC_COPY(5, __rows##count, __across##count, __across##count) }; \
    struct SM90_##name##_STSM_N { __CUDOC_COPY(6, __along##count, __rows##count, __along##count) }; \
    struct SM90_##transposed_name##_STSM_T { __CUDOC_COPY(6, __across##count, __rows##count, __across##count) };
__CUDOC_MATRICES(1, U32x1, U16x2)
__CUDOC_MATRICES(2, U32x2, U16x4)
__CUDOC_MATRICES(4, U32x4, U16x8)
template <class Op> struct Copy_Traits : Op {};
template <class Op, class T> struct Copy_Atom : Op { typedef T ValType; };
template <class Copy, class Index> struct ThrCopy : Copy {
    Index __rank;
    __CUDOC_NATIVE(partition_S) const; __CUDOC_NATIVE(partition_D) const; __CUDOC_NATIVE(retile_S) const; __CUDOC_NATIVE(retile_D) const;
};
#define __CUDOC_SLICES(Slice, Whole) \
    template <class Index> static Slice<Whole, Index> get_slice(Index thread) { \
        Slice<Whole, Index> slice; \
        return slice.__rank = thread, slice; \
    } \
    template <class Index> static Slice<Whole, Index> get_thread_slice(Index thread) { return get_slice(thread); }
template <class Atom, class Dealt, class Tiler> struct TiledCopy : Atom {
    typedef Dealt TiledLayout_TV;
    typedef Tiler Tiler_MN;
    __CUDOC_SLICES(ThrCopy, TiledCopy)
};

// An MMA's layouts lead from a thread and one of its values to an element of a column-major matrix; B is N × K.
template <class D, class A = D, class B = A, class S = D> struct UniversalFMA {
    typedef A ValTypeA;
    typedef B ValTypeB;
    typedef S ValTypeC;
    typedef Shape<_1, _1, _1> Shape_MNK;
    typedef Layout<_1> ThrID;
    typedef Layout<Shape<_1, _1>> ALayout, BLayout, CLayout;
};
// Each quad of lanes has a row, and its lanes take turns along that with `Packed` elements each.
template <int Rows, int Packed, class Values, class Steps> using __quads = Layout<Shape<Shape<_4, _8>, Values>, Stride<Stride<C<Rows * Packed>, _1>, Steps>>;
template <int K, class Factor, class Sum> struct __warp_mma {
    static constexpr int __packed = 4 / sizeof(Factor), __turns = K / (4 * __packed);
    typedef Factor ValTypeA, ValTypeB;
    typedef Sum ValTypeC;
    typedef Shape<_16, _8, C<K>> Shape_MNK;
    typedef Layout<_32> ThrID;
    using ALayout = std::conditional_t<__turns == 1, __quads<16, __packed, Shape<C<__packed>, _2>, Stride<_16, _8>>,
        __quads<16, __packed, Shape<C<__packed>, _2, _2>, Stride<_16, _8, C<64 * __packed>>>>;
    using BLayout = std::conditional_t<__turns == 1, __quads<8, __packed, C<__packed>, _8>,
        __quads<8, __packed, Shape<C<__packed>, _2>, Stride<_8, C<32 * __packed>>>>;
    using CLayout = __quads<16, 2, Shape<_2, _2>, Stride<_16, _8>>;
};
#define __CUDOC_HALVES(k) \
    struct SM80_16x8x##k##_F16F16F16F16_TN : __warp_mma<k, half_t, half_t> {}; \
    struct SM80_16x8x##k##_F32F16F16F32_TN : __warp_mma<k, half_t, float> {}; \
    struct SM80_16x8x##k##_F32BF16BF16F32_TN : __warp_mma<k, bfloat16_t, float> {};
__CUDOC_HALVES(8)
__CUDOC_HALVES(16)
struct SM75_16x8x8_F32F16F16F32_TN : __warp_mma<8, half_t, float> {};
struct SM80_16x8x16_S32S8S8S32_TN : __warp_mma<16, int8_t, int> {};
struct SM80_16x8x32_S32S8S8S32_TN : __warp_mma<32, int8_t, int> {};
template <class Op> struct MMA_Traits : Op {};
template <class Op> struct MMA_Atom : Op {};
template <class Mma, class Index> struct ThrMMA : Mma {
    Index __rank;
    __CUDOC_FOR_ABC(partition, const);
    __CUDOC_FOR_ABC(partition_fragment, const);
};
template <class Atom, class Copies, class Permutations = Tile<X, X, X>> struct TiledMMA : Atom {
    typedef Copies AtomLayoutMNK;
    typedef Permutations PermutationMNK;
    typedef typename Atom::Shape_MNK AtomShape_MNK;
    __CUDOC_SLICES(ThrMMA, TiledMMA)
    __CUDOC_FOR_ABC(make_fragment, const);
    __CUDOC_NATIVE(tile_size_mnk) const;
    __CUDOC_NATIVE(get_layoutA_TV) const; __CUDOC_NATIVE(get_layoutB_TV) const; __CUDOC_NATIVE(get_layoutC_TV) const;
};
}
