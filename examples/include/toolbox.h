/// @file
/// The host functions of the toolbox. All pointers are to device memory.
#pragma once

#include <cuda_runtime.h>

/// Sets `sum` to `a + b`, over `n` elements.
void add(const float* a, const float* b, float* sum, int n);
/// Adds `alpha * x` to `y`, over `n` elements.
void scale_and_add(float alpha, const float* x, float* y, int n);
/// Advances a temperature field by one step.
void diffuse(const float* now, float* next, int width, int height);
/// Transposes a square matrix whose side is a multiple of 32.
void transpose(const float* in, float* out, int n, bool tiled);
/// Multiplies two row-major matrices whose sides are multiples of the tile.
void multiply(const float* a, const float* b, float* c, int rows, int inner, int cols, cudaStream_t stream);
/// Leaves one partial sum for each block of [`kThreads`] values.
void sum_blocks(const float* in, float* partial, int n);
/// Sums each row of a matrix.
void sum_rows(const float* matrix, float* sums, int rows, int cols);
/// Replaces up to 1,024 counts by their running totals.
void running_totals(unsigned* counts, int n);
/// Sorts up to 1,024 keys. Their number must be a power of two.
void sort_keys(float* keys, int n);
/// Counts how many bytes fall in each of 16 ranges.
void count_shades(const unsigned char* pixels, unsigned* bins, int n);
