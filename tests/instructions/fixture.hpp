// Each test here passes on a GPU and on the emulator, which is what ties the models to the hardware. So
// expected values come from the PTX manual, and share no code with the models.
#pragma once

#include <gtest/gtest.h>

#include "jit/compiler.hpp"
#include "support/backend.hpp"
#include "support/rig.hpp"

namespace jitgemm::testing {

/// For the kernels of one program, on capabilities from `kOldest` to `kNewest`.
template <Program (*kProgram)(), int kOldest = 90, int kNewest = 90>
class Instructions : public ::testing::Test {
 protected:
  void SetUp() override {
    if (rig.capability() < kOldest || rig.capability() > kNewest)
      GTEST_SKIP() << "not for sm_" << rig.capability();
  }

  [[nodiscard]] Words run(const RigLaunch& launch) const { return rig.run(kProgram(), launch); }

  Rig rig{backend_settings()};
};

/// With no GPU to run them, this still shows that the real instructions assemble, and draw no remark.
inline void expect_real_compile(const Program& program, const std::string& architecture = "sm_90a") {
  const auto cubin = jit::Compiler(gpu_settings()).cubin(program, architecture);
  EXPECT_GT(cubin->registers, 0);
  EXPECT_EQ(cubin->log.find("(C75"), std::string::npos) << cubin->log;
}

/// `count` words, each made from its index.
template <class Make>
Words words_from(unsigned count, const Make& make) {
  Words words(count);
  for (unsigned i = 0; i < count; ++i) words[i] = make(i);
  return words;
}

}  // namespace jitgemm::testing
