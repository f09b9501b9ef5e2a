#include "model.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <set>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "base/math.hpp"
#include "base/spelling.hpp"
#include "model_quantization.hpp"

namespace jitgemm::cli {
namespace {

enum class Attention : std::uint8_t {
  grouped,     ///< Grouped-query attention. "attention_bias" puts a bias on both of its products.
  biased_qkv,  ///< The same, with a bias on Q, K and V alone.
  latent,      ///< Multi-head latent attention.
};
enum class FeedForward : std::uint8_t { dense, mixtral, qwen_moe, deepseek_moe };

struct Family {
  std::string_view model_type;
  Attention attention;
  FeedForward feed_forward;
};

constexpr auto kFamilies = std::to_array<Family>({
    {"llama", Attention::grouped, FeedForward::dense},
    {"mistral", Attention::grouped, FeedForward::dense},
    {"mixtral", Attention::grouped, FeedForward::mixtral},
    {"qwen2", Attention::biased_qkv, FeedForward::dense},
    {"qwen2_moe", Attention::biased_qkv, FeedForward::qwen_moe},
    {"qwen3", Attention::grouped, FeedForward::dense},
    {"qwen3_moe", Attention::grouped, FeedForward::qwen_moe},
    {"deepseek", Attention::grouped, FeedForward::deepseek_moe},
    {"deepseek_v2", Attention::latent, FeedForward::deepseek_moe},
    {"deepseek_v3", Attention::latent, FeedForward::deepseek_moe},
});

const Family& family_of(const ModelConfig& config) {
  const std::string type = config.word("model_type").value_or("");
  std::vector<std::string_view> known;
  for (const Family& family : kFamilies) {
    if (family.model_type == type) return family;
    known.push_back(family.model_type);
  }
  refuse(R"({}: "model_type" is {}, so the model's products are not known. {}. For another model, record a )"
         "run with JITGEMM_RECORD=FILE and prewarm that file",
         config.path(), type.empty() ? "missing" : fmt::format(R"("{:.60}")", type), suggest(type, known));
}

/// Each "hidden_act" with the library's name for it.
using Spelling = std::pair<std::string_view, std::string_view>;
constexpr auto kActivations = std::to_array<Spelling>({{"silu", "silu"},
                                                       {"swish", "silu"},
                                                       {"relu", "relu"},
                                                       {"gelu", "gelu"},
                                                       {"gelu_new", "gelu_tanh"},
                                                       {"gelu_pytorch_tanh", "gelu_tanh"}});

constexpr std::string_view kDual = "dual_gemm";
/// Each of the contiguous groups is padded to a multiple of this many rows.
constexpr std::int64_t kGroupAlignment = 128;

/// Tokens times a weight stored as [n, k], unless `more` gives another layout.
struct Product {
  std::string name;
  std::int64_t n = 0, k = 0;
  /// Further members of the problem, each after a comma.
  std::string more = {};
  std::string_view operation = "gemm";
  /// The most that it has, if that is not the number of tokens.
  std::int64_t rows = 0;
};

class Lister {
 public:
  Lister(const ModelConfig& config, Serving serving)
      : config_(config),
        serving_(std::move(serving)),
        family_(family_of(config)),
        hidden_(config.size("hidden_size")),
        quantization_(quantization_of(config)) {}

  ModelProblems list() && {
    choose_dtype();
    family_.attention == Attention::latent ? add_latent_attention() : add_grouped_attention();
    add_feed_forward();
    add_unquantized({"vocabulary",
                     ceil_div<std::int64_t>(config_.size("vocab_size"), serving_.tensor_parallel), hidden_});
    return std::move(result_);
  }

 private:
  void choose_dtype() {
    const std::string key = config_.has("dtype") ? "dtype" : "torch_dtype";
    dtype_ = config_.word(key).value_or("bfloat16");
    if (dtype_.starts_with("torch.")) dtype_.erase(0, dtype_.find('.') + 1);
    constexpr std::array<std::string_view, 3> kTypes = {"bfloat16", "float16", "float32"};
    if (std::ranges::find(kTypes, dtype_) == kTypes.end()) {
      refuse(R"({}: "{}" is "{:.60}". {})", config_.path(), key, dtype_, suggest(dtype_, kTypes));
    }
    if (!config_.has(key)) {
      result_.warnings.push_back(
          fmt::format(R"({} gives no "torch_dtype", so bfloat16 is assumed)", config_.path()));
    }
    if (config_.has("quantization_config") && !quantization_) {
      result_.warnings.push_back(fmt::format(
          "{} has a quantization_config ({:.60}) that is not one of 8-bit weights and activations with "
          "scales "
          "for each tensor, row or 128x128 block, so its quantised products are NOT covered. Every product "
          "is listed in {}, which serves the layers that are not quantised, and weights converted to that "
          "type",
          config_.path(), config_.word("quantization_config.quant_method").value_or("no quant_method"),
          dtype_));
    }
  }

  /// `types` are the members that follow the sizes.
  void add_set(const Product& product, const std::string& types) {
    const std::int64_t rows = product.rows == 0 ? serving_.max_tokens : product.rows;
    try {
      result_.sets.push_back(ProblemSet::parse(
          fmt::format(R"({{"op": "{}", "name": "{}", "m": "1..{}", "n": {}{}, {}{}}})", product.operation,
                      product.name, rows, product.n,
                      product.k == 0 ? "" : fmt::format(R"(, "k": {})", product.k), types, product.more)));
    } catch (const Error& error) {
      refuse("{}: in the {} product, {}", config_.path(), product.name, error.what());
    }
  }

  /// A product that keeps the model's own type in a quantised model too.
  void add_unquantized(const Product& product) { add_set(product, fmt::format(R"("dtype": "{}")", dtype_)); }

  void add(Product product) {
    if (!quantization_) return add_unquantized(product);
    const Quantization& scheme = *quantization_;
    const std::string rounding = scheme.power_of_two ? R"(, "power_of_two": true)" : "";
    if (scheme.activations && quantized_widths_.insert(product.k).second) {
      add_set(
          {.name = product.name + "_input", .n = product.k, .operation = "quantize", .rows = product.rows},
          fmt::format(R"("dtype": "{}", "out": "{}", "scaling": "{}"{})", dtype_, scheme.dtype,
                      *scheme.activations, rounding));
    }
    std::string types = fmt::format(R"("dtype": "{}", "scaling": "{}", "b_scale": "{}")", scheme.dtype,
                                    scheme.in_blocks ? "block" : "row", serving_.weight_scale);
    const bool is_dual = product.operation == kDual;
    if (is_dual && !scheme.in_blocks) types += fmt::format(R"(, "up_b_scale": "{}")", serving_.weight_scale);
    // A dual product's result goes straight into the next product, so it is quantised as it is written.
    types += is_dual && scheme.activations == "1x128"
                 ? fmt::format(R"(, "out": "{}", "out_scale": "f32"{})", scheme.dtype, rounding)
                 : fmt::format(R"(, "out": "{}")", dtype_);
    add_set(product, types);
    product.name += "_unquantized";
    if (scheme.is_partial) add_unquantized(product);
  }

  /// A member that adds a bias of the model's type, if there is to be one.
  [[nodiscard]] std::string bias_if(bool wanted, std::string_view key = "bias") const {
    return wanted ? fmt::format(R"(, "{}": "{}")", key, dtype_) : "";
  }

  /// A product whose K is split between GPUs. Only one of them may add the bias.
  void add_partial_sum(const std::string& name, std::int64_t k, bool bias) {
    add({name, hidden_, k, bias_if(bias)});
    if (bias && serving_.tensor_parallel > 1) add({name + "_without_bias", hidden_, k});
  }

  /// One GPU's part of a size.
  [[nodiscard]] std::int64_t share(const std::string& key, int ways, std::int64_t times = 1) const {
    const std::int64_t size = config_.size(key);
    if (size * times % ways != 0) {
      refuse(R"({}: "{}" is {}, which cannot be split {} ways; change --tp{})", config_.path(), key, size,
             ways, serving_.expert_parallel > 1 ? " or --ep" : "");
    }
    return size * times / ways;
  }

  void add_grouped_attention() {
    const int ways = serving_.tensor_parallel;
    const std::int64_t heads = share("num_attention_heads", ways);
    const std::string kv_key =
        config_.has("num_key_value_heads") ? "num_key_value_heads" : "num_attention_heads";
    // With more GPUs than key heads, each GPU holds a copy of one.
    const std::int64_t kv_heads = ways % config_.size(kv_key) == 0 ? 1 : share(kv_key, ways);
    const std::int64_t head = config_.has("head_dim") ? config_.size("head_dim") : hidden_ / (heads * ways);
    if (!config_.has("head_dim") && head * heads * ways != hidden_) {
      refuse(R"({}: "hidden_size" is {}, which {} heads cannot share; give "head_dim")", config_.path(),
             hidden_, heads * ways);
    }

    const bool both_biased = family_.attention == Attention::grouped && config_.flag("attention_bias");
    const bool qkv_biased =
        both_biased || (family_.attention == Attention::biased_qkv && config_.flag("qkv_bias", true));
    add({"qkv", (heads + 2 * kv_heads) * head, hidden_, bias_if(qkv_biased)});
    add_partial_sum("output", heads * head, both_biased);
  }

  void add_latent_attention() {
    const std::int64_t heads = share("num_attention_heads", serving_.tensor_parallel);
    const std::int64_t q_rank = config_.number("q_lora_rank", 0);
    const std::int64_t kv_rank = config_.size("kv_lora_rank");
    const std::int64_t plain = config_.size("qk_nope_head_dim");
    const std::int64_t rotary = config_.size("qk_rope_head_dim");
    const std::int64_t value = config_.size("v_head_dim");
    const bool bias = config_.flag("attention_bias");

    add({q_rank > 0 ? "q_a_kv_a" : "kv_a", q_rank + kv_rank + rotary, hidden_, bias_if(bias)});
    add({q_rank > 0 ? "q_b" : "q", heads * (plain + rotary), q_rank > 0 ? q_rank : hidden_});
    add({"kv_b", heads * (plain + value), kv_rank});
    // Decoding applies each head's two slices of kv_b to the query and to the result instead.
    add_unquantized({"absorbed_k", kv_rank, plain, fmt::format(R"(, "batch": {}, "layout": "nn")", heads)});
    add_unquantized({"absorbed_v", value, kv_rank, fmt::format(R"(, "batch": {})", heads)});
    add_partial_sum("output", heads * value, bias);
    add_or_warn("mla_decode cannot run this attention", [&] { add_decoding(heads, kv_rank, rotary); });
  }

  void add_decoding(std::int64_t heads, std::int64_t latent, std::int64_t rope) {
    const std::string keys = fmt::format(R"("cache": "{}", "latent": {}, "rope": {}, "page": {})",
                                         serving_.kv_cache, latent, rope, serving_.page_size);
    const auto add_attention = [&](const char* name, int queries, const std::string& types) {
      // The length only says what is typical. Any other is served by the same kernels.
      result_.sets.push_back(ProblemSet::parse(fmt::format(
          R"({{"op": "mla_decode", "name": "{}", "batch": "1..{}", "queries": {}, "heads": {}, "length": 4096, {}, {}}})",
          name, serving_.max_tokens / queries, queries, heads, types, keys)));
    };
    for (int queries = 1; queries <= std::min(serving_.max_queries, serving_.max_tokens); ++queries) {
      if (serving_.kv_cache == "e4m3")
        add_attention("attention_e4m3", queries, fmt::format(R"("dtype": "e4m3", "out": "{}")", dtype_));
      if (serving_.kv_cache != "e4m3" || dtype_ == "bfloat16")
        add_attention("attention", queries, fmt::format(R"("dtype": "{}")", dtype_));
    }
    result_.sets.push_back(ProblemSet::parse(
        fmt::format(R"({{"op": "mla_append", "name": "append", "tokens": "1..{}", "dtype": "{}", {}}})",
                    serving_.max_tokens, dtype_, keys)));
  }

  void add_gated(const std::string& prefix, std::int64_t width, bool bias = false) {
    add({prefix + "gate_up", 2 * width, hidden_, bias_if(bias)});
    const std::string function = config_.word("hidden_act").value_or("silu");
    if (const auto* known = std::ranges::find(kActivations, function, &Spelling::first);
        known != kActivations.end()) {
      add({prefix + "gated", width, hidden_,
           fmt::format(R"(, "activation": "{}"{}{})", known->second, bias_if(bias), bias_if(bias, "up_bias")),
           kDual});
    } else {
      result_.warnings.push_back(fmt::format(
          R"({}: "hidden_act" is "{:.60}", which dual_gemm does not have, so {}gated is left out)",
          config_.path(), function, prefix));
    }
    add_partial_sum(prefix + "down", width, bias);
  }

  void add_dense() {
    add_gated("", share("intermediate_size", serving_.tensor_parallel), config_.flag("mlp_bias"));
  }

  /// The members of `route` that say how this model chooses its experts, each after a comma.
  [[nodiscard]] std::string routing_rule() const {
    // DeepSeek-V3's configs may leave out what its architecture fixes.
    const bool is_v3 = family_.model_type == "deepseek_v3";
    const std::string method = config_.word("topk_method").value_or(is_v3 ? "noaux_tc" : "greedy");
    const std::string scoring = config_.word("scoring_func").value_or(is_v3 ? "sigmoid" : "softmax");
    if (method != "greedy" && method != "group_limited_greedy" && method != "noaux_tc")
      refuse(R"("topk_method" is "{:.60}")", method);
    if (scoring != "softmax" && scoring != "sigmoid") refuse(R"("scoring_func" is "{:.60}")", scoring);

    std::string rule = fmt::format(R"(, "scoring": "{}")", scoring);
    if (method == "noaux_tc") rule += R"(, "bias": "f32")";
    if (method != "greedy") {
      rule += fmt::format(R"(, "groups": {}, "kept_groups": {})", config_.number("n_group", 1),
                          config_.number("topk_group", 1));
    }
    if (family_.feed_forward == FeedForward::mixtral || config_.flag("norm_topk_prob", is_v3))
      rule += R"(, "renormalize": true)";
    return rule;
  }

  /// Turns a refusal into a warning, since the model's other entries are still of use.
  template <class Add>
  void add_or_warn(std::string_view failure, Add add) {
    try {
      add();
    } catch (const Error& error) {
      result_.warnings.push_back(
          fmt::format("{}: {}, so it is left out: {}", config_.path(), failure, error.what()));
    }
  }

  void add_routing(std::int64_t experts) {
    add_or_warn("route cannot choose these experts", [&] {
      result_.sets.push_back(ProblemSet::parse(fmt::format(
          R"({{"op": "route", "name": "routing", "tokens": "1..{}", "experts": {}, "topk": {}, "dtype": "{}"{}}})",
          serving_.max_tokens, experts, config_.number("num_experts_per_tok", 1), dtype_, routing_rule())));
    });
  }

  /// The routed experts as one call, which takes the ids of all the GPUs' experts.
  void add_fused_layer(std::int64_t experts, std::int64_t width) {
    const std::string function = config_.word("hidden_act").value_or("silu");
    const auto* known = std::ranges::find(kActivations, function, &Spelling::first);
    const auto add_layer = [&](const char* name, const std::string& types) {
      result_.sets.push_back(ProblemSet::parse(fmt::format(
          R"({{"op": "fused_moe", "name": "{}", "tokens": "1..{}", "experts": {}, "topk": {}, "hidden": {}, )"
          R"("inter": {}, {}{}{}}})",
          name, serving_.max_tokens, experts, config_.number("num_experts_per_tok", 1), hidden_, width, types,
          known->second == "silu" ? "" : fmt::format(R"(, "activation": "{}")", known->second),
          serving_.expert_parallel > 1
              ? fmt::format(R"(, "expert_map": {})", experts * serving_.expert_parallel)
              : "")));
    };
    add_or_warn("fused_moe cannot run these experts", [&] {
      if (known == kActivations.end()) refuse(R"("hidden_act" is "{:.60}")", function);
      if (quantization_) {
        add_layer(
            "experts",
            fmt::format(
                R"("dtype": "{0}", "x_dtype": "{1}", "scaling": "{2}", "w1_scale": "{3}", "w2_scale": "{3}")",
                quantization_->dtype, dtype_, quantization_->in_blocks ? "block" : "row",
                serving_.weight_scale));
      }
      if (!quantization_ || quantization_->is_partial)
        add_layer(quantization_ ? "experts_unquantized" : "experts", fmt::format(R"("dtype": "{}")", dtype_));
    });
  }

  void add_experts(const std::string& count_key, const std::string& width_key) {
    const int tensor_ways = serving_.tensor_parallel;
    const int expert_ways = serving_.expert_parallel;
    if (tensor_ways % expert_ways != 0 && expert_ways % tensor_ways != 0) {
      refuse("--tp is {} and --ep is {}, but one must divide the other", tensor_ways, expert_ways);
    }
    const std::int64_t experts = share(count_key, expert_ways);
    const std::int64_t width = share(width_key, std::max(tensor_ways / expert_ways, 1));
    add_unquantized({"router", experts * expert_ways, hidden_});
    add_routing(experts * expert_ways);
    add_fused_layer(experts, width);
    const std::int64_t tokens = serving_.max_tokens;
    const std::int64_t routed =
        tokens * std::clamp<std::int64_t>(config_.number("num_experts_per_tok", 1), 1, experts);
    for (const auto& [mode, rows] : {std::pair{"contiguous", routed + experts * kGroupAlignment},
                                     {"offsets", routed},
                                     {"masked", tokens}}) {
      const std::string more = fmt::format(R"(, "mode": "{}", "groups": {})", mode, experts);
      const std::int64_t most = std::min<std::int64_t>(rows, std::numeric_limits<std::int32_t>::max());
      add({fmt::format("expert_gate_up_{}", mode), 2 * width, hidden_, more, "grouped_gemm", most});
      add({fmt::format("expert_down_{}", mode), hidden_, width, more, "grouped_gemm", most});
    }
  }

  void add_feed_forward() {
    const int ways = serving_.tensor_parallel;
    switch (family_.feed_forward) {
      case FeedForward::dense:
        if (serving_.expert_parallel > 1) {
          refuse("--ep is {}, but {} has no experts; leave it out", serving_.expert_parallel, config_.path());
        }
        add_dense();
        break;
      case FeedForward::mixtral: add_experts("num_local_experts", "intermediate_size"); break;
      case FeedForward::qwen_moe:
        if (config_.has("mlp_only_layers") || config_.number("decoder_sparse_step", 1) > 1) add_dense();
        add_experts(config_.has("num_local_experts") ? "num_local_experts" : "num_experts",
                    "moe_intermediate_size");
        if (config_.number("shared_expert_intermediate_size", 0) > 0) {
          add_gated("shared_", share("shared_expert_intermediate_size", ways));
          add_unquantized({"shared_weight", 1, hidden_});
        }
        break;
      case FeedForward::deepseek_moe:
        if (config_.number("first_k_dense_replace", 0) > 0 || config_.number("moe_layer_freq", 1) > 1)
          add_dense();
        add_experts("n_routed_experts", "moe_intermediate_size");
        if (const std::int64_t shared = config_.number("n_shared_experts", 0); shared > 0) {
          add_gated("shared_", share("moe_intermediate_size", ways, shared));
        }
        break;
    }
  }

  const ModelConfig& config_;
  Serving serving_;
  const Family& family_;
  std::int64_t hidden_;
  std::optional<Quantization> quantization_;
  std::string dtype_;
  /// Of the inputs whose quantisation is listed already.
  std::set<std::int64_t> quantized_widths_;
  ModelProblems result_;
};

}  // namespace

ModelProblems problems_of(const ModelConfig& config, const Serving& serving) {
  return Lister(config, serving).list();
}

}  // namespace jitgemm::cli
