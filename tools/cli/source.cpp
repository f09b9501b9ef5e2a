// jitgemm source: a problem's kernels as text.
#include <fmt/core.h>

#include <jitgemm/plan.hpp>

#include "problem_arguments.hpp"

namespace jitgemm::cli {
namespace {

int run(const Arguments& arguments) {
  const Problem problem = single_problem(arguments);
  for (const Kernel& kernel : plan(problem, targets(arguments).front()).kernels()) {
    fmt::print("{}", kernel.source());
  }
  return kDone;
}

}  // namespace

Command source_command() {
  return {.name = "source",
          .help = "Print the kernel that a problem gets",
          .flags = with_problem_flags({target_flag()}),
          .run = run};
}

}  // namespace jitgemm::cli
