// The standard library's small containers, and the algorithms and functors that kernels use with them.
namespace std {
template <class T> struct initializer_list {
    const T* first;
    size_t count;
    constexpr const T* begin() const { return first; }
    constexpr const T* end() const { return first + count; }
    constexpr size_t size() const { return count; }
};

#define __CUDOC_SEQUENCE(first, count) \
    typedef T value_type; \
    typedef T* iterator; \
    typedef const T* const_iterator; \
    typedef size_t size_type; \
    constexpr T& operator[](size_t i) const { return (first)[i]; } \
    constexpr T& at(size_t i) const { return (first)[i]; } \
    constexpr T& front() const { return (first)[0]; } \
    constexpr T& back() const { return (first)[count - 1]; } \
    constexpr T* data() const { return first; } \
    constexpr T* begin() const { return first; } \
    constexpr T* end() const { return first + count; } \
    constexpr const T* cbegin() const { return first; } \
    constexpr const T* cend() const { return first + count; } \
    constexpr bool empty() const { return count == 0; }
template <class T, size_t N> struct array {
    T items[N];
    __CUDOC_SEQUENCE((T*)items, N)
    static constexpr size_t size() { return N; }
    void fill(const T& value) { for (size_t i = 0; i < N; i++) items[i] = value; }
};

constexpr size_t dynamic_extent = ~size_t(0);
#define __CUDOC_SPAN \
    constexpr size_t size_bytes() const { return size() * sizeof(T); } \
    __CUDOC_SEQUENCE(__self, size()) \
    constexpr span<T> first(size_t length) const { return span<T>(__self, length); } \
    constexpr span<T> last(size_t length) const { return span<T>(end() - length, length); } \
    constexpr span<T> subspan(size_t skipped) const { return last(size() - skipped); } \
    constexpr span<T> subspan(size_t skipped, size_t length) const { return span<T>(__self + skipped, length); }
// One of a fixed extent holds only its pointer.
template <class T, size_t Extent = dynamic_extent> struct span {
    T* __self;
    constexpr span() : __self(nullptr) {}
    constexpr span(T* first, size_t count) : __self(first) {}
    constexpr span(T* first, T* last) : __self(first) {}
    template <size_t N> constexpr span(T (&items)[N]) : __self(items) {}
    template <class U, size_t N> constexpr span(const array<U, N>& items) : __self(items.data()) {}
    template <class U, size_t N> constexpr span(const span<U, N>& other) : __self(other.data()) {}
    constexpr size_t size() const { return Extent; }
    __CUDOC_SPAN
};
template <class T> struct span<T, dynamic_extent> {
    T* __self;
    size_t count;
    constexpr span() : __self(nullptr), count(0) {}
    constexpr span(T* first, size_t count) : __self(first), count(count) {}
    constexpr span(T* first, T* last) : __self(first), count(last - first) {}
    template <size_t N> constexpr span(T (&items)[N]) : __self(items), count(N) {}
    template <class U, size_t N> constexpr span(const array<U, N>& items) : __self(items.data()), count(N) {}
    template <class U, size_t N> constexpr span(const span<U, N>& other) : __self(other.data()), count(other.size()) {}
    constexpr size_t size() const { return count; }
    __CUDOC_SPAN
};

struct nullopt_t {};
constexpr nullopt_t nullopt = {};
template <class T> struct optional {
    T held;
    bool is_set;
    constexpr optional() : is_set(false) {}
    constexpr optional(nullopt_t none) : is_set(false) {}
    constexpr optional(const T& value) : held(value), is_set(true) {}
    constexpr bool has_value() const { return is_set; }
    constexpr explicit operator bool() const { return is_set; }
    constexpr T& value() const { return *(T*)&held; }
    constexpr T& operator*() const { return value(); }
    constexpr T* operator->() const { return &value(); }
    template <class U> constexpr T value_or(U other) const { return is_set ? held : T(other); }
    void reset() { is_set = false; }
};

// A tuple's fields lie in order and side by side, as Thrust's do, so that a structured binding can name them.
template <class A, class B> struct pair {
    typedef A first_type;
    typedef B second_type;
    A first;
    B second;
    constexpr pair() : first(), second() {}
    constexpr pair(const A& first, const B& second) : first(first), second(second) {}
    template <class C, class D> constexpr pair(const pair<C, D>& other) : first(other.first), second(other.second) {}
};
template <class A, class B> constexpr pair<A, B> make_pair(A a, B b) { return pair<A, B>(a, b); }
template <class... T> struct tuple;
#define __CUDOC_UP_TO_1(F, S) F(0)
#define __CUDOC_UP_TO_2(F, S) __CUDOC_UP_TO_1(F, S) S() F(1)
#define __CUDOC_UP_TO_3(F, S) __CUDOC_UP_TO_2(F, S) S() F(2)
#define __CUDOC_UP_TO_4(F, S) __CUDOC_UP_TO_3(F, S) S() F(3)
#define __CUDOC_UP_TO_5(F, S) __CUDOC_UP_TO_4(F, S) S() F(4)
#define __CUDOC_UP_TO_6(F, S) __CUDOC_UP_TO_5(F, S) S() F(5)
#define __CUDOC_UP_TO_7(F, S) __CUDOC_UP_TO_6(F, S) S() F(6)
#define __CUDOC_UP_TO_8(F, S) __CUDOC_UP_TO_7(F, S) S() F(7)
#define __CUDOC_COMMA() ,
#define __CUDOC_NOTHING()
#define __CUDOC_CLASS(i) class T##i
#define __CUDOC_TYPE(i) T##i
#define __CUDOC_FIELD(i) T##i _##i;
#define __CUDOC_TAKEN(i) const T##i& value##i
#define __CUDOC_CLEARED(i) _##i()
#define __CUDOC_SET(i) _##i(value##i)
#define __CUDOC_COPIED(i) _##i(other._##i)
#define __CUDOC_TUPLE(each) \
    template <each(__CUDOC_CLASS, __CUDOC_COMMA)> struct tuple<each(__CUDOC_TYPE, __CUDOC_COMMA)> { \
        each(__CUDOC_FIELD, __CUDOC_NOTHING) \
        constexpr tuple() : each(__CUDOC_CLEARED, __CUDOC_COMMA) {} \
        constexpr tuple(each(__CUDOC_TAKEN, __CUDOC_COMMA)) : each(__CUDOC_SET, __CUDOC_COMMA) {} \
        template <class... U> constexpr tuple(const tuple<U...>& other) : each(__CUDOC_COPIED, __CUDOC_COMMA) {} \
    };
__CUDOC_TUPLE(__CUDOC_UP_TO_1)
__CUDOC_TUPLE(__CUDOC_UP_TO_2)
__CUDOC_TUPLE(__CUDOC_UP_TO_3)
__CUDOC_TUPLE(__CUDOC_UP_TO_4)
__CUDOC_TUPLE(__CUDOC_UP_TO_5)
__CUDOC_TUPLE(__CUDOC_UP_TO_6)
__CUDOC_TUPLE(__CUDOC_UP_TO_7)
__CUDOC_TUPLE(__CUDOC_UP_TO_8)
template <class... T> constexpr tuple<T...> make_tuple(T... values) { return tuple<T...>(values...); }

#define __CUDOC_PICK(i) if constexpr (I == i) return own._##i;
template <size_t I, class... T> constexpr auto& get(const tuple<T...>& all) {
    tuple<T...>& own = *(tuple<T...>*)&all;
    __CUDOC_UP_TO_8(__CUDOC_PICK, __CUDOC_NOTHING)
}
template <size_t I, class A, class B> constexpr auto& get(const pair<A, B>& both) {
    if constexpr (I == 0) return *(A*)&both.first;
    else return *(B*)&both.second;
}
template <size_t I, class T, size_t N> constexpr T& get(const array<T, N>& items) { return items[I]; }
template <class T> struct tuple_size;
template <class... T> struct tuple_size<tuple<T...>> : integral_constant<size_t, sizeof...(T)> {};
template <class A, class B> struct tuple_size<pair<A, B>> : integral_constant<size_t, 2> {};
template <class T, size_t N> struct tuple_size<array<T, N>> : integral_constant<size_t, N> {};
template <class T> constexpr size_t tuple_size_v = tuple_size<T>::value;
template <size_t I, class T> struct tuple_element { using type = remove_reference_t<decltype(get<I>(declval<T>()))>; };
template <size_t I, class T> using tuple_element_t = typename tuple_element<I, T>::type;

struct __ignored { template <class T> void operator=(const T& value) const {} };
constexpr __ignored ignore = {};
template <class... T> struct __tied {
    tuple<T*...> places;
    template <size_t I = 0, class Values> void operator=(const Values& values) {
        *get<I>(places) = get<I>(values);
        if constexpr (I + 1 < sizeof...(T)) this->template operator=<I + 1>(values);
    }
};
template <class... T> __tied<T...> tie(T&... places) { return {tuple<T*...>(&places...)}; }

template <class T, size_t N> constexpr T* begin(T (&items)[N]) { return items; }
template <class T, size_t N> constexpr T* end(T (&items)[N]) { return items + N; }
template <class T, size_t N> constexpr size_t size(const T (&items)[N]) { return N; }
template <class C> constexpr auto begin(const C& items) -> decltype(items.begin()) { return items.begin(); }
template <class C> constexpr auto end(const C& items) -> decltype(items.end()) { return items.end(); }
template <class C> constexpr auto size(const C& items) -> decltype(items.size()) { return items.size(); }
template <class It> constexpr ptrdiff_t distance(It first, It last) { return last - first; }
template <class It> constexpr It max_element(It first, It last) {
    It best = first;
    for (; first != last; ++first) if (*best < *first) best = first;
    return best;
}
template <class It> constexpr It min_element(It first, It last) {
    It best = first;
    for (; first != last; ++first) if (*first < *best) best = first;
    return best;
}
template <class T> constexpr T max(initializer_list<T> values) { return *max_element(values.begin(), values.end()); }
template <class T> constexpr T min(initializer_list<T> values) { return *min_element(values.begin(), values.end()); }

#define __CUDOC_FUNCTOR(name, result) \
    template <class T = void> struct name { constexpr auto operator()(const T& a, const T& b) const { return result; } }; \
    template <> struct name<void> { template <class A, class B> constexpr auto operator()(const A& a, const B& b) const { return result; } };
__CUDOC_FUNCTOR(plus, a + b)
__CUDOC_FUNCTOR(minus, a - b)
__CUDOC_FUNCTOR(multiplies, a * b)
__CUDOC_FUNCTOR(divides, a / b)
__CUDOC_FUNCTOR(equal_to, a == b)
__CUDOC_FUNCTOR(not_equal_to, a != b)
__CUDOC_FUNCTOR(less, a < b)
__CUDOC_FUNCTOR(less_equal, a <= b)
__CUDOC_FUNCTOR(greater, a > b)
__CUDOC_FUNCTOR(greater_equal, a >= b)
__CUDOC_FUNCTOR(logical_and, a && b)
__CUDOC_FUNCTOR(logical_or, a || b)
__CUDOC_FUNCTOR(bit_and, a & b)
__CUDOC_FUNCTOR(bit_or, a | b)
__CUDOC_FUNCTOR(bit_xor, a ^ b)
struct identity { template <class T> constexpr T operator()(const T& value) const { return value; } };
}
template <class T> using __cudoc_list = std::initializer_list<T>;
