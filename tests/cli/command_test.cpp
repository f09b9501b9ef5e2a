// The jitgemm command, run as a user runs it.
#include "support/command.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <jitgemm/jitgemm.hpp>
#include <jitgemm/tuning.hpp>

#include "support/backend.hpp"
#include "support/device.hpp"

namespace jitgemm::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using namespace std::string_literals;

constexpr const char* kGemm = " gemm --m 256 --n 256 --k 256 ";
constexpr const char* kNoDriver = "JITGEMM_DRIVER=/nowhere/libcuda.so.1";
constexpr const char* kNoNvrtc = "JITGEMM_NVRTC=/nowhere/libnvrtc.so";

class CommandTest : public ::testing::Test {
 protected:
  /// Runs `jitgemm LINE`, split at its spaces, and expects this exit status.
  Outcome run(const std::string& line, int status = 0) {
    std::vector<std::string> words = {"env", "JITGEMM_CACHE_DIR=" + (scratch / "cache").string()};
    words.insert(words.end(), variables.begin(), variables.end());
    words.push_back(built_program("jitgemm"));
    std::istringstream stream(line);
    words.insert(words.end(), std::istream_iterator<std::string>(stream), {});
    Outcome outcome = run_and_capture(words);
    EXPECT_EQ(outcome.status, status) << line << "\n" << outcome.errors;
    return outcome;
  }

  /// The message of a command that must be refused as bad input.
  std::string refusal(const std::string& line) {
    const Outcome outcome = run(line, 2);
    EXPECT_EQ(outcome.output, "") << line;
    return outcome.errors;
  }

  std::string file(const char* name, const std::string& text) {
    write_file_atomically(scratch / name, text);
    return scratch / name;
  }

  /// Puts a runner-up for kGemm in the tuning table, and returns its config.
  std::string keep_a_runner_up(const Target& target) {
    Runtime runtime({.cache_dir = scratch / "cache"});
    const std::vector<Plan> plans =
        candidates(Problem::parse(R"({"m": 256, "n": 256, "k": 256})"), target, 20, &runtime);
    EXPECT_NE(plans.back().config(), plans.front().config());
    keep_winner(plans.back());
    return plans.back().config();
  }

  static std::string emulated(const std::string& line) {
    return "emulate -- " + built_program("jitgemm") + " " + line;
  }

  sandbox::ScratchFolder scratch;
  std::vector<std::string> variables;
};

bool has_program(const char* name) { return run_and_capture({name, "--version"}).status == 0; }

TEST_F(CommandTest, PrintsItsVersionAndHelp) {
  EXPECT_EQ(run("--version").output, std::string(version()) + "\n");
  EXPECT_THAT(run("--help").output, AllOf(HasSubstr("explain"), HasSubstr("doctor")));
  EXPECT_THAT(run("bench --help").output, AllOf(HasSubstr("--no-cublaslt"), HasSubstr("--out-layout")));
}

TEST_F(CommandTest, RefusesBadUsageAndNamesTheFault) {
  const std::string two = file("two.jsonl", R"({"op": "gemm", "m": [8, 16], "n": 8, "k": 8})");
  EXPECT_THAT(refusal(""), HasSubstr("Usage"));
  EXPECT_THAT(refusal("sauce"), HasSubstr("sauce"));
  EXPECT_THAT(refusal("source"), HasSubstr("no problem was given"));
  EXPECT_THAT(refusal("source"s + kGemm + "--colour red"), HasSubstr("--colour"));
  EXPECT_THAT(refusal("source"s + kGemm + "--emit wasm"), HasSubstr("wasm"));
  EXPECT_THAT(refusal("source"s + kGemm + "--target h1000"), HasSubstr("h1000"));
  EXPECT_THAT(refusal("source"s + kGemm + "--dtype bf61"), HasSubstr("bf61"));
  EXPECT_THAT(refusal("source"s + kGemm + "--target h100 --kernel 9"), HasSubstr("--kernel is 9"));
  EXPECT_THAT(refusal("source"s + kGemm + "--batch-invariant false"), HasSubstr("--flag=false"));
  EXPECT_THAT(refusal("source gemm --m -4 --n 8 --k 8"), HasSubstr("-4"));
  EXPECT_THAT(refusal("source " + two), HasSubstr("one problem"));
  EXPECT_THAT(refusal("source --m 8 " + two), HasSubstr("--m"));
  EXPECT_THAT(refusal("bench absent.jsonl"), HasSubstr("absent.jsonl"));
  EXPECT_THAT(refusal("bench " + scratch.path().string()), HasSubstr(scratch.path().string()));
  EXPECT_THAT(refusal("bench " + file("empty.json", "[]")), HasSubstr("empty.json"));
  EXPECT_THAT(refusal("bench"s + kGemm + "--candidates 2x"), HasSubstr("--candidates is '2x'"));
}

TEST_F(CommandTest, SuggestsTheNearestCommandOrFlag) {
  EXPECT_THAT(refusal("sorce"), HasSubstr(R"('sorce'. Did you mean "source"?)"));
  EXPECT_THAT(refusal("cache lst"), HasSubstr(R"('lst'. Did you mean "list"?)"));
  EXPECT_THAT(refusal("source"s + kGemm + "--out_layout row"), HasSubstr(R"(Did you mean "--out-layout"?)"));
  EXPECT_THAT(refusal("source gemm -m 8 -n 8 -k 8"), HasSubstr(R"('-m'. Did you mean "--m"?)"));
  EXPECT_THAT(refusal("cache"), HasSubstr("Usage: jitgemm cache"));
  EXPECT_THAT(refusal("cache clear everything"), HasSubstr("'everything' is a word too many"));
}

TEST_F(CommandTest, RefusesAValueThatIsMissingOrOutOfPlace) {
  EXPECT_THAT(refusal("source"s + kGemm + "--bias --target h100"), HasSubstr("--bias needs a value"));
  EXPECT_THAT(refusal("prewarm"s + kGemm + "--check=false"), HasSubstr("--check takes no value"));
  EXPECT_THAT(refusal("source"s + kGemm + "--alpha=0.5"), HasSubstr("is a switch"));
  EXPECT_THAT(refusal("cache show"), HasSubstr("needs KEY"));
}

TEST_F(CommandTest, TakesTwoNamesOfOneTargetAsOne) {
  const std::string line = "prewarm GEMM --m 8 --n 8 --k 8 --target h100 --target h200 --check --json";
  EXPECT_EQ(json::parse(run(line, 1).output)["targets"].size(), 1U);
}

TEST_F(CommandTest, FlagsAndAFileGiveTheLibrarysKernelWithNoDriverOrCompiler) {
  variables = {kNoDriver, kNoNvrtc};
  const std::string text =
      R"({"op": "gemm", "m": 256, "n": 256, "k": 256, "out_layout": "column", "batch_invariant": true, "dependent_launch": false})";
  const std::string source = plan(Problem::parse(text), Target::parse("h100")).kernels().at(0).source();
  EXPECT_EQ(run("source --target h100 " + file("one.json", text)).output, source);
  EXPECT_EQ(
      run("source"s + kGemm + "--out-layout column --batch-invariant --dependent-launch=false --target h100")
          .output,
      source);
}

TEST_F(CommandTest, SuggestsATargetWhereThereIsNoGpu) {
  variables = {kNoDriver};
  EXPECT_THAT(run("source"s + kGemm, 1).errors, HasSubstr("--target h100"));
}

TEST_F(CommandTest, EmitsPtx) {
  EXPECT_THAT(run("source"s + kGemm + "--target h100 --emit ptx").output,
              AllOf(HasSubstr(".target sm_90a"), HasSubstr("wgmma.mma_async")));
}

TEST_F(CommandTest, EmitsMachineCode) {
  if (!has_program("nvdisasm")) GTEST_SKIP() << "nvdisasm is not on PATH";
  EXPECT_THAT(run("source"s + kGemm + "--target h100 --emit sass").output, HasSubstr("HGMMA"));
}

TEST_F(CommandTest, NamesThePackageThatHasNvdisasm) {
  const std::string line = "source"s + kGemm + "--target h100 --emit sass";
  run("explain"s + kGemm + "--target h100");  // Fills the cache while CUDA_HOME can still lead to NVRTC.
  variables = {"PATH=/nowhere", "CUDA_HOME=/nowhere"};
  EXPECT_THAT(run(line, 1).errors, HasSubstr("nvidia-cuda-nvdisasm"));
}

TEST_F(CommandTest, NvccCompilesTheStandaloneSourceWithNoWarning) {
  if (!has_program("nvcc")) GTEST_SKIP() << "nvcc is not on PATH";
  for (const char* flags : {"--bias true --activation gelu --engine wgmma", "--engine mma",
                            "--engine wgmma --a-aligned=false --kernel 1"}) {
    const std::string source =
        file("kernel.cu", run("source"s + kGemm + flags + " --target h100 --emit standalone").output);
    const Outcome nvcc = run_and_capture(
        {"nvcc", "-std=c++20", "-arch=sm_90a", "-cubin", source, "-o", scratch / "kernel.cubin"});
    EXPECT_EQ(nvcc.status, 0) << flags;
    EXPECT_EQ(nvcc.errors, "") << flags;
    EXPECT_THAT(read_file(scratch / "kernel.cubin").value_or(""), HasSubstr(".text.jitgemm"));
  }
}

TEST_F(CommandTest, ExplainsAChoiceAndPinsARunnerUp) {
  const std::string line = "explain"s + kGemm + "--target h100 ";
  const json report = json::parse(run(line + "--candidates 3 --json").output);
  EXPECT_EQ(report["target"], "sm_90a:132");
  EXPECT_GT(report["kernels"].at(0).at("registers"), 0);
  ASSERT_EQ(report["runners_up"].size(), 3U);
  const std::string other = report["runners_up"][0]["config"];
  EXPECT_NE(other, report["config"].get<std::string>());
  EXPECT_THAT(run(line).output, AllOf(HasSubstr(report["description"].get<std::string>()),
                                      HasSubstr("registers"), HasSubstr(other)));

  variables = {kNoNvrtc};
  const Outcome pinned = run(line + "--json --config " + other);
  EXPECT_EQ(json::parse(pinned.output)["config"], other);
  EXPECT_THAT(pinned.errors, HasSubstr("resources are unknown"));
}

struct OperationCase {
  std::string name;
  /// The same problem as flags and as members of an object.
  std::string flags, members;
  /// What its PTX for an H100 must hold.
  std::string instruction;
};

class EachOperation : public CommandTest, public ::testing::WithParamInterface<OperationCase> {
 protected:
  const std::string flags = " " + GetParam().flags + " --m 256 --n 512 --target h100";
};

TEST_P(EachOperation, HasASourceAndAnExplanation) {
  const Problem problem = Problem::parse(R"({"m": 256, "n": 512, )" + GetParam().members + "}");
  const Plan chosen = plan(problem, Target::parse("h100"));
  EXPECT_THAT(run("source" + flags).output, HasSubstr(chosen.kernels().back().source()));
  EXPECT_THAT(run("source" + flags + " --emit ptx").output, HasSubstr(GetParam().instruction));

  const json report = json::parse(run("explain" + flags + " --json").output);
  EXPECT_EQ(report["problem"], json::parse(problem.to_json()));
  EXPECT_EQ(report["config"], chosen.config());
  EXPECT_GT(report["predicted_us"], 0);
  EXPECT_GT(report["kernels"].back().at("registers"), 0);
  EXPECT_THAT(run("explain" + flags).output, HasSubstr(chosen.describe()));
}

TEST_P(EachOperation, HasAStandaloneSourceThatNvccCompiles) {
  if (!has_program("nvcc")) GTEST_SKIP() << "nvcc is not on PATH";
  const std::string source = file("kernel.cu", run("source" + flags + " --emit standalone").output);
  const Outcome nvcc =
      run_and_capture({"nvcc", "-std=c++20", "-arch=sm_90a", "-ptx", source, "-o", scratch / "kernel.ptx"});
  EXPECT_EQ(nvcc.status, 0);
  EXPECT_EQ(nvcc.errors, "");
}

INSTANTIATE_TEST_SUITE_P(
    Command, EachOperation,
    ::testing::Values(
        OperationCase{"fp8", "gemm --k 512 --dtype e4m3 --scaling block",
                      R"("k": 512, "dtype": "e4m3", "scaling": "block")", ".f32.e4m3.e4m3"},
        OperationCase{"grouped", "grouped_gemm --k 512 --groups 4 --mode masked",
                      R"("op": "grouped_gemm", "k": 512, "groups": 4, "mode": "masked")", "wgmma.mma_async"},
        OperationCase{"dual", "dual-gemm --k 512 --clamp", R"("op": "dual_gemm", "k": 512, "clamp": true)",
                      "ex2.approx"},
        OperationCase{"custom", "gemm --k 512 --epilogue sqrtf(acc+shift) --inputs shift:per_column",
                      R"json("k": 512, "epilogue": "sqrtf(acc+shift)", "inputs": "shift:per_column")json",
                      "sqrt."},
        OperationCase{"quantize", "quantize --scaling 128x128", R"("op": "quantize", "scaling": "128x128")",
                      "e4m3x2"}),
    [](const auto& test) { return test.param.name; });

TEST_F(CommandTest, RefusesAnotherOperationsFlag) {
  EXPECT_THAT(refusal("source"s + kGemm + "--groups 4"), HasSubstr("groups"));
  EXPECT_THAT(refusal("source dual --target h100"), HasSubstr("dual_gemm"));
}

TEST_F(CommandTest, ReportsAMistakeInAnEpilogueAtItsOwnLine) {
  const std::string problem = file(
      "typo.json", R"({"m": 64, "n": 64, "k": 64, "epilogue": "const float x = acc;\nreturn x + typo;"})");
  EXPECT_THAT(run("source --target h100 --emit ptx " + problem, 1).errors,
              AllOf(HasSubstr("epilogue(2)"), HasSubstr("typo")));
}

TEST_F(CommandTest, DoctorGivesACureForEachFault) {
  variables = {kNoDriver, kNoNvrtc, "JITGEMM_CACHE_DIR=" + file("plain", "") + "/cache"};
  json checks = json::parse(run("doctor --json", 1).output)["checks"];
  for (const auto& [subject, cure] : {std::pair{"driver", "JITGEMM_DRIVER"},
                                      {"gpu", "jitgemm emulate"},
                                      {"nvrtc", "/nowhere/libnvrtc.so"},
                                      {"cache", "JITGEMM_CACHE_DIR"}}) {
    EXPECT_EQ(checks[subject]["ok"], false) << subject;
    EXPECT_THAT(checks[subject]["detail"].get<std::string>(), HasSubstr(cure));
  }
  variables = {"JITGEMM_LOG=loud"};
  EXPECT_THAT(run("doctor", 1).output, AllOf(HasSubstr("FAULT  settings"), HasSubstr("loud")));
}

TEST_F(CommandTest, DoctorSaysWhenTheEmulatorIsInUse) {
  EXPECT_THAT(run(emulated("doctor")).output,
              AllOf(HasSubstr("EMULATOR IS IN USE"), Not(HasSubstr("FAULT"))));
}

TEST_F(CommandTest, BenchAndTuneRefuseTheEmulator) {
  for (const std::string command : {"bench", "tune"}) {
    const Outcome outcome = run(emulated(command + kGemm), 1);
    EXPECT_THAT(outcome.errors, HasSubstr("say nothing about a GPU"));
    EXPECT_EQ(outcome.output, "");
  }
}

class Example : public CommandTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(Example, GetsTheRightResult) {
  const std::string example = built_program(("example_" + GetParam()).c_str());
  const Outcome outcome =
      on_emulator() ? run("emulate -- " + example)
                    : run_and_capture({"env", "JITGEMM_CACHE_DIR=" + scratch.path().string(), example});
  EXPECT_EQ(outcome.status, 0) << outcome.output << outcome.errors;
  EXPECT_THAT(outcome.output, HasSubstr(": 0 of "));
}

INSTANTIATE_TEST_SUITE_P(Each, Example,
                         ::testing::Values("gemm", "fp8", "grouped", "swiglu", "soft_cap", "moe", "mla",
                                           "gemm_c"),
                         [](const auto& test) { return test.param; });

TEST_F(CommandTest, BenchReportsABadRowAndGoesOn) {
  if (on_emulator()) GTEST_SKIP() << "bench needs a GPU";
  const std::string suite = file("suite.json", R"({"op": "gemm", "m": [0, 256], "n": 512, "k": 512})");
  std::istringstream lines(run("bench --json --candidates 2 " + suite, 1).output);
  json bad;
  json good;
  lines >> bad >> good;
  EXPECT_THAT(bad["failure"].get<std::string>(), HasSubstr("empty"));
  EXPECT_LE(good.at("error"), 1);
  EXPECT_TRUE(good.contains("us"));
  EXPECT_GE(good["candidates"].size(), 2U);
}

TEST_F(CommandTest, ExplainsWhatTheTuningTableHolds) {
  const std::string held = keep_a_runner_up(Target::parse("h100"));
  EXPECT_EQ(json::parse(run("explain"s + kGemm + "--target h100 --json").output)["config"], held);
}

// The table starts with a runner-up. So either tune replaces it, or later plans keep what is not the default.
TEST_F(CommandTest, LaterPlansUseWhatTuneKept) {
  if (on_emulator()) GTEST_SKIP() << "tune needs a GPU";
  const std::string held = keep_a_runner_up(Target::current(&shared_runtime()));
  const auto chosen = [&] { return json::parse(run("explain"s + kGemm + "--json").output)["config"]; };
  ASSERT_EQ(chosen(), held);
  const json tuned = json::parse(run("tune"s + kGemm + "--candidates 3 --json").output);
  EXPECT_EQ(chosen(), tuned.value("kept", held));
}

}  // namespace
}  // namespace jitgemm::testing
