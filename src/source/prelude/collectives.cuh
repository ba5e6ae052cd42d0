// Reductions, scans and exchanges over a group, which is a run of `size` threads. CUB and cooperative groups share them.
//
// `__cudoc_at(value, rank, size)` is the value that another member holds. It leaves no step in the trace: each collective
// leaves one, through `__cudoc_reduced`, `__cudoc_scanned`, `__cudoc_exchanged` or `__cudoc_sorted`.
namespace __cudoc_collective {
struct add { template <class T> T operator()(const T& a, const T& b) const { return a + b; } };

// The members' values up to and with the thread's own, combined in order.
template <class T, class Op> T running(T value, Op op, int size) {
    if (__cudoc_is_data(value)) {
        __cudoc_shared_out(1);
        T combined = op(value, value);
        __cudoc_shared_out(0);
        return __cudoc_data(combined);
    }
    int rank = __cudoc_rank() % size;
    for (int distance = 1; distance < size; distance *= 2) {
        T before = __cudoc_at(value, rank - distance, size);
        if (rank >= distance) value = op(before, value);
    }
    return value;
}

template <class T, class Op> T fold(const T* items, int count, Op op) {
    T all = items[0];
    for (int item = 1; item < count; item++) all = op(all, items[item]);
    return all;
}

// Over the first `valid` members. Every member gets the result.
template <class T, class Op> T reduce(T value, Op op, int size, int valid) {
    return __cudoc_reduced(__cudoc_at(running(value, op, size), min(valid, size) - 1, size), size);
}

// The same, but only the first member does.
template <class T, class Op> T reduce_to_first(T value, Op op, int size, int valid) {
    return __cudoc_at(reduce(value, op, size, valid), -(__cudoc_rank() % size), size);
}

// What a scan starts from: nothing, a value, or what the first warp's call of a functor gives its first lane.
struct no_seed {};
template <class T> struct given_seed {
    T value;
    T operator()(const T& total) { return value; }
};
template <class T, class Callback> struct called_seed {
    Callback* callback;
    int size;
    T operator()(const T& total) {
        T seed;
        if (__cudoc_rank() < 32) seed = (*callback)(total);
        return __cudoc_at(seed, 0, size);
    }
};

// Each member has `count` items, which follow one another. Returns the total of the first `valid` members, without the seed.
template <class T, class Op, class Seed> T scan(bool inclusive, const T* in, T* out, int count, Op op, Seed seed, int size, int valid) {
    int rank = __cudoc_rank() % size;
    T through_own = __cudoc_scanned(running(fold(in, count, op), op, size), size);
    T total = __cudoc_at(through_own, valid - 1, size), before = __cudoc_at(through_own, rank - 1, size);
    constexpr bool is_seeded = !std::is_same_v<Seed, no_seed>;
    if constexpr (is_seeded) {
        T first = seed(total);
        if (rank == 0) before = first;
        else before = op(first, before);
    }
    for (int item = 0; item < count; item++) {
        T through = in[item];
        if (is_seeded || rank > 0 || item > 0) through = op(before, through);
        out[item] = inclusive ? through : before;
        before = through;
    }
    return total;
}

// A tile is dealt out in stripes: a stripe's threads take its items in turn. With stripes of 1, each has a block of items.
template <int Items, int Stripe, int Size> int place(int rank, int item) {
    if constexpr (Stripe == 1) return rank * Items + item;
    else if constexpr (Stripe >= Size) return item * Stripe + rank;
    else return rank / Stripe * Stripe * Items + item * Stripe + rank % Stripe;
}

template <class T, int Items> struct held { T items[Items]; };
template <int Items, class T> held<T, Items> hold(const T* in) { return *(const held<T, Items>*)in; }

template <int Items, int From, int To, int Size, class T, class U> void restripe(const T* in, U* out) {
    held<T, Items> own = __cudoc_exchanged(hold<Items>(in), Size);
    for (int item = 0; item < Items; item++) {
        if (__cudoc_is_data(own)) {
            out[item] = __cudoc_data(own);
        } else {
            int at = place<Items, To, Size>(__cudoc_rank() % Size, item), within = at % (From * Items);
            out[item] = __cudoc_at(own, at / (From * Items) * From + at % From, Size).items[within / From];
        }
    }
}

// Items move to places that are not followed.
template <int Items, class T, class U, class Why> void scatter(const T* in, U* out, const Why& why, int size) {
    held<T, Items> own = __cudoc_exchanged(hold<Items>(in), size);
    for (int item = 0; item < Items; item++) out[item] = __cudoc_data(own, why);
}
template <int Items, class K> void sort(K* keys, int size) {
    held<K, Items> own = __cudoc_sorted(hold<Items>(keys), size);
    for (int item = 0; item < Items; item++) keys[item] = __cudoc_data(own);
}
template <int Items, class K, class V> void sort(K* keys, V* values, int size) {
    sort<Items>(keys, size);
    held<V, Items> own = hold<Items>(values);
    for (int item = 0; item < Items; item++) values[item] = __cudoc_data(own, keys[item]);
}
}
