// jitgemm prewarm: compiles the kernels of problems, files or a model ahead of time.
#include <algorithm>
#include <cstdio>
#include <set>

#include <nlohmann/json.hpp>

#include <jitgemm/prewarm.hpp>

#include "base/error.hpp"
#include "cuda/version.hpp"
#include "model.hpp"
#include "problem_arguments.hpp"

namespace jitgemm::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kDefaultMaxTokens = 16384;

std::vector<ProblemSet> sets_of_model(const Arguments& arguments, const std::string& path) {
  if (has_problems(arguments)) refuse("--model takes the place of problems and files; give one or the other");
  const Serving usual;
  const Serving serving = {.tensor_parallel = arguments.integer("--tp").value_or(1),
                           .expert_parallel = arguments.integer("--ep").value_or(1),
                           .max_tokens = arguments.integer("--max-tokens").value_or(kDefaultMaxTokens),
                           .weight_scale = arguments.text("--weight-scale").value_or(usual.weight_scale),
                           .kv_cache = arguments.text("--kv-cache").value_or(usual.kv_cache),
                           .page_size = arguments.integer("--page-size").value_or(usual.page_size),
                           .max_queries = arguments.integer("--max-queries").value_or(usual.max_queries)};
  ModelProblems model = problems_of(ModelConfig(path), serving);
  for (const std::string& warning : model.warnings) fmt::print(stderr, "jitgemm: warning: {}\n", warning);
  return std::move(model.sets);
}

std::vector<ProblemSet> sets_of(const Arguments& arguments) {
  if (const auto path = arguments.text("--model")) return sets_of_model(arguments, *path);
  for (const char* flag : {"--tp", "--ep", "--weight-scale", "--kv-cache", "--page-size", "--max-queries"}) {
    if (arguments.has(flag)) refuse("{} says how a model is served, so it needs --model", flag);
  }
  const std::optional<int> max_tokens = arguments.integer("--max-tokens");
  std::vector<ProblemSet> sets;
  std::set<std::string> seen;  // A record has a line for each M, and those all widen to the same sets.
  for (const Suite& suite : suites(arguments)) {
    for (const ProblemSet& entry : suite.entries) {
      for (const ProblemSet& set : max_tokens ? entry.widened(*max_tokens) : std::vector{entry}) {
        if (seen.insert(set.to_json()).second) sets.push_back(set);
      }
    }
  }
  return sets;
}

/// Kernels that share a cause, such as a full disk, share one statement of it.
void print_failures(const std::vector<PrewarmFailure>& failures, const char* verdict) {
  for (auto failure = failures.begin(); failure != failures.end(); ++failure) {
    fmt::print(stderr, "{}: {} for {}\n", verdict, failure->kernel.empty() ? "no kernel" : failure->kernel,
               failure->problems);
    if (failure + 1 == failures.end() || failure[1].message != failure->message) {
      fmt::print(stderr, "jitgemm: {}\n", failure->message);
    }
  }
}

void print_summary(const Target& target, const PrewarmReport& report) {
  fmt::print("{}: {} problems, {} kernels: {} compiled, {} cached, {} failed, {} missing\n",
             target.to_string(), report.problems, report.kernels, report.compiled, report.cached,
             report.failed.size(), report.missing.size());
  if (report.driver_version == 0) return;
  fmt::print("They need a driver for CUDA {} or later, and at most {} bytes of workspace.\n",
             cuda::version_text(report.driver_version), report.workspace_bytes);
}

Json counts_of(const PrewarmReport& report) {
  return {{"problems", report.problems},
          {"kernels", report.kernels},
          {"compiled", report.compiled},
          {"cached", report.cached},
          {"failed", report.failed.size()},
          {"missing", report.missing.size()},
          {"workspace_bytes", report.workspace_bytes},
          {"driver", report.driver_version == 0 ? Json() : Json(cuda::version_text(report.driver_version))}};
}

Json json_of(const Target& target, const PrewarmReport& report) {
  Json json = {{"target", target.to_string()}};
  json.update(counts_of(report));
  json["failures"] = Json::array();
  for (const auto* failures : {&report.failed, &report.missing}) {
    for (const auto& [kernel, problems, message] : *failures) {
      json["failures"].push_back(
          {{"kernel", kernel}, {"problems", Json::parse(problems)}, {"message", message}});
    }
  }
  return json;
}

void accumulate(PrewarmReport& total, const PrewarmReport& report) {
  total.problems = report.problems;
  total.kernels += report.kernels;
  total.compiled += report.compiled;
  total.cached += report.cached;
  total.failed.insert(total.failed.end(), report.failed.begin(), report.failed.end());
  total.missing.insert(total.missing.end(), report.missing.begin(), report.missing.end());
  total.workspace_bytes = std::max(total.workspace_bytes, report.workspace_bytes);
  total.driver_version = std::max(total.driver_version, report.driver_version);
}

int run(const Arguments& arguments) {
  if (arguments.has("--list") && arguments.has("--check")) refuse("give --list or --check, but not both");
  PrewarmOptions options = {.jobs = arguments.integer("--jobs").value_or(0),
                            .check_only = arguments.has("--check")};
  const std::vector<ProblemSet> sets = sets_of(arguments);
  const bool json = arguments.has("--json");
  if (arguments.has("--list")) {
    for (const ProblemSet& set : sets) {
      const bool first = &set == &sets.front();
      const bool last = &set == &sets.back();
      fmt::print("{}{}{}\n", json ? (first ? "[" : " ") : "", set.to_json(), json ? (last ? "]" : ",") : "");
    }
    return kDone;
  }

  if (!options.check_only) {
    options.progress = [](std::size_t done, std::size_t total, const std::string& kernel) {
      fmt::print(stderr, "[{}/{}] {}\n", done, total, kernel);
    };
  }
  PrewarmReport total;
  Json by_target = Json::array();
  for (const Target& target : targets(arguments)) {
    const PrewarmReport report = prewarm(sets, target, options);
    print_failures(report.failed, "failed");
    print_failures(report.missing, "missing");
    if (!json) print_summary(target, report);
    by_target.push_back(json_of(target, report));
    accumulate(total, report);
  }
  if (json) {
    Json whole = counts_of(total);
    whole["targets"] = by_target;
    fmt::print("{}\n", whole.dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  return total.failed.empty() && total.missing.empty() ? kDone : kFailed;
}

}  // namespace

Command prewarm_command() {
  return {
      .name = "prewarm",
      .help = "Compile the kernels of problems or of a model into the cache",
      .flags = with_problem_flags({
          {.name = "--model", .help = "A Hugging Face config.json, in place of problems", .value = "FILE"},
          {.name = "--tp", .help = "The model's tensor parallelism (default 1)", .value = "N"},
          {.name = "--ep", .help = "The model's expert parallelism (default 1)", .value = "N"},
          {.name = "--weight-scale",
           .help = "The type of a quantised model's weight scales (default f32)",
           .value = "TYPE",
           .choices = {"f32", "bf16", "f16", "e8m0"}},
          {.name = "--kv-cache",
           .help = "The format of latent attention's cache (default plain: the model's type)",
           .value = "FORMAT",
           .choices = {"plain", "e4m3", "packed"}},
          {.name = "--page-size", .help = "The keys in a page of that cache (default 64)", .value = "N"},
          {.name = "--max-queries",
           .help = "The most tokens that a sequence decodes in one step (default 1)",
           .value = "N"},
          {.name = "--max-tokens",
           .help = "Cover every M from 1 to N (default: 16384 for a model, else M as given)",
           .value = "N"},
          target_flag(/*repeats=*/true),
          {.name = "--jobs", .help = "Compiles at once (default: one for each CPU)", .value = "N"},
          {.name = "--check", .help = "Compile nothing, and exit with 1 if a kernel is missing"},
          {.name = "--list", .help = "Compile nothing, and print the problems as a problem file"},
          {.name = "--json", .help = "Print one JSON object, or with --list one array"},
      }),
      .run = run};
}

}  // namespace jitgemm::cli
