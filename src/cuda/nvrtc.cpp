#include "cuda/nvrtc.hpp"

#include <memory>

#include "base/error.hpp"
#include "base/fork.hpp"
#include "cuda/version.hpp"

namespace jitgemm::cuda {
namespace {

std::vector<const char*> all_options(std::span<const std::string> flags, int version) {
  std::vector<const char*> options = {
      "--minimal",                   // Skips declarations that the kernels never use.
      "--no-source-include",         // Nothing on disk can get in, unseen by the cache key.
      "--modify-stack-limit=false",  // Leaves the application's resource limits alone.
  };
  // From 12.9 NVRTC has a cache of its own, which initialises CUDA and drops the assembler's report on a hit.
  if (version >= make_version(12, 9)) options.push_back("--no-cache");
  for (const std::string& flag : flags) options.push_back(flag.c_str());
  return options;
}

/// NVRTC counts the terminator in the size of a text, and leaves another after the assembler's report.
std::string without_terminators(std::string text) {
  std::erase(text, '\0');
  return text;
}

}  // namespace

void Nvrtc::check(nvrtcResult result, const char* call) const {
  if (result != NVRTC_SUCCESS)
    fail(ErrorCode::compile_failed, "{} failed: {}", call, nvrtcGetErrorString(result));
}

Compiled Nvrtc::compile(SourceFile source, std::span<const SourceFile> headers,
                        std::span<const std::string> flags, Product product) const {
  // A child that is forked during a compile inherits NVRTC's locks, and hangs in its own.
  const ForkDelay delay(kCourtesyOfLongWork);

  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const SourceFile& header : headers) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.text, source.name, static_cast<int>(headers.size()), texts.data(),
                           names.data()),
        "nvrtcCreateProgram");
  const std::unique_ptr<nvrtcProgram, decltype(nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);

  const auto fetch = [&](auto get_size, auto get_bytes, const char* what) {
    std::size_t size = 0;
    check(get_size(program, &size), what);
    std::string bytes(size, '\0');
    if (size > 0) check(get_bytes(program, bytes.data()), what);
    return bytes;
  };

  const std::vector<const char*> options = all_options(flags, version);
  const nvrtcResult result = nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  std::string log =
      without_terminators(fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog, "nvrtcGetProgramLog"));
  if (result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE && !missing_builtins_.empty()) {
    fail(ErrorCode::unavailable, "NVRTC {} at {} cannot work without {}. Install the two files together",
         version_text(version), path, missing_builtins_);
  }
  if (result != NVRTC_SUCCESS) {
    fail(ErrorCode::compile_failed, "NVRTC {} could not compile {} ({}):\n{}", version_text(version),
         source.name, nvrtcGetErrorString(result), log);
  }

  std::string bytes = product == Product::cubin
                          ? fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN, "nvrtcGetCUBIN")
                          : without_terminators(fetch(nvrtcGetPTXSize, nvrtcGetPTX, "nvrtcGetPTX"));
  if (bytes.empty()) fail(ErrorCode::compile_failed, "NVRTC made no code for {}:\n{}", source.name, log);
  return {std::move(bytes), std::move(log)};
}

}  // namespace jitgemm::cuda
