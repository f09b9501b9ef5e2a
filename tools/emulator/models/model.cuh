// What every emulated kernel is compiled with, ahead of its own source.
//
// The files in ptx/ stand in for those of kernels/ptx/, which document each function. They hold declarations
// and thin templates only, with the bodies in the library, and include no standard header: that is what keeps
// a compile short.
#pragma once

#define JITGEMM_MODEL [[gnu::visibility("default")]]
#define JITGEMM_MISSING(needs) JITGEMM_MODEL [[gnu::error("this instruction needs " needs)]]

// A call that the assembler would reject for the target fails to compile here too. The library, which defines
// every model, is built for no target.
#ifdef JITGEMM_CAPABILITY
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#else
#define JITGEMM_CAPABILITY 90
#define JITGEMM_ARCHITECTURE_SPECIFIC 1
#endif

#if JITGEMM_CAPABILITY >= 75
#define JITGEMM_FROM_SM75 JITGEMM_MODEL
#else
#define JITGEMM_FROM_SM75 JITGEMM_MISSING("sm_75 or later")
#endif

#if JITGEMM_CAPABILITY >= 80
#define JITGEMM_FROM_SM80 JITGEMM_MODEL
#else
#define JITGEMM_FROM_SM80 JITGEMM_MISSING("sm_80 or later")
#endif

#if JITGEMM_CAPABILITY >= 89
#define JITGEMM_FROM_SM89 JITGEMM_MODEL
#else
#define JITGEMM_FROM_SM89 JITGEMM_MISSING("sm_89 or later")
#endif

#if JITGEMM_CAPABILITY >= 90
#define JITGEMM_FROM_SM90 JITGEMM_MODEL
#else
#define JITGEMM_FROM_SM90 JITGEMM_MISSING("sm_90 or later")
#endif

#if JITGEMM_CAPABILITY >= 90 && JITGEMM_ARCHITECTURE_SPECIFIC
#define JITGEMM_FROM_SM90A JITGEMM_MODEL
#else
#define JITGEMM_FROM_SM90A JITGEMM_MISSING("sm_90a or a later architecture-specific target")
#endif

#if JITGEMM_CAPABILITY == 90 && JITGEMM_ARCHITECTURE_SPECIFIC
#define JITGEMM_ONLY_SM90A JITGEMM_MODEL
#else
#define JITGEMM_ONLY_SM90A JITGEMM_MISSING("sm_90a")
#endif

namespace jitgemm::emulator::model {

/// A line of a kernel's source. Models take their caller's as a default argument, for fault reports.
struct Place {
  const char* file;
  unsigned line;
};

constexpr Place here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
  return {file, line};
}

/// What the driver needs to know of a kernel. The emulator's compiler exports one beside each entry point.
struct Entry {
  void (*run)(const void* parameters);
  unsigned parameter_bytes;
  unsigned capability;
  unsigned max_threads;
  unsigned blocks_per_sm;
};

template <class Parameters>
Parameters parameters_of(void (*kernel)(Parameters));

/// The arguments are those of the kernel's __launch_bounds__.
template <auto kKernel>
constexpr Entry entry(unsigned max_threads = 1024, unsigned blocks_per_sm = 1) {
  using Parameters = decltype(parameters_of(kKernel));
  return {[](const void* parameters) { kKernel(*static_cast<const Parameters*>(parameters)); },
          sizeof(Parameters), JITGEMM_CAPABILITY, max_threads, blocks_per_sm};
}

}  // namespace jitgemm::emulator::model

namespace jitgemm::kernels::ptx {
using namespace emulator::model;  // NOLINT(google-build-using-namespace): this is the swap.
}  // namespace jitgemm::kernels::ptx
