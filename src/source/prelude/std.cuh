// The part of the standard library that kernels use.
namespace std {
using ::int8_t; using ::uint8_t; using ::int16_t; using ::uint16_t; using ::int32_t; using ::uint32_t;
using ::int64_t; using ::uint64_t; using ::size_t; using ::ptrdiff_t; using ::intptr_t; using ::uintptr_t;
enum class byte : unsigned char {};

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

