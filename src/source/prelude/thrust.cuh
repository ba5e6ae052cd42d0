// What kernels use of Thrust: tuples, functors, pointers, iterators and complex numbers.
namespace thrust {
using std::pair; using std::make_pair; using std::tuple; using std::make_tuple; using std::get; using std::tie;
using std::tuple_size; using std::tuple_element; using std::swap;
using std::plus; using std::minus; using std::multiplies; using std::divides; using std::equal_to; using std::not_equal_to;
using std::less; using std::less_equal; using std::greater; using std::greater_equal; using std::logical_and; using std::logical_or;
__CUDOC_FUNCTOR(maximum, a < b ? b : a)
__CUDOC_FUNCTOR(minimum, b < a ? b : a)

// An iterator is a position that can be moved, and what lies there.
#define __CUDOC_ITERATOR(name, position, element) \
    decltype(auto) operator[](ptrdiff_t i) const { return element; } \
    decltype(auto) operator*() const { return (*this)[0]; } \
    name& operator+=(ptrdiff_t by) { return position += by, *this; } \
    name& operator++() { return *this += 1; } \
    name& operator--() { return *this += -1; } \
    name operator++(int) { name old = *this; return *this += 1, old; } \
    name operator+(ptrdiff_t by) const { name moved = *this; return moved += by; } \
    name operator-(ptrdiff_t by) const { return *this + -by; } \
    ptrdiff_t operator-(const name& other) const { return position - other.position; } \
    bool operator==(const name& other) const { return position == other.position; } \
    bool operator!=(const name& other) const { return position != other.position; } \
    bool operator<(const name& other) const { return position < other.position; }
template <class T> struct device_ptr {
    T* __self;
    device_ptr() : __self(nullptr) {}
    explicit device_ptr(T* raw) : __self(raw) {}
    T* get() const { return __self; }
    __CUDOC_ITERATOR(device_ptr, __self, __self[i])
};
template <class T> struct counting_iterator {
    T first;
    counting_iterator(T first = 0) : first(first) {}
    __CUDOC_ITERATOR(counting_iterator, first, T(first + i))
};
template <class T> struct constant_iterator {
    T value;
    ptrdiff_t at;
    constant_iterator(T value) : value(value), at(0) {}
    __CUDOC_ITERATOR(constant_iterator, at, T(value))
};
template <class F, class It> struct transform_iterator {
    It base;
    F function;
    transform_iterator(It base, F function) : base(base), function(function) {}
    __CUDOC_ITERATOR(transform_iterator, base, F(function)(base[i]))
};
template <class It, class Indices> struct permutation_iterator {
    It base;
    Indices indices;
    permutation_iterator(It base, Indices indices) : base(base), indices(indices) {}
    __CUDOC_ITERATOR(permutation_iterator, indices, base[indices[i]])
};
template <class T> device_ptr<T> device_pointer_cast(T* raw) { return device_ptr<T>(raw); }
template <class T> T* raw_pointer_cast(T* raw) { return raw; }
template <class T> T* raw_pointer_cast(const device_ptr<T>& pointer) { return pointer.get(); }
template <class T> counting_iterator<T> make_counting_iterator(T first) { return counting_iterator<T>(first); }
template <class T> constant_iterator<T> make_constant_iterator(T value) { return constant_iterator<T>(value); }
template <class It, class F> transform_iterator<F, It> make_transform_iterator(It base, F function) { return {base, function}; }
template <class It, class I> permutation_iterator<It, I> make_permutation_iterator(It base, I indices) { return {base, indices}; }

// PyTorch's has the same layout, and these names for its fields.
#define __CUDOC_COMPLEX(op, real_part, imaginary_part) \
    friend complex operator op(const complex& a, const complex& b) { return complex(real_part, imaginary_part); } \
    friend complex operator op(const complex& a, T b) { return a op complex(b); } \
    friend complex operator op(T a, const complex& b) { return complex(a) op b; } \
    complex& operator op##=(const complex& b) { return *this = *this op b; }
#define __CUDOC_COMPLEX_TYPE(alignment) \
    template <class T> struct alignas(alignment) complex { \
        typedef T value_type; \
        T real_, imag_; \
        constexpr complex(T real = T(), T imaginary = T()) : real_(real), imag_(imaginary) {} \
        template <class U> constexpr complex(const complex<U>& other) : real_(other.real_), imag_(other.imag_) {} \
        constexpr T real() const { return real_; } \
        constexpr T imag() const { return imag_; } \
        void real(T value) { real_ = value; } \
        void imag(T value) { imag_ = value; } \
        complex operator-() const { return complex(-real_, -imag_); } \
        __CUDOC_COMPLEX(+, a.real_ + b.real_, a.imag_ + b.imag_) \
        __CUDOC_COMPLEX(-, a.real_ - b.real_, a.imag_ - b.imag_) \
        __CUDOC_COMPLEX(*, a.real_ * b.real_ - a.imag_ * b.imag_, a.real_ * b.imag_ + a.imag_ * b.real_) \
        __CUDOC_COMPLEX(/, (a.real_ * b.real_ + a.imag_ * b.imag_) / norm(b), (a.imag_ * b.real_ - a.real_ * b.imag_) / norm(b)) \
        friend bool operator==(const complex& a, const complex& b) { return a.real_ == b.real_ && a.imag_ == b.imag_; } \
        friend bool operator!=(const complex& a, const complex& b) { return !(a == b); } \
    }; \
    template <class T> T norm(const complex<T>& z) { return z.real_ * z.real_ + z.imag_ * z.imag_; } \
    template <class T> T abs(const complex<T>& z) { return sqrt(norm(z)); } \
    template <class T> complex<T> conj(const complex<T>& z) { return complex<T>(z.real_, -z.imag_); } \
    template <class T> complex<T> polar(T length, T angle) { return complex<T>(length * cos(angle), length * sin(angle)); } \
    template <class T> complex<T> exp(const complex<T>& z) { return polar(T(exp(z.real_)), z.imag_); }
__CUDOC_COMPLEX_TYPE(2 * sizeof(T))
}
// The host's is aligned as its parts are. libcu++'s is like Thrust's.
namespace std { __CUDOC_COMPLEX_TYPE(sizeof(T)) }
