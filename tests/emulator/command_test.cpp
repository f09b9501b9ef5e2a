// jitgemm emulate, run as a user runs it.
#include "support/command.hpp"

#include "emulator_identity.hpp"
#include "support/backend.hpp"

namespace jitgemm::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class Emulate : public ::testing::Test {
 protected:
  Outcome run(const std::vector<std::string>& arguments) const {
    std::vector<std::string> words{"env",
                                   "-u",
                                   "JITGEMM_CACHE_DIR",
                                   "XDG_CACHE_HOME=" + scratch.path().string(),
                                   "JITGEMM_CACHE_PATH=/real",
                                   jitgemm,
                                   "emulate"};
    words.insert(words.end(), arguments.begin(), arguments.end());
    return run_and_capture(words);
  }

  sandbox::ScratchFolder scratch;
  std::string jitgemm = built_program("jitgemm");
  std::string own_cache = scratch / "jitgemm" / emulator::kCacheName;
};

TEST_F(Emulate, SelectsTheEmulatorATargetAndACacheOfItsOwn) {
  const std::string library = emulator_settings().driver;
  EXPECT_EQ(run({"--target", "h100", "--", "printenv", "JITGEMM_DRIVER", "JITGEMM_NVRTC",
                 "JITGEMM_EMULATOR_TARGET", "JITGEMM_CACHE_DIR", "JITGEMM_CACHE_PATH"})
                .output,
            library + "\n" + library + "\nsm_90a:132\n" + own_cache + "\n\n");
  EXPECT_EQ(fs::status(scratch / "jitgemm").permissions(), fs::perms::owner_all);
}

TEST_F(Emulate, KeepsOneCacheWhenNested) {
  EXPECT_EQ(run({"--", jitgemm, "emulate", "--", "printenv", "JITGEMM_CACHE_DIR"}).output, own_cache + "\n");
}

TEST_F(Emulate, PassesArgumentsAndTheExitStatusThrough) {
  const Outcome outcome =
      run({"--", "sh", "-c", "printf '%s|' \"$@\"; exit 7", "sh", "--target", "[a,b]", "", "--"});
  EXPECT_EQ(outcome.output, "--target|[a,b]||--|");
  EXPECT_EQ(outcome.status, 7);
}

TEST_F(Emulate, RefusesBadUsage) {
  const auto expect_refused = [&](const std::vector<std::string>& arguments, const char* phrase) {
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.errors, HasSubstr(phrase));
  };
  expect_refused({}, "COMMAND");
  expect_refused({"--", "./no such program"}, "cannot run './no such program'");
  expect_refused({"--target", "h1000", "--", "true"}, "h1000");
}

}  // namespace
}  // namespace jitgemm::testing
