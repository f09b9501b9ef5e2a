// The launches of one call, as plain data that fits on the stack.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>

#include "params/tensor_map.cuh"

namespace jitgemm::ops {

/// The workspace starts on a multiple of this, and so does each region in it.
inline constexpr std::size_t kWorkspaceAlignment = 256;

struct ScratchSize {
  std::size_t workspace_bytes = 0;
  std::size_t counters = 0;
};

struct Scratch {
  std::byte* workspace = nullptr;  ///< Holds garbage.
  unsigned* counters = nullptr;    ///< Zero before the call, which must leave them zero.
};

/// A stack of matrices as the copy engine sees it. Index 0 is the contiguous axis.
struct TensorMapSpec {
  kernels::CUtensorMap* destination;  ///< Within the step's parameters.
  const void* base;
  int element_bytes;
  bool round_to_tf32;
  bool fetches_ahead;  ///< Whether a miss in L2 brings in 256 bytes rather than 128.
  std::array<std::uint64_t, 3> sizes;
  std::array<std::uint64_t, 2> stride_bytes;  ///< Of axes 1 and 2.
  std::array<std::uint32_t, 2> box;           ///< Its lines are 128 bytes, and swizzled in shared memory.

  bool operator==(const TensorMapSpec&) const = default;
};

struct Step {
  static constexpr std::size_t kMaxParameterBytes = 3712;
  static constexpr std::size_t kMaxTensorMaps = 5;

  alignas(kernels::CUtensorMap) std::array<std::byte, kMaxParameterBytes> parameters;
  std::array<TensorMapSpec, kMaxTensorMaps> tensor_maps;
  std::size_t tensor_map_count;
  std::size_t kernel;
  unsigned blocks;
  bool dependent_launch;  ///< Only for a kernel that waits for its predecessor by itself.

  template <class Parameters>
  Parameters& make_parameters() {
    static_assert(sizeof(Parameters) <= kMaxParameterBytes);
    return *new (parameters.data()) Parameters{};
  }

  /// For parameters so large that clearing them would show in a warm call.
  template <class Parameters>
  Parameters& make_unset_parameters() {
    static_assert(sizeof(Parameters) <= kMaxParameterBytes);
    return *new (parameters.data()) Parameters;
  }

  void add_tensor_map(const TensorMapSpec& spec) { tensor_maps.at(tensor_map_count++) = spec; }
};

class Steps {
 public:
  Step& add(std::size_t kernel, unsigned blocks, bool dependent_launch) {
    Step& step = steps_.at(count_++);
    step.tensor_map_count = 0;
    step.kernel = kernel;
    step.blocks = blocks;
    step.dependent_launch = dependent_launch;
    return step;
  }

  Step* begin() { return steps_.data(); }
  Step* end() { return steps_.data() + count_; }

 private:
  static constexpr std::size_t kMaxSteps = 10;

  std::array<Step, kMaxSteps> steps_;  // Left uninitialised: clearing them would show in a warm call.
  std::size_t count_ = 0;
};

}  // namespace jitgemm::ops
