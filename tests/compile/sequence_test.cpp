// That a schedule really orders the portable main loop, as read from the PTX. No GPU is needed.
#include <set>
#include <sstream>

#include <gtest/gtest.h>

#include <fmt/core.h>

#include <jitgemm/jitgemm.hpp>

#include "support/backend.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::testing {
namespace {

using namespace memory_operation;
using sandbox::HasSubstr, sandbox::Not;

/// Of the second product. A warp has four steps of 8 instructions, for each of which it reads left once and
/// right four times. Left takes 4 passes to load, and right 8.
constexpr const char* kConfig = "mma-32x64x1-s2-p2x1";

Plan plan_with(const char* gpu, const std::string& members, const std::string& config = kConfig) {
  static Runtime runtime(gpu_settings());
  return plan(Problem::parse(fmt::format(
                  R"({{"op": "fused_moe", "tokens": 64, "experts": 4, "topk": 2, "hidden": 256, "inter": 256,
                       "dtype": "f16", "config": "sorted/mma-64x64x1-s2-p4x1/{}", {}}})",
                  config, members)),
              Target::parse(gpu), &runtime);
}

/// A letter for each instruction of interest in the second product, from its first barrier on.
std::string trace_of(const Plan& plan) {
  constexpr std::array<std::pair<std::string_view, char>, 7> kLetters{{{"bar.sync", '|'},
                                                                       {"mma.sync", 'm'},
                                                                       {"ldmatrix", 'r'},
                                                                       {"cp.async.cg", 'c'},
                                                                       {"ld.global.v4", 'l'},
                                                                       {"st.shared.v4", 's'},
                                                                       {"st.global", 'o'}}};
  const std::vector<Kernel> kernels = plan.kernels();
  std::istringstream ptx(kernels.at(kernels.size() - 2).ptx());  // The combine comes last.
  std::string trace;
  for (std::string line; std::getline(ptx, line);) {
    for (const auto& [instruction, letter] : kLetters) {
      if (line.find(instruction) != std::string::npos) trace += letter;
    }
  }
  return trace.substr(trace.find('|'));
}

std::string among_multiplies(const std::string& trace) {
  return trace.substr(trace.find('m'), trace.rfind('m') - trace.find('m'));
}

TEST(Sequence, PutsEachOperationBesideItsInstructions) {
  // B's loads, A's loads, A's reads, and B's reads in two halves. The last step has nothing to read.
  const std::string masks = R"("sequence": [8, 0, 4, 1, 0, 2, 2, 0])";
  const std::string step = "ccmmcmrmmrrmrrmm";
  EXPECT_THAT(trace_of(plan_with("a100", masks)), HasSubstr("|rrrrr" + step + step + step + "ccmmcmmmmmm"));
  const std::string swapped = "cmmccmrrrrmmrmmm";
  EXPECT_THAT(trace_of(plan_with("a100", masks, std::string(kConfig) + "-swap")),
              HasSubstr("|rrrrr" + swapped + swapped + swapped + "cmmccmmmmmm"));
}

TEST(Sequence, ThatNamesNothingIsTheUsualOrder) {
  EXPECT_EQ(trace_of(plan_with("a100", R"("sequence": [0])")),
            trace_of(plan_with("a100", R"("interleave": "auto")")));
}

TEST(Sequence, MovesEachOfItsSevenOperations) {
  std::set traces{trace_of(plan_with("t4", R"("sequence": [0])"))};
  for (const auto& [bit, name] : {std::pair{kSharedLoadA, "shared loads of a"},
                                  {kSharedLoadB, "shared loads of b"},
                                  {kGlobalLoadA, "global loads of a"},
                                  {kGlobalLoadB, "global loads of b"},
                                  {kSharedStoreA, "shared stores of a"},
                                  {kSharedStoreB, "shared stores of b"},
                                  {kGlobalStoreOut, "output stores"}}) {
    const Plan plan = plan_with("t4", fmt::format(R"("sequence": [0, 0, {}])", bit));
    EXPECT_TRUE(traces.insert(trace_of(plan)).second) << name;
    EXPECT_THAT(plan.describe(), HasSubstr(fmt::format("0,0,{} places {}\n", bit, name)));
  }
}

TEST(Sequence, SaysWhatAKernelCannotMove) {
  EXPECT_THAT(plan_with("a100", R"("sequence": [20, 64], "interleave": "off")").describe(),
              HasSubstr("cannot move shared stores of a, output stores"));
}

TEST(Interleaving, DecidesWhatOfItsNeighboursATileOverlaps) {
  const Plan on = plan_with("a100", R"("interleave": "on")");
  EXPECT_THAT(among_multiplies(trace_of(on)), HasSubstr("o"));
  EXPECT_THAT(on.describe(), HasSubstr("output stores go out in the next tile's main loop"));

  // A tile's first stage is loaded only once all the warps have left the tile before.
  const Plan off = plan_with("a100", R"("interleave": "off")");
  EXPECT_THAT(among_multiplies(trace_of(off)), Not(HasSubstr("o")));
  EXPECT_THAT(trace_of(off), HasSubstr("|" + std::string(12, 'c') + "|"));
  EXPECT_THAT(off.describe(), HasSubstr("loads wait for the epilogue"));
}

}  // namespace
}  // namespace jitgemm::testing
