// Cooperative groups and asynchronous copies, in terms of the built-in variables and intrinsics.
namespace cooperative_groups {
struct thread_block {
    static unsigned thread_rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
    static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
    static unsigned num_threads() { return size(); }
    static dim3 group_index() { return blockIdx; }
    static dim3 thread_index() { return threadIdx; }
    static dim3 group_dim() { return blockDim; }
    static dim3 dim_threads() { return blockDim; }
    static void sync() { __syncthreads(); }
};

struct grid_group {
    static size_t block_rank() { return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z); }
    static size_t num_blocks() { return gridDim.x * gridDim.y * gridDim.z; }
    static size_t thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
    static size_t size() { return num_blocks() * thread_block::size(); }
    static size_t num_threads() { return size(); }
    static dim3 group_dim() { return gridDim; }
    static dim3 dim_blocks() { return gridDim; }
    static dim3 block_index() { return blockIdx; }
    static bool is_valid() { return true; }
    static void sync() { __cudoc_grid_sync(); }
};

// The lanes that share a tile of this size with the thread.
unsigned __lanes_of(unsigned size) {
    if (size >= 32) return ~0u;
    return ~0u >> (32 - size) << __cudoc_lane() / size * size;
}

template <unsigned N, class Parent = void> struct thread_block_tile {
    unsigned parent_size;
    static unsigned thread_rank() { return thread_block::thread_rank() % N; }
    static constexpr unsigned size() { return N; }
    static constexpr unsigned num_threads() { return N; }
    unsigned meta_group_rank() const {
        return (parent_size ? thread_block::thread_rank() % parent_size : thread_block::thread_rank()) / N;
    }
    unsigned meta_group_size() const { return ((parent_size ? parent_size : thread_block::size()) + N - 1) / N; }
    static void sync() { if (N > 32) __cudoc_tile_sync(N); else __syncwarp(__lanes_of(N)); }
    template <class T> static T shfl(T value, int lane) { return __shfl_sync(__lanes_of(N), value, lane, N); }
    template <class T> static T shfl_up(T value, int delta) { return __shfl_up_sync(__lanes_of(N), value, delta, N); }
    template <class T> static T shfl_down(T value, int delta) { return __shfl_down_sync(__lanes_of(N), value, delta, N); }
    template <class T> static T shfl_xor(T value, int mask) { return __shfl_xor_sync(__lanes_of(N), value, mask, N); }
    static unsigned ballot(int vote) {
        unsigned first = thread_block::thread_rank() % 32 / N * N, lanes = ~0u >> (32 - N);
        return __ballot_sync(lanes << first, vote) >> first & lanes;
    }
    static int any(int vote) { return ballot(vote) != 0; }
    static int all(int vote) { return ballot(!vote) == 0; }
};

// Any group, by its size; 0 is the whole block.
struct thread_group {
    unsigned lanes;
    thread_group(unsigned lanes = 0) : lanes(lanes) {}
    thread_group(thread_block) : lanes(0) {}
    template <unsigned N, class P> thread_group(thread_block_tile<N, P>) : lanes(N) {}
    unsigned size() const { return lanes ? lanes : thread_block::size(); }
    unsigned num_threads() const { return size(); }
    unsigned thread_rank() const { return lanes ? thread_block::thread_rank() % lanes : thread_block::thread_rank(); }
    void sync() const { if (lanes > 32) __cudoc_tile_sync(lanes); else if (lanes) __syncwarp(__lanes_of(lanes)); else __syncthreads(); }
};

// Which threads run together is up to the scheduler.
struct coalesced_group {
    static unsigned size() { return __cudoc_data(); }
    static unsigned num_threads() { return size(); }
    static unsigned thread_rank() { return __cudoc_data(); }
    static void sync() { __cudoc_unmodelled_sync(); }
    template <class T> static T shfl(T value, int lane) { return __cudoc_data(value); }
    template <class T> static T shfl_down(T value, int delta) { return __cudoc_data(value); }
    static unsigned ballot(int vote) { return __cudoc_data(vote); }
};

template <unsigned N = 1024> struct block_tile_memory { char reserved; };
thread_block this_thread_block() { return {}; }
template <unsigned N> thread_block this_thread_block(block_tile_memory<N>& memory) { return {}; }
grid_group this_grid() { return {}; }
thread_block_tile<1> this_thread() { return {0}; }
coalesced_group coalesced_threads() { return {}; }
template <class G> coalesced_group binary_partition(const G& parent, bool side) { return {}; }
template <class G> coalesced_group labeled_partition(const G& parent, int label) { return {}; }
template <unsigned N> thread_block_tile<N> tiled_partition(thread_block parent) { return {0}; }
template <unsigned N, unsigned M, class P> thread_block_tile<N> tiled_partition(thread_block_tile<M, P> parent) { return {M}; }
thread_group tiled_partition(thread_group parent, unsigned size) { return thread_group(size); }
template <class G> void sync(const G& group) { group.sync(); }
template <class G> void wait(const G& group) { __pipeline_wait_prior(0), group.sync(); }
template <int N, class G> void wait_prior(const G& group) { __pipeline_wait_prior(N), group.sync(); }

template <class T> struct plus { T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { T operator()(T a, T b) const { return min(a, b); } };
template <class T> struct greater { T operator()(T a, T b) const { return max(a, b); } };
template <class T> struct bit_and { T operator()(T a, T b) const { return a & b; } };
template <class T> struct bit_or { T operator()(T a, T b) const { return a | b; } };
template <class T> struct bit_xor { T operator()(T a, T b) const { return a ^ b; } };
template <unsigned N, class P, class T, class Op> T reduce(thread_block_tile<N, P> tile, T value, Op op) {
    if (N > 32) return __cudoc_data(value);
    for (int mask = N / 2; mask > 0; mask /= 2) value = op(value, tile.shfl_xor(value, mask));
    return value;
}
template <class T, class Op> T reduce(coalesced_group group, T value, Op op) { return __cudoc_data(value); }
template <class G, class T, class... Op> T inclusive_scan(G group, T value, Op... op) { return __cudoc_data(value); }
template <class G, class T, class... Op> T exclusive_scan(G group, T value, Op... op) { return __cudoc_data(value); }

// The library chooses which thread of the group copies which bytes.
template <class G, class T, class U> void __copy_together(const G& group, T* to, const U* from, size_t bytes) {
    __cudoc_shared_out(1);
    for (size_t at = group.thread_rank() * sizeof(T); at < bytes; at += group.size() * sizeof(T))
        __cudoc_async_copy((char*)to + at, (const char*)from + at, sizeof(T), sizeof(T));
    __cudoc_shared_out(0);
}
template <class G, class T, class U> void memcpy_async(const G& group, T* to, const U* from, size_t bytes) {
    __copy_together(group, to, from, bytes), __pipeline_commit();
}
}

namespace cuda {
namespace std = ::std;
enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block, thread_scope_thread };
template <size_t N> struct aligned_size_t {
    size_t value;
    aligned_size_t(size_t value) : value(value) {}
    operator size_t() const { return value; }
};
template <thread_scope Scope, int Stages> struct pipeline_shared_state { char reserved; };
template <thread_scope Scope> struct pipeline {
    int stages_pending;
    static void producer_acquire() {}
    void producer_commit() { __pipeline_commit(), stages_pending++; }
    void consumer_wait() {
        if (Scope != thread_scope_thread) __cudoc_unmodelled_sync();
        else if (stages_pending > 0) __pipeline_wait_prior(--stages_pending);
    }
    static void consumer_release() {}
};
pipeline<thread_scope_thread> make_pipeline() { return {}; }
template <int N, class P> void pipeline_consumer_wait_prior(P& pipe) { __pipeline_wait_prior(N), pipe.stages_pending = N; }
template <class T, class U, class Wait> void memcpy_async(T* to, const U* from, size_t bytes, Wait& wait) { __cudoc_async_copy(to, from, bytes, bytes); }
template <class G, class T, class U, class Wait> void memcpy_async(const G& group, T* to, const U* from, size_t bytes, Wait& wait) {
    cooperative_groups::__copy_together(group, to, from, bytes);
}
}

