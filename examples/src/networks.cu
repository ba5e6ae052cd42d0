// Kernels whose threads combine their values in a fixed pattern.

#include <cassert>

#include "common.cuh"
#include "toolbox.h"

/// Sums a block's values by folding the upper half onto the lower until one is left.
__global__ void sum_halves(const float* in, float* partial, int n) {
    extern __shared__ float values[];
    int t = threadIdx.x, i = global_index();
    values[t] = i < n ? in[i] : 0.0f;
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (t < half) values[t] += values[t + half];
        __syncthreads();
    }
    if (t == 0) partial[blockIdx.x] = values[0];
}

/// The sum of `value` over a warp. Only lane 0 gets all of it.
__device__ float warp_sum(float value) {
    for (int reach = warpSize / 2; reach > 0; reach /= 2) value += __shfl_down_sync(0xffffffff, value, reach);
    return value;
}

/// Sums each row with one warp, which needs neither shared memory nor a barrier.
__global__ void sum_rows_by_warp(const float* matrix, float* sums, int rows, int cols) {
    assert(blockDim.x == warpSize);
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;
    float sum = 0;
    for (int col = threadIdx.x; col < cols; col += warpSize) sum += matrix[row * cols + col];
    sum = warp_sum(sum);
    if (threadIdx.x == 0) sums[row] = sum;
}

/// An inclusive prefix sum within one block. Each step doubles how far back a total reaches.
__global__ void scan_doubling(unsigned* counts) {
    extern __shared__ unsigned totals[];
    int t = threadIdx.x;
    totals[t] = counts[t];
    __syncthreads();
    for (int reach = 1; reach < blockDim.x; reach *= 2) {
        unsigned earlier = t >= reach ? totals[t - reach] : 0;
        __syncthreads();
        totals[t] += earlier;
        __syncthreads();
    }
    counts[t] = totals[t];
}

/// Puts the smaller of two keys in `low`, and the greater in `high`.
__device__ void order(float& low, float& high) {
    float first = low, second = high;
    low = fminf(first, second);
    high = fmaxf(first, second);
}

/// Sorts one block's keys with a bitonic network. Which keys meet does not depend on their values.
///
/// @pre The block's size is a power of two.
///
/// ```cudoc
/// block = 8
/// ```
__global__ void bitonic_sort(float* keys) {
    unsigned t = threadIdx.x;
    for (unsigned run = 2; run <= blockDim.x; run *= 2) {
        for (unsigned gap = run / 2; gap > 0; gap /= 2) {
            unsigned partner = t ^ gap;
            if (partner > t && (t & run) == 0) order(keys[t], keys[partner]);
            if (partner > t && (t & run) != 0) order(keys[partner], keys[t]);
            __syncthreads();
        }
    }
}

void sum_blocks(const float* in, float* partial, int n) {
    sum_halves<<<ceil_div(n, kThreads), kThreads, kThreads * sizeof(float)>>>(in, partial, n);
}

void sum_rows(const float* matrix, float* sums, int rows, int cols) {
    const int warps = 4;
    sum_rows_by_warp<<<ceil_div(rows, warps), dim3(32, warps)>>>(matrix, sums, rows, cols);
}

void running_totals(unsigned* counts, int n) { scan_doubling<<<1, n, n * sizeof(unsigned)>>>(counts); }

void sort_keys(float* keys, int n) { bitonic_sort<<<1, n>>>(keys); }
