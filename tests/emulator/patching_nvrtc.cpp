// It defines one of NVRTC's functions. The loader finds the rest in the emulator, which it links to.
#include "patching_nvrtc.hpp"

#include <dlfcn.h>

#include <vector>

#pragma GCC visibility push(default)
#include <nvrtc.h>
#pragma GCC visibility pop

jitgemm::testing::Patch& jitgemm::testing::patch() {
  static Patch current;
  return current;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name, int header_count,
                               const char* const* header_texts, const char* const* header_names) {
  jitgemm::testing::Patch& patch = jitgemm::testing::patch();
  std::vector<const char*> texts(header_texts, header_texts + header_count);
  std::string patched;
  for (int i = 0; i < header_count; ++i) {
    if (header_names[i] != patch.header) continue;
    patched = texts[i];
    const std::size_t place = patched.find(patch.before);
    if (place == std::string::npos || place != patched.rfind(patch.before)) break;
    texts[i] = patched.replace(place, patch.before.size(), patch.after).c_str();
    ++patch.applied;
  }
  const auto create = reinterpret_cast<decltype(&nvrtcCreateProgram)>(dlsym(RTLD_NEXT, "nvrtcCreateProgram"));
  return create(program, source, name, header_count, texts.data(), header_names);
}
