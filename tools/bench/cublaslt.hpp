// cuBLASLt as a contender, opened with dlopen.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "bench/gpu.hpp"
#include "bench/product.hpp"
#include "bench/timing.hpp"

namespace jitgemm::bench {

class CublasLt {
 public:
  static constexpr std::size_t kWorkspaceBytes = std::size_t{64} << 20U;

  /// Throws ErrorCode::unavailable if the library is missing, or if its header was when this was built.
  explicit CublasLt(const Gpu& gpu);

  /// A call for each of the heuristic's first eight suggestions. There are none for a product that cuBLASLt
  /// cannot do in one call. `sample` shows how the operands are aligned.
  [[nodiscard]] std::vector<Call> suggestions(const Product& product, const Pointers& sample) const;

  struct Library;

 private:
  std::shared_ptr<Library> library_;
};

}  // namespace jitgemm::bench
