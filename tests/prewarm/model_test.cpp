// The products that `jitgemm prewarm --model` finds.
#include <nlohmann/json.hpp>

#include "ops/gemm/problem.hpp"
#include "ops/json/problem_set.hpp"
#include "prewarm/fixture.hpp"

namespace jitgemm::sandbox {
namespace {

constexpr const char* kLlama = R"("model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336,
    "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256)";
constexpr const char* kQwenMoe = R"("model_type": "qwen3_moe", "hidden_size": 2048, "head_dim": 128,
    "num_attention_heads": 32, "num_key_value_heads": 4, "intermediate_size": 6144, "mlp_only_layers": [],
    "num_experts": 128, "moe_intermediate_size": 768, "vocab_size": 151936)";
constexpr const char* kDeepSeek = R"("model_type": "deepseek_v3", "hidden_size": 7168, "vocab_size": 129280,
    "num_attention_heads": 128, "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64, "v_head_dim": 128, "intermediate_size": 18432, "first_k_dense_replace": 3,
    "n_routed_experts": 256, "n_shared_experts": 1, "moe_intermediate_size": 2048)";

constexpr const char* kBlocks = R"("quant_method": "fp8", "weight_block_size": [128, 128])";

class Model : public PrewarmTest {
 protected:
  /// `changes` come last, and so replace the members of `base`.
  testing::Outcome list(const char* base, const std::string& changes, const std::string& flags,
                        int status = 0) {
    write_file_atomically(scratch / "config.json", fmt::format(R"({{"torch_dtype": "bfloat16", {}{}{}}})",
                                                               base, changes.empty() ? "" : ", ", changes));
    return shell("jitgemm prewarm --list --model config.json " + flags, status);
  }

  /// Each GEMM as "name NxK", with any batch before and bias after. Of the grouped modes, only one is shown.
  std::string products(const char* base, const std::string& changes, const std::string& flags = "") {
    list(base, changes, flags + " > out");
    std::string text;
    for (const ProblemSet& set : read_problem_file(scratch / "out")) {
      const auto largest = behind(set).largest();
      if (ops::definition_of<ops::gemm::GemmProblem>(*largest) == nullptr) continue;
      const auto& gemm = *ops::definition_of<ops::gemm::GemmProblem>(*largest);
      if (gemm.is_grouped && gemm.grouping != Grouping::counts) continue;
      text += fmt::format("{} {}{}x{}{}; ", set.name(), gemm.batch > 1 ? fmt::format("{}*", gemm.batch) : "",
                          gemm.n, gemm.k, gemm.products[0].bias.present() ? "+" : "");
    }
    return text;
  }

  /// The members of each entry, by its name.
  nlohmann::json entries(const char* base, const std::string& changes, const std::string& flags = "") {
    const testing::Outcome outcome = list(base, changes, flags + " --json");
    EXPECT_EQ(outcome.errors, "");
    nlohmann::json named;
    for (const nlohmann::json& entry : nlohmann::json::parse(outcome.output)) named[entry["name"]] = entry;
    return named;
  }

  static std::string quantized(const std::string& members) {
    return R"("quantization_config": {)" + members + "}";
  }
};

TEST_F(Model, DenseFamilies) {
  EXPECT_EQ(products(kLlama, ""),
            "qkv 6144x4096; output 4096x4096; gate_up 28672x4096; gated 14336x4096; down 4096x14336; "
            "vocabulary 128256x4096; ");
  EXPECT_EQ(products(kLlama, R"("model_type": "mistral")", "--tp 16"),
            "qkv 512x4096; output 4096x256; gate_up 1792x4096; gated 896x4096; down 4096x896; vocabulary "
            "8016x4096; ");
  EXPECT_THAT(products(kLlama, R"("model_type": "qwen2")"), HasSubstr("qkv 6144x4096+; output 4096x4096; "));
  EXPECT_THAT(products(kLlama, R"("model_type": "qwen3", "attention_bias": true, "head_dim": 64)", "--tp 2"),
              HasSubstr("qkv 1536x4096+; output 4096x1024+; output_without_bias 4096x1024; "));
  EXPECT_THAT(list(kLlama, R"("dtype": "float16", "hidden_size": "4096.0")", "--max-tokens 99").output,
              HasSubstr(R"("m": "1..99", "n": 6144, "k": 4096, "dtype": "f16")"));
}

TEST_F(Model, MixturesOfExperts) {
  EXPECT_THAT(products(kLlama, R"("model_type": "mixtral", "num_local_experts": 8)", "--tp 2"),
              HasSubstr("output 4096x2048; router 8x4096; expert_gate_up_masked 8*14336x4096; "
                        "expert_down_masked 8*4096x7168; "));
  EXPECT_EQ(products(kQwenMoe, "", "--tp 4 --ep 2"),
            "qkv 1280x2048; output 2048x1024; router 128x2048; expert_gate_up_masked 64*768x2048; "
            "expert_down_masked 64*2048x384; "
            "vocabulary 37984x2048; ");
  EXPECT_THAT(
      products(kQwenMoe, R"("mlp_only_layers": [0], "shared_expert_intermediate_size": 512)"),
      AllOf(HasSubstr("; gate_up 12288x2048; "), HasSubstr("shared_down 2048x512; shared_weight 1x2048")));
}

TEST_F(Model, LatentAttention) {
  EXPECT_EQ(products(kDeepSeek, "", "--tp 8 --ep 8"),
            "q_a_kv_a 2112x7168; q_b 3072x1536; kv_b 4096x512; absorbed_k 16*512x128; absorbed_v 16*128x512; "
            "output 7168x2048; gate_up 4608x7168; gated 2304x7168; down 7168x2304; router 256x7168; "
            "expert_gate_up_masked 32*4096x7168; "
            "expert_down_masked 32*7168x2048; shared_gate_up 512x7168; shared_gated 256x7168; shared_down "
            "7168x256; vocabulary 16160x7168; ");
  EXPECT_THAT(products(kDeepSeek, R"("q_lora_rank": null)"), HasSubstr("kv_a 576x7168; q 24576x7168; "));
}

TEST_F(Model, LatentAttentionDecodesFromTheCacheThatIsNamed) {
  nlohmann::json named = entries(kDeepSeek, "", "--tp 8 --max-tokens 100");
  EXPECT_EQ(named["attention"], nlohmann::json::parse(R"({"op": "mla_decode", "name": "attention",
      "batch": "1..100", "queries": 1, "heads": 16, "length": 4096, "dtype": "bf16",
      "cache": "plain", "latent": 512, "rope": 64, "page": 64})"));
  EXPECT_EQ(named["append"]["tokens"], "1..100");

  named = entries(kDeepSeek, "", "--kv-cache e4m3 --page-size 16 --max-queries 2 --max-tokens 100");
  EXPECT_EQ(named["attention_e4m3"]["dtype"], "e4m3");
  EXPECT_EQ(named["attention"]["queries"], 2);
  EXPECT_EQ(named["attention"]["batch"], "1..50");
  for (const char* name : {"attention", "attention_e4m3", "append"}) {
    EXPECT_EQ(named[name]["cache"], "e4m3") << name;
    EXPECT_EQ(named[name]["page"], 16) << name;
  }
  EXPECT_THAT(list(kDeepSeek, R"("kv_lora_rank": 1024)", "").errors,
              AllOf(HasSubstr("mla_decode cannot run"), HasSubstr("the latent width is 1024")));
}

TEST_F(Model, ExpertsHaveRoomForEveryRoutedToken) {
  nlohmann::json named = entries(kQwenMoe, R"("num_experts_per_tok": 8)", "--max-tokens 100");
  EXPECT_EQ(named["expert_down_masked"]["m"], "1..100");
  EXPECT_EQ(named["expert_down_offsets"]["m"], "1..800");
  EXPECT_EQ(named["expert_down_contiguous"]["m"], fmt::format("1..{}", 800 + 128 * 128));
}

TEST_F(Model, RoutedExpertsAreAlsoOneFusedLayer) {
  EXPECT_EQ(entries(kQwenMoe, R"("num_experts_per_tok": 8)", "--max-tokens 100 --tp 4 --ep 2")["experts"],
            nlohmann::json::parse(R"({"op": "fused_moe", "name": "experts", "tokens": "1..100", "experts": 64,
                "topk": 8, "hidden": 2048, "inter": 384, "dtype": "bf16", "expert_map": 128})"));
  nlohmann::json quantised = entries(kDeepSeek, quantized(kBlocks), "--weight-scale bf16")["experts"];
  EXPECT_EQ(quantised["scaling"], "block");
  EXPECT_EQ(quantised["w2_scale"], "bf16");
  EXPECT_THAT(list(kQwenMoe, quantized(kBlocks), "--tp 4").errors,
              AllOf(HasSubstr("fused_moe cannot run these experts"), HasSubstr("halves of 192 rows")));
}

TEST_F(Model, RoutingFollowsTheConfig) {
  const auto rule = [this](const char* base, const std::string& changes) {
    nlohmann::json routing = entries(base, changes + R"(, "num_experts_per_tok": 2)", "--ep 2")["routing"];
    for (const char* key : {"op", "name", "tokens", "topk", "dtype"}) EXPECT_EQ(routing.erase(key), 1) << key;
    return routing;
  };
  using nlohmann::json;
  EXPECT_EQ(rule(kLlama, R"("model_type": "mixtral", "num_local_experts": 8)"),
            json::parse(R"({"experts": 8, "scoring": "softmax", "renormalize": true})"));
  EXPECT_EQ(rule(kQwenMoe, R"("norm_topk_prob": false)"),
            json::parse(R"({"experts": 128, "scoring": "softmax"})"));
  EXPECT_EQ(
      rule(kDeepSeek, R"("n_group": 8, "topk_group": 4)"),
      json::parse(R"({"experts": 256, "scoring": "sigmoid", "bias": "f32", "groups": 8, "kept_groups": 4,
                            "renormalize": true})"));
  EXPECT_EQ(rule(kDeepSeek, R"("model_type": "deepseek_v2", "topk_method": "group_limited_greedy",
                               "n_group": 8, "topk_group": 3)"),
            json::parse(R"({"experts": 256, "scoring": "softmax", "groups": 8, "kept_groups": 3})"));
  EXPECT_THAT(
      list(kDeepSeek, R"("topk_method": "lottery")", "").errors,
      AllOf(HasSubstr("route cannot choose these experts"), HasSubstr(R"("topk_method" is "lottery")")));
}

TEST_F(Model, BlockScalesQuantiseTheProjectionsAndTheirInputs) {
  nlohmann::json named = entries(kDeepSeek, quantized(kBlocks + std::string(R"(, "scale_fmt": "ue8m0")")),
                                 "--weight-scale bf16");
  for (const char* name : {"q_b", "output", "gated", "down", "expert_down_masked", "shared_down"}) {
    EXPECT_EQ(named[name]["dtype"], "e4m3") << name;
    EXPECT_EQ(named[name]["scaling"], "block") << name;
    EXPECT_EQ(named[name]["b_scale"], "bf16") << name;
  }
  for (const char* name : {"router", "vocabulary", "absorbed_k"})
    EXPECT_EQ(named[name]["dtype"], "bf16") << name;
  EXPECT_EQ(named["gated"]["out"], "e4m3");
  EXPECT_EQ(named["q_b_input"]["n"], 1536);
  EXPECT_EQ(named["q_b_input"]["scaling"], "1x128");
  EXPECT_EQ(named["q_b_input"]["power_of_two"], true);
}

TEST_F(Model, OtherEightBitSchemes) {
  nlohmann::json named =
      entries(kLlama, quantized(R"("quant_method": "fp8", "activation_scheme": "static")"));
  EXPECT_EQ(named["qkv"]["scaling"], "row");
  EXPECT_FALSE(named.contains("qkv_input"));

  named = entries(kLlama, quantized(R"("quant_method": "compressed-tensors", "config_groups": {"group_0": {
      "weights": {"type": "int", "num_bits": 8, "strategy": "channel"},
      "input_activations": {"type": "int", "num_bits": 8, "strategy": "token", "dynamic": true}}})"));
  EXPECT_EQ(named["qkv"]["dtype"], "i8");
  EXPECT_EQ(named["qkv"]["out"], "bf16");
  EXPECT_EQ(named["qkv_input"]["scaling"], "row");
}

TEST_F(Model, ProjectionsThatMayBeUnquantisedAreListedInBothTypes) {
  const auto sparing = [&](const char* modules) {
    return entries(kLlama, quantized(fmt::format(R"({}, "modules_to_not_convert": [{}])", kBlocks, modules)));
  };
  EXPECT_FALSE(sparing(R"("lm_head", "model.layers.0.mlp.gate", "model.norm")").contains("down_unquantized"));
  EXPECT_EQ(sparing(R"("model.layers.0.mlp.down_proj")")["down_unquantized"]["dtype"], "bf16");
}

TEST_F(Model, WhatIsAssumedOrLeftOutIsSaid) {
  EXPECT_EQ(list(kLlama, "", "").errors, "");
  EXPECT_THAT(list(kLlama, R"("quantization_config": {"quant_method": "awq"})", "").errors,
              AllOf(HasSubstr("(awq)"), HasSubstr("NOT covered")));
  EXPECT_THAT(list(kLlama, quantized(R"("quant_method": "fp8", "weight_block_size": [1, 32])"), "").errors,
              HasSubstr("NOT covered"));
  EXPECT_THAT(list(kLlama, R"("hidden_act": "mish")", "").errors, HasSubstr("gated is left out"));
  EXPECT_THAT(list(kLlama, R"("torch_dtype": null)", "").errors, HasSubstr("bfloat16 is assumed"));
}

TEST_F(Model, WhatIsNotKnownIsNeverGuessed) {
  EXPECT_THAT(list(kLlama, R"("model_type": "gemma")", "", 2).errors,
              AllOf(HasSubstr("\"gemma\""), HasSubstr("JITGEMM_RECORD")));
  EXPECT_THAT(list(kLlama, R"("vocab_size": null)", "", 2).errors, HasSubstr("\"vocab_size\" is missing"));
  EXPECT_THAT(list(kLlama, R"("hidden_size": 0)", "", 2).errors, HasSubstr("\"hidden_size\" is 0"));
  EXPECT_THAT(list(kLlama, R"("hidden_size": 16)", "", 2).errors, HasSubstr("head_dim"));
  EXPECT_THAT(list(kLlama, "", "--tp 3", 2).errors, HasSubstr("is 32, which cannot be split 3 ways"));
  EXPECT_THAT(list(kLlama, "", "--ep 2", 2).errors, HasSubstr("has no experts"));
  EXPECT_THAT(list(kQwenMoe, "", "--ep 3", 2).errors, HasSubstr("\"num_experts\" is 128"));
  EXPECT_THAT(list(kLlama, quantized(R"("quant_method": "fp8", "fmt": "e4m4")"), "", 2).errors,
              HasSubstr(R"(Did you mean "e4m3"?)"));
  EXPECT_THAT(list(kLlama, quantized(R"("quant_method": "fp8", "weight_block_size": 128)"), "", 2).errors,
              HasSubstr("must be two numbers"));
  EXPECT_THAT(list(kLlama, "'x'", "", 2).errors, HasSubstr("UTF-8 JSON"));
}

}  // namespace
}  // namespace jitgemm::sandbox
