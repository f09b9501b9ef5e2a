// Problem files as people write them, and their limits.
#include <filesystem>
#include <fstream>

#include <jitgemm/problem_file.hpp>

#include "support/sandbox.hpp"

namespace jitgemm::sandbox {
namespace {

class ProblemFile : public ::testing::Test {
 protected:
  std::string read(const std::string& text) {
    std::ofstream(path, std::ios::binary) << text;
    std::string lines;
    for (const ProblemSet& set : read_problem_file(path)) lines += set.to_json() + "\n";
    return lines;
  }

  std::string refusal(const std::string& text) {
    return error_of(ErrorCode::invalid_argument, [&] { read(text); });
  }

  ScratchFolder scratch;
  std::string path = scratch / "problems.json";
};

TEST_F(ProblemFile, EverySpellingGivesTheSameProblems) {
  const std::string first = R"({"op": "gemm", "m": "1..64", "n": 4096, "k": 512, "dtype": "bf16"})";
  const std::string second = R"({"op": "gemm", "m": [1, 128], "n": 8, "k": 8, "activation": "gelu_tanh"})";
  const std::string clean = first + "\n" + second + "\n";
  const std::string mark = "\xEF\xBB\xBF";
  const std::vector<std::string> spellings = {
      clean,
      first + "\n" + second,
      mark + first + "\r\n\r\n  " + second + " \r\n\r\n",
      mark + "# Two files, joined.\n" + first + "\n" + mark + second,
      "// A comment.\n# Another.\n" + first + " # A third.\n/* And\nmore. */" + second + " // The end.",
      first + ",\n" + second + ",\n",
      "[\n  # A comment.\n  " + first + ",  // Another.\n  " + second + "\n]\n",
      R"({"OP": "GEMM", "M": " 1 .. 64 ", "N": 4096.0, "K": "512", "DType": "torch.BFloat16", "bias": null})" +
          second,
      R"({"dtype": "bfloat16", "k": 5.12e2, "n": "4096.0", "n": "4096.0", "m": ["1..64"]})" + second,
      first + R"({"m": "1, 128", "n": 8, "k": 8, "Activation": "GELU-tanh", "comment": {"a": ["# b", 1]}})",
  };
  for (const std::string& text : spellings) EXPECT_EQ(read(text), clean) << text;
}

TEST(BenchmarkFiles, HoldProblemsThatCanBeWrittenAndGivenBuffers) {
  if (!std::filesystem::exists(JITGEMM_BENCHMARKS))
    GTEST_SKIP() << "the build was moved away from its sources";
  int problems = 0;
  for (const auto& file : std::filesystem::directory_iterator(JITGEMM_BENCHMARKS)) {
    if (file.path().extension() != ".jsonl") continue;
    for (const ProblemSet& set : read_problem_file(file.path())) {
      for (const Problem& problem : set.problems()) {
        EXPECT_EQ(Problem::parse(problem.to_json()).to_json(), problem.to_json());
        for (const Operand& operand : problem.operands()) EXPECT_GT(operand.bytes, 0) << problem.to_json();
        ++problems;
      }
    }
  }
  EXPECT_GT(problems, 0);
}

TEST_F(ProblemFile, MessagesGiveThePathAndTheLine) {
  const std::string good = R"({"m": 1, "n": 8, "k": 8})";
  EXPECT_THAT(refusal(good + "\r\n\r\n{\"m\": 1,\n\"n\": -8\n, \"k\": 8}"),
              HasSubstr(path + R"(:4: "n" is "-8")"));
  EXPECT_THAT(refusal("[" + good + ",\n{\"m\": 1}]"), HasSubstr(path + R"(:2: "n" is missing)"));
  EXPECT_THAT(refusal(good + "\n" + R"({"m": 1, "n": 8, "k": 8, "out": "i8"})"),
              HasSubstr(path + ":2: out is i8"));
  EXPECT_THAT(refusal(good + "\n\n{'m': 1}"),
              AllOf(HasSubstr(path + ":3: syntax error at column 2"), HasSubstr("{'m': 1}")));
}

TEST_F(ProblemFile, WhatIsNotJsonIsToldThatFilesAreUtf8Json) {
  using namespace std::string_literals;
  for (const std::string& text :
       {"\xFF\xFE{\0}\0"s, "\0{\0}"s, "m,n,k\n1,8,8\n"s, "{\"name\": \"caf\xE9\"}"s,
        R"({"m": 1, "n": 8, "k": 8)"s, R"([{"m": 1, "n": 8, "k": 8})"s, "/* open"s}) {
    EXPECT_THAT(refusal(text), HasSubstr("UTF-8 JSON")) << text;
  }
}

TEST_F(ProblemFile, ACommaThatMayPartThousandsIsNotGuessedAt) {
  EXPECT_THAT(refusal(R"({"m": "1..16,384", "n": 8, "k": 8})"), HasSubstr("one number or several"));
}

TEST_F(ProblemFile, OneWithNoProblemIsRefused) {
  for (const char* text : {"", "[]", "// Nothing.\n"})
    EXPECT_THAT(refusal(text), HasSubstr("no problem in it"));
  EXPECT_THAT(refusal("[1, 2]"), HasSubstr("where a problem belongs"));
}

TEST_F(ProblemFile, OneThatCannotBeReadIsNamed) {
  for (const std::string& unreadable : {path, scratch.path().string()}) {
    EXPECT_THAT(error_of(ErrorCode::io_failed, [&] { static_cast<void>(read_problem_file(unreadable)); }),
                HasSubstr(unreadable));
  }
}

TEST_F(ProblemFile, EachLimitIsNamed) {
  const auto nested = [](std::size_t depth) {
    return R"({"m": 1, "n": 8, "k": 8, "comment": )" + std::string(depth - 1, '[') +
           std::string(depth - 1, ']') + "}";
  };
  EXPECT_THAT(read(nested(32)), HasSubstr("gemm"));
  EXPECT_THAT(refusal(nested(33)), HasSubstr("at most 32 deep"));
  EXPECT_THAT(refusal(std::string(100000, '[')), HasSubstr("at most 32 deep"));

  std::string many;
  for (int entry = 0; entry <= 1000000; ++entry) many += "{}\n";
  EXPECT_THAT(refusal(many), HasSubstr("at most a million problems"));

  fs::resize_file(path, (64U << 20U) + 1);
  EXPECT_THAT(error_of(ErrorCode::invalid_argument, [&] { static_cast<void>(read_problem_file(path)); }),
              HasSubstr("at most 64 MiB"));
}

TEST_F(ProblemFile, AMessageStaysShortWhateverTheValue) {
  const std::string word(100000, 'x');
  for (const std::string& text : {"{\"" + word + "\": 1}", R"({"dtype": ")" + word + "\"}", "{\"" + word,
                                  R"({"m": 1, "n": 8, "k": 8, "config": ")" + word + "\"}"}) {
    EXPECT_LT(refusal(text).size(), 1000U);
  }
}

}  // namespace
}  // namespace jitgemm::sandbox
