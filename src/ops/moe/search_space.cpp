#include "ops/moe/search_space.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ops/gemm/menu.hpp"
#include "ops/gemm/source.hpp"
#include "params/moe.cuh"

namespace jitgemm::ops::moe {
namespace {

using gemm::Design, gemm::GemmProblem;

/// With more, the few microseconds of a sort no longer show beside the weights that are read twice without
/// it.
constexpr std::int32_t kMostDecodeTokens = 16;
constexpr auto kAnyTokens = static_cast<std::int32_t>(kMaxSize);

std::vector<gemm::Config> configs_of(const std::vector<Design>& designs) {
  std::vector<gemm::Config> configs(designs.size());
  std::ranges::transform(designs, configs.begin(), &Design::config);
  return configs;
}

bool can_sort(const MoeProblem& problem, const Hardware& hardware) {
  return kernels::SortShared::bytes(problem.experts) <= hardware.shared_bytes_per_block(1);
}

/// Fills in the space's configs, and returns the rule that leaves it without any, or null.
const char* fill(PathSpace& space, const MoeProblem& problem, const Hardware& hardware,
                 const Config& pinned) {
  if (space.path == Path::sorted && !can_sort(problem, hardware))
    return "the sort's counts for so many experts do not fit in shared memory";
  for (const std::size_t index : {kFirst, kSecond}) {
    const GemmProblem product = product_of(problem, space.path, index);
    std::vector<gemm::Config>& configs = space.configs.at(index);
    if (pinned.products) {
      const Design design(product, hardware, pinned.products->at(index));
      if (const char* rule = design.why_illegal(product, hardware)) return rule;
      configs = {design.config};
    } else {
      configs = configs_of(gemm::search_space(gemm::family_of(product), hardware));
      if (configs.empty()) return gemm::why_nothing_fits(product, hardware);
    }
  }
  return nullptr;
}

/// Numbers of tokens that stand for all. Sorted ones come in finer steps, since tiles must fit their groups.
std::vector<std::int32_t> sample_tokens(Path path) {
  if (path == Path::decode) return {1, 2, 4, 8};
  constexpr std::int32_t kLargest = 16384;
  std::vector<std::int32_t> samples;
  for (std::int32_t tokens = 4; tokens <= kLargest; tokens *= 2)
    samples.insert(samples.end(), {tokens * 3 / 4, tokens});
  return samples;
}

}  // namespace

std::vector<PathSpace> search_space(const MoeProblem& problem, const Hardware& hardware,
                                    const Target& target) {
  if (const std::string_view text = problem.config.text(); !text.empty()) {
    const Config pinned = Config::parse(text);
    PathSpace space{pinned.path, kAnyTokens, {}};
    if (const char* rule = fill(space, problem, hardware, pinned))
      refuse(R"(the config "{}" cannot serve this problem on {}: {})", text, target.to_string(), rule);
    return {space};
  }

  const bool sorts = can_sort(problem, hardware);
  PathSpace main{sorts ? Path::sorted : Path::decode, kAnyTokens, {}};
  if (const char* rule = fill(main, problem, hardware, {}))
    fail(ErrorCode::unsupported, "no kernel can serve this layer on {}: {}", target.to_string(), rule);
  std::vector spaces{main};
  // A token's bits are the same on every config of one path, which is all that the products promise.
  if (PathSpace decode{Path::decode, kMostDecodeTokens, {}};
      sorts && !problem.batch_invariant && fill(decode, problem, hardware, {}) == nullptr)
    spaces.push_back(std::move(decode));
  return spaces;
}

void narrow_to_menu(PathSpace& space, const MoeProblem& problem, const Hardware& hardware) {
  // With the helpers of both paths, a family stays within 32 kernels.
  const std::size_t most = space.path == Path::sorted ? 8 : 3;
  for (const std::size_t index : {kFirst, kSecond}) {
    std::vector<gemm::Config>& configs = space.configs.at(index);
    if (configs.size() == 1) continue;
    std::vector<GemmProblem> samples;
    MoeProblem sample = problem;
    for (const std::int32_t tokens : sample_tokens(space.path)) {
      sample.tokens = std::min(tokens, kAnyTokens / problem.topk);
      samples.push_back(product_of(sample, space.path, index));
    }
    std::vector<Design> designs;
    designs.reserve(configs.size());
    for (const gemm::Config& config : configs) designs.emplace_back(samples.front(), hardware, config);
    configs = configs_of(gemm::select_menu(samples, hardware, designs, most));
  }
}

}  // namespace jitgemm::ops::moe
