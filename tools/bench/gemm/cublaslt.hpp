// cuBLASLt as a contender, opened with dlopen.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "bench/gemm/peer.hpp"
#include "bench/gpu.hpp"

namespace jitgemm::bench {

class CublasLt final : public Blas {
 public:
  static constexpr std::size_t kWorkspaceBytes = std::size_t{64} << 20U;

  /// Throws ErrorCode::unavailable if the library is missing, or if its header was when this was built.
  explicit CublasLt(const Gpu& gpu);

  /// A call for each of the heuristic's first eight suggestions.
  [[nodiscard]] std::vector<Call> suggestions(const Product& product, const Pointers& sample) const override;

  struct Library;

 private:
  std::shared_ptr<Library> library_;
};

}  // namespace jitgemm::bench
