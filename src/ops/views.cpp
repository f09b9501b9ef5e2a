#include "ops/views.hpp"

#include <array>
#include <cmath>
#include <cstdlib>
#include <utility>

#include <fmt/format.h>

#include <jitgemm/scale.hpp>

#include "base/error.hpp"

namespace jitgemm {
namespace {

struct TypeFacts {
  std::string_view name;
  std::size_t bytes;
};

/// In the order of DType.
constexpr auto kTypes = std::to_array<TypeFacts>(
    {{"bf16", 2}, {"f16", 2}, {"f32", 4}, {"i8", 1}, {"i32", 4}, {"e4m3", 1}, {"e5m2", 1}, {"e8m0", 1}});

const TypeFacts& facts_of(DType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  if (index >= kTypes.size()) refuse("{} is not a value of jitgemm::DType", index);
  return kTypes[index];
}

template <class View>
View with_last_axes_exchanged(View view) {
  const std::size_t axes = view.shape.size();
  if (axes < 2) refuse("transposed() needs 2 axes or more, but the shape is {}", ops::to_string(view.shape));
  if (view.strides.empty()) view.strides = ops::packed_strides(view.shape);
  if (view.strides.size() != axes) {
    refuse("transposed() got shape {} with strides {}; give one stride for each axis, or none",
           ops::to_string(view.shape), ops::to_string(view.strides));
  }
  std::swap(view.shape[axes - 1], view.shape[axes - 2]);
  std::swap(view.strides[axes - 1], view.strides[axes - 2]);
  return view;
}

}  // namespace

std::string_view name_of(DType dtype) { return facts_of(dtype).name; }
std::size_t size_of(DType dtype) { return facts_of(dtype).bytes; }

Input Input::transposed() const { return with_last_axes_exchanged(*this); }
Output Output::transposed() const { return with_last_axes_exchanged(*this); }

Scale Scale::transposed() const {
  if (!ops::is_given(values)) return *this;
  Scale other = *this;
  while (other.values.shape.size() < 2) {  // Broadcasting implies leading axes of size 1.
    Input& view = other.values;
    const bool is_scalar = view.shape.empty();
    if (!view.strides.empty()) view.strides = {0, view.strides[0]};
    view.shape = {1, is_scalar ? 1 : view.shape[0]};
  }
  other.values = other.values.transposed();
  if (block.size() == 2) other.block = {block[1], block[0]};
  return other;
}

namespace ops {

Dims packed_strides(const Dims& shape) {
  Dims strides = shape;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    if (__builtin_mul_overflow(stride, shape[axis] > 0 ? shape[axis] : 1, &stride)) {
      refuse("the shape {} has more than 2^63 elements", to_string(shape));
    }
  }
  return strides;
}

std::string to_string(const Dims& dims) {
  return fmt::format("[{}]", fmt::join(dims.begin(), dims.end(), ", "));
}

void check_floor(std::string_view name, float floor) {
  // Over the largest number of any quantised type, this is still a normal float.
  constexpr float kLowestFloor = 1e-30F;
  if (!std::isfinite(floor) || floor < kLowestFloor)
    refuse("{} is {}, but must be positive and finite, and at least {}", name, floor, kLowestFloor);
}

CheckedView::CheckedView(std::string_view argument_name, const Input& view, std::size_t min_axes)
    : name(argument_name),
      data(view.data),
      dtype(view.dtype),
      element_bytes(static_cast<std::int64_t>(size_of(view.dtype))),
      shape(view.shape),
      strides(view.strides.empty() ? packed_strides(view.shape) : view.strides) {
  check(min_axes);
}

CheckedView::CheckedView(std::string_view argument_name, const Output& view, std::size_t min_axes)
    : name(argument_name),
      data(view.data),
      dtype(view.dtype),
      element_bytes(static_cast<std::int64_t>(size_of(view.dtype))),
      shape(view.shape),
      strides(view.strides.empty() ? packed_strides(view.shape) : view.strides) {
  check(min_axes);
}

void CheckedView::check(std::size_t min_axes) {
  if (shape.size() < min_axes) {
    refuse("{} has shape {}, but needs {} axes or more", name, to_string(shape), min_axes);
  }
  if (strides.size() != shape.size()) {
    refuse("{} has shape {} and strides {}; give one stride for each axis, or none", name, to_string(shape),
           to_string(strides));
  }
  bool has_elements = true;
  for (const std::int64_t axis_size : shape) {
    if (axis_size < 0 || axis_size > kMaxSize) {
      refuse("{} has shape {}, but each size must be between 0 and {}", name, to_string(shape), kMaxSize);
    }
    has_elements &= axis_size > 0;
  }
  if (!has_elements) return;

  const auto address = reinterpret_cast<std::uintptr_t>(data);
  if (address == 0) refuse("{}.data is null, but its shape {} is not empty", name, to_string(shape));
  if ((address & (element_bytes - 1)) != 0) {
    refuse("{}.data is {}, but a pointer to {} must be a multiple of {}", name, data, name_of(dtype),
           element_bytes);
  }

  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(strides[axis], shape[axis] - 1, &reach) || reach > kMaxReach ||
        reach < -kMaxReach) {
      refuse("{} has shape {} and strides {}, which reach beyond any memory; strides count elements", name,
             to_string(shape), to_string(strides));
    }
    (reach < 0 ? lowest : highest) += reach;
  }
  begin = address + lowest * element_bytes;
  end = address + (highest + 1) * element_bytes;
}

}  // namespace ops
}  // namespace jitgemm
