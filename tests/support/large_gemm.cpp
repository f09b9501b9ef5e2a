#include "support/large_gemm.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include <jitgemm/plan.hpp>

#include "support/tensor.hpp"

namespace jitgemm::testing {
namespace {

constexpr std::int64_t kPeriodOfA = 61;
constexpr std::int64_t kPeriodOfB = 67;
constexpr std::size_t kGuardBytes = 1 << 16;
constexpr unsigned char kPoison = 0xFF;

using Rows = std::vector<std::vector<int>>;

std::vector<std::byte> bytes_of(DType dtype, const std::vector<int>& values) {
  const std::size_t size = size_of(dtype);
  std::vector<std::byte> bytes(values.size() * size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint32_t bits = encode(dtype, values[i]);
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return bytes;
}

/// Fills the buffer with `count` rows that repeat, and returns the distinct ones.
Rows fill(const DeviceBuffer& buffer, DType dtype, std::int64_t count, std::int64_t length,
          std::int64_t period) {
  std::mt19937 random(period);
  Rows rows(period, std::vector<int>(length));
  std::vector<std::vector<std::byte>> encoded;
  for (std::vector<int>& row : rows) {
    std::ranges::generate(row, [&] { return std::uniform_int_distribution(-1, 1)(random); });
    encoded.push_back(bytes_of(dtype, row));
  }
  std::vector<std::byte> image(buffer.size(), std::byte{kPoison});
  auto next = image.begin();
  for (std::int64_t row = 0; row < count; ++row) next = std::ranges::copy(encoded[row % period], next).out;
  buffer.upload(image.data(), image.size());
  return rows;
}

}  // namespace

LargeGemm::LargeGemm(const Shape& shape)
    : shape_(shape),
      a_(shape.batch * shape.m * shape.k * size_of(shape.dtype) + kGuardBytes),
      b_(shape.batch * shape.n * shape.k * size_of(shape.dtype) + kGuardBytes),
      out_(shape.batch * shape.m * shape.n * size_of(shape.out) + 2 * kGuardBytes) {
  const Rows a = fill(a_, shape.dtype, shape.batch * shape.m, shape.k, kPeriodOfA);
  const Rows b = fill(b_, shape.dtype, shape.batch * shape.n, shape.k, kPeriodOfB);
  for (const std::vector<int>& row : a) {
    std::vector<int> sums(shape.n + kPeriodOfB);
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sums[i] =
          i < b.size() ? std::inner_product(row.begin(), row.end(), b[i].begin(), 0) : sums[i - b.size()];
    }
    expected_.push_back(bytes_of(shape.out, sums));
  }
}

void LargeGemm::run(Options options, std::int64_t rows) {
  if (rows > 0) shape_.m = rows;
  const auto [m, n, k, batch, dtype, out] = shape_;
  const auto stack = [&](std::int64_t height, std::int64_t width) {
    return shape_.batch > 1 ? Dims{shape_.batch, height, width} : Dims{height, width};
  };
  operation_ = {.a = {a_.data(), dtype, stack(m, k)},
                .b = Input{b_.data(), dtype, stack(n, k)}.transposed(),
                .out = {out_.data() + kGuardBytes, out, stack(m, n)}};
  options_ = std::move(options);
  if (options_.runtime == nullptr) options_.runtime = &shared_runtime();
  out_.fill(kPoison);
  gemm(operation_, {}, options_);
}

::testing::AssertionResult LargeGemm::failure() const {
  const Problem posed = problem(operation_, options_);
  return ::testing::AssertionFailure()
         << posed.to_json() << " with "
         << plan(posed, Target::current(options_.runtime), options_.runtime).config() << ": ";
}

::testing::AssertionResult LargeGemm::verify_rows(std::int64_t first, std::int64_t count) const {
  const std::size_t size = size_of(shape_.out);
  const std::size_t row_bytes = shape_.n * size;
  const std::vector<std::byte> image = out_.download(count * row_bytes, kGuardBytes + first * row_bytes);
  for (std::int64_t row = first; row < first + count; ++row) {
    const std::int64_t matrix = row / shape_.m;
    const std::byte* expected = &expected_[row % kPeriodOfA][matrix * shape_.n % kPeriodOfB * size];
    const std::byte* actual = &image[(row - first) * row_bytes];
    if (std::memcmp(actual, expected, row_bytes) == 0) continue;
    const std::size_t column = (std::mismatch(actual, actual + row_bytes, expected).first - actual) / size;
    return failure() << "out[" << matrix << "][" << row % shape_.m << "][" << column << "] is wrong";
  }
  for (const std::size_t guard : {std::size_t{0}, kGuardBytes + shape_.batch * shape_.m * row_bytes}) {
    if (out_.download(kGuardBytes, guard) != std::vector(kGuardBytes, std::byte{kPoison})) {
      return failure() << "memory around the output was written";
    }
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult LargeGemm::verify(const std::vector<std::int64_t>& rows) const {
  for (const std::int64_t row : rows) {
    if (auto result = verify_rows(row, 1); !result) return result;
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult LargeGemm::verify() const { return verify_rows(0, shape_.batch * shape_.m); }

}  // namespace jitgemm::testing
