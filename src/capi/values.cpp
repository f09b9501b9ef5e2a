#include "capi/values.hpp"

namespace jitgemm::capi {
namespace {

static_assert(JITGEMM_MAX_AXES == Dims::kMaxAxes);

/// In the order of jitgemm_dtype.
constexpr std::initializer_list<DType> kTypes = {DType::bf16, DType::f16,  DType::f32,  DType::i8,
                                                 DType::i32,  DType::e4m3, DType::e5m2, DType::e8m0};

Dims to_dims(const Name& name, const jitgemm_dims& dims) {
  if (dims.count > JITGEMM_MAX_AXES) {
    reject(name / "count", "is " + std::to_string(dims.count) + ", but a view has at most " +
                               std::to_string(JITGEMM_MAX_AXES) +
                               " axes; the count comes first, as in {2, {m, k}}");
  }
  return std::span(dims.values, dims.count);
}

jitgemm_dims from_dims(const Dims& dims) {
  jitgemm_dims result{.count = dims.size(), .values = {}};
  std::ranges::copy(dims, result.values);
  return result;
}

}  // namespace

Output to_view(const Name& name, const jitgemm_tensor& tensor) {
  return {.data = tensor.data,
          .dtype = to_enum(name / "dtype", tensor.dtype, "jitgemm_dtype", kTypes),
          .shape = to_dims(name / "shape", tensor.shape),
          .strides = to_dims(name / "strides", tensor.strides)};
}

std::optional<Scalar> to_scalar(const Name& name, const jitgemm_scalar& scalar) {
  if (scalar.host != nullptr && scalar.device != nullptr) {
    reject(name, "has both a host and a device pointer; give one of them");
  }
  if (scalar.host != nullptr) return *scalar.host;
  if (scalar.device != nullptr) return Scalar::on_device(scalar.device);
  return std::nullopt;
}

Scale to_scale(const Name& name, const jitgemm_scale& scale) {
  return {.values = to_view(name / "values", scale.values), .block = to_dims(name / "block", scale.block)};
}

OutputScale to_scale(const Name& name, const jitgemm_output_scale& scale) {
  return {.values = to_view(name / "values", scale.values),
          .block = to_dims(name / "block", scale.block),
          .power_of_two = scale.power_of_two != 0,
          .floor = value_or(scale.floor, OutputScale{}.floor)};
}

std::optional<Clamp> to_clamp(const jitgemm_clamp* clamp) {
  if (clamp == nullptr) return std::nullopt;
  const Clamp usual;
  return Clamp{.limit = value_or(clamp->limit, usual.limit),
               .alpha = value_or(clamp->alpha, usual.alpha),
               .beta = value_or(clamp->beta, usual.beta)};
}

jitgemm_tensor from_view(const Input& view) {
  return {.data = const_cast<void*>(view.data),
          .dtype = std::ranges::find(kTypes, view.dtype) - kTypes.begin(),
          .shape = from_dims(view.shape),
          .strides = from_dims(view.strides)};
}

jitgemm_scale from_scale(const Scale& scale) {
  return {.values = from_view(scale.values), .block = from_dims(scale.block)};
}

}  // namespace jitgemm::capi
