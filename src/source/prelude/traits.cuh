// The standard library's type traits and concepts.
namespace std {
typedef decltype(nullptr) nullptr_t;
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
template <bool C, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { typedef T type; };
template <bool C, class T = void> using enable_if_t = typename enable_if<C, T>::type;
template <unsigned long Size, unsigned long Align = 16> struct aligned_storage {
    struct alignas(Align) type { unsigned char bytes[Size]; };
};
template <unsigned long Size, unsigned long Align = 16> using aligned_storage_t = typename aligned_storage<Size, Align>::type;
template <bool C, class A, class B> struct conditional { typedef B type; };
template <class A, class B> struct conditional<true, A, B> { typedef A type; };
template <bool C, class A, class B> using conditional_t = typename conditional<C, A, B>::type;
template <size_t N, size_t A = 16> struct aligned_storage { struct alignas(A) type { unsigned char data[N]; }; };
template <size_t N, size_t A = 16> using aligned_storage_t = typename aligned_storage<N, A>::type;
template <class... T> using void_t = void;
template <class T> T&& declval();

// A type of another, which is the same one unless a specialisation says otherwise.
#define __CUDOC_CHANGE(name, ...) \
    template <class T> struct name { using type = __VA_ARGS__; }; \
    template <class T> using name##_t = typename name<T>::type;
#define __CUDOC_STRIP(name, pattern) template <class T> struct name<pattern> { using type = T; };
__CUDOC_CHANGE(type_identity, T)
__CUDOC_CHANGE(remove_const, T) __CUDOC_STRIP(remove_const, const T)
__CUDOC_CHANGE(remove_volatile, T) __CUDOC_STRIP(remove_volatile, volatile T)
__CUDOC_CHANGE(remove_cv, remove_const_t<remove_volatile_t<T>>)
__CUDOC_CHANGE(remove_reference, T) __CUDOC_STRIP(remove_reference, T&) __CUDOC_STRIP(remove_reference, T&&)
__CUDOC_CHANGE(remove_cvref, remove_cv_t<remove_reference_t<T>>)
__CUDOC_CHANGE(remove_pointer, T) __CUDOC_STRIP(remove_pointer, T*) __CUDOC_STRIP(remove_pointer, T* const)
__CUDOC_STRIP(remove_pointer, T* volatile) __CUDOC_STRIP(remove_pointer, T* const volatile)
__CUDOC_CHANGE(remove_extent, T) __CUDOC_STRIP(remove_extent, T[])
template <class T, size_t N> struct remove_extent<T[N]> { using type = T; };
__CUDOC_CHANGE(remove_all_extents, T)
template <class T, size_t N> struct remove_all_extents<T[N]> { using type = typename remove_all_extents<T>::type; };
__CUDOC_CHANGE(add_const, const T)
__CUDOC_CHANGE(add_volatile, volatile T)
__CUDOC_CHANGE(add_cv, const volatile T)
__CUDOC_CHANGE(add_pointer, remove_reference_t<T>*)
__CUDOC_CHANGE(add_lvalue_reference, T&)
__CUDOC_CHANGE(add_rvalue_reference, T&&)
template <> struct add_lvalue_reference<void> { using type = void; };
template <> struct add_rvalue_reference<void> { using type = void; };
template <class T> T __by_value(T value);
__CUDOC_CHANGE(decay, decltype(__by_value(declval<T>())))
template <> struct decay<void> { using type = void; };
__CUDOC_CHANGE(underlying_type, decltype(__cudoc_underlying<T>()))

template <class A, class B> constexpr bool is_same_v = false;
template <class A> constexpr bool is_same_v<A, A> = true;
template <class A, class B> struct is_same : bool_constant<is_same_v<A, B>> {};
template <class T, class... U> constexpr bool __is_one_of = (is_same_v<remove_cv_t<T>, U> || ...);

#define __CUDOC_TEST(name, ...) \
    template <class T> constexpr bool name##_v = __VA_ARGS__; \
    template <class T> struct name : bool_constant<name##_v<T>> {};
#define __CUDOC_ASK(name) \
    template <class... T> constexpr bool name##_v = __cudoc_##name<T...>(); \
    template <class... T> struct name : bool_constant<name##_v<T...>> {};
__CUDOC_ASK(is_class) __CUDOC_ASK(is_union) __CUDOC_ASK(is_enum) __CUDOC_ASK(is_empty) __CUDOC_ASK(is_polymorphic)
__CUDOC_ASK(is_trivial) __CUDOC_ASK(is_trivially_copyable) __CUDOC_ASK(is_standard_layout)
__CUDOC_ASK(is_base_of) __CUDOC_ASK(is_convertible) __CUDOC_ASK(is_constructible)
__CUDOC_TEST(is_default_constructible, is_constructible_v<T>)
__CUDOC_TEST(is_void, __is_one_of<T, void>)
__CUDOC_TEST(is_null_pointer, __is_one_of<T, nullptr_t>)
__CUDOC_TEST(is_const, !is_same_v<T, remove_const_t<T>>)
__CUDOC_TEST(is_volatile, !is_same_v<T, remove_volatile_t<T>>)
__CUDOC_TEST(is_pointer, !is_same_v<T, remove_pointer_t<T>>)
__CUDOC_TEST(is_array, !is_same_v<T, remove_extent_t<T>>)
__CUDOC_TEST(is_reference, !is_same_v<T, remove_reference_t<T>>)
__CUDOC_TEST(is_lvalue_reference, false) template <class T> constexpr bool is_lvalue_reference_v<T&> = true;
__CUDOC_TEST(is_rvalue_reference, false) template <class T> constexpr bool is_rvalue_reference_v<T&&> = true;
__CUDOC_TEST(is_floating_point, __is_one_of<T, float, double, long double>)
__CUDOC_TEST(is_unsigned, __is_one_of<T, unsigned, unsigned long, bool, unsigned char, unsigned short, unsigned long long, char8_t, char16_t, char32_t>)
__CUDOC_TEST(is_signed, __is_one_of<T, int, float, double, long, char, signed char, short, long long, wchar_t, long double>)
__CUDOC_TEST(is_arithmetic, is_signed_v<T> || is_unsigned_v<T>)
__CUDOC_TEST(is_integral, is_arithmetic_v<T> && !is_floating_point_v<T>)
__CUDOC_TEST(is_fundamental, is_arithmetic_v<T> || is_void_v<T> || is_null_pointer_v<T>)
__CUDOC_TEST(is_scalar, is_arithmetic_v<T> || is_pointer_v<T> || is_enum_v<T> || is_null_pointer_v<T>)
__CUDOC_TEST(is_object, !is_reference_v<T> && !is_void_v<T>)
__CUDOC_TEST(negation, !T::value)
template <class... T> struct conjunction : true_type {};
template <class T, class... U> struct conjunction<T, U...> : conditional_t<bool(T::value), conjunction<U...>, false_type> {};
template <class... T> struct disjunction : false_type {};
template <class T, class... U> struct disjunction<T, U...> : conditional_t<bool(T::value), true_type, disjunction<U...>> {};
template <class... T> constexpr bool conjunction_v = conjunction<T...>::value;
template <class... T> constexpr bool disjunction_v = disjunction<T...>::value;

template <class T> constexpr size_t alignment_of_v = alignof(T);
template <class T> struct alignment_of : integral_constant<size_t, alignof(T)> {};
template <class T> constexpr size_t rank_v = 0;
template <class T, size_t N> constexpr size_t rank_v<T[N]> = 1 + rank_v<T>;
template <class T> struct rank : integral_constant<size_t, rank_v<T>> {};
template <class T, unsigned Axis = 0> struct extent : integral_constant<size_t, 0> {};
template <class T, size_t N, unsigned Axis> struct extent<T[N], Axis> : integral_constant<size_t, Axis ? extent<T, Axis - 1>::value : N> {};
template <class T, unsigned Axis = 0> constexpr size_t extent_v = extent<T, Axis>::value;

template <class T, class A, class B, class C, class D, class E>
using __by_size = conditional_t<__is_one_of<T, long long, unsigned long long>, E,
    conditional_t<sizeof(T) == 1, A, conditional_t<sizeof(T) == 2, B, conditional_t<sizeof(T) == 4, C, D>>>>;
template <class T, class U> using __like = conditional_t<is_const_v<T>, const U, U>;
__CUDOC_CHANGE(make_unsigned, __like<T, __by_size<T, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>>)
__CUDOC_CHANGE(make_signed, __like<T, __by_size<T, signed char, short, int, long, long long>>)
template <class A, class... B> struct common_type { using type = decay_t<A>; };
template <class A, class B, class... C> struct common_type<A, B, C...> {
    using type = typename common_type<decltype(true ? declval<decay_t<A>>() : declval<decay_t<B>>()), C...>::type;
};
template <class... T> using common_type_t = typename common_type<T...>::type;
template <class F, class... A> using invoke_result_t = decltype(declval<F>()(declval<A>()...));
template <class F, class... A> struct invoke_result { using type = invoke_result_t<F, A...>; };

template <class A, class B> concept same_as = is_same_v<A, B>;
template <class D, class B> concept derived_from = is_base_of_v<B, D>;
template <class A, class B> concept convertible_to = is_convertible_v<A, B>;
template <class T, class... A> concept constructible_from = is_constructible_v<T, A...>;
template <class T> concept integral = is_integral_v<T>;
template <class T> concept signed_integral = integral<T> && is_signed_v<T>;
template <class T> concept unsigned_integral = integral<T> && !signed_integral<T>;
template <class T> concept floating_point = is_floating_point_v<T>;
template <class T> concept default_initializable = constructible_from<T>;
template <class T> concept copy_constructible = constructible_from<T, const T&>;
template <class T> concept copyable = copy_constructible<T> && requires(T& to, const T& from) { to = from; };
template <class T> concept semiregular = copyable<T> && default_initializable<T>;
template <class T> concept equality_comparable = requires(const T& a) { a == a; a != a; };
template <class T> concept totally_ordered = equality_comparable<T> && requires(const T& a) { a < a; a > a; a <= a; a >= a; };
template <class T> concept regular = semiregular<T> && equality_comparable<T>;
template <class F, class... A> concept invocable = requires(F&& f, A&&... a) { f(static_cast<A&&>(a)...); };
template <class F, class... A> concept regular_invocable = invocable<F, A...>;
template <class F, class... A> concept predicate = invocable<F, A...> && convertible_to<invoke_result_t<F, A...>, bool>;
template <class F, class... A> constexpr bool is_invocable_v = invocable<F, A...>;
template <class F, class... A> struct is_invocable : bool_constant<invocable<F, A...>> {};

template <class T> constexpr remove_reference_t<T>&& move(T&& value) { return value; }
template <class T> constexpr T&& forward(remove_reference_t<T>& value) { return value; }
template <class T> constexpr T&& forward(remove_reference_t<T>&& value) { return value; }
template <class T> constexpr const T& as_const(T& value) { return value; }

template <class T> struct numeric_limits {
    static constexpr bool is_integer = is_integral_v<T>, is_signed = !is_unsigned_v<T>, has_infinity = !is_integer;
    static constexpr int digits = __is_one_of<T, bool> ? 1 : is_integer ? 8 * sizeof(T) - is_signed : sizeof(T) == 8 ? 53 : 24;
    static constexpr T max() {
        if constexpr (digits == 64) return ULONG_MAX;
        else if constexpr (is_integer) return LONG_MAX >> (63 - digits);
        else return sizeof(T) == 8 ? DBL_MAX : FLT_MAX;
    }
    static constexpr T lowest() { return !is_signed ? T(0) : T(-max() - is_integer); }
    static constexpr T min() { return is_integer ? lowest() : T(sizeof(T) == 8 ? DBL_MIN : FLT_MIN); }
    static constexpr T epsilon() { return is_integer ? 0 : sizeof(T) == 8 ? DBL_EPSILON : FLT_EPSILON; }
    static constexpr T infinity() { return is_integer ? T(0) : T(INFINITY); }
    static constexpr T quiet_NaN() { return is_integer ? T(0) : T(NAN); }
};
}
