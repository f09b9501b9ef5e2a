#include "model.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "base/error.hpp"
#include "base/math.hpp"
#include "base/spelling.hpp"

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

class Lister {
 public:
  Lister(const ModelConfig& config, const Serving& serving)
      : config_(config), serving_(serving), family_(family_of(config)), hidden_(config.size("hidden_size")) {}

  ModelProblems list() && {
    choose_dtype();
    family_.attention == Attention::latent ? add_latent_attention() : add_grouped_attention();
    add_feed_forward();
    add("vocabulary", ceil_div<std::int64_t>(config_.size("vocab_size"), serving_.tensor_parallel), hidden_);
    return std::move(result_);
  }

 private:
  static constexpr std::string_view kBias = R"(, "bias": true)";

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
    if (config_.has("quantization_config")) {
      result_.warnings.push_back(fmt::format(
          "{} has a quantization_config ({:.60}), and its quantised products are NOT covered. Every product "
          "is listed in {}, which serves the layers that are not quantised, and weights converted to that "
          "type",
          config_.path(), config_.word("quantization_config.quant_method").value_or("no quant_method"),
          dtype_));
    }
  }

  /// Tokens times a weight stored as [n, k], unless `more` gives another layout.
  void add(std::string_view name, std::int64_t n, std::int64_t k, std::string_view more = {}) {
    try {
      result_.sets.push_back(ProblemSet::parse(
          fmt::format(R"({{"name": "{}", "m": "1..{}", "n": {}, "k": {}, "dtype": "{}"{}}})", name,
                      serving_.max_tokens, n, k, dtype_, more)));
    } catch (const Error& error) {
      refuse("{}: in the {} product, {}", config_.path(), name, error.what());
    }
  }

  /// A product whose K is split between GPUs. Only one of them may add the bias.
  void add_partial_sum(const std::string& name, std::int64_t k, bool bias) {
    add(name, hidden_, k, bias ? kBias : "");
    if (bias && serving_.tensor_parallel > 1) add(name + "_without_bias", hidden_, k);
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
    add("qkv", (heads + 2 * kv_heads) * head, hidden_, qkv_biased ? kBias : "");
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

    add(q_rank > 0 ? "q_a_kv_a" : "kv_a", q_rank + kv_rank + rotary, hidden_, bias ? kBias : "");
    add(q_rank > 0 ? "q_b" : "q", heads * (plain + rotary), q_rank > 0 ? q_rank : hidden_);
    add("kv_b", heads * (plain + value), kv_rank);
    // Decoding applies each head's two slices of kv_b to the query and to the result instead.
    add("absorbed_k", kv_rank, plain, fmt::format(R"(, "batch": {}, "layout": "nn")", heads));
    add("absorbed_v", value, kv_rank, fmt::format(R"(, "batch": {})", heads));
    add_partial_sum("output", heads * value, bias);
  }

  void add_gated(const std::string& prefix, std::int64_t width, bool bias = false) {
    add(prefix + "gate_up", 2 * width, hidden_, bias ? kBias : "");
    add_partial_sum(prefix + "down", width, bias);
  }

  void add_dense() {
    add_gated("", share("intermediate_size", serving_.tensor_parallel), config_.flag("mlp_bias"));
  }

  void add_experts(const std::string& count_key, const std::string& width_key) {
    const auto [tensor_ways, expert_ways, tokens] = serving_;
    if (tensor_ways % expert_ways != 0 && expert_ways % tensor_ways != 0) {
      refuse("--tp is {} and --ep is {}, but one must divide the other", tensor_ways, expert_ways);
    }
    add("router", share(count_key, expert_ways) * expert_ways, hidden_);
    add_gated("expert_", share(width_key, std::max(tensor_ways / expert_ways, 1)));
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
          add("shared_weight", 1, hidden_);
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
  std::string dtype_;
  ModelProblems result_;
};

}  // namespace

ModelProblems problems_of(const ModelConfig& config, const Serving& serving) {
  return Lister(config, serving).list();
}

}  // namespace jitgemm::cli
