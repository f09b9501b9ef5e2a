// `jitgemm prewarm`, run as a user runs it.
#include <nlohmann/json.hpp>

#include "prewarm/fixture.hpp"

namespace jitgemm::sandbox {
namespace {

using PrewarmCommand = PrewarmTest;

TEST_F(PrewarmCommand, ChecksAndCompilesForSeveralTargets) {
  const std::string command =
      "jitgemm prewarm gemm --m 128 --n 4096 --k 64 --target h100 --target sm_90a:2 --json";
  EXPECT_EQ(nlohmann::json::parse(shell(command + " --check", 1).output)["missing"], 2);

  const testing::Outcome cold = shell(command + " --jobs 1");
  EXPECT_THAT(cold.errors, HasSubstr("[1/1] jitgemm_"));
  EXPECT_THAT(cold.output,
              HasSubstr(R"({"problems":1,"kernels":2,"compiled":2,"cached":0,"failed":0,"missing":0)"));
  EXPECT_EQ(nlohmann::json::parse(cold.output)["targets"][1]["target"], "sm_90a:2");

  EXPECT_EQ(nlohmann::json::parse(shell(command + " --check").output)["cached"], 2);
}

TEST_F(PrewarmCommand, ListsARecordWidenedAndWithoutRepeats) {
  write_file_atomically(scratch / "met",
                        small(R"("m": 3, "bias": true)") + small(R"("m": 70, "bias": true)"));
  const std::string line = R"({"op": "gemm", "m": "1..512", "n": 64, "k": 64, "bias": true})";
  EXPECT_EQ(shell("jitgemm prewarm met --max-tokens 512 --list").output, line + "\n");
  EXPECT_EQ(shell("jitgemm prewarm met --max-tokens 512 --list --json").output, "[" + line + "]\n");
}

TEST_F(PrewarmCommand, BadInputExitsWith2AndCompilesNothing) {
  write_file_atomically(scratch / "bad",
                        small(R"("m": 8)") + "\n" + small(R"("m": 8, "config": "x; int y")"));
  EXPECT_THAT(shell("jitgemm prewarm bad --target h100", 2).errors,
              HasSubstr("bad:2: the config \"x; int y\""));
  EXPECT_THAT(shell("jitgemm prewarm gemm --m 8 --n 8 --k 8 --dtype f61", 2).errors, HasSubstr("\"f16\"?"));
  EXPECT_THAT(shell("jitgemm prewarm bad --tp 2", 2).errors, HasSubstr("needs --model"));
  EXPECT_THAT(shell("jitgemm prewarm bad --list --check", 2).errors, HasSubstr("not both"));
  EXPECT_THAT(file_names(settings.cache_dir), IsEmpty());
}

TEST_F(PrewarmCommand, TheCommandInACacheOnlyMissCuresIt) {
  settings.cache_only = true;
  const Target target(90, 7);
  const Problem problem = Problem::parse(
      R"({"m": 5, "n": 64, "k": 64, "bias": "f32", "b_aligned": false, "batch_invariant": true,
          "dependent_launch": false, "max_sms": 3, "activation": "relu", "specialize": "k"})");
  Runtime runtime(settings);
  const std::vector<Plan> others = candidates(problem, target, 2, &runtime);
  const Plan usual = plan(problem, target, &runtime);
  for (const Plan& missing : {usual, others.at(others.at(0).config() == usual.config() ? 1 : 0)}) {
    const std::string message = error_of(ErrorCode::cache_miss, [&] { missing.compile(); });
    const std::string cure = message.substr(message.rfind('\n') + 1);
    EXPECT_THAT(cure,
                AllOf(HasSubstr("jitgemm prewarm gemm --m 5 "), ::testing::EndsWith("--target sm_90a:7")));
    shell(cure);
    EXPECT_NO_THROW(missing.compile());
  }
}

}  // namespace
}  // namespace jitgemm::sandbox
