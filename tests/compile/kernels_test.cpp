// The kernels that the planner picks, through the real NVRTC: each must compile cleanly. No GPU is needed.
#include <gtest/gtest.h>

#include <fmt/core.h>

#include <jitgemm/jitgemm.hpp>

#include "cuda/nvrtc.hpp"
#include "cuda/version.hpp"
#include "runtime/resolution.hpp"
#include "support/backend.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::testing {
namespace {

using sandbox::AllOf, sandbox::HasSubstr, sandbox::Not;

struct Family {
  const char* name;
  const char* members;  ///< A range gives the family's whole menu, and a list the kernels of those sizes.
};

/// The planners fill the register file as far as NVRTC 13's assembler allows, and 12's needs a few registers
/// more in some kernels. That costs only speed. NVRTC 13 has no sm_70, so there 12's is the one that counts.
bool may_spill(const cuda::Nvrtc& nvrtc, const Target& target) {
  return cuda::major_of(nvrtc.version) == 12 && target.capability() > 70;
}

class Kernels : public ::testing::TestWithParam<std::tuple<const char*, Family>> {};

TEST_P(Kernels, CompileWithNoSpillStackOrWarning) {
  const auto [gpu, family] = GetParam();
  const Target target = Target::parse(gpu);
  const sandbox::Variable no_toolkit("PATH", "");
  Settings settings = gpu_settings();
  const cuda::Nvrtc& nvrtc = cuda::Nvrtc::open(settings);
  if (std::ranges::count(nvrtc.architectures, target.capability()) == 0) {
    GTEST_SKIP() << nvrtc.path << " cannot compile for " << target.architecture() << "; set JITGEMM_NVRTC";
  }
  settings.cache_dir +=
      fmt::format("-nvrtc-{}", nvrtc.version);  // Another version's entries would serve too.
  Runtime runtime(settings);

  const ProblemSet set = ProblemSet::parse(fmt::format("{{{}}}", family.members));
  const runtime::Resolution resolution = runtime::resolve(behind(runtime), {set}, target);
  EXPECT_TRUE(resolution.unsupported.empty());
  EXPECT_FALSE(resolution.needs.empty());
  for (const auto& need : resolution.needs) {
    SCOPED_TRACE(need.kernel->program().name);
    const auto cubin = need.kernel->cubin();
    EXPECT_GT(cubin->registers, 0) << "the assembler's report was not understood";
    if (cubin->spill_bytes > 0 && may_spill(nvrtc, target)) {
      fmt::print("{} spills {} bytes\n", need.kernel->program().name, cubin->spill_bytes);
    } else {
      EXPECT_EQ(cubin->spill_bytes, 0);
      EXPECT_EQ(cubin->stack_bytes, 0);
    }
    // C75xx are the assembler's notes that it has serialised wgmmas or ignored a register count.
    EXPECT_THAT(cubin->log, AllOf(Not(HasSubstr("(C75")), Not(HasSubstr("warning"))));
  }
}

std::string name_from_family(const ::testing::TestParamInfo<Kernels::ParamType>& info) {
  return fmt::format("{}_{}", std::get<0>(info.param), std::get<1>(info.param).name);
}

constexpr std::array kOnHopper{
    Family{"menu", R"("m": "1..16384", "n": 4096, "k": 4096)"},
    Family{"batched_menu",
           R"("batch": 32, "m": "1..4096", "n": 128, "k": 128, "dtype": "f16", "layout": "nn")"},
    Family{"transposed",
           R"("m": [16, 4096], "n": 4096, "k": 4096, "dtype": "f16", "out": "f32", "layout": "tn")"},
    Family{"column_output",
           R"("m": [16, 4096], "n": 4096, "k": 4096, "layout": "tt", "out_layout": "column")"},
    Family{"odd", R"("m": [1, 4097], "n": 4099, "k": 4101)"},
    Family{"strided", R"("m": 4096, "n": 4096, "k": 4096, "layout": "ss", "out_layout": "strided")"},
    Family{"gelu", R"("m": [16, 512, 8192], "n": 8192, "k": 4096, "bias": true, "activation": "gelu")"},
    Family{"residual", R"("m": [16, 512, 8192], "n": 8192, "k": 4096, "alpha": true, "c": "f32", "bias": true,
                          "bias_layout": "per_row", "activation": "silu", "constant_weights": true)"},
    Family{"i8", R"("m": [16, 8192], "n": 8192, "k": 4096, "dtype": "i8", "layout": "nn")"},
    Family{"scaled_i8",
           R"("m": [16, 8192], "n": 8192, "k": 4096, "dtype": "i8", "out": "bf16", "a_scale": true,
                           "b_scale": true, "bias": true, "activation": "gelu_tanh")"},
    Family{"tf32",
           R"("m": [16, 4096], "n": 4096, "k": 4096, "dtype": "f32", "math": "tf32", "layout": "tn")"},
    Family{"tf32_menu",
           R"("m": "4..16384", "n": 2816, "k": 4096, "dtype": "f32", "math": "tf32", "layout": "nn")"},
    Family{"turned", R"("m": 4096, "n": 2816, "k": 4096, "dtype": "f32", "math": "tf32", "layout": "tt")"},
    Family{"deep", R"("m": [64, 1024], "n": [64, 1024], "k": 65536)"},
    Family{"tf32x3", R"("m": [16, 4096], "n": 4096, "k": 4096, "dtype": "f32", "math": "tf32x3")"},
    Family{"f32", R"("m": [16, 4096], "n": 4096, "k": 4096, "dtype": "f32")"},
    Family{"mma", R"("m": [16, 4096], "n": 4096, "k": 4096, "engine": "mma")"},
    Family{"fp8_menu", R"("m": "1..16384", "n": 7168, "k": 2048, "dtype": "e4m3", "scaling": "block")"},
    Family{"fp8_to_fp8", R"("m": [16, 4096], "n": 4096, "k": 4096, "dtype": "e4m3", "scaling": "block",
                            "out": "e4m3", "out_scale": "f32", "bias": true, "activation": "gelu")"},
    Family{"fp8_vectors",
           R"("m": [16, 4096], "n": 4096, "k": 4096, "dtype": "e5m2", "a_scale": true, "b_scale": true)"},
    Family{"contiguous", R"("op": "grouped_gemm", "mode": "contiguous", "groups": 8, "rows": [20, 200, 4096],
                            "n": 4096, "k": 7168, "dtype": "e4m3", "scaling": "block")"},
    Family{
        "masked",
        R"("op": "grouped_gemm", "mode": "masked", "groups": 8, "rows": [20, 200, 4096], "n": 4096, "k": 7168)"},
    Family{"depth", R"("op": "grouped_gemm", "mode": "depth", "groups": 8, "rows": 4096, "m": 4096, "n": 7168,
                       "layout": "tn", "out": "f32", "c": true)"},
    Family{"dual_menu", R"("op": "dual_gemm", "m": "1..16384", "n": 14336, "k": 4096)"},
    Family{"dual_fp8", R"("op": "dual_gemm", "m": [16, 4096], "n": 2048, "k": 7168, "dtype": "e4m3",
                          "scaling": "block", "out": "e4m3", "out_scale": "e8m0")"},
    Family{"dual_with_everything",
           R"("op": "dual_gemm", "m": [16, 4096], "n": 4096, "k": 4096, "alpha": true, "c": true,
                          "bias": true, "up_alpha": true, "up_c": true, "up_bias": true, "gate_out": true, "up_out": true)"},
    Family{"dual_i8", R"("op": "dual_gemm", "m": 64, "n": 256, "k": 256, "dtype": "i8", "out": "f32")"},
    Family{"dual_f32", R"("op": "dual_gemm", "m": 64, "n": 256, "k": 256, "dtype": "f32")"},
    Family{"grouped_i8",
           R"("op": "grouped_gemm", "groups": 8, "rows": 200, "n": 256, "k": 256, "dtype": "i8")"},
    Family{"grouped_f32",
           R"("op": "grouped_gemm", "groups": 8, "rows": 200, "n": 256, "k": 256, "dtype": "f32")"},
    Family{"unaligned_f32", R"("m": [16, 4097], "n": 4099, "k": 4096, "out": "f32")"},
    Family{"custom", R"json("m": [16, 4096], "n": 4096, "k": 4096, "c": true, "scalars": ["cap"],
                            "epilogue": "cap * tanhf(acc / cap)")json"},
};

INSTANTIATE_TEST_SUITE_P(Hopper, Kernels,
                         ::testing::Combine(::testing::Values("h100"), ::testing::ValuesIn(kOnHopper)),
                         name_from_family);

constexpr std::array kOnEveryGpu{
    Family{"f16", R"("m": [16, 4096], "n": 4096, "k": 4096, "dtype": "f16")"},
    Family{
        "odd",
        R"("m": 4097, "n": 4099, "k": 4101, "dtype": "f16", "layout": "tn", "c": true, "activation": "silu")"},
    Family{"i8", R"("m": 4096, "n": 4096, "k": 4096, "dtype": "i8")"},
    Family{"tf32", R"("m": 4096, "n": 4096, "k": 4096, "dtype": "f32", "math": "tf32", "layout": "nn")"},
    Family{"fp8", R"("m": 4096, "n": 4096, "k": 4096, "dtype": "e4m3", "scaling": "block")"},
    Family{
        "grouped",
        R"("op": "grouped_gemm", "mode": "contiguous", "groups": 8, "rows": 512, "n": 4096, "k": 4096, "dtype": "f16")"},
    Family{"dual", R"("op": "dual_gemm", "m": 4096, "n": 4096, "k": 4096, "dtype": "f16")"},
};

INSTANTIATE_TEST_SUITE_P(Portable, Kernels,
                         ::testing::Combine(::testing::Values("v100", "t4", "a100", "a10", "l40s", "b200",
                                                              "rtx5090"),
                                            ::testing::ValuesIn(kOnEveryGpu)),
                         name_from_family);

constexpr std::array kQuantizers{
    Family{"tensor", R"("op": "quantize", "m": "1..16384", "n": [7168, 7169], "scaling": "tensor")"},
    Family{"row", R"("op": "quantize", "m": "1..16384", "n": [512, 7168, 7169, 65536], "scaling": "row")"},
    Family{"column", R"("op": "quantize", "m": 4096, "n": 7168, "scaling": "column", "out": "i8")"},
    Family{"1x128", R"("op": "quantize", "m": "1..16384", "n": [7168, 7169], "scale": "e8m0")"},
    Family{"128x1",
           R"("op": "quantize", "m": 4096, "n": [7168, 7169], "scaling": "128x1", "out_layout": "column")"},
    Family{"128x128",
           R"("op": "quantize", "m": 4096, "n": [7168, 7169], "scaling": "128x128", "dtype": "f32")"},
    Family{"strided",
           R"("op": "quantize", "m": 4096, "n": 7168, "scaling": "128x1", "dtype": "f16", "out": "e5m2",
                         "in_layout": "strided", "out_layout": "strided")"},
};

INSTANTIATE_TEST_SUITE_P(Quantize, Kernels,
                         ::testing::Combine(::testing::Values("h100", "a100", "t4"),
                                            ::testing::ValuesIn(kQuantizers)),
                         name_from_family);

constexpr std::array kLayers{
    Family{"fp8",
           R"("op": "fused_moe", "tokens": [1, 32, 4096], "experts": 256, "topk": 8, "hidden": 7168,
                     "inter": 256, "dtype": "e4m3", "scaling": "block", "expert_map": 1024)"},
    Family{"f16", R"("op": "fused_moe", "tokens": [1, 32, 4096], "experts": 128, "topk": 8, "hidden": 2048,
                     "inter": 768, "dtype": "f16")"},
    Family{"bf16",
           R"("op": "fused_moe", "tokens": 512, "experts": 8, "topk": 2, "hidden": 4096, "inter": 1024)"},
    Family{
        "e5m2",
        R"("op": "fused_moe", "tokens": 512, "experts": 8, "topk": 2, "hidden": 4096, "inter": 1024, "dtype": "e5m2")"},
    Family{"gate_only_fp8",
           R"("op": "fused_moe", "tokens": [1, 32, 4096], "experts": 256, "topk": 8, "hidden": 7168,
                     "inter": 256, "dtype": "e4m3", "scaling": "block", "gating": "gate_only")"},
    Family{"smooth", R"("op": "fused_moe", "tokens": [1, 512], "experts": 8, "topk": 2, "hidden": 4096,
                        "inter": 14336, "dtype": "i8", "w1_smooth": true, "w2_smooth": true,
                        "combine": "atomic_f32")"},
    Family{"odd",
           R"("op": "fused_moe", "tokens": 512, "experts": 3000, "topk": 11, "hidden": 20001, "inter": 333,
                     "dtype": "e4m3", "gating": "gate_only", "activation": "relu2", "weight_on_input": true)"},
    Family{"odd_blocks", R"("op": "fused_moe", "tokens": 512, "experts": 32, "topk": 1, "hidden": 2881,
                            "inter": 2880, "dtype": "i8", "scaling": "block", "gating": "interleaved",
                            "activation": "step_swiglu", "w1_bias": true, "w2_bias": true, "combine": "atomic")"},
};

INSTANTIATE_TEST_SUITE_P(Moe, Kernels,
                         ::testing::Combine(::testing::Values("h100", "a100"), ::testing::ValuesIn(kLayers)),
                         name_from_family);

constexpr std::array kSchedules{
    Family{"sequence",
           R"("op": "fused_moe", "tokens": [1, 32, 4096], "experts": 128, "topk": 8, "hidden": 2048,
                          "inter": 768, "dtype": "f16", "sequence": [8, 4, 8, 65, 8, 2, 16, 32])"},
    Family{"interleaved",
           R"("op": "fused_moe", "tokens": [1, 32, 4096], "experts": 8, "topk": 2, "hidden": 4096,
                             "inter": 14336, "dtype": "f16", "interleave": "on")"},
    Family{"serial", R"("op": "fused_moe", "tokens": [1, 32, 4096], "experts": 8, "topk": 2, "hidden": 4096,
                        "inter": 14336, "dtype": "f16", "interleave": "off")"},
};

INSTANTIATE_TEST_SUITE_P(MoeSchedule, Kernels,
                         ::testing::Combine(::testing::Values("a100", "t4"), ::testing::ValuesIn(kSchedules)),
                         name_from_family);

constexpr std::array kAroundExperts{
    Family{
        "softmax",
        R"("op": "route", "tokens": "1..16384", "experts": [8, 60, 512, 2000], "topk": 8, "renormalize": true)"},
    Family{"groups",
           R"("op": "route", "tokens": 16, "experts": [160, 256, 512, 1024], "topk": 8, "dtype": "f32",
                        "scoring": "sigmoid", "bias": true, "groups": 8, "kept_groups": 4)"},
    Family{"many_slots",
           R"("op": "route", "tokens": 16, "experts": 512, "topk": 70, "dtype": "f16", "bias": "bf16")"},
    Family{"permute", R"("op": "permute_weights", "experts": "1..8", "n": 4096, "k": 7168)"},
    Family{"unpermute",
           R"("op": "permute_weights", "n": 4096, "k": 7168, "dtype": "e4m3", "order": "permuted_32",
                           "inverse": true, "aligned": false)"},
};

INSTANTIATE_TEST_SUITE_P(AroundExperts, Kernels,
                         ::testing::Combine(::testing::Values("h100", "t4"),
                                            ::testing::ValuesIn(kAroundExperts)),
                         name_from_family);

constexpr std::array kAttention{
    Family{"bf16", R"("op": "mla_decode", "batch": "1..256", "heads": [16, 128], "length": 4096)"},
    Family{"f16",
           R"("op": "mla_decode", "batch": 64, "queries": 3, "heads": 40, "kv_heads": 2, "length": 4096,
                     "dtype": "f16", "page": 16)"},
    Family{"e4m3", R"("op": "mla_decode", "batch": 64, "heads": [16, 128], "length": 4096, "dtype": "e4m3")"},
    Family{"single_keys", R"("op": "mla_decode", "batch": 64, "heads": 128, "length": 4096, "page": 1)"},
    Family{
        "sparse_e4m3",
        R"("op": "mla_decode", "batch": 64, "heads": 128, "length": 2048, "dtype": "e4m3", "sparse": true)"},
    Family{"sparse_packed",
           R"("op": "mla_decode", "batch": 64, "queries": 2, "heads": [16, 128], "length": 2048,
                               "cache": "packed", "sparse": true)"},
    Family{"packed",
           R"("op": "mla_decode", "batch": 64, "heads": [16, 128], "length": 4096, "cache": "packed")"},
    Family{"expanded",
           R"("op": "mla_decode", "batch": 64, "heads": [16, 128], "length": 4096, "cache": "e4m3")"},
    Family{"many_rows", R"("op": "mla_decode", "batch": 64, "queries": 2, "heads": 128, "length": 4096)"},
    Family{"strided", R"("op": "mla_decode", "batch": 64, "heads": 16, "length": 4096, "access": "strided")"},
    Family{"append", R"("op": "mla_append", "tokens": "1..16384", "cache": "packed")"},
};

INSTANTIATE_TEST_SUITE_P(Mla, Kernels,
                         ::testing::Combine(::testing::Values("h100", "a100"),
                                            ::testing::ValuesIn(kAttention)),
                         name_from_family);

constexpr std::array kWholeLayers{
    Family{
        "moe",
        R"("op": "fused_moe", "tokens": [1, 512], "experts": 8, "topk": 2, "hidden": 4096, "inter": 1024)"},
    Family{"fp8_moe",
           R"("op": "fused_moe", "tokens": 512, "experts": 8, "topk": 2, "hidden": 4096, "inter": 1024,
                         "dtype": "e4m3", "scaling": "block")"},
    Family{"mla", R"("op": "mla_decode", "batch": 64, "heads": 16, "length": 4096)"},
};

INSTANTIATE_TEST_SUITE_P(Newer, Kernels,
                         ::testing::Combine(::testing::Values("l40s", "b200", "rtx5090"),
                                            ::testing::ValuesIn(kWholeLayers)),
                         name_from_family);

}  // namespace
}  // namespace jitgemm::testing
