// mla_decode() in the benchmark. Some rows are checked, each at many columns and in its log-sum-exp.
#include "bench/mla/operation.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include <fmt/core.h>

#include "base/math.hpp"
#include "bench/elements.hpp"

namespace jitgemm::bench {
namespace {

enum OperandIndex : std::uint8_t { kQ, kCache, kTable, kLengths, kOut, kLse };

constexpr std::int64_t kRowSamples = 24, kColumnStep = 13;

/// Random keys in the packed format, of which the cache holds one after another, over and over.
struct PackedKeys {
  /// A prime, so that no two nearby pages are alike.
  static constexpr std::int64_t kCount = 1021;

  PackedKeys(std::int64_t latent, std::int64_t width, std::int64_t pitch) {
    std::mt19937_64 random(static_cast<std::uint64_t>(width));
    std::normal_distribution<double> normal;
    const auto put = [&](DType dtype, double value) {
      const std::uint32_t bits = encode(dtype, value);
      bytes.resize(bytes.size() + size_of(dtype));
      std::memcpy(&bytes[bytes.size() - size_of(dtype)], &bits, size_of(dtype));
      return decode(dtype, bits);
    };
    constexpr int kDeviation = 6;  // As a power of two.
    for (std::int64_t key = 0; key < kCount; ++key) {
      const auto scale_of = [&](std::int64_t block) {
        return std::ldexp(1, static_cast<int>((key + block) % 3) - kDeviation - 1);
      };
      for (std::int64_t i = 0; i < latent; ++i) {
        const double code = std::clamp(std::ldexp(normal(random), kDeviation), -largest_finite(DType::e4m3),
                                       largest_finite(DType::e4m3));
        values.push_back(put(DType::e4m3, code) * scale_of(i / kScaleBlock));
      }
      for (std::int64_t block = 0; block < latent / kScaleBlock; ++block) put(DType::f32, scale_of(block));
      for (std::int64_t i = latent; i < width; ++i) values.push_back(put(DType::bf16, normal(random)));
      bytes.resize((key + 1) * pitch);
    }
  }

  std::vector<std::byte> bytes;
  std::vector<double> values;
};

class MlaOperation final : public Operation {
 public:
  explicit MlaOperation(const Problem& problem)
      : problem_(problem), keys_(keys_of(problem)), operands_(problem.operands()) {
    const std::int64_t length = keys_.at("length");
    for (std::int64_t sequence = 0; sequence < batch(); ++sequence)
      lengths_.push_back(static_cast<std::int32_t>(
          keys_.value("varied", false) ? length * (10 + sequence * 97 % 181) / 100 : length));
    draw_table();
    if (keys_.value("cache", "") == "packed") packed_.emplace(latent(), width(), key_pitch());
  }

  [[nodiscard]] Problem problem() const override { return problem_; }

  [[nodiscard]] std::string label() const override {
    return label_with(fmt::format("mla {} x {} x {} heads, {}{} {}", batch(), queries(), heads(),
                                  keys_.value("varied", false) ? "~" : "", keys_.at("length").dump(),
                                  name_of(operands_[kQ].dtype)),
                      keys_, {"batch", "queries", "heads", "length", "varied", "dtype"});
  }

  [[nodiscard]] Work work() const override {
    const double keys = std::accumulate(lengths_.begin(), lengths_.end(), 0.0);
    const Operand& cache = operands_[kCache];
    const auto key_bytes = static_cast<double>(cache.shape[2] * cache.shape[3] * size_of(cache.dtype) *
                                               (is_sparse() ? queries() : 1));
    return {2 * keys * static_cast<double>(queries() * heads() * (width() + latent())),
            keys * key_bytes + bytes_of(operands_[kQ]) + bytes_of(operands_[kOut])};
  }

  [[nodiscard]] std::vector<Data> data() const override {
    std::vector<Data> all;
    all.reserve(operands_.size());
    // Bare pointers come with no scales, so 8-bit values are brought back to a deviation of about 1.
    constexpr int kToUnitDeviation = -7;
    for (const Operand& operand : operands_)
      all.push_back({.operand = operand, .exponent = is_fp8(operand.dtype) ? kToUnitDeviation : 0});
    all[kQ].exponent += 1;  // A flat softmax would hide a wrong key.
    all[kTable].indices = table_;
    all[kLengths].indices = lengths_;
    if (packed_) all[kCache].pattern = packed_->bytes;
    return all;
  }

  [[nodiscard]] Reference reference(const Gpu& /*gpu*/, const Rotation& rotation) const override {
    Reference reference{operands_, rotation.sets.front()};
    for (std::int64_t sample = 0; sample < kRowSamples; ++sample) {
      const auto spread = [&](std::int64_t step, std::int64_t size) {
        return sample * step % kRowSamples * (size - 1) / (kRowSamples - 1);
      };
      add_row(reference, rotation.contents, spread(1, batch()), sample % queries(), spread(7, heads()));
    }
    return reference;
  }

 private:
  [[nodiscard]] std::int64_t batch() const { return operands_[kQ].shape[0]; }
  [[nodiscard]] std::int64_t queries() const { return operands_[kQ].shape[1]; }
  [[nodiscard]] std::int64_t heads() const { return operands_[kQ].shape[2]; }
  [[nodiscard]] std::int64_t width() const { return operands_[kQ].shape[3]; }
  [[nodiscard]] std::int64_t latent() const { return operands_[kOut].shape[3]; }
  [[nodiscard]] std::int64_t page() const { return operands_[kCache].shape[1]; }
  [[nodiscard]] std::int64_t key_pitch() const {
    return std::min(operands_[kCache].strides[1], operands_[kCache].strides[2]);
  }
  [[nodiscard]] bool is_sparse() const { return operands_[kTable].shape.size() == 3; }

  /// Pages are shuffled. An index list names distinct keys among its sequence's pages.
  void draw_table() {
    std::mt19937_64 random(static_cast<std::uint64_t>(batch()));
    std::vector<std::int32_t> pages(operands_[kCache].shape[0]);
    std::iota(pages.begin(), pages.end(), 0);
    std::ranges::shuffle(pages, random);
    if (!is_sparse()) {
      table_ = std::move(pages);
      return;
    }
    const std::int64_t own_pages = std::ssize(pages) / batch();
    std::vector<std::int64_t> positions(own_pages * page());
    std::iota(positions.begin(), positions.end(), 0);
    for (std::int64_t list = 0; list < batch() * queries(); ++list) {
      std::ranges::shuffle(positions, random);
      for (const std::int64_t position : std::span(positions).first(operands_[kTable].shape[2]))
        table_.push_back(static_cast<std::int32_t>(
            pages[list / queries() * own_pages + position / page()] * page() + position % page()));
    }
  }

  /// Where each key that a row sees starts in the cache.
  [[nodiscard]] std::vector<std::int64_t> keys_of_row(std::int64_t sequence, std::int64_t query,
                                                      std::int64_t head) const {
    const Operand& cache = operands_[kCache];
    const std::int64_t hidden = is_sparse() || !keys_.value("causal", true) ? 0 : queries() - 1 - query;
    const std::int64_t first =
        offset_of(operands_[kTable], is_sparse() ? Place{sequence, query, 0} : Place{0, sequence, 0});
    std::vector<std::int64_t> starts;
    for (std::int64_t position = 0; position < lengths_[sequence] - hidden; ++position) {
      const std::int64_t slot = is_sparse() ? table_[first + position]
                                            : table_[first + position / page()] * page() + position % page();
      starts.push_back(offset_of(cache, {slot, head / (heads() / cache.shape[2]), 0}));
    }
    return starts;
  }

  /// Each weight is rounded to the queries' type, and a score's error is a relative one of its weight.
  void add_row(Reference& reference, const std::vector<Contents>& contents, std::int64_t sequence,
               std::int64_t query, std::int64_t head) const {
    const auto feature = [&](std::int64_t key, std::int64_t i) {
      return packed_ ? packed_->values[key / key_pitch() % PackedKeys::kCount * width() + i]
                     : contents[kCache][key + i];
    };
    const Place row{sequence * queries() + query, head, 0};
    const std::vector<std::int64_t> keys = keys_of_row(sequence, query, head);
    const DType dtype = operands_[kQ].dtype;
    const std::int64_t first = offset_of(operands_[kQ], row);
    const double scale = 1 / std::sqrt(static_cast<double>(width()));
    std::vector<double> weights;
    double score_error = 0;
    for (const std::int64_t key : keys) {
      double score = 0;
      double magnitude = 0;
      for (std::int64_t i = 0; i < width(); ++i) {
        const double product = contents[kQ][first + i] * feature(key, i) * scale;
        score += product;
        magnitude += std::abs(product);
      }
      weights.push_back(std::exp(score));
      // An fp8 instruction cuts each of its 32 terms to 14 bits of the sum. Where they agree in sign, as in a
      // large score, those losses add up.
      score_error =
          std::max(score_error, is_fp8(dtype) ? (1 + magnitude) * 0x1p-12 + std::abs(score) * 32 * 0x1p-13
                                              : (1 + magnitude) * 0x1p-19);
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    reference.samples.push_back(
        {{kLse, {sequence, head, query}}, {std::log(total), keys.empty() ? 0 : score_error}});
    for (std::int64_t column = head % kColumnStep; column < latent(); column += kColumnStep) {
      Estimate estimate;
      for (std::size_t i = 0; i < keys.size(); ++i) {
        const double term = weights[i] / total * feature(keys[i], column);
        estimate.value += term;
        estimate.error += std::abs(term) * (rounding_error(dtype, 1) + 2 * score_error);
      }
      reference.samples.push_back({{kOut, {row.matrix, head, column}}, estimate});
    }
  }

  Problem problem_;
  Keys keys_;
  std::vector<Operand> operands_;
  std::vector<std::int32_t> lengths_, table_;
  std::optional<PackedKeys> packed_;
};

}  // namespace

std::unique_ptr<const Operation> mla_operation(const Problem& problem) {
  return std::make_unique<MlaOperation>(problem);
}

}  // namespace jitgemm::bench
