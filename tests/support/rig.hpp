// Runs small hand-written kernels, through the library's own compiler and driver.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <jitgemm/settings.hpp>

#include "base/program.hpp"
#include "cuda/driver.hpp"

namespace jitgemm::testing {

using Words = std::vector<std::uint32_t>;

/// What a test fills its output with.
inline constexpr std::uint32_t kUntouched = 0xEEEEEEEE;

/// `kernels` may use all of ptx/, and each takes `const __grid_constant__ Params p`: see RigLaunch.
Program rig_program(std::string name, std::string_view kernels, std::vector<Header> generated = {});

/// A copy of some words in device memory.
class DeviceWords {
 public:
  DeviceWords(const cuda::Driver& driver, const Words& words);
  DeviceWords(const DeviceWords&) = delete;
  DeviceWords& operator=(const DeviceWords&) = delete;
  ~DeviceWords() { driver_->cuMemFree(address_); }

  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  [[nodiscard]] void* data() const { return reinterpret_cast<void*>(address_); }
  [[nodiscard]] Words read() const;

 private:
  const cuda::Driver* driver_;
  std::size_t count_;
  CUdeviceptr address_ = 0;
};

struct RigMap {
  CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_UINT32;
  std::array<cuuint64_t, 3> sizes = {};
  std::array<cuuint64_t, 2> stride_bytes = {};
  std::array<cuuint32_t, 3> box = {};
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
};

struct RigLaunch {
  std::string kernel = {};
  unsigned blocks = 1;
  unsigned threads = 32;
  unsigned cluster_size = 1;
  unsigned shared_bytes = 32768;
  bool overlaps_previous = false;
  int times = 1;
  std::array<std::uint32_t, 8> arguments = {};  ///< p.arguments
  Words in = {};                                ///< What p.in holds.
  Words out = {};                               ///< What p.out holds at first.
  std::optional<RigMap> in_map = {};            ///< p.in_map, over p.in.
  std::optional<RigMap> out_map = {};           ///< p.out_map, over p.out.
};

/// Opens the driver, and makes its first device current. Failures are thrown as Error.
class Rig {
 public:
  explicit Rig(Settings settings);

  [[nodiscard]] int capability() const;

  [[nodiscard]] CUkernel load(const Program& program, const std::string& kernel) const;

  /// Returns what p.out holds afterwards.
  [[nodiscard]] Words run(const Program& program, const RigLaunch& launch) const;

  const cuda::Driver& driver;

 private:
  Settings settings_;
};

}  // namespace jitgemm::testing
