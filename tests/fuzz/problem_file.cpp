// Any text is either refused with an Error, or gives sets and problems that read back from their own JSON.
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include <jitgemm/error.hpp>

#include "ops/json/reader.hpp"

namespace {

using namespace jitgemm;

void check(const ops::ProblemSet& set) {
  const std::string json = set.to_json();
  if (ops::read_problem_set(json).to_json() != json) std::abort();

  const std::string largest = set.largest()->to_json();
  const ops::ProblemSet single = ops::read_problem_set(largest);
  if (single.largest()->to_json() != largest || set.count(ops::ProblemSet::Walk::every_family) == 0)
    std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::vector<ops::ProblemSet> sets;
  try {
    sets = ops::read_problem_sets({reinterpret_cast<const char*>(data), size}, "input");
  } catch (const Error&) {
    return 0;
  }
  for (const ops::ProblemSet& set : sets) {
    check(set);
    for (const ops::ProblemSet& wide : set.widened(100)) check(wide);
  }
  return 0;
}
