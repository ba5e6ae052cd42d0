// Cooperative groups, in terms of the built-in variables and intrinsics.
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
    struct arrival_token {};
    static arrival_token barrier_arrive() { return {}; }
    static void barrier_wait(arrival_token token) { sync(); }
};

#define __CUDOC_BY_CLUSTER(whole, op) \
    dim3(whole.x op __cudoc_cluster_extent(0), whole.y op __cudoc_cluster_extent(1), whole.z op __cudoc_cluster_extent(2))
struct grid_group {
    static size_t block_rank() { return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z); }
    static size_t num_blocks() { return gridDim.x * gridDim.y * gridDim.z; }
    static size_t thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
    static size_t size() { return num_blocks() * thread_block::size(); }
    static size_t num_threads() { return size(); }
    static dim3 group_dim() { return gridDim; }
    static dim3 dim_blocks() { return gridDim; }
    static dim3 block_index() { return blockIdx; }
    static dim3 dim_threads() { return dim3(gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z); }
    static dim3 thread_index() {
        return dim3(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y, blockIdx.z * blockDim.z + threadIdx.z);
    }
    static dim3 dim_clusters() { return __CUDOC_BY_CLUSTER(gridDim, /); }
    static dim3 cluster_index() { return __CUDOC_BY_CLUSTER(blockIdx, /); }
    static size_t num_clusters() { return dim_clusters().x * dim_clusters().y * dim_clusters().z; }
    static size_t cluster_rank() { return cluster_index().x + dim_clusters().x * (cluster_index().y + dim_clusters().y * cluster_index().z); }
    static bool is_valid() { return true; }
    static void sync() { __cudoc_grid_sync(); }
    struct arrival_token {};
    static arrival_token barrier_arrive() { return {}; }
    static void barrier_wait(arrival_token token) { sync(); }
};

struct cluster_group {
    static unsigned block_rank() { return block_index().x + dim_blocks().x * (block_index().y + dim_blocks().y * block_index().z); }
    static unsigned num_blocks() { return dim_blocks().x * dim_blocks().y * dim_blocks().z; }
    static dim3 block_index() { return __CUDOC_BY_CLUSTER(blockIdx, %); }
    static dim3 dim_blocks() { return dim3(__cudoc_cluster_extent(0), __cudoc_cluster_extent(1), __cudoc_cluster_extent(2)); }
    static dim3 thread_index() {
        const dim3 block = block_index();
        return dim3(block.x * blockDim.x + threadIdx.x, block.y * blockDim.y + threadIdx.y, block.z * blockDim.z + threadIdx.z);
    }
    static dim3 dim_threads() { return __CUDOC_BY_CLUSTER(blockDim, *); }
    static unsigned thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
    static unsigned size() { return num_blocks() * thread_block::size(); }
    static unsigned num_threads() { return size(); }
    template <class T> static T* map_shared_rank(T* own, int rank) { return __cudoc_in_peer(own, rank); }
    static unsigned query_shared_rank(const void* address) { return __cudoc_in_peer((size_t)address, 0); }
    static void sync() { __cudoc_cluster_sync(); }
    struct arrival_token {};
    static arrival_token barrier_arrive() { __cluster_barrier_arrive(); return {}; }
    static void barrier_wait(arrival_token token = arrival_token()) { sync(); }
};

template <unsigned N, class Parent = void> struct thread_block_tile {
    // 0 for the block.
    unsigned parent_size;
    thread_block_tile(unsigned parent_size) : parent_size(parent_size) {}
    template <class Other> thread_block_tile(const thread_block_tile<N, Other>& other) : parent_size(other.parent_size) {}
    static unsigned thread_rank() { return thread_block::thread_rank() % N; }
    static constexpr unsigned size() { return N; }
    static constexpr unsigned num_threads() { return N; }
    unsigned meta_group_rank() const {
        return (parent_size ? thread_block::thread_rank() % parent_size : thread_block::thread_rank()) / N;
    }
    unsigned meta_group_size() const { return ((parent_size ? parent_size : thread_block::size()) + N - 1) / N; }
    static void sync() { __cudoc_tile_sync(N); }

    static unsigned __first_lane() { return __cudoc_lane() / N * N; }
    static unsigned __lanes() {
        if constexpr (N >= 32) return ~0u;
        else return ((1u << N) - 1) << __first_lane();
    }
    template <class T> static T shfl(T value, int rank) {
        if constexpr (N <= 32) return __shfl_sync(__lanes(), value, rank, N);
        else return sync(), __cudoc_exchanged(__cudoc_at(value, rank, N), N);
    }
    template <class T> static T shfl_up(T value, int delta) { return __shfl_up_sync(__lanes(), value, delta, N); }
    template <class T> static T shfl_down(T value, int delta) { return __shfl_down_sync(__lanes(), value, delta, N); }
    template <class T> static T shfl_xor(T value, int mask) { return __shfl_xor_sync(__lanes(), value, mask, N); }
    static unsigned ballot(int vote) { return __ballot_sync(__lanes(), vote) >> __first_lane(); }
    static int any(int vote) {
        if constexpr (N <= 32) return __any_sync(__lanes(), vote);
        else return sync(), __cudoc_collective::reduce(int(vote != 0), __cudoc_collective::add(), N, N) != 0;
    }
    static int all(int vote) { return !any(!vote); }
    template <class T> static unsigned match_any(T value) { return __cudoc_data(value); }
    template <class T> static unsigned match_all(T value, int& alike) { return alike = __cudoc_data(value), __cudoc_data(value); }
};

// Which threads run together is up to the scheduler.
struct coalesced_group {
    static unsigned size() { return __cudoc_data(); }
    static unsigned num_threads() { return size(); }
    static unsigned thread_rank() { return __cudoc_data(); }
    static unsigned meta_group_rank() { return __cudoc_data(); }
    static unsigned meta_group_size() { return __cudoc_data(); }
    static void sync() { __cudoc_unmodelled_sync(); }
    template <class T> static T shfl(T value, int rank) { return __cudoc_data(value); }
    template <class T> static T shfl_up(T value, int delta) { return __cudoc_data(value); }
    template <class T> static T shfl_down(T value, int delta) { return __cudoc_data(value); }
    static unsigned ballot(int vote) { return __cudoc_data(vote); }
    static int any(int vote) { return __cudoc_data(vote); }
    static int all(int vote) { return __cudoc_data(vote); }
    template <class T> static unsigned match_any(T value) { return __cudoc_data(value); }
    template <class T> static unsigned match_all(T value, int& alike) { return alike = __cudoc_data(value), __cudoc_data(value); }
};

// Any of the groups above.
struct thread_group {
    enum __kind_of_group { __tile, __block, __cluster, __grid, __coalesced };
    int kind;
    unsigned tile_size;
    // The last tile of a partition at run time has only the threads that the block has left.
    bool may_be_ragged = false;
    thread_group(int kind, unsigned tile_size) : kind(kind), tile_size(tile_size), may_be_ragged(true) {}
    template <unsigned N, class P> thread_group(const thread_block_tile<N, P>& tile) : kind(__tile), tile_size(N) {}
    thread_group(const thread_block& block) : kind(__block), tile_size(0) {}
    thread_group(const cluster_group& cluster) : kind(__cluster), tile_size(0) {}
    thread_group(const grid_group& grid) : kind(__grid), tile_size(0) {}
    thread_group(const coalesced_group& group) : kind(__coalesced), tile_size(0) {}
    unsigned long long size() const {
        if (kind == __tile) {
            if (!may_be_ragged || thread_block::size() % tile_size == 0) return tile_size;
            unsigned left = thread_block::size() - thread_block::thread_rank() / tile_size * tile_size;
            return left < tile_size ? left : tile_size;
        }
        if (kind == __block) return thread_block::size();
        if (kind == __grid) return grid_group::size();
        return kind == __cluster ? cluster_group::size() : coalesced_group::size();
    }
    unsigned long long num_threads() const { return size(); }
    unsigned long long thread_rank() const {
        if (kind == __tile) return thread_block::thread_rank() % tile_size;
        if (kind == __block) return thread_block::thread_rank();
        if (kind == __grid) return grid_group::thread_rank();
        return kind == __cluster ? cluster_group::thread_rank() : coalesced_group::thread_rank();
    }
    void sync() const {
        if (kind == __tile) __cudoc_tile_sync(tile_size);
        else if (kind == __block) thread_block::sync();
        else if (kind == __grid) grid_group::sync();
        else if (kind == __cluster) cluster_group::sync();
        else coalesced_group::sync();
    }
};

// From sm_80 on, the driver sets this memory aside itself.
template <unsigned N = 1024> struct block_tile_memory {};
thread_block this_thread_block() { return {}; }
template <unsigned N> thread_block this_thread_block(block_tile_memory<N>& memory) { return {}; }
grid_group this_grid() { return {}; }
cluster_group this_cluster() { return {}; }
thread_block_tile<1> this_thread() { return thread_block_tile<1>(0u); }
coalesced_group coalesced_threads() { return {}; }
template <class G> coalesced_group binary_partition(const G& parent, bool side) { return {}; }
template <class G, class Label> coalesced_group labeled_partition(const G& parent, Label label) { return {}; }
template <unsigned N> thread_block_tile<N> tiled_partition(const thread_block& parent) { return thread_block_tile<N>(0u); }
template <unsigned N, unsigned M, class P> thread_block_tile<N> tiled_partition(const thread_block_tile<M, P>& parent) {
    return thread_block_tile<N>(M);
}
coalesced_group tiled_partition(const coalesced_group& parent, unsigned size) { return {}; }
thread_group tiled_partition(const thread_group& parent, unsigned size) {
    return thread_group(parent.kind == thread_group::__coalesced ? thread_group::__coalesced : thread_group::__tile, size);
}
template <class G> void sync(const G& group) { group.sync(); }
template <class G> auto thread_rank(const G& group) { return group.thread_rank(); }
template <class G> auto group_size(const G& group) { return group.num_threads(); }

template <class T> struct plus { T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { T operator()(T a, T b) const { return a < b ? b : a; } };
template <class T> struct bit_and { T operator()(T a, T b) const { return a & b; } };
template <class T> struct bit_or { T operator()(T a, T b) const { return a | b; } };
template <class T> struct bit_xor { T operator()(T a, T b) const { return a ^ b; } };

template <unsigned N, class P, class T, class Op> T reduce(const thread_block_tile<N, P>& tile, T value, Op op) {
    if constexpr (N > 32) return tile.sync(), __cudoc_collective::reduce(value, op, N, N);
    for (int mask = N / 2; mask > 0; mask /= 2) value = op(value, tile.shfl_xor(value, mask));
    return value;
}
template <class T, class Op> T reduce(const coalesced_group& group, T value, Op op) { return __cudoc_data(value); }

template <unsigned N, class P, class T, class Op> T inclusive_scan(const thread_block_tile<N, P>& tile, T value, Op op) {
    if constexpr (N > 32) tile.sync();
    __cudoc_collective::scan(true, &value, &value, 1, op, __cudoc_collective::no_seed(), N, N);
    return value;
}
template <unsigned N, class P, class T, class Op> T exclusive_scan(const thread_block_tile<N, P>& tile, T value, Op op) {
    T before = __cudoc_at(inclusive_scan(tile, value, op), __cudoc_rank() % N - 1, N);
    return __cudoc_rank() % N == 0 ? T() : before;
}
template <class T, class Op> T inclusive_scan(const coalesced_group& group, T value, Op op) { return __cudoc_data(value); }
template <class T, class Op> T exclusive_scan(const coalesced_group& group, T value, Op op) { return __cudoc_data(value); }
template <class G, class T> T inclusive_scan(const G& group, T value) { return inclusive_scan(group, value, plus<T>()); }
template <class G, class T> T exclusive_scan(const G& group, T value) { return exclusive_scan(group, value, plus<T>()); }

// The library chooses which thread of the group does these.
template <class G, class F, class... A> void invoke_one(const G& group, F function, A&&... args) {
    __cudoc_shared_out(1);
    if (group.thread_rank() == 0) function(args...);
    __cudoc_shared_out(0);
}
template <class G, class F, class... A> auto invoke_one_broadcast(const G& group, F function, A&&... args) {
    decltype(function(args...)) result;
    __cudoc_shared_out(1);
    if (group.thread_rank() == 0) result = function(args...);
    __cudoc_shared_out(0);
    return group.shfl(result, 0);
}
template <class G, class T, class V, class Op> void reduce_store_async(const G& group, T* to, V value, Op op) {
    V all = reduce(group, value, op);
    invoke_one(group, [&] { *to = all; });
}
template <class G, class Atomic, class V, class Op> auto reduce_store_async(const G& group, const Atomic& to, V value, Op op) -> decltype(to.store(value)) {
    V all = reduce(group, value, op);
    invoke_one(group, [&] { to.store(all); });
}
template <class G, class Atomic, class V, class Op> void reduce_update_async(const G& group, const Atomic& total, V value, Op op) {
    V all = reduce(group, value, op);
    invoke_one(group, [&] { total.__update(all); });
}
template <class G, class T, class U> void __copy_together(const G& group, T* to, const U* from, size_t bytes) {
    using Piece = std::conditional_t<std::is_void_v<T>, char, T>;
    __cudoc_shared_out(1);
    for (size_t at = group.thread_rank() * sizeof(Piece); at < bytes; at += group.size() * sizeof(Piece))
        __cudoc_async_copy((char*)to + at, (const char*)from + at, sizeof(Piece), sizeof(Piece));
    __cudoc_shared_out(0);
}

template <class G, class T, class U> void memcpy_async(const G& group, T* to, const U* from, size_t bytes) {
    __copy_together(group, to, from, bytes), __pipeline_commit();
}
template <class G, class T> void memcpy_async(const G& group, T* to, size_t room, const T* from, size_t count) {
    memcpy_async(group, to, from, min(room, count) * sizeof(T));
}
template <class G> void wait(const G& group) { __pipeline_wait_prior(0), group.sync(); }
template <int N, class G> void wait_prior(const G& group) { __pipeline_wait_prior(N), group.sync(); }
}
void __cluster_barrier_wait() { __cudoc_cluster_sync(); }
