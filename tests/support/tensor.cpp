#include "support/tensor.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/math.hpp"

namespace jitgemm::testing {
namespace {

constexpr std::size_t kGuardBytes = 1024;
constexpr std::byte kPoison{0xFF};

}  // namespace

/// Strides, and the elements that lie below and from the first on.
struct Tensor::Placement {
  Placement(DType dtype, const Dims& shape, const Storage& storage) : strides(shape), below(storage.offset) {
    using Order = Storage::Order;
    const auto chunk = static_cast<std::int64_t>(16 / size_of(dtype));
    std::int64_t step = storage.order == Order::strided ? 2 : 1;
    std::vector<std::size_t> axes(shape.size());  // Innermost first.
    std::iota(axes.rbegin(), axes.rend(), 0);
    if (storage.order == Order::columns && axes.size() > 1) std::swap(axes[0], axes[1]);
    if (storage.order == Order::interleaved) std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
    for (const std::size_t axis : axes) {
      strides[axis] = storage.order == Order::reversed ? -step : step;
      if (storage.order == Order::reversed) below += step * std::max<std::int64_t>(shape[axis] - 1, 0);
      step *= std::max<std::int64_t>(shape[axis], 1);
      if (axis == axes.front())
        step = storage.padding == Storage::kToAlign ? round_up(step, chunk) + chunk : step + storage.padding;
    }
    total = storage.offset + step;
  }

  Dims strides;
  std::int64_t below, total = 0;
};

Tensor::Tensor(DType dtype, const Dims& shape, const Storage& storage)
    : Tensor(dtype, shape, Placement(dtype, shape, storage)) {}

Tensor::Tensor(DType dtype, const Dims& shape, const Placement& placement)
    : dtype_(dtype),
      shape_(shape),
      strides_(placement.strides),
      first_(kGuardBytes + placement.below * size_of(dtype)),
      offsets_{first_},
      buffer_(2 * kGuardBytes + placement.total * size_of(dtype)) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<std::size_t> longer;
    longer.reserve(offsets_.size() * shape[axis]);
    for (const std::size_t offset : offsets_) {
      for (std::int64_t i = 0; i < shape[axis]; ++i)
        longer.push_back(offset + i * strides_[axis] * size_of(dtype));
    }
    offsets_ = std::move(longer);
  }
  poison();
}

Output Tensor::view() const { return {buffer_.data() + first_, dtype_, shape_, strides_}; }

void Tensor::poison() const { buffer_.fill(std::to_integer<unsigned char>(kPoison)); }

std::vector<double> Tensor::fill(const std::function<double()>& next) {
  std::vector<std::byte> image(buffer_.size(), kPoison);
  std::vector<double> values;
  values.reserve(offsets_.size());
  for (const std::size_t offset : offsets_) {
    const std::uint32_t bits = encode(dtype_, next());
    std::memcpy(&image[offset], &bits, size_of(dtype_));
    values.push_back(decode(dtype_, bits));
  }
  buffer_.upload(image.data(), image.size());
  return values;
}

std::vector<double> Tensor::read() const {
  const std::vector<std::byte> image = buffer_.download(buffer_.size());
  std::vector<double> values;
  values.reserve(offsets_.size());
  for (const std::size_t offset : offsets_) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &image[offset], size_of(dtype_));
    values.push_back(decode(dtype_, bits));
  }
  return values;
}

bool Tensor::guards_are_intact() const {
  std::vector<std::byte> image = buffer_.download(buffer_.size());
  for (const std::size_t offset : offsets_) std::fill_n(&image[offset], size_of(dtype_), kPoison);
  return std::ranges::all_of(image, [](std::byte byte) { return byte == kPoison; });
}

}  // namespace jitgemm::testing
