/// @file
/// Small things that every other file uses.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

/// Threads in a block, for the kernels that work with any number.
constexpr int kThreads = 256;

/// Stops the program if a call of the runtime failed.
#define CUDA_CHECK(call) check_status((call), __FILE__, __LINE__)

inline void check_status(cudaError_t status, const char* file, int line) {
    if (status != cudaSuccess) {
        std::fprintf(stderr, "%s:%d: %s\n", file, line, cudaGetErrorString(status));
        std::exit(EXIT_FAILURE);
    }
}

/// How many groups of `size` it takes to hold `count` things.
__host__ __device__ constexpr int ceil_div(int count, int size) { return (count + size - 1) / size; }

/// This thread's position in a one-dimensional grid.
__device__ inline int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
