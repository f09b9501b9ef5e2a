// An operand for a test: on the device between guard bands, with its values known on the host.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <jitgemm/tensor.hpp>

#include "support/device.hpp"
#include "support/number_formats.hpp"

namespace jitgemm::testing {

/// How a stack of matrices lies in memory.
struct Storage {
  /// `interleaved` has the same row of every matrix side by side, as attention has its heads.
  enum class Order : std::uint8_t { rows, columns, strided, reversed, interleaved };
  Order order = Order::rows;
  /// Dead elements after each line. kToAlign gives as many as bring it to a multiple of 16 bytes, and 16
  /// more.
  int padding = 0;
  /// Elements from a multiple of 256 bytes to the lowest one.
  int offset = 0;

  static constexpr int kToAlign = -1;
};

/// Every byte outside the elements is 0xFF, which is NaN in each floating type, and so is each element at
/// first.
class Tensor {
 public:
  Tensor(DType dtype, const Dims& shape, const Storage& storage = {});

  [[nodiscard]] Output view() const;
  [[nodiscard]] std::int64_t count() const { return static_cast<std::int64_t>(offsets_.size()); }

  /// Sets each element, in row-major order, to `next()` rounded to the type, and returns those values.
  std::vector<double> fill(const std::function<double()>& next);
  /// Makes every element NaN again.
  void poison() const;

  /// The elements as they now are on the device, in row-major order.
  [[nodiscard]] std::vector<double> read() const;
  [[nodiscard]] bool guards_are_intact() const;

 private:
  struct Placement;
  Tensor(DType dtype, const Dims& shape, const Placement& placement);

  DType dtype_;
  Dims shape_, strides_;
  std::size_t first_;                 ///< In bytes, of the element whose indices are all 0.
  std::vector<std::size_t> offsets_;  ///< In bytes, of each element.
  DeviceBuffer buffer_;
};

}  // namespace jitgemm::testing
