#include "ops/mla/json.hpp"

#include <array>

#include "ops/json/options.hpp"
#include "ops/mla/append_plan.hpp"
#include "ops/mla/plan.hpp"

namespace jitgemm::ops::mla {
namespace {

constexpr auto kCaches = std::to_array<Choice>(
    {{"plain", CacheKind::plain}, {"e4m3", CacheKind::e4m3}, {"packed", CacheKind::packed}});
constexpr auto kAccesses = std::to_array<Choice>(
    {{"nested", Access::nested}, {"aligned", Access::aligned}, {"strided", Access::strided}});
constexpr auto kEngines =
    std::to_array<Choice>({{"auto", Engine::automatic}, {"wgmma", Engine::wgmma}, {"mma", Engine::mma}});

// clang-format off
constexpr Key kKvHeads{"kv_heads", Kind::count, "the heads of the cache (default 1)"};
constexpr Key kLatent{"latent", Kind::count, "the width of a key's latent part, and of a value (default 512)"};
constexpr Key kRope{"rope", Kind::count, "the width of a key's RoPE part (default 64)"};
constexpr Key kPage{"page", Kind::count, "the keys of a page (default 64)"};
constexpr Key kCache{"cache", Kind::choice, "plain (default: of dtype), e4m3, or packed as in FlashMLA's 656 bytes", kCaches};

constexpr auto kKeys = std::to_array<Key>({
    {"batch", Kind::size, "the sequences"},
    {"queries", Kind::optional_size, "the query tokens of each sequence (default 1)"},
    {"heads", Kind::size, "the heads of each query token"},
    {"length", Kind::size, "the keys of a sequence, or the entries of an index list"},
    {"varied", Kind::flag, "for bench, scatters the lengths from 10% to 190% of length"},
    {"dtype", Kind::dtype, "the type of the queries: bf16 (default), f16 or e4m3"},
    {"out", Kind::dtype, "the type of the output: that of the queries, or for e4m3 bf16 (default) or f16"},
    kCache, kKvHeads, kLatent, kRope, kPage,
    {"sparse", Kind::flag, "gives each query token a list of keys, in place of the page table"},
    {"causal", Kind::flag, "hides later query tokens from earlier ones (default true)"},
    {"splits", Kind::count, "the pieces of each sequence (default 0: the device decides)"},
    {"access", Kind::choice, "how the arguments lie in memory: nested (default), aligned or strided", kAccesses},
    {"engine", Kind::choice, "the instructions that multiply: auto (default), wgmma or mma", kEngines},
    kMaxSmsKey,
    kBatchInvariantKey,
    kDependentLaunchKey, kConfigKey});

constexpr auto kAppendKeys = std::to_array<Key>({
    {"tokens", Kind::size, "the tokens"},
    {"dtype", Kind::dtype, "the type of the tokens: bf16 (default) or f16"},
    kCache, kKvHeads, kLatent, kRope, kPage, kMaxSmsKey, kDependentLaunchKey, kConfigKey});
// clang-format on

KeyFormat read_format(const Fields& fields) {
  constexpr KeyFormat kUsual;
  return {fields.get("kv_heads", kUsual.kv_heads), fields.get("latent", kUsual.latent),
          fields.get("rope", kUsual.rope), fields.get("page", kUsual.page), fields.get("cache", kUsual.kind)};
}

void write_format(const KeyFormat& keys, Fields& fields) {
  constexpr KeyFormat kUsual;
  fields.set_unless("cache", keys.kind, kUsual.kind);
  fields.set_unless("kv_heads", keys.kv_heads, kUsual.kv_heads);
  fields.set_unless("latent", keys.latent, kUsual.latent);
  fields.set_unless("rope", keys.rope, kUsual.rope);
  fields.set_unless("page", keys.page, kUsual.page);
}

DType usual_output(DType dtype) { return dtype == DType::e4m3 ? DType::bf16 : dtype; }

std::shared_ptr<const Problem> read(const Fields& fields) {
  const DType dtype = fields.get("dtype", DType::bf16);
  MlaProblem problem{.batch = fields.get("batch", 0),
                     .length = fields.get("length", 0),
                     .queries = fields.get("queries", 1),
                     .heads = fields.get("heads", 0),
                     .keys = read_format(fields),
                     .splits = fields.get("splits", 0),
                     .max_sms = fields.get("max_sms", 0),
                     .dtype = dtype,
                     .out = fields.get("out", usual_output(dtype)),
                     .access = fields.get("access", Access::nested),
                     .engine = fields.get("engine", Engine::automatic),
                     .causal = fields.get("causal", true),
                     .sparse = fields.get("sparse", false),
                     .batch_invariant = fields.get("batch_invariant", false),
                     .dependent_launch = fields.get("dependent_launch", true),
                     .varied = fields.get("varied", false)};
  problem.config.pin(fields.text("config"));
  problem.check_and_normalize();
  return make_problem(problem);
}

std::shared_ptr<const Problem> read_append(const Fields& fields) {
  const AppendProblem problem{.tokens = fields.get("tokens", 0),
                              .keys = read_format(fields),
                              .launch = LaunchChoices::of(fields),
                              .dtype = fields.get("dtype", DType::bf16)};
  problem.check();
  return std::make_shared<SingleKernelProblem<AppendPlan>>(problem);
}

bool needs_every_value(const Fields& /*fields*/, std::string_view size) {
  return size == "queries" || size == "heads";
}

std::vector<std::string_view> token_dependent_flags(const Fields& /*fields*/) { return {}; }

}  // namespace

constexpr JsonForm kJsonForm = {.name = "mla_decode",
                                .keys = kKeys,
                                .tokens = "batch",
                                .read = read,
                                .needs_every_value = needs_every_value,
                                .token_dependent_flags = token_dependent_flags};

constexpr JsonForm kAppendJsonForm = {.name = "mla_append",
                                      .keys = kAppendKeys,
                                      .tokens = "tokens",
                                      .read = read_append,
                                      .needs_every_value = needs_every_value,
                                      .token_dependent_flags = token_dependent_flags};

std::string MlaProblem::to_json() const {
  Fields fields(kJsonForm);
  fields.set("batch", batch);
  fields.set("queries", queries);
  fields.set("heads", heads);
  fields.set("length", length);
  fields.set_unless("varied", varied, false);
  fields.set("dtype", dtype);
  fields.set_unless("out", out, usual_output(dtype));
  write_format(keys, fields);
  fields.set_unless("sparse", sparse, false);
  fields.set_unless("causal", causal, true);
  fields.set_unless("splits", splits, 0);
  fields.set_unless("access", access, keys.can_be_aligned() ? Access::nested : Access::strided);
  fields.set_unless("engine", engine, Engine::automatic);
  fields.set_unless("max_sms", max_sms, 0);
  fields.set_unless("batch_invariant", batch_invariant, false);
  fields.set_unless("dependent_launch", dependent_launch, true);
  if (config.is_pinned()) fields.set_text("config", config.text());
  return fields.to_json();
}

std::string AppendProblem::to_json() const {
  Fields fields(kAppendJsonForm);
  fields.set("tokens", tokens);
  fields.set("dtype", dtype);
  write_format(keys, fields);
  launch.write_to(fields);
  return fields.to_json();
}

}  // namespace jitgemm::ops::mla
