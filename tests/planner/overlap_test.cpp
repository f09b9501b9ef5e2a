// The overlap solver against a list of every byte.
#include <set>

#include "ops/views.hpp"
#include "planner/fixture.hpp"

namespace jitgemm::testing {
namespace {

constexpr int kCases = 4000;

Input random_view(Dice& dice) {
  Input view{.dtype = dice.one_of({DType::i8, DType::f16, DType::f32})};
  view.data = address(0, dice.between(-20, 20) * static_cast<std::int64_t>(size_of(view.dtype)));
  for (int axes = dice.between(1, 4); axes > 0; --axes) {
    view.shape.push_back(dice.one_in(40) ? 0 : dice.between(1, 4));
    view.strides.push_back(dice.between(-12, 24));
  }
  return view;
}

std::multiset<std::intptr_t> bytes_of(const Input& view) {
  const auto size = static_cast<std::intptr_t>(size_of(view.dtype));
  std::multiset<std::intptr_t> bytes;
  for (std::intptr_t byte = 0; byte < size; ++byte)
    bytes.insert(reinterpret_cast<std::intptr_t>(view.data) + byte);
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    for (const std::intptr_t byte : std::exchange(bytes, {})) {
      for (std::int64_t i = 0; i < view.shape[axis]; ++i) bytes.insert(byte + i * view.strides[axis] * size);
    }
  }
  return bytes;
}

bool is_refused(const std::function<void()>& check) {
  try {
    check();
    return false;
  } catch (const Error&) {
    return true;
  }
}

TEST(Overlap, OfAViewWithItselfIsFoundExactly) {
  int overlaps = 0;
  for (int seed = 0; seed < kCases; ++seed) {
    Dice dice(seed);
    const Input view = random_view(dice);
    const auto bytes = bytes_of(view);
    const bool expected = std::ranges::adjacent_find(bytes) != bytes.end();
    ASSERT_EQ(is_refused([&] { ops::refuse_self_overlap({"out", view, 1}); }), expected) << "seed " << seed;
    overlaps += int{expected};
  }
  EXPECT_NEAR(overlaps, kCases * 0.5, kCases * 0.4) << "one of the answers is hardly tested";
}

TEST(Overlap, OfTwoViewsIsFoundExactly) {
  int overlaps = 0;
  for (int seed = 0; seed < kCases; ++seed) {
    Dice dice(seed);
    const Input out = random_view(dice);
    const Input in = random_view(dice);
    const auto written = bytes_of(out);
    const bool expected =
        std::ranges::any_of(bytes_of(in), [&](auto byte) { return written.contains(byte); });
    ASSERT_EQ(is_refused([&] {
                ops::refuse_overlap({"out", out, 1}, {"in", in, 1});
              }),
              expected)
        << "seed " << seed;
    overlaps += int{expected};
  }
  EXPECT_NEAR(overlaps, kCases * 0.5, kCases * 0.4) << "one of the answers is hardly tested";
}

TEST(Overlap, OfSlicesOfALargeBufferIsNeverTooHardToTell) {
  // [token, head, 2 x 128], of which one view has the heads outermost and the other is flat or takes every
  // other token.
  constexpr std::int64_t kTokens = 4'000'000;
  const Input out{address(0, 256), DType::f16, {32, kTokens, 128}, {256, 8192, 1}};
  for (const Input& in : {Input{address(0), DType::f16, {kTokens * 32, 128}, {256, 1}},
                          Input{address(0), DType::f16, {kTokens / 2, 32, 128}, {16384, 256, 1}},
                          Input{address(0), DType::f32, {kTokens, 32, 64}, {4096, 128, 1}}}) {
    EXPECT_NO_THROW(ops::refuse_overlap({"out", out, 1}, {"in", in, 1}));
  }
}

}  // namespace
}  // namespace jitgemm::testing
