#include "runtime/tensor_maps.hpp"

#include <array>
#include <bit>

namespace jitgemm::runtime {
namespace {

void encode(const cuda::Driver& driver, const ops::TensorMapSpec& spec) {
  // The copy engine only moves bits, so but for rounding to tf32 any type of the right size will do.
  const CUtensorMapDataType type = spec.round_to_tf32        ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                                   : spec.element_bytes == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : spec.element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                                             : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  const std::array<cuuint32_t, 3> box{spec.box[0], spec.box[1], 1};
  const std::array<cuuint32_t, 3> element_strides{1, 1, 1};
  JITGEMM_CUDA(driver, cuTensorMapEncodeTiled, reinterpret_cast<CUtensorMap*>(spec.destination), type,
               spec.sizes.size(), const_cast<void*>(spec.base), spec.sizes.data(), spec.stride_bytes.data(),
               box.data(), element_strides.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
               spec.fetches_ahead ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
               CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

struct Encoded {
  const cuda::Driver* driver;
  ops::TensorMapSpec spec;  ///< With no destination.
  std::array<std::uint64_t, 16> map;
};

}  // namespace

void write_tensor_map(const cuda::Driver& driver, const ops::TensorMapSpec& spec) {
  // A map holds an address and a shape and nothing of the memory itself, so one that is kept never goes
  // stale. Activations come back to the same buffers call after call, and encoding is a quarter of a warm
  // call's cost.
  constexpr std::size_t kKept = 61;  // A prime, since pointers share their low bits.
  thread_local std::array<Encoded, kKept> kept{};
  // One operand may have two maps, which lie side by side in the parameters.
  const std::uintptr_t side = reinterpret_cast<std::uintptr_t>(spec.destination) / sizeof(CUtensorMap) % 2;
  Encoded& entry = kept[(reinterpret_cast<std::uintptr_t>(spec.base) + side) % kKept];
  ops::TensorMapSpec key = spec;
  key.destination = nullptr;
  if (entry.driver == &driver && entry.spec == key) {
    *spec.destination = std::bit_cast<kernels::CUtensorMap>(entry.map);
  } else {
    encode(driver, spec);
    entry = {&driver, key, std::bit_cast<decltype(entry.map)>(*spec.destination)};
  }
}

}  // namespace jitgemm::runtime
