// The rules that every operation's arguments keep.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <jitgemm/tensor.hpp>

namespace jitgemm::ops {

/// The most that one axis may hold.
inline constexpr std::int64_t kMaxSize = 0x7FFFFFFF;

/// The most elements that a view may span or hold. No address space is this large, and the bound keeps every
/// later sum of offsets within 64 bits.
inline constexpr std::int64_t kMaxReach = std::int64_t{1} << 52;

/// An argument that has been found sound by itself, with its strides spelled out.
struct CheckedView {
  /// Refuses an unknown type, too few axes, a size or stride out of range, and a null or misaligned pointer.
  CheckedView(std::string_view argument_name, const Input& view, std::size_t min_axes);
  CheckedView(std::string_view argument_name, const Output& view, std::size_t min_axes);

  /// Counted from the end, and 1 before the first axis, as broadcasting has it: size(0) is the last axis.
  [[nodiscard]] std::int64_t size(std::size_t from_end) const {
    return from_end < shape.size() ? shape[shape.size() - 1 - from_end] : 1;
  }
  /// Likewise, and 0 before the first axis.
  [[nodiscard]] std::int64_t stride(std::size_t from_end) const {
    return from_end < shape.size() ? strides[shape.size() - 1 - from_end] : 0;
  }
  [[nodiscard]] bool is_empty() const { return begin == end; }

  std::string_view name;
  const void* data;
  DType dtype;
  std::int64_t element_bytes;
  const Dims& shape;
  Dims strides;
  std::uintptr_t begin = 0, end = 0;  ///< The addresses that it spans.

 private:
  void check(std::size_t min_axes);
};

/// Whether it holds real numbers that need no scale.
inline bool is_real(DType dtype) {
  return dtype == DType::bf16 || dtype == DType::f16 || dtype == DType::f32;
}
inline bool is_fp8(DType dtype) { return dtype == DType::e4m3 || dtype == DType::e5m2; }

/// An optional argument counts as given if it has data or axes.
inline bool is_given(const Input& view) { return view.data != nullptr || !view.shape.empty(); }
inline bool is_given(const Output& view) { return view.data != nullptr || !view.shape.empty(); }

/// The strides of a packed row-major array.
Dims packed_strides(const Dims& shape);

/// "[2, 3]".
std::string to_string(const Dims& dims);

/// Refuses an OutputScale::floor that would leave a block of zeros with a scale that has no inverse.
void check_floor(std::string_view name, float floor);

/// Refuses an output in which two indices lead to one element.
void refuse_self_overlap(const CheckedView& output);

/// Whether each index leads to the same element in both.
bool same_elements(const CheckedView& a, const CheckedView& b);

/// Refuses an output that shares a byte with an input. Interleaved views that share none are fine.
void refuse_overlap(const CheckedView& output, const CheckedView& input);

}  // namespace jitgemm::ops
