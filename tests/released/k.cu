#include "real.h"
#define FACTOR 2

/// Scales, unlike [`shift`].
/// @ingroup vectors
/// @param n how many
///
/// ```cudoc
/// grid = 3
/// block = 8
/// arg.n = 21
/// ```
__global__ void scale(real* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= FACTOR;
}

#ifdef WITH_SHIFT
__global__ void shift(real* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] += STEP;
}
#endif

int main() {
    real* x;
    cudaMalloc(&x, 256);
    scale<<<2, 32>>>(x, 64);
    shift<<<2, 32>>>(x, 64);
}
