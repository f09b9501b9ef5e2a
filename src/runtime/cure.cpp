#include "runtime/cure.hpp"

#include "ops/json/reader.hpp"

namespace jitgemm::runtime {

std::string prewarm_command(const ops::Problem& problem, const Target& target, const std::string& config) {
  // The command may run where there is no tuning table, so it names any choice but the cost model's.
  const bool is_usual = problem.menu(target)->choose(problem)->config() == config;
  const ops::ProblemSet set =
      ops::read_problem_set(is_usual ? problem.to_json() : problem.pinned(config)->to_json());
  return "jitgemm prewarm " + set.fields().to_arguments() + " --target " + target.to_string();
}

}  // namespace jitgemm::runtime
