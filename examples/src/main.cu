#include <vector>

#include "common.cuh"
#include "toolbox.h"

/// The device memory that the demo works in.
struct Buffers {
    float* field;           ///< A square matrix, at first the input.
    float* scratch;         ///< As large as `field`.
    float* product;         ///< As large as `field`.
    float* sums;            ///< One for each row.
    unsigned char* pixels;  ///< One for each element of `field`.
    unsigned* bins;         ///< The histogram of `pixels`.
};

template <class T> T* allocate(size_t count) {
    T* memory = nullptr;
    CUDA_CHECK(cudaMalloc(&memory, count * sizeof(T)));
    CUDA_CHECK(cudaMemset(memory, 0, count * sizeof(T)));
    return memory;
}

/// Smooths a square field, multiplies it by its transpose, and ranks the rows of the result.
void run_demo(const Buffers& gpu, const float* input, float* ranked, int side, int steps) {
    CUDA_CHECK(cudaMemcpy(gpu.field, input, side * side * sizeof(float), cudaMemcpyHostToDevice));
    for (int step = 0; step < steps; step++) {
        diffuse(gpu.field, gpu.scratch, side, side);
        scale_and_add(0.5f, gpu.scratch, gpu.field, side * side);
    }
    transpose(gpu.field, gpu.scratch, side, side > 64);
    multiply(gpu.field, gpu.scratch, gpu.product, side, side, side, 0);
    add(gpu.product, gpu.field, gpu.scratch, side * side);
    sum_rows(gpu.scratch, gpu.sums, side, side);
    if (side <= 1024) sort_keys(gpu.sums, side);
    CUDA_CHECK(cudaMemcpy(ranked, gpu.sums, side * sizeof(float), cudaMemcpyDeviceToHost));
}

int main() {
    const int side = 256, cells = side * side;
    Buffers gpu{allocate<float>(cells), allocate<float>(cells),         allocate<float>(cells),
                allocate<float>(side),  allocate<unsigned char>(cells), allocate<unsigned>(16)};
    std::vector<float> input(cells, 1.0f), ranked(side);
    run_demo(gpu, input.data(), ranked.data(), side, 4);
    sum_blocks(gpu.field, gpu.sums, cells);
    count_shades(gpu.pixels, gpu.bins, cells);
    running_totals(gpu.bins, 16);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::printf("the rows sum to between %g and %g\n", ranked.front(), ranked.back());
}
