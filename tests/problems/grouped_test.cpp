// What grouped_gemm() makes of its arguments.
#include "problems/fixture.hpp"

namespace jitgemm::testing {
namespace {

using ::testing::ElementsAre;

class Grouped : public CallTest<GroupedGemm, grouped_gemm> {
 protected:
  Grouped() { use(Grouping::ids); }

  void use(Grouping grouping) {
    call = {.a = {address(0), DType::e4m3, {512, 256}},
            .b = Input{address(1), DType::e4m3, {4, 64, 256}}.transposed(),
            .out = {address(2), DType::bf16, {512, 64}},
            .grouping = grouping,
            .groups = {address(3), DType::i32, {grouping == Grouping::ids ? 512 : 4}}};
    if (grouping == Grouping::counts) call.a.shape = {4, 512, 256};
    if (grouping == Grouping::depth) call.b = Input{address(1), DType::e4m3, {64, 256}}.transposed();
    if (grouping == Grouping::counts || grouping == Grouping::depth) call.out.shape = {4, 512, 64};
  }

  const std::string sizes =
      R"("op": "grouped_gemm", "groups": 4, "m": 512, "n": 64, "k": 256, "dtype": "e4m3")";
};

TEST_F(Grouped, EachGroupingHasItsDefaults) {
  struct Case {
    Grouping grouping;
    std::string keys;
    int a_batch, b_batch;
  };
  for (const Case& each :
       {Case{Grouping::ids, R"("contiguous", "rows": 128, "alignment": 128, "specialize": "nk")", 1, 4},
        {Grouping::offsets, R"("offsets", "rows": 128, "alignment": 1, "specialize": "nk")", 1, 4},
        {Grouping::counts, R"("masked", "rows": 512, "alignment": 1, "specialize": "nk")", 4, 4},
        {Grouping::depth, R"("depth", "rows": 64, "alignment": 1, "specialize": "mn")", 1, 1}}) {
    use(each.grouping);
    EXPECT_EQ(posed(), json(sizes + R"(, "mode": )" + each.keys));
    const ops::gemm::Call plain = analyzed();
    EXPECT_THAT(plain.batch_sizes, ElementsAre(4, 1, 1, 1));
    EXPECT_EQ(plain.problem.a_batch, each.a_batch);
    EXPECT_EQ(plain.problem.b_batch, each.b_batch);
    EXPECT_EQ(plain.a.batch_strides[0], each.a_batch == 1 ? 0 : 512 * 256);
    EXPECT_EQ(plain.products[0].b.batch_strides[0], each.b_batch == 1 ? 0 : 64 * 256);
    EXPECT_EQ(plain.out.batch_strides[0], call.out.shape.size() == 2 ? 0 : 512 * 64);
    expect_to_reach_the_driver();
  }
}

TEST_F(Grouped, OffsetsMayBeginWithTheFirstStart) {
  use(Grouping::offsets);
  const std::string ends = posed();
  EXPECT_FALSE(analyzed().groups.has_start);
  call.groups = {address(3), DType::i32, {5}, {2}};
  EXPECT_EQ(posed(), ends);
  EXPECT_TRUE(analyzed().groups.has_start);
  EXPECT_EQ(analyzed().groups.stride, 2);
}

TEST_F(Grouped, EachGroupMayHaveItsOwnBiasAndScales) {
  call.epilogue.bias = {address(4), DType::f32, {4, 1, 64}};
  call.a_scale = {{address(5), DType::f32, {4, 1, 1}}};
  call.b_scale = {{address(6), DType::f32, {4, 2, 1}}, {128, 128}};
  EXPECT_EQ(analyzed().products[0].bias.batch_strides[0], 64);
  EXPECT_EQ(analyzed().a_scale.batch_strides[0], 1);
  EXPECT_EQ(analyzed().products[0].b_scale.batch_strides[0], 2);
  EXPECT_THAT(refusal(call.epilogue.bias.shape, {3, 1, 64}), HasSubstr("there are 4 groups"));
  EXPECT_THAT(refusal(call.a_scale, {{address(5), DType::f32, {4, 512, 2}}, {1, 128}}),
              HasSubstr("a_scale has an axis for the groups, but a has none"));
}

TEST_F(Grouped, MaskedGroupsThatShareBStayApart) {
  use(Grouping::counts);
  call.b = Input{address(1), DType::e4m3, {64, 256}}.transposed();
  EXPECT_EQ(posed(), json(sizes + R"(, "mode": "masked")"));
}

TEST_F(Grouped, GroupsAlongKStartOnBlocksOfTheScales) {
  use(Grouping::depth);
  call.a_scale = {{address(5), DType::f32, {512, 2}}, {1, 128}};
  EXPECT_EQ(analyzed().problem.alignment, 128);
  EXPECT_THAT(refusal(call.alignment, 64), HasSubstr("use a multiple of 128"));
}

TEST_F(Grouped, BadArgumentsAreNamed) {
  EXPECT_THAT(refusal(call.groups, {}), HasSubstr("groups has shape [], but needs 1"));
  EXPECT_THAT(refusal(call.groups.dtype, DType::f32), HasSubstr("groups is f32, but must be i32"));
  EXPECT_THAT(refusal(call.groups.shape, {4}), HasSubstr("shape [512], with the group of each row"));
  EXPECT_THAT(refusal(call.groups.shape, {2, 512}), HasSubstr("must have shape [512]"));
  EXPECT_THAT(refusal(call.groups.data, address(2)), HasSubstr("overlaps groups"));
  EXPECT_THAT(refusal(call.grouping, Grouping::offsets), HasSubstr("the end of each group"));
  EXPECT_THAT(refusal(call.grouping, Grouping::counts), HasSubstr("counts needs a [G, M, K]"));
  EXPECT_THAT(refusal(call.grouping, Grouping::depth), HasSubstr("depth needs a [M, K], b [K, N]"));
  EXPECT_THAT(refusal(call.grouping, static_cast<Grouping>(9)), HasSubstr("jitgemm::Grouping"));
  EXPECT_THAT(refusal(call.b, {address(1), DType::e4m3, {256, 64}}), HasSubstr("b [G, K, N]"));
  EXPECT_THAT(refusal(call.b.shape, {0, 256, 64}), HasSubstr("no group for them to name"));
  EXPECT_THAT(refusal(call.alignment, -8), HasSubstr("alignment is -8"));
  EXPECT_THAT(refusal(call.expected_rows, -1), HasSubstr("expected_rows is -1"));
  use(Grouping::counts);
  EXPECT_THAT(refusal(call.groups.shape, {5}), HasSubstr("shape [4], with the rows of each group"));
}

TEST_F(Grouped, NoRowsNeedNoDriver) {
  call.a = {nullptr, DType::e4m3, {0, 256}};
  call.out = {nullptr, DType::bf16, {0, 64}};
  call.groups = {nullptr, DType::i32, {0}};
  EXPECT_NO_THROW(grouped_gemm(call, {}, options));
}

TEST(GroupedJson, TheDividedSizeDefaultsToRoomForTypicalGroups) {
  const std::string groups = R"({"op": "grouped_gemm", "groups": 8, "rows": 200, "n": 64, )";
  const auto parsed = [&](const char* rest) { return definition(Problem::parse(groups + rest + "}")); };
  EXPECT_EQ(parsed(R"("k": 32)").m, 8 * 256);
  EXPECT_EQ(parsed(R"("k": 32, "mode": "offsets")").m, 8 * 200);
  EXPECT_EQ(parsed(R"("k": 32, "mode": "masked")").m, 2048);
  EXPECT_EQ(parsed(R"("m": 32, "mode": "depth", "alignment": 16)").k, 8 * 208);
}

TEST(GroupedJson, MissingAndHugeSizesAreNamed) {
  const std::string groups = R"("op": "grouped_gemm", "groups": 8, "n": 64, )";
  EXPECT_THAT(refusal_of_json(groups + R"("k": 32)"), HasSubstr(R"("m" and "rows" are missing)"));
  EXPECT_THAT(refusal_of_json(groups + R"("rows": 32)"), HasSubstr(R"("k" is missing)"));
  EXPECT_THAT(refusal_of_json(groups + R"("k": 32, "rows": 2147483647)"), HasSubstr("larger than the limit"));
  EXPECT_THAT(refusal_of_json(groups + R"("k": 32, "m": 8, "batch": 2)"), HasSubstr(R"(no key "batch")"));
}

TEST(GroupedJson, BuffersHaveAnAxisForTheGroupsWhereEachHasItsOwn) {
  EXPECT_THAT(buffers_of(R"("op": "grouped_gemm", "groups": 2, "m": 256, "n": 64, "k": 256, "dtype": "e4m3",
                            "scaling": "block", "bias": true)"),
              ElementsAre("a [256, 256] [256, 1]", "b [2, 256, 64] [16384, 1, 256]", "out [256, 64] [64, 1]",
                          "bias [2, 1, 64] [64, 1, 1]", "a_scale [256, 2] [1, 256]",
                          "b_scale [2, 2, 1] [2, 1, 2]", "groups [256] [1]"));
}

TEST(GroupedJson, WideningVariesTheSizeThatTheGroupsDivide) {
  const auto widened = [](const std::string& rest) {
    return ProblemSet::parse(R"({"op": "grouped_gemm", "groups": 2, "rows": 8, "n": 64, )" + rest + "}")
        .widened(100)
        .front()
        .to_json();
  };
  EXPECT_THAT(widened(R"("k": 32)"), HasSubstr(R"("m": "1..100", "n": 64, "k": 32)"));
  EXPECT_THAT(widened(R"("m": 32, "mode": "depth")"), HasSubstr(R"("m": 32, "n": 64, "k": "1..100")"));
}

}  // namespace
}  // namespace jitgemm::testing
