#pragma once

#include <string>
#include <vector>

#include "base/hash.hpp"
#include "base/program.hpp"
#include "cache/entry.hpp"
#include "cuda/nvrtc.hpp"
#include "jit/embedded_headers.hpp"

namespace jitgemm::jit {

/// The names of the notes that a cache entry keeps with its cubin.
namespace note {
inline constexpr const char* kName = "name";
inline constexpr const char* kArchitecture = "architecture";
inline constexpr const char* kFlags = "flags";
inline constexpr const char* kSource = "source";
inline constexpr const char* kLog = "log";
}  // namespace note

/// All that decides a cubin, except which NVRTC compiles it. It borrows the program.
class Recipe {
 public:
  Recipe(const Program& program, std::string architecture, bool lineinfo);

  /// Holds no path, time or compiler version, so it is the same on every machine.
  [[nodiscard]] Digest key() const;

  [[nodiscard]] cuda::Compiled compile(const cuda::Nvrtc& nvrtc, cuda::Product product) const;

  /// Compiles a cubin, and files it under the key with the NVRTC's version as its variant.
  [[nodiscard]] cache::Entry make_entry(const cuda::Nvrtc& nvrtc) const;

 private:
  const Program* program_;
  std::string architecture_;
  std::vector<HeaderView> headers_;
  std::vector<std::string> flags_;
};

}  // namespace jitgemm::jit
