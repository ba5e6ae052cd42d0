// Kernels that work on matrices a tile at a time.

#include "common.cuh"
#include "toolbox.h"

#define SIDE 32  ///< The side of a transpose's tile: one warp wide.
#define PASS 8   ///< How many of a tile's rows a block moves at once.

/// Transposes straight from global memory to global memory.
///
/// A warp reads along a row but writes down a column, so its writes are scattered.
/// @see transpose_tiled
__global__ void transpose_naive(const float* in, float* out, int n) {
    int col = blockIdx.x * SIDE + threadIdx.x;
    int top = blockIdx.y * SIDE;
    for (int row = top + threadIdx.y; row < top + SIDE; row += PASS) out[col * n + row] = in[row * n + col];
}

/// Transposes through a tile in shared memory, so that both the reads and the writes run along rows.
///
/// @tparam Pad  extra columns in the tile. With 0, a column lies in a single bank; with 1, in all 32.
template <int Pad> __global__ void transpose_tiled(const float* in, float* out, int n) {
    __shared__ float tile[SIDE][SIDE + Pad];
    int left = blockIdx.x * SIDE, top = blockIdx.y * SIDE;
    for (int r = threadIdx.y; r < SIDE; r += PASS) tile[r][threadIdx.x] = in[(top + r) * n + left + threadIdx.x];
    __syncthreads();
    for (int r = threadIdx.y; r < SIDE; r += PASS) out[(left + r) * n + top + threadIdx.x] = tile[threadIdx.x][r];
}

/// Multiplies matrices. Each block computes one tile of `c`, and each thread one element of that.
///
/// The block walks along `a` and down `b`, and shares each pair of tiles, so that an element is
/// loaded once for `Tile` uses.
///
/// ```cudoc
/// grid = [3, 2]
/// block = [4, 4]
/// arg = { Tile = 4, inner = 8, cols = 12 }
/// ```
template <int Tile>
__global__ void __launch_bounds__(Tile * Tile) matmul(const float* a, const float* b, float* c, int inner, int cols) {
    __shared__ float a_tile[Tile][Tile];
    __shared__ float b_tile[Tile][Tile];
    int row = blockIdx.y * Tile + threadIdx.y;
    int col = blockIdx.x * Tile + threadIdx.x;
    float dot = 0;
    for (int start = 0; start < inner; start += Tile) {
        a_tile[threadIdx.y][threadIdx.x] = a[row * inner + start + threadIdx.x];
        b_tile[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * cols + col];
        __syncthreads();
        for (int k = 0; k < Tile; k++) dot += a_tile[threadIdx.y][k] * b_tile[k][threadIdx.x];
        __syncthreads();
    }
    c[row * cols + col] = dot;
}

void transpose(const float* in, float* out, int n, bool tiled) {
    dim3 grid(n / SIDE, n / SIDE), block(SIDE, PASS);
    if (tiled) {
        transpose_tiled<1><<<grid, block>>>(in, out, n);
    } else {
        transpose_naive<<<grid, block>>>(in, out, n);
    }
}

void multiply(const float* a, const float* b, float* c, int rows, int inner, int cols, cudaStream_t stream) {
    constexpr int tile = 16;
    matmul<tile><<<dim3(cols / tile, rows / tile), dim3(tile, tile), 0, stream>>>(a, b, c, inner, cols);
}
