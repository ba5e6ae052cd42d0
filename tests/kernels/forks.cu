// Control flow that the data steers, and values that pass between threads.

// `first` is known again after the loop, though the number of turns is not.
__global__ void search_loop(const int* keys, int* found, int* done) {
    int first = threadIdx.x * 2, at = first;
    while (at < first + 6 && keys[at] != 3) at++;
    found[at] = 1;
    done[first] = 1;
}

__device__ bool is_small(const int* row) {
    for (int k = 0; k < 3; k++)
        if (row[k] > 8) return false;
    return true;
}

__global__ void early_return_in_helper(const int* in, int* small, int* all) {
    if (is_small(in + 3 * threadIdx.x)) small[threadIdx.x] = 1;
    all[threadIdx.x] = 1;
}

__global__ void skip_by_data(const float* in, float* out, float* last) {
    int k = 0;
    for (; k < 4; k++) {
        if (in[threadIdx.x * 4 + k] < 0) continue;
        out[threadIdx.x * 4 + k] = 1;
    }
    last[threadIdx.x + k] = 1;
}

__global__ void index_through_shared(const float* in, float* out) {
    __shared__ int source[8];
    source[7 - threadIdx.x] = threadIdx.x * 3;
    __syncthreads();
    out[threadIdx.x] = in[source[threadIdx.x] + __shfl_xor_sync(~0u, (int)threadIdx.x, 1)];
}

union Word { unsigned all; unsigned char bytes[4]; };
struct Scratch { __device__ operator float*() { extern __shared__ float pool[]; return pool; } };
struct Base { int offset = 2; __device__ int at(int i) const { return i + offset; } };
struct Strided : Base { int step; __device__ Strided(int step) : step(step) {} };

__global__ void objects(const float* in, float* out) {
    Word word;
    word.all = 0x01020300u + threadIdx.x;
    Strided walk(word.bytes[2]);
    float* staged = Scratch();
    staged[word.bytes[0]] = in[walk.at(threadIdx.x) * walk.step];
    if (threadIdx.x & 1) goto finish;
    out[threadIdx.x + 16] = 0;
finish:
    out[threadIdx.x] = staged[threadIdx.x];
}
