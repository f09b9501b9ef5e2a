// The parts of the benchmark that decide whether its figures can be believed.
#include "bench/bench.hpp"

#include <bit>
#include <cmath>
#include <set>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <jitgemm/jitgemm.hpp>

#include "bench/elements.hpp"
#include "bench/gemm/blas_form.hpp"
#include "bench/gemm/peer.hpp"
#include "bench/moe/layer.hpp"
#include "bench/reference.hpp"
#include "bench/report.hpp"
#include "support/backend.hpp"

namespace jitgemm::bench {
namespace {

using ::testing::HasSubstr;

Problem gemm_with(const std::string& keys) { return Problem::parse(R"({"op": "gemm", )" + keys + "}"); }

TEST(BenchElements, AgreeWithKnownBitsAndSurviveARoundTrip) {
  EXPECT_EQ(encode(DType::f32, 0.1), std::bit_cast<std::uint32_t>(0.1F));
  EXPECT_EQ(encode(DType::bf16, -1.5), 0xBFC0U);
  EXPECT_EQ(encode(DType::f16, 2049), 0x6800U);  // A tie goes to the even neighbour.
  EXPECT_EQ(decode(DType::f16, 0x0001), 0x1p-24);
  EXPECT_EQ(decode(DType::i8, 0xFE), -2);
  EXPECT_EQ(largest_finite(DType::f16), 65504);
  EXPECT_EQ(rounding_error(DType::bf16, 300), 1);
  for (const DType dtype : {DType::bf16, DType::f16}) {
    EXPECT_TRUE(std::isnan(decode(dtype, 0xFFFF)));
    for (std::uint32_t bits = 0; std::isfinite(decode(dtype, bits)); ++bits) {
      ASSERT_EQ(encode(dtype, decode(dtype, bits)), bits);
    }
  }
}

/// Where BLAS finds an element of op(matrix).
std::int64_t blas_offset(const BlasMatrix& matrix, std::int64_t row, std::int64_t column) {
  return matrix.transposed ? column + row * matrix.leading : row + column * matrix.leading;
}

TEST(BlasForm, AddressesTheProductsOwnElementsInEveryLayout) {
  for (const std::string layout : {"nn", "nt", "tn", "tt"}) {
    for (const std::string out : {"row", "column"}) {
      SCOPED_TRACE(layout + " " + out);
      const Product product(
          gemm_with(R"("batch": 2, "b_batch": 1, "m": 5, "n": 7, "k": 11, "c": true, "layout": ")" + layout +
                    R"(", "out_layout": ")" + out + '"'));
      const BlasForm form = blas_form(product).value();
      const bool flipped = out == "row";
      EXPECT_EQ(form.a.operand, flipped ? Product::kB : Product::kA);
      for (const BlasMatrix& matrix : {form.a, form.b, form.c.value(), form.d}) {
        const Operand& operand = product.operands[matrix.operand];
        EXPECT_EQ(flipped ? blas_offset(matrix, 3, 2) : blas_offset(matrix, 2, 3),
                  2 * operand.strides[1] + 3 * operand.strides[2]);
        EXPECT_EQ(matrix.rows, operand.shape[flipped != matrix.transposed ? 2 : 1]);
        EXPECT_EQ(matrix.batch_stride, operand.strides[0]);
      }
    }
  }
}

TEST(BlasForm, IsAbsentWhereBlasWouldComputeSomethingElse) {
  const auto has_form = [](const std::string& keys) {
    return blas_form(Product(gemm_with(R"("m": 8, "n": 8, "k": 8, )" + keys))).has_value();
  };
  EXPECT_TRUE(has_form(R"("bias": true)"));
  EXPECT_TRUE(has_form(R"("bias": true, "bias_layout": "per_row", "out_layout": "column")"));
  EXPECT_FALSE(has_form(R"("bias": true, "bias_layout": "per_row")"));
  EXPECT_FALSE(has_form(R"("c": true, "c_layout": "column")"));
  EXPECT_FALSE(has_form(R"("layout": "st")"));
  EXPECT_FALSE(has_form(R"("a_scale": true)"));
  EXPECT_FALSE(has_form(R"("batch": 4, "b_batch": 2)"));
}

TEST(BenchScore, RescalesTheRecordedPeerOnlyWhereItsTimesHold) {
  const Problem problem = gemm_with(R"("m": 8, "n": 8, "k": 8)");
  const std::map<std::string, double> recorded = {{"best_peer", 80}, {"cublaslt_best", 100}};
  const std::vector<Row> rows = {
      {.problem = problem,
       .name = "rerun",
       .recorded = recorded,
       .microseconds = 11,
       .cublaslt_microseconds = 110},
      {.problem = problem, .name = "as recorded", .recorded = recorded, .microseconds = 160},
      {.problem = problem, .name = "new", .microseconds = 10, .cublaslt_microseconds = 20},
      {.problem = problem, .name = "failed", .recorded = recorded, .failure = "wrong result"}};
  EXPECT_EQ(Report("", true).summary(rows),
            "score 2.000 over 3 of 4 rows; worst 0.500 at as recorded\n1 of 4 rows FAILED\n");
  EXPECT_EQ(Report("", false).ratio(rows[0]), 10);
  EXPECT_EQ(Report("", false).ratio(rows[1]), std::nullopt);
  EXPECT_TRUE(is_h100_sxm("NVIDIA H100 80GB HBM3", Target::parse("h100")));
  EXPECT_FALSE(is_h100_sxm("NVIDIA H200", Target::parse("h200")));
}

class BenchOnDevice : public ::testing::Test {
 protected:
  /// Checks `problem` against what a kernel for `run_instead` computes from the same buffers.
  Deviation deviation(const Problem& problem, const Problem& run_instead) {
    const auto operation = operation_of(problem);
    const Rotation rotation = arena.fill(operation->data());
    const Plan chosen = plan(operation_of(run_instead)->problem(), Target::current(&runtime), &runtime);
    const Reference reference = operation->reference(gpu, rotation);
    caveat = reference.caveat;
    return reference.check(gpu, [&](Pointers pointers) {
      pointers.resize(run_instead.operands().size());
      chosen.run(pointers, {gpu.stream()});
    });
  }

  Runtime runtime{testing::backend_settings()};
  Gpu gpu{runtime.settings()};
  Arena arena{gpu};
  std::string caveat;
};

TEST_F(BenchOnDevice, TheCheckAcceptsRightResults) {
  for (const char* keys :
       {R"("bias": true, "c": true, "activation": "gelu", "out": "f32")",
        R"("batch": 3, "b_batch": 1, "dtype": "f16", "layout": "tn", "activation": "silu")",
        R"("dtype": "f32")", R"("dtype": "f32", "math": "tf32")", R"("dtype": "i8")",
        R"("dtype": "i8", "out": "f16", "a_scale": true, "b_scale": true)"}) {
    const Problem problem = gemm_with(R"("m": 40, "n": 72, "k": 528, )" + std::string(keys));
    const Deviation found = deviation(problem, problem);
    EXPECT_LE(found.ratio, 1) << keys << ": " << found.description;
  }
}

class BenchAccepts : public BenchOnDevice, public ::testing::WithParamInterface<std::string> {};

TEST_P(BenchAccepts, RightResults) {
  const Problem problem = Problem::parse("{" + GetParam() + "}");
  const Deviation found = deviation(problem, problem);
  EXPECT_LE(found.ratio, 1) << found.description;
  EXPECT_EQ(caveat, "");
}

std::vector<std::string> each_with(const std::string& shared, std::vector<std::string> variants) {
  for (std::string& keys : variants) keys.insert(0, shared + ", ");
  return variants;
}

INSTANTIATE_TEST_SUITE_P(
    Quantize, BenchAccepts,
    ::testing::ValuesIn(each_with(R"("op": "quantize", "m": 130, "n": 272)",
                                  {R"("scaling": "1x128", "scale": "e8m0")",
                                   R"("scaling": "128x128", "batch": 2)", R"("scaling": "row", "out": "i8")",
                                   R"("scaling": "column")", R"("scaling": "tensor", "out": "e5m2")"})));

INSTANTIATE_TEST_SUITE_P(
    Fp8, BenchAccepts,
    ::testing::ValuesIn(each_with(R"("m": 40, "n": 272, "k": 528, "dtype": "e4m3")",
                                  {R"("scaling": "block")", R"("scaling": "row", "fast_accumulation": true)",
                                   R"("scaling": "block", "out": "e4m3", "out_scale": "e8m0")"})));

INSTANTIATE_TEST_SUITE_P(
    Grouped, BenchAccepts,
    ::testing::ValuesIn(each_with(R"("op": "grouped_gemm", "groups": 3, "rows": 40, "n": 144)",
                                  {R"("k": 256, "dtype": "e4m3", "scaling": "block")",
                                   R"("k": 256, "mode": "masked", "dtype": "e4m3", "scaling": "block")",
                                   R"("k": 64, "mode": "offsets", "bias": true)",
                                   R"("m": 48, "mode": "depth", "layout": "tn")"})));

INSTANTIATE_TEST_SUITE_P(
    Moe, BenchAccepts,
    ::testing::ValuesIn(each_with(
        R"("op": "fused_moe", "experts": 4, "topk": 2, "hidden": 256, "inter": 128)",
        {R"("tokens": 70, "skew": 90)", R"("tokens": 2, "dtype": "e4m3", "scaling": "block")",
         R"("tokens": 70, "dtype": "e4m3", "scaling": "block", "w2_bias": true, "combine": "atomic")",
         R"("tokens": 20, "dtype": "e4m3", "scaling": "block", "x_dtype": "e4m3")",
         R"("tokens": 20, "dtype": "i8", "x_dtype": "i8", "out": "f16")",
         R"("tokens": 20, "dtype": "i8", "w1_smooth": true, "w2_smooth": true, "gating": "gate_only")",
         R"("tokens": 20, "dtype": "f16", "w1_order": "permuted_16", "w2_order": "permuted_32", "expert_map": 6)",
         R"("tokens": 3, "gating": "interleaved", "activation": "clamped_swiglu", "w1_bias": true, "weight_on_input": true)"})));

INSTANTIATE_TEST_SUITE_P(
    Mla, BenchAccepts,
    ::testing::ValuesIn(each_with(R"("op": "mla_decode", "batch": 3, "heads": 4, "length": 150)",
                                  {R"("queries": 3, "varied": true)", R"("dtype": "e4m3", "page": 16)",
                                   R"("cache": "packed", "sparse": true, "queries": 2)",
                                   R"("kv_heads": 2, "access": "aligned")", R"("access": "strided")"})));

INSTANTIATE_TEST_SUITE_P(Dual, BenchAccepts,
                         ::testing::ValuesIn(each_with(
                             R"("op": "dual_gemm", "m": 40, "n": 256, "k": 256)",
                             {R"("dtype": "bf16")", R"("clamp": true, "up_bias": true, "gate_out": true)",
                              R"("dtype": "e4m3", "scaling": "block", "round_products": true)"})));

INSTANTIATE_TEST_SUITE_P(
    Custom, BenchAccepts,
    ::testing::ValuesIn(each_with(
        R"("m": 40, "n": 72, "k": 64)",
        {R"json("epilogue": "gelu(acc + shift) // needs no return", "inputs": "shift:per_column")json",
         R"json("epilogue": "sum = acc + residual; return cap * tanhf(gain * sum) + row;",
            "inputs": "residual", "scalars": "cap, gain", "outputs": "sum:f32")json"})));

TEST(BenchGroups, VaryAboutTheExpectedSizeAndOnlyTheirRowsCount) {
  const std::string keys = R"({"op": "grouped_gemm", "groups": 3, "rows": 200, "n": 8, "k": 16, "mode": )";
  const Problem contiguous = Problem::parse(keys + R"("contiguous"})");
  const std::vector<std::int32_t> ids = operation_of(contiguous)->data().back().indices;
  ASSERT_EQ(ids.size(), 768U);
  EXPECT_EQ(std::ranges::count(ids, 0), 140);
  EXPECT_EQ(std::ranges::count(ids, 1), 214);
  EXPECT_EQ(std::ranges::find(ids, 2) - ids.begin(), 512);
  EXPECT_DOUBLE_EQ(operation_of(contiguous)->work().flops, 2.0 * (140 + 214 + 166) * 8 * 16);

  const std::vector<Data> masked = operation_of(Problem::parse(keys + R"("masked"})"))->data();
  EXPECT_THAT(masked.back().indices, ::testing::ElementsAre(140, 214, 166));
  EXPECT_EQ(masked.front().operand.shape, (Dims{3, 2048, 16}));
}

TEST_F(BenchOnDevice, TheCheckCatchesWrongResults) {
  const auto catches = [&](const std::string& wanted, const std::string& computed) {
    return !deviation(gemm_with(R"("n": 64, )" + wanted), gemm_with(R"("n": 64, )" + computed))
                .is_within_bound();
  };
  EXPECT_TRUE(catches(R"("m": 64, "k": 64)", R"("m": 63, "k": 64)")) << "a row left unwritten";
  EXPECT_TRUE(catches(R"("m": 64, "k": 64, "bias": true)", R"("m": 64, "k": 64)")) << "no bias";
  EXPECT_TRUE(catches(R"("m": 64, "k": 8192, "layout": "tn")", R"("m": 64, "k": 8191, "layout": "tn")"))
      << "one term short";
  EXPECT_TRUE(
      catches(R"("m": 64, "k": 64, "dtype": "f32")", R"("m": 64, "k": 64, "dtype": "f32", "math": "tf32")"))
      << "tf32 in place of fp32";
}

TEST_F(BenchOnDevice, TheCheckCatchesAWrongScaleGroupOrFunction) {
  const auto catches = [&](const std::string& shared, const std::string& wanted,
                           const std::string& computed) {
    const auto with = [&](const std::string& keys) {
      return Problem::parse(fmt::format(R"({{"m": 128, "n": 256, {}, {}}})", shared, keys));
    };
    return !deviation(with(wanted), with(computed)).is_within_bound();
  };
  EXPECT_TRUE(catches(R"("k": 512, "dtype": "e4m3", "b_block": 128)", R"("a_block": 1)", R"("a_block": 2)"));
  EXPECT_TRUE(catches(R"("op": "grouped_gemm", "k": 64, "groups": 2, "mode": "offsets")", R"("alignment": 8)",
                      R"("alignment": 1)"));
  EXPECT_TRUE(catches(R"("op": "dual_gemm", "k": 64)", R"("activation": "silu")", R"("activation": "gelu")"));
  EXPECT_TRUE(catches(R"("k": 64, "inputs": "x")", R"("epilogue": "acc + x")", R"("epilogue": "acc - x")"));
  const std::string named_bias = R"("k": 64, "inputs": "bias")";
  EXPECT_TRUE(catches(named_bias, R"("epilogue": "acc + bias")", R"("epilogue": "acc - bias")"));
  EXPECT_FALSE(catches(named_bias, R"("epilogue": "acc + bias")", R"("epilogue": "bias + acc")"));
  const std::string depth =
      R"("op": "grouped_gemm", "mode": "depth", "groups": 2, "rows": 200, "dtype": "e4m3")";
  EXPECT_FALSE(catches(depth, R"("scaling": "block")", R"("scaling": "block")"));
  EXPECT_TRUE(catches(R"("op": "quantize")", R"("power_of_two": false)", R"("power_of_two": true)"));
}

TEST_F(BenchOnDevice, TheCheckCatchesAWrongLayer) {
  const auto catches = [&](const char* shared, const char* computed) {
    const auto with = [&](const char* keys) {
      return Problem::parse(fmt::format(
          R"({{"op": "fused_moe", "tokens": 2, "experts": 4, "topk": 2, "hidden": 256, "inter": 128, {}{}}})",
          shared, keys));
    };
    return !deviation(with(""), with(computed)).is_within_bound();
  };
  EXPECT_TRUE(catches(R"("dtype": "bf16")", R"(, "activation": "gelu")"));
  EXPECT_TRUE(catches(R"("dtype": "e4m3", "scaling": "block")", R"(, "weight_on_input": true)"));
}

TEST_F(BenchOnDevice, TheCheckCatchesAttentionThatSeesAHiddenKey) {
  const auto with = [](bool causal) {
    return Problem::parse(fmt::format(
        R"({{"op": "mla_decode", "batch": 2, "queries": 2, "heads": 4, "length": 100, "causal": {}}})",
        causal));
  };
  EXPECT_FALSE(deviation(with(true), with(false)).is_within_bound());
}

TEST(BenchMoe, RoutesTokensToDistinctExpertsWithTheSkewAskedFor) {
  const auto share_of_first_two = [](int skew) {
    constexpr int kTokens = 2000, kTopk = 4;
    const MoeLayer layer(Problem::parse(fmt::format(
        R"({{"op": "fused_moe", "tokens": {}, "topk": {}, "experts": 64, "hidden": 8, "inter": 8, "skew": {}}})",
        kTokens, kTopk, skew)));
    double share = 0;
    for (auto first = layer.ids.begin(); first != layer.ids.end(); first += kTopk) {
      const std::set<int> ids(first, first + kTopk);
      EXPECT_EQ(ids.size(), kTopk);
      if (ids.contains(0) && ids.contains(1)) share += 1.0 / kTokens;
    }
    return share;
  };
  EXPECT_NEAR(share_of_first_two(90), 0.9, 0.03);
  EXPECT_LT(share_of_first_two(0), 0.02);
}

/// Does a BLAS's part with gemm(), so that what follows it can be tested on any device.
class StandInBlas final : public Blas {
 public:
  StandInBlas(const Gpu& gpu, Runtime& runtime) : gpu_(gpu), runtime_(runtime) {}

  [[nodiscard]] std::vector<Call> suggestions(const Product& product,
                                              const Pointers& /*sample*/) const override {
    if (!blas_form(product) || product.activation != Activation::none) return {};
    return {[this, operands = product.operands](const Pointers& pointers) {
      const auto view = [&](std::size_t index) {
        const Operand& operand = operands[index];
        return Output{pointers[index], operand.dtype, operand.shape, operand.strides};
      };
      gemm({.a = view(Product::kA), .b = view(Product::kB), .out = view(Product::kOut)}, {gpu_.stream()},
           {.runtime = &runtime_});
    }};
  }

 private:
  const Gpu& gpu_;
  Runtime& runtime_;
};

TEST_F(BenchOnDevice, APeerFinishesItsProductInASecondKernel) {
  const StandInBlas blas(gpu, runtime);
  for (const char* keys :
       {R"("op": "dual_gemm")", R"("op": "dual_gemm", "clamp": true)", R"("activation": "gelu")",
        R"("epilogue": "acc + residual + shift", "inputs": "residual, shift:f32:per_row")"}) {
    const auto operation =
        operation_of(Problem::parse(fmt::format(R"({{"m": 40, "n": 72, "k": 64, {}}})", keys)));
    const Rotation rotation = arena.fill(operation->data());
    const Peer peer = operation->peer(gpu, blas, rotation).value();
    const Deviation found = peer.reference.check(gpu, peer.variants.at(0));
    EXPECT_LE(found.ratio, 1) << keys << ": " << found.description;
  }
}

TEST_F(BenchOnDevice, CandidatesOfProductsAndQuantizeAreCheckedTimedAndCanBeKept) {
  for (const char* keys : {R"("m": 40, "k": 256, "dtype": "e4m3", "scaling": "block")",
                           R"("op": "grouped_gemm", "groups": 2, "rows": 20, "k": 64)",
                           R"("op": "grouped_gemm", "mode": "masked", "groups": 2, "rows": 20, "k": 64)",
                           R"("op": "dual_gemm", "m": 40, "k": 64)", R"("op": "quantize", "m": 40)"}) {
    SCOPED_TRACE(keys);
    const ProblemSet set = ProblemSet::parse(fmt::format(R"({{"n": 128, {}}})", keys));
    Row row = plan_rows({&set, 1}, Target::current(&runtime), 2, &runtime).at(0);
    Bench(gpu, nullptr, {.rotation_bytes = 1, .headline = Effort{1, 1}, .candidates = Effort{1, 1}})
        .measure(row);
    ASSERT_FALSE(row.has_failure()) << Report("", false).table_row(row);
    const Keys printed = Keys::parse(Report("", false).json("", row));
    EXPECT_TRUE(printed.contains("us") && printed.contains("error"));
    EXPECT_EQ(printed["candidates"].size(), row.trials.size());
    for (const Trial& trial : row.trials)
      EXPECT_EQ(plan_as_given(row, trial, &runtime).config(), trial.plan.config());
  }
}

TEST_F(BenchOnDevice, ARotationExceedsItsTotalWithDistinctBuffers) {
  const auto operation = operation_of(gemm_with(R"("m": 128, "n": 128, "k": 128)"));
  const Rotation rotation = arena.fill(operation->data(), sets_for(operation->work().bytes, 1'000'000));
  std::set<void*> buffers;
  for (const Pointers& set : rotation.sets) buffers.insert(set.begin(), set.end());
  EXPECT_GT(buffers.size() * 128 * 128 * 2, 1'000'000U);
}

TEST_F(BenchOnDevice, TimesSoundPlansAndNoWrongOne) {
  const std::vector<ProblemSet> entries = {gemm_with(R"("m": 64, "n": 64, "k": 64)")};
  Row row = plan_rows(entries, Target::current(&runtime), 0, &runtime).at(0);
  row.trials.push_back(
      {plan(gemm_with(R"("m": 63, "n": 64, "k": 64)"), Target::current(&runtime), &runtime)});
  Bench(gpu, nullptr, {.rotation_bytes = 30'000, .headline = Effort{1, 1}, .candidates = Effort{1, 1}})
      .measure(row);
  EXPECT_EQ(row.failure, "");
  EXPECT_TRUE(row.microseconds.has_value());
  EXPECT_EQ(row.fastest(), row.trials.data());
  EXPECT_FALSE(row.trials[1].microseconds.has_value());
  EXPECT_THAT(Report("", false).table_row(row), HasSubstr("FAILED: wrong result: row 63"));
}

}  // namespace
}  // namespace jitgemm::bench
