// The macros of the toolkit's and the standard headers that kernels use.
#define CUDA_VERSION 12040
#define CUDART_VERSION 12040
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__
#define NULL nullptr
#define CUDART_CB
#define CUDARTAPI
#define CUDAAPI
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#define _CG_ASM_PTR_CONSTRAINT "l"
#define offsetof(type, member) ((size_t)&((type*)0)->member)

// PyTorch's loop macros, whose headers an extension never carries.
#define CUDA_KERNEL_LOOP_TYPE(i, n, type) \
    for (type i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)
#define CUDA_KERNEL_LOOP(i, n) CUDA_KERNEL_LOOP_TYPE(i, n, int)
#define C10_WARP_SIZE 32
#define C10_DEVICE __device__
#define C10_HOST_DEVICE __host__ __device__
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)

// CUTLASS is mostly a submodule, and so absent.
#define CUTLASS_GLOBAL __global__
#define CUTLASS_HOST __host__
#define CUTLASS_DEVICE __device__
#define CUTLASS_HOST_DEVICE __host__ __device__
#define CUTLASS_PRAGMA_UNROLL
#define CUTLASS_PRAGMA_NO_UNROLL

