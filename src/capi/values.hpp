// The C forms of views, scalars, scales and clamps, as their C++ types.
#pragma once

#include <optional>

#include <jitgemm/jitgemm.h>
#include <jitgemm/dual_gemm.hpp>
#include <jitgemm/scale.hpp>
#include <jitgemm/tensor.hpp>

#include "capi/checks.hpp"

namespace jitgemm::capi {

/// An Output also serves as an Input.
Output to_view(const Name& name, const jitgemm_tensor& tensor);
std::optional<Scalar> to_scalar(const Name& name, const jitgemm_scalar& scalar);
Scale to_scale(const Name& name, const jitgemm_scale& scale);
OutputScale to_scale(const Name& name, const jitgemm_output_scale& scale);
std::optional<Clamp> to_clamp(const jitgemm_clamp* clamp);

jitgemm_tensor from_view(const Input& view);
jitgemm_scale from_scale(const Scale& scale);

}  // namespace jitgemm::capi
