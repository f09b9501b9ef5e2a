// A step of decoding with latent attention: keys go into a paged cache, and each sequence's query attends.
#include <array>
#include <cmath>

#include <jitgemm/jitgemm.hpp>

#include "matrix.hpp"

namespace {

constexpr int kBatch = 2;
constexpr int kHeads = 16;
constexpr int kLatent = 512;
constexpr int kWidth = kLatent + 64;
constexpr int kPageSize = 16;
constexpr int kPages = 6;
constexpr int kTableWidth = 3;
constexpr std::array kLengths{40, 17};
constexpr std::array kPageTable{4, 0, 2, 5, 1, -1};

/// Some columns of a matrix on the device.
jitgemm::Input columns(jitgemm::Input matrix, int first, int count) {
  return {static_cast<const std::uint16_t*>(matrix.data) + first,
          matrix.dtype,
          {matrix.shape[0], count},
          {kWidth, 1}};
}

bool latent_attention() {
  using jitgemm::DType;
  // Each sequence's keys, one sequence after the other.
  const example::Matrix keys = example::small_numbers(kLengths[0] + kLengths[1], kWidth, 0.25F);
  const example::Matrix queries = example::small_numbers(kBatch * kHeads, kWidth);

  std::vector<int> slots;
  for (int sequence = 0; sequence < kBatch; ++sequence) {
    for (int position = 0; position < kLengths.at(sequence); ++position)
      slots.push_back(kPageTable.at(sequence * kTableWidth + position / kPageSize) * kPageSize +
                      position % kPageSize);
  }
  const jitgemm::Output cache{example::allocate(DType::bf16, kPages * kPageSize, kWidth).data,
                              DType::bf16,
                              {kPages, kPageSize, kWidth}};
  const jitgemm::Input new_keys = example::upload_bf16(keys);
  jitgemm::mla_append({.latent = columns(new_keys, 0, kLatent),
                       .rope = columns(new_keys, kLatent, kWidth - kLatent),
                       .slots = {example::upload(slots), DType::i32, {keys.rows}},
                       .cache = cache});

  // Only the device reads the lengths, so a graph of this call can be replayed as they grow.
  const auto upload = [](const auto& numbers) {
    return example::upload(std::vector(numbers.begin(), numbers.end()));
  };
  const jitgemm::Output out = example::allocate(DType::bf16, kBatch * kHeads, kLatent);
  jitgemm::mla_decode({.q = {example::upload_bf16(queries).data, DType::bf16, {kBatch, 1, kHeads, kWidth}},
                       .cache = cache,
                       .page_table = {upload(kPageTable), DType::i32, {kBatch, kTableWidth}},
                       .lengths = {upload(kLengths), DType::i32, {kBatch}},
                       .out = {out.data, DType::bf16, {kBatch, 1, kHeads, kLatent}}});

  example::Matrix expected{kBatch * kHeads, kLatent};
  for (int row = 0; row < expected.rows; ++row) {
    const int sequence = row / kHeads, first = sequence == 0 ? 0 : kLengths[0];
    double total = 0;
    for (int key = first; key < first + kLengths.at(sequence); ++key) {
      const double weight = std::exp(dot(queries, row, keys, key) / std::sqrt(kWidth));
      total += weight;
      for (int i = 0; i < kLatent; ++i) expected(row, i) += static_cast<float>(weight * keys(key, i));
    }
    for (int i = 0; i < kLatent; ++i) expected(row, i) /= static_cast<float>(total);
  }
  // The weights are rounded to bf16, as the result is, and no value is larger than 1.
  return example::check("the weighted sum of the values", out, expected,
                        {.relative = 0x1p-8, .absolute = 0x1p-8});
}

}  // namespace

int main() { return example::run(latent_attention); }
