// jitgemm explain: which kernel a problem gets, why, and what it takes.
#include <cstdio>
#include <optional>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <jitgemm/plan.hpp>

#include "problem_arguments.hpp"

namespace jitgemm::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kDefaultRunnersUp = 5;

/// Nothing where no compiler can be had: the choice is worth explaining all the same.
std::optional<Resources> resources_of(const Kernel& kernel) {
  try {
    return kernel.resources();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable && error.code() != ErrorCode::cache_miss) throw;
    fmt::print(stderr, "jitgemm: the kernel's resources are unknown: {}\n", error.what());
    return std::nullopt;
  }
}

std::vector<Plan> runners_up(const Plan& chosen, std::size_t count) {
  std::vector<Plan> others;
  if (chosen.kernels().empty()) return others;
  for (const Plan& other : candidates(chosen.problem(), chosen.target(), count + 1)) {
    if (other.config() != chosen.config() && others.size() < count) others.push_back(other);
  }
  return others;
}

void print_json(const Plan& chosen, const std::vector<Plan>& others) {
  Json report = {{"problem", Json::parse(chosen.problem().to_json())},
                 {"target", chosen.target().to_string()},
                 {"config", chosen.config()},
                 {"predicted_us", chosen.predicted_microseconds()},
                 {"workspace_bytes", chosen.workspace_bytes()},
                 {"description", chosen.describe()},
                 {"kernels", Json::array()},
                 {"runners_up", Json::array()}};
  for (const Kernel& kernel : chosen.kernels()) {
    Json entry = {{"name", kernel.name()}};
    if (const std::optional<Resources> used = resources_of(kernel)) {
      entry.update({{"threads", used->threads},
                    {"registers", used->registers},
                    {"shared_bytes", used->shared_bytes},
                    {"stack_bytes", used->stack_bytes},
                    {"spill_bytes", used->spill_bytes}});
    }
    report["kernels"].push_back(entry);
  }
  for (const Plan& other : others) {
    report["runners_up"].push_back(
        {{"config", other.config()}, {"predicted_us", other.predicted_microseconds()}});
  }
  fmt::print("{}\n", report.dump());
}

void print_text(const Plan& chosen, const std::vector<Plan>& others) {
  const std::string description = chosen.describe();
  fmt::print("{} on {}\n\n{}{}", chosen.problem().to_json(), chosen.target().to_string(), description,
             description.ends_with('\n') ? "" : "\n");
  for (const Kernel& kernel : chosen.kernels()) {
    fmt::print("\n{}\n", kernel.name());
    if (const std::optional<Resources> used = resources_of(kernel)) {
      fmt::print("  {} threads, {} registers, {} bytes of shared memory, {} of stack, {} spilled\n",
                 used->threads, used->registers, used->shared_bytes, used->stack_bytes, used->spill_bytes);
    }
  }
  if (chosen.kernels().empty()) return;
  fmt::print("\nPredicted times (--config pins any of these):\n");
  fmt::print("  {:>10.2f} us  {}  chosen\n", chosen.predicted_microseconds(), chosen.config());
  for (const Plan& other : others)
    fmt::print("  {:>10.2f} us  {}\n", other.predicted_microseconds(), other.config());
}

int run(const Arguments& arguments) {
  const Problem problem = single_problem(arguments);
  const int count = arguments.integer("--candidates", 0).value_or(kDefaultRunnersUp);
  const Plan chosen = plan(problem, targets(arguments).front());
  (arguments.has("--json") ? print_json : print_text)(chosen, runners_up(chosen, count));
  return kDone;
}

}  // namespace

Command explain_command() {
  return {.name = "explain",
          .help = "Show which kernel a problem gets, why, and what it takes",
          .flags = with_problem_flags(
              {target_flag(),
               {.name = "--candidates", .help = "How many runners-up to list (default 5)", .value = "N"},
               {.name = "--json", .help = "Print one JSON object"}}),
          .run = run};
}

}  // namespace jitgemm::cli
