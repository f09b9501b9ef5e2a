// Which types, scales, groups and options go together.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/gemm/slots.hpp"

namespace jitgemm::ops::gemm {

/// Refuses a problem that breaks a rule, whether it came from a call or from a file.
void check_rules(const GemmKey& problem, const Slots& slots);

/// The rows or columns that one block scale covers, as Form::block. It refuses all but a power of two up to
/// 128.
std::uint8_t checked_block(std::string_view scale, std::int64_t across);

/// What an alignment of 0 stands for.
std::int32_t usual_alignment(const GemmKey& problem);

}  // namespace jitgemm::ops::gemm
