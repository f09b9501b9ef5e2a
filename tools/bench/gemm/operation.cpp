#include "bench/gemm/operation.hpp"

#include <fmt/core.h>

#include "bench/gemm/peer.hpp"
#include "bench/gemm/product.hpp"
#include "bench/gemm/reference.hpp"

namespace jitgemm::bench {
namespace {

class GemmOperation final : public Operation {
 public:
  explicit GemmOperation(const Problem& problem) : product_(problem) {}

  [[nodiscard]] Problem problem() const override { return product_.problem; }

  [[nodiscard]] std::string label() const override {
    const Keys keys = keys_of(product_.problem);
    std::string label = product_.is_dual() ? "dual " : "";
    if (product_.grouping) label += keys.value("mode", "contiguous") + " ";
    if (product_.batch != 1) label += fmt::format("{}x", product_.batch);
    const bool groups_depth = product_.grouping == Grouping::depth;
    const DType input = product_.operands[Product::kA].dtype;
    const DType output = product_.operands[Product::kOut].dtype;
    label +=
        fmt::format("{}x{}x{} {}", groups_depth ? product_.m : keys.value("rows", product_.m), product_.n,
                    groups_depth ? keys.value("rows", product_.k) : product_.k, name_of(input));
    if (output != input) label += fmt::format(">{}", name_of(output));
    label += " " + keys.value("layout", "nt");
    if (keys.contains("scaling")) label += " " + keys.value("scaling", "");
    return label_with(
        label, keys, {"mode", "groups", "rows", "batch", "m", "n", "k", "dtype", "out", "layout", "scaling"});
  }

  [[nodiscard]] Work work() const override {
    Work work{product_.is_dual() ? 4.0 : 2.0};
    for (const std::int64_t size : {product_.m, product_.n, product_.k})
      work.flops *= static_cast<double>(size);
    // The share of the rows, or of the depth, that is not padding.
    double live = 1;
    if (product_.grouping) {
      live = 0;
      const auto total = static_cast<double>(product_.grouping == Grouping::depth ? product_.k : product_.m);
      for (const Range& group : product_.groups) live += static_cast<double>(group.size) / total;
    }
    work.flops *= product_.grouping ? live : static_cast<double>(product_.batch);
    if (product_.grouping == Grouping::counts) live /= static_cast<double>(product_.batch);
    for (const Operand& operand : product_.operands) {
      const bool is_weight = operand.name == "b" || operand.name == "b_scale" || operand.name == "bias";
      work.bytes += bytes_of(operand) * (is_weight || product_.grouping == Grouping::depth ? 1 : live);
    }
    return work;
  }

  [[nodiscard]] std::vector<Data> data() const override { return data_of(product_); }

  [[nodiscard]] Reference reference(const Gpu& gpu, const Rotation& rotation) const override {
    return reference_of(product_, gpu, rotation);
  }

  [[nodiscard]] std::optional<Peer> peer(const Gpu& gpu, const Blas& blas,
                                         const Rotation& rotation) const override {
    return peer_of(product_, gpu, blas, rotation);
  }

 private:
  Product product_;
};

}  // namespace

std::unique_ptr<const Operation> gemm_operation(const Problem& problem) {
  return std::make_unique<GemmOperation>(problem);
}

}  // namespace jitgemm::bench
