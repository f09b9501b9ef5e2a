// The JSON form of one problem, and of a set.
#include <fmt/core.h>

#include <jitgemm/problem_file.hpp>

#include "problems/fixture.hpp"

namespace jitgemm::sandbox {
namespace {

using ops::gemm::GemmProblem;
using ops::gemm::Layout;
using testing::definition;

std::string with_sizes(const std::string& members) {
  return R"({"m": 8, "n": 16, "k": 32, )" + members + "}";
}
GemmProblem parsed(const std::string& members) { return definition(Problem::parse(with_sizes(members))); }

std::string refusal(const std::string& json) {
  return error_of(ErrorCode::invalid_argument, [&] { static_cast<void>(ProblemSet::parse(json)); });
}

std::vector<std::string> lines_of(const std::vector<ProblemSet>& sets) {
  std::vector<std::string> lines(sets.size());
  std::ranges::transform(sets, lines.begin(), &ProblemSet::to_json);
  return lines;
}

TEST(ProblemJson, DefaultsAreThoseOfACallOnAWeightMatrix) {
  const auto at = [](std::uintptr_t address) { return reinterpret_cast<void*>(address); };
  const Input weight = {at(0x20000), DType::bf16, {16, 32}};
  const Problem call = problem(Gemm{.a = {at(0x10000), DType::bf16, {8, 32}},
                                    .b = weight.transposed(),
                                    .out = {at(0x30000), DType::bf16, {8, 16}}});
  EXPECT_EQ(definition(Problem::parse(R"({"m": 8, "n": 16, "k": 32})")), definition(call));
  EXPECT_EQ(call.to_json(),
            R"({"op": "gemm", "m": 8, "n": 16, "k": 32, "dtype": "bf16", "out": "bf16", "layout": "nt"})");
}

TEST(ProblemJson, KeysMeanWhatTheManualSays) {
  EXPECT_EQ(parsed(R"("dtype": "i8")").out.dtype, DType::i32);
  EXPECT_EQ(parsed(R"("dtype": "f16")").out.dtype, DType::f16);
  EXPECT_EQ(parsed(R"("layout": "ts")").a.layout, Layout::column_major);
  EXPECT_EQ(parsed(R"("layout": "ts")").products[0].b.layout, Layout::strided);
  EXPECT_EQ(parsed(R"("layout": "nn")").products[0].b.layout, Layout::row_major);
  EXPECT_EQ(parsed(R"("out": "f32", "c": true)").products[0].c.dtype, DType::f32);
  EXPECT_EQ(parsed(R"("out_layout": "column", "c": true)").products[0].c.layout, Layout::column_major);
  EXPECT_EQ(parsed(R"("bias": "f32")").products[0].bias.layout, Layout::per_column);
  EXPECT_EQ(parsed(R"("bias": true, "bias_layout": "per_row")").products[0].bias.layout, Layout::per_row);
  EXPECT_FALSE(parsed(R"("bias": false)").products[0].bias.present());
  EXPECT_EQ(parsed(R"("dtype": "i8", "out": "f16", "a_scale": true)").a_scale.dtype, DType::f32);
  EXPECT_FALSE(parsed(R"("a_aligned": false)").a.aligned);
  EXPECT_FALSE(parsed(R"("dependent_launch": "false")").dependent_launch);
  EXPECT_FALSE(parsed(R"("batch": 1)").specialize.n);
  EXPECT_EQ(parsed(R"("batch": 6, "b_batch": 2)").a_batch, 6);
  EXPECT_TRUE(parsed(R"("specialize": ["K", "m"])").specialize.m);
  EXPECT_FALSE(parsed(R"("specialize": "km")").specialize.n);
  for (const DType dtype : {DType::bf16, DType::f16, DType::f32, DType::i8}) {
    EXPECT_EQ(parsed(fmt::format(R"("dtype": "{}")", name_of(dtype))).a.dtype, dtype);
  }
}

TEST(ProblemJson, BadValuesAreNamedWithTheirRule) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("dtpye": "f16")", R"(no key "dtpye" (given as "f16"). Did you mean "dtype"?)"},
      {R"("dtype": "bf61")", R"("dtype" is "bf61": that is not a valid value. Did you mean "bf16"?)"},
      {R"("dtype": ["bf16", "f16"])", "only a size may be a list"},
      {R"("op": "gem")", R"(Did you mean "gemm"?)"},
      {R"("activation": "relu\n#error")", R"("activation" is "relu\n#error")"},
      {R"("config": "mma\n#error")", "printable ASCII"},
      {R"("batch": 2.5)", R"("batch" is "2.5": give a whole number)"},
      {R"("batch": -1)", "0 or more"},
      {R"("batch": "nan")", "whole number"},
      {R"("batch": true)", "whole number"},
      {R"("batch": [])", "whole number"},
      {R"("batch": "4,096")", "plain digits"},
      {R"("batch": 2147483648)", "the limit is 2147483647"},
      {R"("batch": 1e999)", "too large"},
      {R"("batch": "9..3")", R"(write "3..9")"},
      {R"("batch": [[1, 16]])", "nested"},
      {R"("batch": 6, "a_batch": 4)", "must divide"},
      {R"("max_sms": "1..4")", "one whole number"},
      {R"("specialize": "nx")", R"(letters of "mnk")"},
      {R"("batch_invariant": 2)", "true, false"},
      {R"("bias_layout": "per_row")", R"(without "bias")"},
      {R"("M": 9)", R"("M" is "9": the same key was already given as "8")"},
      {R"("reference_us": 3)", "an object of times"},
      {R"("reference_us": {"x": "fast"})", "positive number"},
      {R"("out": "i32")", "out is i32"},
  };
  for (const auto& [members, message] : cases) EXPECT_THAT(refusal(with_sizes(members)), HasSubstr(message));
  EXPECT_THAT(refusal(R"({"m": 1, "k": 1})"), HasSubstr(R"("n" is missing)"));
  EXPECT_THAT(refusal("{} {}"), HasSubstr("holds 2 problems"));
  EXPECT_THAT(error_of(ErrorCode::invalid_argument,
                       [] { static_cast<void>(Problem::parse(with_sizes(R"("batch": "1..2")"))); }),
              HasSubstr("single numbers"));
}

TEST(ProblemSets, HoldEachCombination) {
  const auto set = ProblemSet::parse(
      R"({"name": "up \"x\"", "m": [1, "4..5"], "n": "8,128", "k": 64, "reference_us": {"peer": 2.5}})");
  std::vector<std::pair<int, int>> sizes;
  for (const Problem& one : set.problems()) sizes.emplace_back(definition(one).m, definition(one).n);
  EXPECT_EQ(sizes, (decltype(sizes){{1, 8}, {1, 128}, {4, 8}, {4, 128}, {5, 8}, {5, 128}}));
  EXPECT_EQ(set.name(), "up \"x\"");
  EXPECT_EQ(set.reference_us().at("peer"), 2.5);
  EXPECT_EQ(set.to_json(), R"({"op": "gemm", "m": [1, "4..5"], "n": [8, 128], "k": 64, "name": "up \"x\"", )"
                           R"("reference_us": {"peer": 2.5}})");
}

TEST(ProblemSets, RefuseToListOverAMillion) {
  for (const char* json : {R"({"m": "1..1000001", "n": 8, "k": 8})",
                           R"({"m": "1..20000000", "n": "1..20000000", "k": "1..20000000"})"}) {
    EXPECT_THAT(
        error_of(ErrorCode::invalid_argument, [&] { static_cast<void>(ProblemSet::parse(json).problems()); }),
        HasSubstr("over a million"));
  }
}

TEST(ProblemSets, WidenWithoutLosingLargerSizesOrFixedAlignments) {
  EXPECT_THAT(
      lines_of(ProblemSet::parse(R"({"m": [5, 900], "n": 16, "k": 32, "b_aligned": false})").widened(64)),
      ElementsAre(R"({"op": "gemm", "m": ["1..64", 900], "n": 16, "k": 32, "b_aligned": false})"));
}

TEST(ProblemSets, WidenToBothAlignmentsOfAnOperandWhoseLinesAreAsLongAsM) {
  EXPECT_THAT(
      lines_of(
          ProblemSet::parse(R"({"m": 5, "n": 16, "k": 32, "layout": "tn", "a_aligned": true})").widened(64)),
      ElementsAre(HasSubstr(R"("a_aligned": true)"), HasSubstr(R"("a_aligned": false)")));
}

}  // namespace
}  // namespace jitgemm::sandbox
