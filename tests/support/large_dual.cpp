#include "support/large_dual.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>

#include <jitgemm/plan.hpp>

namespace jitgemm::testing {
namespace {

constexpr std::int64_t kRowPeriod = 61;
constexpr std::int64_t kColumnPeriod = 67;
constexpr std::size_t kGuardBytes = 1 << 16;
constexpr unsigned char kPoison = 0xFF;
constexpr float kGateAlpha = 0.5F, kUpAlpha = -2, kUpBeta = 3;

using Values = std::function<double(std::int64_t matrix, std::int64_t row, std::int64_t column)>;
using Lines = std::vector<std::vector<int>>;

struct Axis {
  std::int64_t size, period = size;
};

/// A packed stack of matrices that repeat along both axes, with NaN after it.
class Tiled {
 public:
  Tiled(DType dtype, std::int64_t batch, Axis rows, Axis columns, Values values)
      : dtype_(dtype),
        batch_(batch),
        rows_(rows),
        columns_(columns),
        values_(std::move(values)),
        row_bytes_(columns.size * size_of(dtype)),
        buffer_(batch * rows.size * row_bytes_ + kGuardBytes) {
    buffer_.fill(kPoison);
  }

  [[nodiscard]] Output view() const { return {buffer_.data(), dtype_, {batch_, rows_.size, columns_.size}}; }

  [[nodiscard]] Input uploaded() const {
    for (std::int64_t matrix = 0; matrix < batch_; ++matrix) {
      const std::vector<std::byte> bytes = image(matrix, 0, rows_.size);
      buffer_.upload(bytes.data(), bytes.size(), matrix * bytes.size());
    }
    return view();
  }

  /// Whether the device has those rows of the first matrix, or else everything, and nothing after it.
  [[nodiscard]] ::testing::AssertionResult is_on_device(const std::vector<std::int64_t>& sampled_rows) const {
    for (const std::int64_t row : sampled_rows) {
      if (auto result = has_rows(0, row, 1); !result) return result;
    }
    for (std::int64_t matrix = 0; sampled_rows.empty() && matrix < batch_; ++matrix) {
      if (auto result = has_rows(matrix, 0, rows_.size); !result) return result;
    }
    if (buffer_.download(kGuardBytes, buffer_.size() - kGuardBytes) !=
        std::vector(kGuardBytes, std::byte{kPoison}))
      return ::testing::AssertionFailure() << "has writes after its end";
    return ::testing::AssertionSuccess();
  }

 private:
  [[nodiscard]] std::vector<std::byte> image(std::int64_t matrix, std::int64_t first,
                                             std::int64_t count) const {
    const std::size_t size = size_of(dtype_);
    std::vector<std::byte> bytes(count * row_bytes_);
    const auto repeat = [](std::byte* start, std::size_t period, std::size_t total) {
      for (std::size_t done = period; done < total; done += period)
        std::memcpy(start + done, start, std::min(period, total - done));
    };
    for (std::int64_t row = 0; row < std::min(count, rows_.period); ++row) {
      std::byte* line = &bytes[row * row_bytes_];
      for (std::int64_t column = 0; column < std::min(columns_.size, columns_.period); ++column) {
        const std::uint32_t bits = encode(dtype_, values_(matrix, first + row, column));
        std::memcpy(line + column * size, &bits, size);
      }
      repeat(line, columns_.period * size, row_bytes_);
    }
    repeat(bytes.data(), rows_.period * row_bytes_, bytes.size());
    return bytes;
  }

  [[nodiscard]] ::testing::AssertionResult has_rows(std::int64_t matrix, std::int64_t first,
                                                    std::int64_t count) const {
    const std::vector<std::byte> expected = image(matrix, first, count);
    const std::vector<std::byte> actual =
        buffer_.download(expected.size(), (matrix * rows_.size + first) * row_bytes_);
    const std::size_t size = size_of(dtype_);
    for (std::size_t at = 0; at < actual.size(); at += size) {
      at = (std::mismatch(actual.begin() + static_cast<std::ptrdiff_t>(at), actual.end(),
                          expected.begin() + static_cast<std::ptrdiff_t>(at))
                .first -
            actual.begin()) /
           size * size;
      if (at == actual.size()) break;
      std::array<std::uint32_t, 2> bits{};
      std::memcpy(bits.data(), &actual[at], size);
      std::memcpy(&bits[1], &expected[at], size);
      if (decode(dtype_, bits[0]) == decode(dtype_, bits[1])) continue;  // Zeros may differ in sign.
      return ::testing::AssertionFailure() << "at matrix " << matrix << ", row " << first + at / row_bytes_
                                           << ", column " << at % row_bytes_ / size << " is "
                                           << decode(dtype_, bits[0]) << ", not " << decode(dtype_, bits[1]);
    }
    return ::testing::AssertionSuccess();
  }

  DType dtype_;
  std::int64_t batch_;
  Axis rows_, columns_;
  Values values_;
  std::size_t row_bytes_;
  DeviceBuffer buffer_;
};

Lines random_lines(std::int64_t count, std::int64_t length, std::mt19937& random) {
  Lines lines(count, std::vector<int>(length));
  for (std::vector<int>& line : lines)
    std::ranges::generate(line, [&] { return std::uniform_int_distribution(-2, 2)(random); });
  return lines;
}

Lines products_of(const Lines& rows, const Lines& columns) {
  Lines table;
  for (const std::vector<int>& row : rows) {
    table.emplace_back();
    for (const std::vector<int>& column : columns)
      table.back().push_back(std::inner_product(row.begin(), row.end(), column.begin(), 0));
  }
  return table;
}

/// Each matrix starts one line further on than the one before it.
Values lines_in_turn(const Lines& lines) {
  return [&](auto matrix, auto line, auto step) { return lines[(matrix + line) % lines.size()][step]; };
}

int entry(const Lines& table, std::int64_t matrix, std::int64_t row, std::int64_t column) {
  return table[(matrix + row) % kRowPeriod][(matrix + column) % kColumnPeriod];
}

}  // namespace

::testing::AssertionResult is_exact(const LargeDual& spec) {
  constexpr DType kOut = DType::bf16;
  std::mt19937 random(spec.k);
  const Lines a_lines = random_lines(kRowPeriod, spec.k, random);
  const Lines gate_lines = random_lines(kColumnPeriod, spec.k, random);
  const Lines up_lines = random_lines(kColumnPeriod, spec.k, random);
  const Lines addends = random_lines(kRowPeriod, kColumnPeriod, random);
  const Lines gate_sums = products_of(a_lines, gate_lines);
  const Lines up_sums = products_of(a_lines, up_lines);

  const Values added = [&](auto matrix, auto row, auto column) {
    return spec.adds ? entry(addends, matrix, row, column) : 0;
  };
  const auto rounded = [&](double value) { return spec.round_products ? round_to(kOut, value) : value; };
  const Values gate = [&](auto matrix, auto row, auto column) {
    return rounded(double{kGateAlpha} * entry(gate_sums, matrix, row, column) + added(matrix, 0, column));
  };
  const Values up = [&](auto matrix, auto row, auto column) {
    return rounded(double{kUpAlpha} * entry(up_sums, matrix, row, spec.up_is_one_column ? 0 : column) +
                   kUpBeta * added(matrix, row, column));
  };
  const Values combined = [&](auto matrix, auto row, auto column) {
    return static_cast<float>(std::max(gate(matrix, row, column), 0.0) * up(matrix, row, column));
  };

  const Axis rows{spec.m, kRowPeriod};
  const Axis columns{spec.n, kColumnPeriod};
  const Axis up_columns = spec.up_is_one_column ? Axis{1} : columns;
  const Axis depth{spec.k};
  const Values up_values = lines_in_turn(up_lines);
  const Tiled a(spec.dtype, spec.batch, rows, depth, lines_in_turn(a_lines));
  const Tiled gate_b(spec.dtype, spec.batch, columns, depth, lines_in_turn(gate_lines));
  const Tiled up_b =
      spec.up_is_row_major
          ? Tiled(spec.dtype, spec.batch, depth, up_columns,
                  [&](auto matrix, auto step, auto line) { return up_values(matrix, line, step); })
          : Tiled(spec.dtype, spec.batch, up_columns, depth, up_values);
  const Tiled out(kOut, spec.batch, rows, columns, combined);
  DualGemm operation{
      .a = a.uploaded(),
      .gate = {.b = gate_b.uploaded().transposed(), .alpha = kGateAlpha},
      .up = {.b = spec.up_is_row_major ? up_b.uploaded() : up_b.uploaded().transposed(), .alpha = kUpAlpha},
      .out = out.view(),
      .activation = Activation::relu,
      .round_products = spec.round_products};

  std::optional<Tiled> bias;
  std::optional<Tiled> c;
  if (spec.adds) {
    operation.gate.bias = bias.emplace(kOut, spec.batch, Axis{1}, columns, added).uploaded();
    operation.up.c = c.emplace(kOut, spec.batch, rows, columns, added).uploaded();
    operation.up.beta = kUpBeta;
  }
  std::optional<Tiled> gate_out;
  std::optional<Tiled> up_out;
  std::vector<std::pair<const char*, const Tiled*>> outputs{{"out", &out}};
  if (spec.stores_products) {
    operation.gate.out = gate_out.emplace(kOut, spec.batch, rows, columns, gate).view();
    operation.up.out = up_out.emplace(kOut, spec.batch, rows, columns, up).view();
    outputs.insert(outputs.end(), {{"gate.out", &*gate_out}, {"up.out", &*up_out}});
  }

  Options options = spec.options;
  options.runtime = &shared_runtime();
  dual_gemm(operation, {}, options);
  for (const auto& [name, output] : outputs) {
    const ::testing::AssertionResult result = output->is_on_device(spec.sampled_rows);
    if (result) continue;
    const Problem posed = problem(operation, options);
    return ::testing::AssertionFailure()
           << posed.to_json() << " with "
           << plan(posed, Target::current(options.runtime), options.runtime).config() << ": " << name << " "
           << result.message();
  }
  return ::testing::AssertionSuccess();
}

}  // namespace jitgemm::testing
