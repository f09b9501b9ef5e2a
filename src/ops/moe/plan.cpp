#include "ops/moe/plan.hpp"

#include <algorithm>
#include <iterator>

namespace jitgemm::ops::moe {
namespace {

/// From the end of one kernel to the end of a small one that waits for it.
constexpr double kLaunchUs = 1.5;
/// What the sort's barriers and trips to memory add, and what counting takes for each slot.
constexpr double kSortUs = 1.5, kSortUsPerSlot = 1.5e-4;

/// What a helper reads and writes in device memory.
double bytes_moved(const MoeProblem& problem, Helper helper) {
  constexpr double kWide = 2, kQuantized = 1;
  const double tokens = problem.tokens;
  const double slots = problem.slots();
  const auto result_bytes = static_cast<double>(size_of(result_type(problem, kSecond)));
  switch (helper) {
    case Helper::prepare:
      return tokens * problem.hidden *
             ((problem.quantizes_x_in_blocks() ? kWide + kQuantized : 0) +
              (problem.combine != Combine::ordered ? result_bytes : 0));
    case Helper::x_quantizer:
      return (tokens * kWide + (smooths_tokens(problem) ? slots : tokens) * kQuantized) * problem.hidden;
    case Helper::y_quantizer: return slots * problem.inter * (kWide + kQuantized);
    case Helper::combine: break;
  }
  return tokens * problem.hidden * (combined_terms(problem) * result_bytes + kWide);
}

}  // namespace

MoePlan::MoePlan(const MoeProblem& problem, const Hardware& hardware, Path path,
                 PerProduct<gemm::GemmPlan> products)
    : problem_(problem),
      hardware_(hardware),
      path_(path),
      products_(std::move(products)),
      workspace_(problem, path,
                 {products_[kFirst].scratch_size().workspace_bytes,
                  products_[kSecond].scratch_size().workspace_bytes}) {
  const auto add_helper = [&](Helper helper) {
    if (std::optional<KernelSpec> spec = kernel_of(problem, hardware, path, helper)) {
      helper_kernels_.at(static_cast<std::size_t>(helper)) = kernels_.size();
      kernels_.push_back(std::move(*spec));
    }
  };
  const auto add_product = [&](std::size_t product) {
    first_product_kernels_.at(product) = kernels_.size();
    std::ranges::move(products_.at(product).kernels(), std::back_inserter(kernels_));
  };
  add_helper(Helper::prepare);
  add_helper(Helper::x_quantizer);
  add_product(kFirst);
  add_helper(Helper::y_quantizer);
  add_product(kSecond);
  add_helper(Helper::combine);
}

std::string MoePlan::config() const {
  return Config{
      path_, PerProduct<gemm::Config>{products_[kFirst].design().config, products_[kSecond].design().config}}
      .to_string();
}

double MoePlan::microseconds_of(Helper helper) const {
  if (!kernel_index(helper)) return 0;
  const bool sorts = helper == Helper::prepare && path_ == Path::sorted;
  return kLaunchUs + std::max(bytes_moved(problem_, helper) / hardware_.memory_bytes_per_us,
                              sorts ? kSortUs + kSortUsPerSlot * problem_.slots() : 0);
}

double MoePlan::predicted_microseconds() const {
  double total = products_[kFirst].predicted_microseconds() + products_[kSecond].predicted_microseconds();
  for (const Helper helper : kHelpers) total += microseconds_of(helper);
  return total;
}

ScratchSize MoePlan::scratch_size() const {
  return {workspace_.bytes,
          std::max(products_[kFirst].scratch_size().counters, products_[kSecond].scratch_size().counters)};
}

}  // namespace jitgemm::ops::moe
