// The part of the standard library that kernels use.
namespace std {
using ::int8_t; using ::uint8_t; using ::int16_t; using ::uint16_t; using ::int32_t; using ::uint32_t;
using ::int64_t; using ::uint64_t; using ::size_t; using ::ptrdiff_t; using ::intptr_t; using ::uintptr_t;
typedef void* nullptr_t;
enum class byte : unsigned char {};

template <class T, T V> struct integral_constant {
    static constexpr T value = V;
    typedef T value_type;
    typedef integral_constant type;
    constexpr operator T() const { return V; }
    constexpr T operator()() const { return V; }
};
template <bool V> using bool_constant = integral_constant<bool, V>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;

template <class A, class B> struct is_same : false_type {};
template <class A> struct is_same<A, A> : true_type {};
template <class A, class B> constexpr bool is_same_v = is_same<A, B>::value;
template <bool C, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { typedef T type; };
template <bool C, class T = void> using enable_if_t = typename enable_if<C, T>::type;
template <bool C, class A, class B> struct conditional { typedef B type; };
template <class A, class B> struct conditional<true, A, B> { typedef A type; };
template <bool C, class A, class B> using conditional_t = typename conditional<C, A, B>::type;
template <class... T> using void_t = void;
template <class T> T&& declval();

#define __CUDOC_TEST(name, ...) \
    template <class T> struct name : bool_constant<(__VA_ARGS__)> {}; \
    template <class T> constexpr bool name##_v = name<T>::value;
template <class T, class... U> constexpr bool __is_one_of = (is_same_v<T, U> || ...);
template <class T> struct __pointee : false_type { typedef T type; };
template <class T> struct __pointee<T*> : true_type { typedef T type; };
__CUDOC_TEST(is_void, is_same_v<T, void>)
__CUDOC_TEST(is_pointer, __pointee<T>::value)
__CUDOC_TEST(is_floating_point, __is_one_of<T, float, double>)
__CUDOC_TEST(is_unsigned, __is_one_of<T, bool, uint8_t, uint16_t, uint32_t, uint64_t>)
__CUDOC_TEST(is_signed, __is_one_of<T, int8_t, int16_t, int32_t, int64_t, float, double>)
__CUDOC_TEST(is_arithmetic, is_signed_v<T> || is_unsigned_v<T>)
__CUDOC_TEST(is_integral, is_arithmetic_v<T> && !is_floating_point_v<T>)

// cudoc's types carry no `const` and no reference, so removing them changes nothing.
#define __CUDOC_CHANGE(name, ...) \
    template <class T> struct name { using type = __VA_ARGS__; }; \
    template <class T> using name##_t = typename name<T>::type;
template <class T, class A, class B, class C, class D>
using __by_size = conditional_t<sizeof(T) == 1, A, conditional_t<sizeof(T) == 2, B, conditional_t<sizeof(T) == 4, C, D>>>;
__CUDOC_CHANGE(remove_const, T)
__CUDOC_CHANGE(remove_cv, T)
__CUDOC_CHANGE(remove_reference, T)
__CUDOC_CHANGE(remove_cvref, T)
__CUDOC_CHANGE(decay, T)
__CUDOC_CHANGE(add_const, T)
__CUDOC_CHANGE(type_identity, T)
__CUDOC_CHANGE(remove_pointer, typename __pointee<T>::type)
__CUDOC_CHANGE(make_unsigned, __by_size<T, uint8_t, uint16_t, uint32_t, uint64_t>)
__CUDOC_CHANGE(make_signed, __by_size<T, int8_t, int16_t, int32_t, int64_t>)
template <class A, class B> struct common_type { typedef decltype(true ? A() : B()) type; };
template <class A, class B> using common_type_t = typename common_type<A, B>::type;

template <class T> struct numeric_limits {
    static constexpr bool is_integer = is_integral_v<T>, is_signed = !is_unsigned_v<T>, has_infinity = !is_integer;
    static constexpr T max() {
        if constexpr (is_integer) return ULONG_MAX >> (64 - 8 * sizeof(T) + is_signed);
        else return sizeof(T) == 8 ? DBL_MAX : FLT_MAX;
    }
    static constexpr T lowest() { return !is_signed ? T(0) : T(-max() - is_integer); }
    static constexpr T min() { return is_integer ? lowest() : T(sizeof(T) == 8 ? DBL_MIN : FLT_MIN); }
    static constexpr T epsilon() { return is_integer ? 0 : sizeof(T) == 8 ? DBL_EPSILON : FLT_EPSILON; }
    static constexpr T infinity() { return is_integer ? T(0) : T(INFINITY); }
    static constexpr T quiet_NaN() { return is_integer ? T(0) : T(NAN); }
};

template <class T> T& move(T& value) { return value; }
template <class T> T& forward(T& value) { return value; }
template <class T> void swap(T& a, T& b) { T held = a; a = b; b = held; }
template <class T> T clamp(T value, T low, T high) { return min(max(value, low), high); }
template <class A, class B> struct pair { A first; B second; };
template <class A, class B> pair<A, B> make_pair(A a, B b) { return {a, b}; }
template <class T, size_t N> struct array {
    T items[N];
    T& operator[](size_t i) { return items[i]; }
    T* data() { return items; }
    static constexpr size_t size() { return N; }
};
template <class T = void> struct plus { template <class U> U operator()(U a, U b) const { return a + b; } };
}

