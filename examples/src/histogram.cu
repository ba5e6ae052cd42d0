#include "common.cuh"
#include "toolbox.h"

/// How many ranges the 256 shades are sorted into.
constexpr int kBins = 16;

/// Counts pixels by shade. Each block counts in shared memory first, so few atomics reach global memory.
///
/// Which bin a thread adds to depends on its pixel, so no figure can place that access.
__global__ void histogram(const unsigned char* pixels, unsigned* bins, int n) {
    __shared__ unsigned own[kBins];
    if (threadIdx.x < kBins) own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = global_index(); i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[pixels[i] / (256 / kBins)], 1);
    __syncthreads();
    if (threadIdx.x < kBins) atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

void count_shades(const unsigned char* pixels, unsigned* bins, int n) {
    CUDA_CHECK(cudaMemset(bins, 0, kBins * sizeof(unsigned)));
    histogram<<<2, 32>>>(pixels, bins, n);
}
