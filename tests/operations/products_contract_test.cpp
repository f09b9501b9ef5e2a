// What products with scales, groups or two branches promise beside their values.
#include "operations/contract.hpp"
#include "support/product_case.hpp"

namespace jitgemm::testing {
namespace {

using ProductCapture = WithColdCache;

TEST_F(ProductCapture, TakesAFirstCallWithAColdCacheAndThenWithOneOnDisk) {
  const ProductCase grouped{.m = 69, .batch = 2, .groups = GroupsCase{Grouping::offsets, {9, 69}}};
  for (const ProductCase& spec : {ProductCase{.dual = DualCase{}}, block_scaled({}), grouped})
    expect_first_calls_to_replay<ProductTrial>(spec, Data::normal);
}

}  // namespace
}  // namespace jitgemm::testing
