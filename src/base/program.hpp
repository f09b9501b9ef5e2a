#pragma once

#include <string>
#include <vector>

namespace jitgemm {

/// A header that exists only in memory, under the name by which it is included.
struct Header {
  std::string name;
  std::string text;
};

/// What an operation hands to the compiler.
struct Program {
  std::string name;               ///< The `extern "C"` entry point.
  std::string source;             ///< May include the embedded kernel headers and `generated`.
  std::vector<Header> generated;  ///< Inline PTX that C++ cannot express, under ptx/.
};

}  // namespace jitgemm
