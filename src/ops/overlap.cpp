// Whether strided views share memory. Both questions come down to one: can a sum of multiples of the strides,
// each multiple within its bounds, land in a given interval?
#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/views.hpp"

namespace jitgemm::ops {
namespace {

enum class Answer : std::uint8_t { no, yes, too_hard };

class BoundedSum {
 public:
  /// Adds the term `stride * x` for first <= x <= last.
  void add(std::int64_t stride, std::int64_t first, std::int64_t last) {
    constant_ += stride * (stride < 0 ? last : first);
    if (stride == 0 || first == last) return;
    const std::int64_t step = std::abs(stride);
    auto* const end = terms_.begin() + count_;
    auto* const place =
        std::find_if(terms_.begin(), end, [&](const Term& term) { return term.step <= step; });
    std::move_backward(place, end, end + 1);
    *place = {step, last - first};
    ++count_;
  }

  Answer can_reach(std::int64_t low, std::int64_t high) {
    merge_terms();
    for (std::size_t i = count_; i-- > 0;) {
      reach_[i] = reach_[i + 1] + terms_[i].step * terms_[i].most;
      common_step_[i] = std::gcd(common_step_[i + 1], terms_[i].step);
    }
    return search(0, low - constant_, high - constant_);
  }

 private:
  struct Term {
    std::int64_t step, most;
  };
  static constexpr std::size_t kMaxTerms = 2 * Dims::kMaxAxes;

  /// A term that fills the gaps between the multiples of a larger one takes that one in. Without this, two
  /// slices of one buffer that group its rows differently would be compared row by row.
  void merge_terms() {
    for (std::size_t small = count_; small-- > 0;) {
      Term& term = terms_[small];
      for (std::size_t large = small; large-- > 0 && term.most > 0;) {
        const auto [ratio, rest] = std::div(terms_[large].step, term.step);
        if (rest == 0 && term.most >= ratio - 1) term.most += ratio * std::exchange(terms_[large].most, 0);
      }
    }
    const auto is_spent = [](const Term& term) { return term.most == 0; };
    count_ = std::remove_if(terms_.begin(), terms_.begin() + count_, is_spent) - terms_.begin();
  }

  // Largest step first. Where axes nest, as in any slice or permutation, that leaves one or two choices a
  // term.
  Answer search(std::size_t index, std::int64_t low, std::int64_t high) {  // NOLINT(misc-no-recursion)
    low = std::max<std::int64_t>(low, 0);
    high = std::min(high, reach_[index]);
    if (low > high) return Answer::no;
    if (index == count_) return Answer::yes;
    if (round_up(low, common_step_[index]) > high) return Answer::no;

    const auto [step, most] = terms_[index];
    const std::int64_t first = ceil_div(std::max<std::int64_t>(low - reach_[index + 1], 0), step);
    for (std::int64_t x = first; x <= std::min(most, high / step); ++x) {
      if (--budget_ < 0) return Answer::too_hard;
      const Answer answer = search(index + 1, low - x * step, high - x * step);
      if (answer != Answer::no) return answer;
    }
    return Answer::no;
  }

  std::array<Term, kMaxTerms> terms_{};
  std::array<std::int64_t, kMaxTerms + 1> reach_{};        // The most that terms i and later add up to.
  std::array<std::int64_t, kMaxTerms + 1> common_step_{};  // What every sum of them is a multiple of.
  std::size_t count_ = 0;
  std::int64_t constant_ = 0;
  std::int64_t budget_ = 1'000'000;  // The question is NP-hard, so the search must be able to give up.
};

/// The usual case: each axis steps over everything that the later ones reach.
bool axes_nest_in_order(const CheckedView& view) {
  std::int64_t reach = 0;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.size(axis) == 1) continue;
    if (view.stride(axis) <= reach) return false;
    reach += view.stride(axis) * (view.size(axis) - 1);
  }
  return true;
}

const char* verb(Answer answer) { return answer == Answer::yes ? "overlaps" : "is too tangled to tell from"; }

}  // namespace

void refuse_self_overlap(const CheckedView& output) {
  if (output.is_empty() || axes_nest_in_order(output)) return;
  // Two indices that meet have a first axis on which they differ.
  for (std::size_t first = 0; first < output.shape.size(); ++first) {
    if (output.shape[first] == 1) continue;
    BoundedSum difference;
    for (std::size_t axis = first; axis < output.shape.size(); ++axis) {
      const std::int64_t last = output.shape[axis] - 1;
      difference.add(output.strides[axis], axis == first ? 1 : -last, last);
    }
    if (const Answer answer = difference.can_reach(0, 0); answer != Answer::no) {
      refuse("{} with shape {} and strides {} {} itself; each element of an output needs a place of its own",
             output.name, to_string(output.shape), to_string(output.strides), verb(answer));
    }
  }
}

bool same_elements(const CheckedView& a, const CheckedView& b) {
  if (a.data != b.data || a.dtype != b.dtype) return false;
  for (std::size_t axis = 0; axis < Dims::kMaxAxes; ++axis) {
    if (a.size(axis) != b.size(axis) || (a.size(axis) > 1 && a.stride(axis) != b.stride(axis))) return false;
  }
  return true;
}

void refuse_overlap(const CheckedView& output, const CheckedView& input) {
  if (output.end <= input.begin || input.end <= output.begin) return;
  BoundedSum difference;  // The address of an element of the output, less that of one of the input.
  difference.add(static_cast<const char*>(output.data) - static_cast<const char*>(input.data), 1, 1);
  for (const CheckedView* view : {&output, &input}) {
    const std::int64_t bytes = view == &output ? view->element_bytes : -view->element_bytes;
    for (std::size_t axis = 0; axis < view->shape.size(); ++axis) {
      if (view->shape[axis] > 1) difference.add(view->strides[axis] * bytes, 0, view->shape[axis] - 1);
    }
  }
  const Answer answer = difference.can_reach(1 - output.element_bytes, input.element_bytes - 1);
  if (answer != Answer::no) {
    refuse("{} (at {}, shape {}) {} {} (at {}, shape {}); write the result to memory of its own", output.name,
           output.data, to_string(output.shape), verb(answer), input.name, input.data,
           to_string(input.shape));
  }
}

}  // namespace jitgemm::ops
