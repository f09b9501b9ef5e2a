#include "jit/ptxas_report.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

namespace jitgemm::jit {
namespace {

/// The sum of the numbers that stand just before each occurrence of `unit`.
int sum_before(std::string_view log, std::string_view unit) {
  int sum = 0;
  for (std::size_t end = log.find(unit); end != std::string_view::npos; end = log.find(unit, end + 1)) {
    const std::size_t start = log.substr(0, end).find_last_not_of("0123456789") + 1;
    int number = 0;
    std::from_chars(log.data() + start, log.data() + end, number);
    sum += std::min(number, std::numeric_limits<int>::max() - sum);
  }
  return sum;
}

}  // namespace

PtxasReport parse_ptxas_report(std::string_view log) {
  // The lines read:
  //     24 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads
  //     ptxas info    : Used 168 registers, used 2 barriers, 24 bytes cumulative stack size
  PtxasReport report;
  constexpr std::string_view kUsed = ": Used ";
  if (const std::size_t used = log.rfind(kUsed); used != std::string_view::npos) {
    std::from_chars(log.data() + used + kUsed.size(), log.data() + log.size(), report.registers);
  }
  report.stack_bytes = sum_before(log, " bytes stack frame");
  report.spill_bytes = sum_before(log, " bytes spill ");
  return report;
}

}  // namespace jitgemm::jit
