#pragma once

#include <string>
#include <string_view>

namespace jitgemm::ops::gemm {

/// A custom epilogue's code, be it an expression or statements, as the braced body of a function that returns
/// a float. It renumbers the lines, so that the compiler's messages point into the code.
std::string custom_body(std::string_view code);

}  // namespace jitgemm::ops::gemm
