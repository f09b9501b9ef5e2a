// quantize() in the benchmark. Its results are checked bit for bit.
#include "bench/quantize/operation.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include <jitgemm/scale.hpp>

#include "bench/elements.hpp"

namespace jitgemm::bench {
namespace {

constexpr std::size_t kIn = 0;
constexpr std::size_t kOut = 1;
constexpr std::size_t kScale = 2;

class QuantizeOperation final : public Operation {
 public:
  explicit QuantizeOperation(const Problem& problem)
      : problem_(problem),
        keys_(keys_of(problem)),
        operands_(problem.operands()),
        end_{keys_.value("batch", 1), keys_.at("m"), keys_.at("n")} {
    const std::map<std::string, Place> blocks = {{"tensor", end_},
                                                 {"row", {1, 1, end_.column}},
                                                 {"column", {1, end_.row, 1}},
                                                 {"1x128", {1, 1, kScaleBlock}},
                                                 {"128x1", {1, kScaleBlock, 1}},
                                                 {"128x128", {1, kScaleBlock, kScaleBlock}}};
    block_ = blocks.at(keys_.at("scaling"));
  }

  [[nodiscard]] Problem problem() const override { return problem_; }

  [[nodiscard]] std::string label() const override {
    return label_with(
        fmt::format("quantize {}{}x{} {}>{} {}", end_.matrix == 1 ? "" : fmt::format("{}x", end_.matrix),
                    end_.row, end_.column, name_of(operands_[kIn].dtype), name_of(operands_[kOut].dtype),
                    keys_.value("scaling", "")),
        keys_, {"batch", "m", "n", "dtype", "out", "scaling"});
  }

  [[nodiscard]] Work work() const override {
    Work work;
    for (const Operand& operand : operands_) work.bytes += bytes_of(operand);
    return work;
  }

  [[nodiscard]] std::vector<Data> data() const override {
    return {{operands_[kIn]}, {operands_[kOut]}, {operands_[kScale]}};
  }

  [[nodiscard]] Reference reference(const Gpu& /*gpu*/, const Rotation& rotation) const override {
    const Contents& in = rotation.contents[kIn];
    const DType dtype = operands_[kOut].dtype;
    const double largest = largest_finite(dtype);
    Reference reference{operands_, rotation.sets.front()};
    std::map<std::int64_t, float> scales;
    for (const Place& place : places_to_sample(end_)) {
      const Place block{place.matrix / block_.matrix, place.row / block_.row, place.column / block_.column};
      const auto [entry, is_new] = scales.try_emplace(offset_of(operands_[kScale], block));
      float& scale = entry->second;
      if (is_new) {
        scale = scale_of(in, block);
        reference.samples.push_back({{kScale, block}, {scale}});
      }
      const double scaled = static_cast<float>(in[offset_of(operands_[kIn], place)]) * (1 / scale);
      const double rounded = decode(dtype, encode(dtype, std::clamp(scaled, -largest, largest)));
      reference.samples.push_back({{kOut, place}, {rounded}});
    }
    return reference;
  }

 private:
  [[nodiscard]] float scale_of(const Contents& in, Place block) const {
    const Place first{block.matrix * block_.matrix, block.row * block_.row, block.column * block_.column};
    const std::int64_t columns = std::min(block_.column, end_.column - first.column);
    const std::int64_t step = offset_of(operands_[kIn], {0, 0, 1});
    double magnitude = OutputScale{}.floor;
    for (std::int64_t matrix = first.matrix; matrix < first.matrix + block_.matrix; ++matrix) {
      for (std::int64_t row = first.row; row < std::min(first.row + block_.row, end_.row); ++row) {
        const std::int64_t start = offset_of(operands_[kIn], {matrix, row, first.column});
        for (std::int64_t column = 0; column < columns; ++column)
          magnitude = std::max(magnitude, std::abs(in[start + column * step]));
      }
    }
    const float scale =
        static_cast<float>(magnitude) / static_cast<float>(largest_finite(operands_[kOut].dtype));
    const bool rounds = keys_.value("power_of_two", false) || operands_[kScale].dtype == DType::e8m0;
    return rounds ? static_cast<float>(power_of_two_above(scale)) : scale;
  }

  Problem problem_;
  Keys keys_;
  std::vector<Operand> operands_;
  Place end_;
  /// The matrices, rows and columns that one scale covers.
  Place block_{};
};

}  // namespace

std::unique_ptr<const Operation> quantize_operation(const Problem& problem) {
  return std::make_unique<QuantizeOperation>(problem);
}

}  // namespace jitgemm::bench
