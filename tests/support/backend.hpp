// What tests run kernels on: the GPU where there is one, and otherwise the emulator.
#pragma once

#include <jitgemm/settings.hpp>

namespace jitgemm::testing {

/// True if there is no GPU, or if JITGEMM_TEST_EMULATOR is set. Initialises CUDA to find out.
[[nodiscard]] bool on_emulator();

/// Selects the GPU or the emulator. Each has a cache in the build tree, which all test programs share.
[[nodiscard]] Settings backend_settings();

/// Selects the emulator, even beside a GPU.
[[nodiscard]] Settings emulator_settings();

/// Selects the real driver and NVRTC, even with no GPU.
[[nodiscard]] Settings gpu_settings();

}  // namespace jitgemm::testing
