// Borrowed views of device memory: the arguments of every operation.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <type_traits>
#include <utility>

#include <jitgemm/error.hpp>
#include <jitgemm/export.hpp>

namespace jitgemm {

/// e4m3 and e5m2 are the two fp8 types, of which the first has no infinity. e8m0 is a power of two, for
/// scales.
enum class DType : std::uint8_t { bf16, f16, f32, i8, i32, e4m3, e5m2, e8m0 };

/// The name that problem files use, such as "bf16".
[[nodiscard]] JITGEMM_API std::string_view name_of(DType dtype);
/// The bytes of one element.
[[nodiscard]] JITGEMM_API std::size_t size_of(DType dtype);

/// A shape or its strides: up to six integers, outermost axis first.
class Dims {
 public:
  static constexpr std::size_t kMaxAxes = 6;

  Dims() = default;

  /// From integers of any mix of types: `{batch, m, k}`.
  template <class... Integers, class = std::enable_if_t<(std::is_integral_v<Integers> && ...)>>
  Dims(Integers... values) : values_{static_cast<std::int64_t>(values)...}, size_(sizeof...(values)) {
    static_assert(sizeof...(values) <= kMaxAxes, "a view has at most 6 axes");
  }

  /// From a container of integers, such as a std::vector.
  template <class Range, class = std::enable_if_t<std::is_integral_v<
                             std::decay_t<decltype(*std::begin(std::declval<const Range&>()))>>>>
  Dims(const Range& values) {
    for (const auto value : values) push_back(static_cast<std::int64_t>(value));
  }

  void push_back(std::int64_t value) {
    if (size_ == kMaxAxes) {
      throw Error(ErrorCode::invalid_argument, "a view has at most 6 axes; merge some leading axes");
    }
    values_[size_++] = value;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] const std::int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return values_.data() + size_; }
  std::int64_t operator[](std::size_t axis) const { return values_[axis]; }
  std::int64_t& operator[](std::size_t axis) { return values_[axis]; }

  friend bool operator==(const Dims& a, const Dims& b) {
    return a.size_ == b.size_ && a.values_ == b.values_;
  }
  friend bool operator!=(const Dims& a, const Dims& b) { return !(a == b); }

 private:
  std::array<std::int64_t, kMaxAxes> values_{};
  std::size_t size_ = 0;
};

/// A view that an operation reads. One with no data and no axes stands for "not given".
struct JITGEMM_API Input {
  const void* data = nullptr;
  DType dtype = DType::bf16;
  Dims shape = {};
  /// In elements. None means packed row-major; 0 repeats the same values along an axis.
  Dims strides = {};

  /// The same memory with the last two axes exchanged.
  [[nodiscard]] Input transposed() const;
};

/// A view that an operation writes.
struct JITGEMM_API Output {
  void* data = nullptr;
  DType dtype = DType::bf16;
  Dims shape = {};
  /// In elements. None means packed row-major.
  Dims strides = {};

  /// The same memory with the last two axes exchanged.
  [[nodiscard]] Output transposed() const;

  operator Input() const { return {data, dtype, shape, strides}; }
};

/// A factor that is known on the host, or that the kernel reads from device memory when it runs.
struct Scalar {
  float value = 0;
  const float* device = nullptr;

  Scalar() = default;
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Scalar(Number host_value) : value(static_cast<float>(host_value)) {}

  [[nodiscard]] static Scalar on_device(const float* address) {
    if (address == nullptr) throw Error(ErrorCode::invalid_argument, "Scalar::on_device got a null pointer");
    Scalar scalar;
    scalar.device = address;
    return scalar;
  }
};

}  // namespace jitgemm
