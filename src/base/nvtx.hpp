#pragma once

#include <string_view>

namespace jitgemm {

/// A range named "<action> <subject>" in the NVTX domain "jitgemm", for as long as it lives. It does nothing
/// in a library that was built without the nvtx3 headers.
class NvtxRange {
 public:
  NvtxRange(std::string_view action, std::string_view subject);
  ~NvtxRange();
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
};

}  // namespace jitgemm
