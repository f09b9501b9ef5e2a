#pragma once

#include <jitgemm/jitgemm.h>
#include <jitgemm/runtime.hpp>
#include <jitgemm/target.hpp>

struct jitgemm_runtime {
  jitgemm::Runtime runtime;
};

namespace jitgemm::capi {

inline Runtime* to_runtime(jitgemm_runtime* handle) { return handle != nullptr ? &handle->runtime : nullptr; }

inline Target to_target(const char* text, jitgemm_runtime* handle) {
  return text != nullptr ? Target::parse(text) : Target::current(to_runtime(handle));
}

}  // namespace jitgemm::capi
