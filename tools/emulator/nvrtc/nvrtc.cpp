// NVRTC's entry points.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <exception>
#include <span>

#pragma GCC visibility push(default)
#include <nvrtc.h>
#pragma GCC visibility pop

#include "nvrtc/host_compiler.hpp"
#include "targets.hpp"

namespace emulator = jitgemm::emulator;

namespace {

struct Program {
  jitgemm::Header source;
  std::vector<jitgemm::Header> headers;
  emulator::Compiled compiled;
};

constexpr std::string_view kPtx = "// The emulator compiles kernels for the CPU, so there is no PTX.\n";

Program& at(nvrtcProgram handle) { return *reinterpret_cast<Program*>(handle); }

template <class T>
nvrtcResult give(T* destination, T value) {
  *destination = value;
  return NVRTC_SUCCESS;
}

nvrtcResult give_text(char* destination, std::string_view text) {
  return give(std::ranges::copy(text, destination).out, '\0');
}

}  // namespace

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = emulator::kMajorVersion;
  return give(minor, 0);
}

const char* nvrtcGetErrorString(nvrtcResult result) {
  switch (result) {
    case NVRTC_SUCCESS: return "NVRTC_SUCCESS";
    case NVRTC_ERROR_INVALID_OPTION: return "NVRTC_ERROR_INVALID_OPTION";
    case NVRTC_ERROR_COMPILATION: return "NVRTC_ERROR_COMPILATION";
    default: return "NVRTC_ERROR_INTERNAL_ERROR";
  }
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  return give(count, static_cast<int>(emulator::kArchitectures.size()));
}

nvrtcResult nvrtcGetSupportedArchs(int* capabilities) {
  std::ranges::transform(emulator::kArchitectures, capabilities, &emulator::Architecture::capability);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* handle, const char* source, const char* name, int header_count,
                               const char* const* header_texts, const char* const* header_names) {
  auto* program = new Program{{name == nullptr ? "default_program" : name, source}, {}, {}};
  for (int i = 0; i < header_count; ++i) program->headers.push_back({header_names[i], header_texts[i]});
  return give(handle, reinterpret_cast<nvrtcProgram>(program));
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* handle) {
  delete &at(*handle);
  return give<nvrtcProgram>(handle, nullptr);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int option_count, const char* const* options) {
  constexpr std::string_view kFlag = "-arch=";
  Program& program = at(handle);
  std::string_view name;
  for (const std::string_view option : std::span(options, option_count)) {
    if (option.starts_with(kFlag)) name = option.substr(kFlag.size());
  }
  const emulator::Architecture* architecture = emulator::find_architecture(name);
  if (architecture == nullptr) {
    program.compiled.log =
        "the emulator knows no architecture '" + std::string(name) + "'. Pass one such as -arch=sm_90a";
    return NVRTC_ERROR_INVALID_OPTION;
  }
  try {
    program.compiled = emulator::compile_for_host(program.source, program.headers, architecture->capability,
                                                  name.ends_with('a'));
  } catch (const std::exception& error) {
    program.compiled.log = error.what();
    return NVRTC_ERROR_INTERNAL_ERROR;
  }
  return program.compiled.image.empty() ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram handle, size_t* size) {
  return give(size, at(handle).compiled.log.size() + 1);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram handle, char* log) {
  return give_text(log, at(handle).compiled.log);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram handle, size_t* size) {
  return give(size, at(handle).compiled.image.size());
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram handle, char* cubin) {
  std::ranges::copy(at(handle).compiled.image, cubin);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram /*handle*/, size_t* size) { return give(size, kPtx.size() + 1); }

nvrtcResult nvrtcGetPTX(nvrtcProgram /*handle*/, char* ptx) { return give_text(ptx, kPtx); }
