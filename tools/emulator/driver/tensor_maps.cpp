// The encoder of tensor maps, with the rules that cuda.h gives for it.
#include <cstring>

#include "driver/state.hpp"
#include "machine/tensor_map.hpp"

namespace jitgemm::emulator {
namespace {

unsigned bytes_of(CUtensorMapDataType type) {
  switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_UINT8: return 1;
    case CU_TENSOR_MAP_DATA_TYPE_UINT16:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT16:
    case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16: return 2;
    case CU_TENSOR_MAP_DATA_TYPE_UINT32:
    case CU_TENSOR_MAP_DATA_TYPE_INT32:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT32:
    case CU_TENSOR_MAP_DATA_TYPE_TFLOAT32: return 4;
    default:
      refuse(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no model of tensor map type {}",
             static_cast<int>(type));
  }
}

void check_rules(const TensorMap& map) {
  constexpr CUresult kInvalid = CUDA_ERROR_INVALID_VALUE;
  if (map.base == nullptr || reinterpret_cast<std::uintptr_t>(map.base) % 16 != 0) {
    refuse(kInvalid, "the tensor's base is {}, which is null or not a multiple of 16",
           static_cast<void*>(map.base));
  }
  for (unsigned axis = 0; axis < TensorMap::kRank; ++axis) {
    if (map.sizes[axis] == 0 || map.sizes[axis] > std::uint64_t{1} << 32U) {
      refuse(kInvalid, "the size of axis {} is {}, outside 1 to 2^32", axis, map.sizes[axis]);
    }
    if (map.box[axis] == 0 || map.box[axis] > 256)
      refuse(kInvalid, "the box's side {} is {}, outside 1 to 256", axis, map.box[axis]);
  }
  for (const std::uint64_t stride : map.stride_bytes) {
    if (stride % 16 != 0 || stride >= std::uint64_t{1} << 40U) {
      refuse(kInvalid, "a stride is {} bytes, which is not a multiple of 16 below 2^40", stride);
    }
  }
  if (map.row_bytes() % 16 != 0)
    refuse(kInvalid, "the box's rows have {} bytes, which is not a multiple of 16", map.row_bytes());
  if (map.swizzle > 16 && map.row_bytes() != map.swizzle) {
    refuse(map.row_bytes() > map.swizzle ? kInvalid : CUDA_ERROR_NOT_SUPPORTED,
           "the box's rows have {} bytes, but must fill the swizzle's {}", map.row_bytes(), map.swizzle);
  }
}

}  // namespace

void api::cuTensorMapEncodeTiled(CUtensorMap* destination, CUtensorMapDataType type, cuuint32_t rank,
                                 void* base, const cuuint64_t* sizes, const cuuint64_t* stride_bytes,
                                 const cuuint32_t* box, const cuuint32_t* steps,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion /*promotion*/, CUtensorMapFloatOOBfill fill) {
  current_context();
  if (state().architecture->capability < 90)
    refuse(CUDA_ERROR_NOT_SUPPORTED, "tensor maps need sm_90 or later");
  if (reinterpret_cast<std::uintptr_t>(destination) % 64 != 0)
    refuse(CUDA_ERROR_INVALID_VALUE, "the map's own address is not a multiple of 64");
  if (rank != TensorMap::kRank || steps[0] != 1 || steps[1] != 1 || steps[2] != 1 ||
      interleave != CU_TENSOR_MAP_INTERLEAVE_NONE || swizzle > CU_TENSOR_MAP_SWIZZLE_128B ||
      fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) {
    refuse(CUDA_ERROR_NOT_SUPPORTED,
           "the emulator's tensor maps have rank 3, element strides of 1, no interleave, a plain swizzle and "
           "zero fill");
  }
  const TensorMap map{.magic = TensorMap::kMagic,
                      .base = static_cast<std::byte*>(base),
                      .sizes = {sizes[0], sizes[1], sizes[2]},
                      .stride_bytes = {stride_bytes[0], stride_bytes[1]},
                      .box = {box[0], box[1], box[2]},
                      .element_bytes = bytes_of(type),
                      .swizzle = 16U << static_cast<unsigned>(swizzle),
                      .rounds_to_tf32 = type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32};
  check_rules(map);
  static_assert(sizeof map <= sizeof *destination);
  std::memset(destination, 0, sizeof *destination);
  std::memcpy(destination, &map, sizeof map);
}

}  // namespace jitgemm::emulator
