// Kernels in which no thread needs another.

#include "common.cuh"
#include "toolbox.h"

/// Adds two vectors, one element to a thread.
///
/// The grid is rounded up to whole blocks, so the last threads have nothing to do.
///
/// @param a, b  the operands
/// @param sum   the result, which may not overlap them
/// @param n     how many elements each has
__global__ void vector_add(const float* a, const float* b, float* sum, int n) {
    int i = global_index();
    if (i < n) sum[i] = a[i] + b[i];
}

/// Computes \f$ y \leftarrow \alpha x + y \f$ with a grid of any size.
///
/// Unlike [`vector_add`], each thread goes on by the width of the grid until the vectors end.
__global__ void saxpy(float alpha, const float* __restrict__ x, float* __restrict__ y, int n) {
    for (int i = global_index(); i < n; i += gridDim.x * blockDim.x) y[i] += alpha * x[i];
}

// One step of heat diffusion. Each inner point moves towards the mean of its four neighbours,
// and the border stays as it is.
//
//          north
//   west   here   east
//          south
__global__ void diffuse_step(const float* now, float* next, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
    int here = y * width + x;
    float around = now[here - width] + now[here - 1] + now[here + 1] + now[here + width];
    next[here] = 0.5f * now[here] + 0.125f * around;
}

void add(const float* a, const float* b, float* sum, int n) {
    vector_add<<<ceil_div(n, kThreads), kThreads>>>(a, b, sum, n);
}

void scale_and_add(float alpha, const float* x, float* y, int n) { saxpy<<<2, 128>>>(alpha, x, y, n); }

void diffuse(const float* now, float* next, int width, int height) {
    dim3 block(16, 16);
    dim3 grid(ceil_div(width, block.x), ceil_div(height, block.y));
    diffuse_step<<<grid, block>>>(now, next, width, height);
}
