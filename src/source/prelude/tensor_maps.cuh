// Tensor maps, and the copies of boxes that go through them.
typedef unsigned cuuint32_t;
typedef unsigned long cuuint64_t;
enum CUtensorMapDataType {
    CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16, CU_TENSOR_MAP_DATA_TYPE_UINT32, CU_TENSOR_MAP_DATA_TYPE_INT32,
    CU_TENSOR_MAP_DATA_TYPE_UINT64, CU_TENSOR_MAP_DATA_TYPE_INT64, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT64, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ,
    CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ
};
enum CUtensorMapInterleave { CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_INTERLEAVE_16B, CU_TENSOR_MAP_INTERLEAVE_32B };
enum CUtensorMapSwizzle { CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_SWIZZLE_32B, CU_TENSOR_MAP_SWIZZLE_64B, CU_TENSOR_MAP_SWIZZLE_128B };
enum CUtensorMapL2promotion {
    CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_L2_PROMOTION_L2_64B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B
};
enum CUtensorMapFloatOOBfill { CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA };

// The real one is 128 opaque bytes. This one keeps what it was made from, the innermost axis first.
struct __cudoc_tensor { char byte; };
struct alignas(64) CUtensorMap_st {
    __cudoc_tensor* address;
    int rank, type, interleave, swizzle, fill, element_size;
    long strides[4];
    int sizes[5], box[5], steps[5];
};
typedef CUtensorMap_st CUtensorMap;

int cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address, const cuuint64_t* sizes,
                           const cuuint64_t* strides, const cuuint32_t* box, const cuuint32_t* steps, CUtensorMapInterleave interleave,
                           CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    map->address = (__cudoc_tensor*)address;
    map->rank = rank, map->type = type, map->interleave = interleave, map->swizzle = swizzle, map->fill = fill;
    for (int axis = 0; axis < rank; axis++) {
        map->sizes[axis] = sizes[axis], map->box[axis] = box[axis], map->steps[axis] = steps[axis];
        if (axis > 0) map->strides[axis - 1] = strides[axis - 1];
    }
    return 0;
}

// The bytes of a box's axes below this one.
template <int Axis> int __cudoc_box_bytes(const CUtensorMap& map) {
    if constexpr (Axis == 0) return map.element_size;
    else return __cudoc_box_bytes<Axis - 1>(map) * map.box[Axis - 1];
}

// What lies outside the tensor is loaded as 0, and is not stored.
template <bool IsStore, int Axis> void __cudoc_copy_rows(const CUtensorMap& map, char* shared, char* global, const int* corner) {
    const int first = corner[Axis];
    if constexpr (Axis == 0) {
        __cudoc_copy_row(IsStore, shared, global + (long)first * map.element_size, first, map.box[0], map.sizes[0], map.element_size, map.swizzle);
    } else {
        const int pitch = __cudoc_box_bytes<Axis>(map), rows = map.box[Axis], size = map.sizes[Axis];
        const long stride = map.strides[Axis - 1];
        if (__cudoc_is_data(first)) {
            for (int row = 0; row < rows; row++)
                __cudoc_copy_rows<IsStore, Axis - 1>(map, shared + row * pitch, global + (first + row) * stride, corner);
        } else {
            for (int row = 0; row < rows; row++) {
                if (first + row >= 0 && first + row < size)
                    __cudoc_copy_rows<IsStore, Axis - 1>(map, shared + row * pitch, global + (first + row) * stride, corner);
                else if constexpr (!IsStore)
                    __cudoc_copy_row(false, shared + row * pitch, global, 0, pitch / map.element_size, 0, map.element_size, 0);
            }
        }
    }
}

// Returns the bytes that an mbarrier is told of, which are the whole box's however it is clipped.
template <bool IsStore, int Rank>
int __cudoc_copy_box(const CUtensorMap* map, const void* shared, int c0, int c1 = 0, int c2 = 0, int c3 = 0, int c4 = 0) {
    if (!__cudoc_knows_map(map, Rank)) return __cudoc_data();
    const int corner[5] = {c0, c1, c2, c3, c4};
    __cudoc_copy_rows<IsStore, Rank - 1>(*map, (char*)shared, (char*)map->address, corner);
    return __cudoc_box_bytes<Rank>(*map);
}

namespace cuda { namespace device { namespace experimental {
#define __CUDOC_BOX_COPIES(rank, declared, passed) \
    template <class B> void cp_async_bulk_tensor_##rank##d_global_to_shared(void* to, const CUtensorMap* map, __CUDOC_LIST declared, B& barrier) { \
        __cudoc_mbarrier_deliver(&barrier.state, __cudoc_copy_box<false, rank>(map, to, __CUDOC_LIST passed)); \
    } \
    void cp_async_bulk_tensor_##rank##d_shared_to_global(const CUtensorMap* map, __CUDOC_LIST declared, const void* from) { \
        __cudoc_copy_box<true, rank>(map, from, __CUDOC_LIST passed); \
    }
#define __CUDOC_LIST(...) __VA_ARGS__
__CUDOC_BOX_COPIES(1, (int c0), (c0))
__CUDOC_BOX_COPIES(2, (int c0, int c1), (c0, c1))
__CUDOC_BOX_COPIES(3, (int c0, int c1, int c2), (c0, c1, c2))
__CUDOC_BOX_COPIES(4, (int c0, int c1, int c2, int c3), (c0, c1, c2, c3))
__CUDOC_BOX_COPIES(5, (int c0, int c1, int c2, int c3, int c4), (c0, c1, c2, c3, c4))
} } }
