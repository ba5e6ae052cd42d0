// The part of the standard library that kernels use.
namespace std {
using ::int8_t; using ::uint8_t; using ::int16_t; using ::uint16_t; using ::int32_t; using ::uint32_t;
using ::int64_t; using ::uint64_t; using ::size_t; using ::ptrdiff_t; using ::intptr_t; using ::uintptr_t;
using ::modf; using ::modff; using ::frexp; using ::frexpf;
enum class byte : unsigned char {};

template <class T> void swap(T& a, T& b) { T held = a; a = b; b = held; }
template <class T, class U> T exchange(T& place, U value) { T old = place; place = value; return old; }
template <class T> T clamp(T value, T low, T high) { return min(max(value, low), high); }
}

