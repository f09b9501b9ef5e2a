// NVRTC, opened with dlopen on first use. Nothing here initialises CUDA.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <nvrtc.h>

#include <jitgemm/settings.hpp>

#define JITGEMM_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion)                  \
  X(nvrtcGetErrorString)           \
  X(nvrtcGetNumSupportedArchs)     \
  X(nvrtcGetSupportedArchs)        \
  X(nvrtcCreateProgram)            \
  X(nvrtcDestroyProgram)           \
  X(nvrtcCompileProgram)           \
  X(nvrtcGetProgramLogSize)        \
  X(nvrtcGetProgramLog)            \
  X(nvrtcGetCUBINSize)             \
  X(nvrtcGetCUBIN)                 \
  X(nvrtcGetPTXSize)               \
  X(nvrtcGetPTX)

namespace jitgemm::cuda {

/// A file in memory. Both strings are borrowed.
struct SourceFile {
  const char* name;
  const char* text;
};

enum class Product : std::uint8_t { cubin, ptx };

struct Compiled {
  std::string bytes;
  std::string log;
};

/// An opened NVRTC. It is never closed, and any number of threads may compile with it at once.
class Nvrtc {
 public:
  /// Settings::nvrtc if that is set. Otherwise the first of nvrtc_places() that lists `architecture` (such as
  /// "sm_90a"; empty means any) and whose output the installed driver, if there is one, can load.
  /// Throws ErrorCode::unavailable, with the places tried.
  static const Nvrtc& open(const Settings& settings, const std::string& architecture = {});

  /// The search itself. A `driver_version` of 0 means that there is no driver.
  static const Nvrtc& search(std::span<const std::string> places, const std::string& architecture,
                             int driver_version);

  /// Throws ErrorCode::compile_failed, with the log. To `flags` it adds those that leave the code as it is.
  [[nodiscard]] Compiled compile(SourceFile source, std::span<const SourceFile> headers,
                                 std::span<const std::string> flags, Product product) const;

  std::string path;                ///< The file that was opened.
  int version = 0;                 ///< 13000 for 13.0.
  std::vector<int> architectures;  ///< 90 stands for sm_90 and sm_90a.

 private:
  /// Null, with the reason in `objection`, unless `place` holds an NVRTC that is new enough for
  /// `architecture`.
  static const Nvrtc* load(const std::string& place, const std::string& architecture, std::string& objection);
  /// Returns what is wrong with the library, if anything.
  std::string bind(const std::string& place);
  void check(nvrtcResult result, const char* call) const;

  std::string missing_builtins_;  ///< The companion library that could not be opened, if any.

#define JITGEMM_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  JITGEMM_NVRTC_FUNCTIONS(JITGEMM_DECLARE)
#undef JITGEMM_DECLARE
};

/// Where to look for NVRTC, in order: paths, and file names for the loader to search for.
[[nodiscard]] std::vector<std::string> nvrtc_places();

}  // namespace jitgemm::cuda
