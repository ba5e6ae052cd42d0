// The kernels behind Thrust's elementwise algorithms. Thrust chooses its own launch; here each element has a thread.
// Each takes its algorithm's arguments, with a count in place of the range's end.
namespace __cudoc_thrust {
#define __CUDOC_ELEMENTWISE(work) { \
    int i = blockIdx.x * blockDim.x + threadIdx.x; \
    if (i < elements) work; \
}
template <class It, class F> __global__ void for_each(It first, int elements, F functor) __CUDOC_ELEMENTWISE(functor(first[i]))
template <class It, class F> __global__ void for_each_n(It first, int elements, F functor) __CUDOC_ELEMENTWISE(functor(first[i]))
template <class It, class F> __global__ void tabulate(It first, int elements, F functor) __CUDOC_ELEMENTWISE(first[i] = functor(i))
template <class It, class Out, class F>
__global__ void transform(It first, int elements, Out result, F functor) __CUDOC_ELEMENTWISE(result[i] = functor(first[i]))
template <class It, class Other, class Out, class F>
__global__ void transform(It first, int elements, Other second, Out result, F functor) __CUDOC_ELEMENTWISE(result[i] = functor(first[i], second[i]))

// Stands for a `device_vector` in a launcher.
template <class T> struct vector {
    T* start;
    T* begin() const { return start; }
    const T* cbegin() const { return start; }
    thrust::device_ptr<T> data() const { return thrust::device_ptr<T>(start); }
};
}

namespace thrust {
template <class... T> tuple<T...> __refer(T&&... elements) { return tuple<T...>(elements...); }
template <class... It> auto __zipped(const tuple<It...>& all, ptrdiff_t i) {
    if constexpr (sizeof...(It) == 1) return __refer(get<0>(all)[i]);
    else if constexpr (sizeof...(It) == 2) return __refer(get<0>(all)[i], get<1>(all)[i]);
    else if constexpr (sizeof...(It) == 3) return __refer(get<0>(all)[i], get<1>(all)[i], get<2>(all)[i]);
    else if constexpr (sizeof...(It) == 4) return __refer(get<0>(all)[i], get<1>(all)[i], get<2>(all)[i], get<3>(all)[i]);
    else return __zip_of_more_than_4_iterators(&all);
}
template <class Tuple> struct zip_iterator {
    Tuple all;
    ptrdiff_t at;
    zip_iterator(Tuple all) : all(all), at(0) {}
    __CUDOC_ITERATOR(zip_iterator, at, __zipped(all, at + i))
};
template <class... It> zip_iterator<tuple<It...>> make_zip_iterator(tuple<It...> all) { return {all}; }
template <class A, class B, class... It> auto make_zip_iterator(A a, B b, It... more) { return make_zip_iterator(make_tuple(a, b, more...)); }
}
