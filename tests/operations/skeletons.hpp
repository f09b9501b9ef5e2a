#pragma once

#include "operations/fixtures.hpp"
#include "support/product_case.hpp"

namespace jitgemm::testing {

/// For tests that run once on the Hopper skeleton and once on the portable one.
class OnEachSkeleton : public ::testing::TestWithParam<Engine> {
 protected:
  void SetUp() override {
    if (GetParam() == Engine::wgmma && backend_target().capability() != 90) GTEST_SKIP() << "needs sm_90a";
  }

  static ProductCase here(ProductCase spec) {
    // Before sm_80 the tensor cores lack some types, and every engine is a portable one.
    if (backend_target().capability() >= 80) spec.options.engine = GetParam();
    return spec;
  }

  static ::testing::AssertionResult is_right_here(const ProductCase& spec) { return is_right(here(spec)); }
};

inline const auto kSkeletons = ::testing::Values(Engine::wgmma, Engine::mma);

inline const char* name_from_skeleton(const ::testing::TestParamInfo<Engine>& info) {
  return info.param == Engine::wgmma ? "hopper" : "portable";
}

/// sm_75 has too little shared memory.
inline bool can_quantize_dual_products() { return backend_target().capability() != 75; }

/// One id for each row, from runs of {id, rows}.
inline std::vector<int> ids_from(std::initializer_list<std::pair<int, int>> runs) {
  std::vector<int> ids;
  for (const auto& [id, rows] : runs) ids.insert(ids.end(), rows, id);
  return ids;
}

}  // namespace jitgemm::testing
