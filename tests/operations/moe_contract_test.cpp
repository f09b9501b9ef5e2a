// What fused_moe() promises beside its values, on the plans that it chooses by itself.
#include <deque>
#include <span>

#include "operations/moe_paths.hpp"

namespace jitgemm::testing {
namespace {

/// The same call on its last tokens only.
FusedMoe last_tokens(FusedMoe operation, std::int64_t count) {
  const auto cut = [&](auto& view) {
    const auto skipped =
        (view.shape[0] - count) * view.strides[0] * static_cast<std::int64_t>(size_of(view.dtype));
    view.data = const_cast<std::byte*>(static_cast<const std::byte*>(view.data)) + skipped;
    view.shape[0] = count;
  };
  for (Input* input : {&operation.x, &operation.ids, &operation.weights}) cut(*input);
  cut(operation.out);
  return operation;
}

TEST(MoeCall, WithNoTokensLaunchesNothing) {
  const MoeTrial trial({});
  FusedMoe empty = last_tokens(trial.operation(), 0);
  empty.x.data = empty.ids.data = empty.weights.data = empty.out.data = nullptr;
  Runtime runtime({.nvrtc = "/nonexistent", .driver = "/nonexistent"});
  fused_moe(empty, {}, {.runtime = &runtime});
  const Plan planned = plan(problem(empty), Target::parse("h100"), &runtime);
  EXPECT_TRUE(planned.kernels().empty());
  EXPECT_EQ(planned.workspace_bytes(), 0U);
}

TEST(MoeCall, SortsManyTokensAmongManyExperts) {
  EXPECT_TRUE(
      is_right({.tokens = on_emulator() ? 700 : 9000, .experts = 300, .topk = 7, .hidden = 16, .inter = 16}));
  EXPECT_TRUE(is_right({.tokens = 200, .experts = 2100, .topk = 40, .hidden = 16, .inter = 16}));
}

TEST(MoeCall, GivesATokenTheSameBitsInAnyCompanyIfAsked) {
  for (MoeCase spec : {MoeCase{}, {.quantized = DType::e4m3, .scales = ExpertScales::per_block}}) {
    spec.tokens = 200;
    spec.hidden = on_emulator() ? 128 : 1024;
    spec.options.batch_invariant = true;
    const MoeTrial trial(spec);
    trial.run();
    const std::vector<double> all = trial.out().read();
    for (const std::size_t tokens : {1, 2, 32}) {
      trial.out().poison();
      fused_moe(last_tokens(trial.operation(), static_cast<std::int64_t>(tokens)), {}, trial.options());
      const std::vector<double> few = trial.out().read();
      const std::size_t count = tokens * spec.hidden;
      EXPECT_TRUE(std::ranges::equal(std::span(few).last(count), std::span(all).last(count)))
          << tokens << " tokens";
    }
  }
}

using MoeCapture = WithColdCache;

TEST_F(MoeCapture, TakesAFirstCallWithAColdCacheAndThenWithOneOnDisk) {
  expect_first_calls_to_replay<MoeTrial>(MoeCase{});
}

TEST_F(MoeCapture, SurvivesAMissOnAnotherThread) {
  expect_capture_to_survive_a_miss<MoeTrial>(MoeCase{}, MoeCase{.tokens = 2});
}

TEST(MoeWorkspace, OfAGraphOutlivesLargerCallsAndIsNobodyElses) {
  const Stream stream;
  const MoeTrial small({.tokens = 8});
  const Graph graph(stream, [&] { small.run({stream.get()}); });
  const MoeTrial large({.tokens = on_emulator() ? 300 : 8192});
  large.run({stream.get()});
  EXPECT_TRUE(large.verify());

  expect_no_write_to_freed_memory([&] { graph.launch(stream); });
  EXPECT_TRUE(small.verify());
}

TEST(MoeWorkspace, IsNotSharedByTwoStreams) {
  const Stream first;
  const Stream second;
  const MoeTrial left({.seed = 1});
  const MoeTrial right({.seed = 2});
  for (int round = 0; round < (on_emulator() ? 2 : 100); ++round) {
    left.run({first.get()});
    right.run({second.get()});
  }
  EXPECT_TRUE(left.verify());
  EXPECT_TRUE(right.verify());
}

TEST(MoeWorkspace, IsRefusedWithTheSizeNeededIfItIsShort) {
  const MoeTrial trial({});
  const std::size_t bytes = trial.plan().workspace_bytes();
  const DeviceBuffer buffer(bytes);
  EXPECT_THAT(error_of(ErrorCode::invalid_argument,
                       [&] {
                         trial.run({.workspace = {buffer.data(), bytes - 1}});
                       }),
              HasSubstr("needs " + std::to_string(bytes)));
  EXPECT_TRUE(std::isnan(trial.out().read().front()));
}

using LargeMoe = OnGpu;

/// A few tokens repeat, so that a few rows of reference judge any of the rest.
TEST_F(LargeMoe, HasSlotOutputsBeyondFourGigabytes) {
  constexpr int kTokens = 40'000, kPeriod = 5;
  MoeCase spec{.tokens = kPeriod, .experts = 16, .topk = 8, .hidden = 7168, .inter = 128};
  for (int slot = 0; slot < kPeriod * spec.topk; ++slot) spec.ids.push_back(slot % spec.topk * 2 + 1);
  const MoeTrial few(spec);

  std::deque<DeviceBuffer> buffers;
  FusedMoe many = few.operation();
  for (Input* input : {&many.x, &many.ids, &many.weights}) {
    std::vector<std::byte> period(kPeriod * input->shape[1] * size_of(input->dtype));
    JITGEMM_CUDA(driver(), cuMemcpyDtoH, period.data(), reinterpret_cast<CUdeviceptr>(input->data),
                 period.size());
    std::vector<std::byte> image;
    image.reserve(period.size() * (kTokens / kPeriod));
    for (int token = 0; token < kTokens; token += kPeriod)
      image.insert(image.end(), period.begin(), period.end());
    buffers.emplace_back(image.size()).upload(image.data(), image.size());
    *input = {buffers.back().data(), input->dtype, {kTokens, input->shape[1]}};
  }
  const DeviceBuffer out(buffers.front().size());
  out.fill(0xFF);
  many.out = {out.data(), spec.dtype, many.x.shape};
  EXPECT_GT(plan(problem(many), backend_target(), &shared_runtime()).workspace_bytes(), std::size_t{1} << 32);
  fused_moe(many, {}, few.options());

  const std::size_t period_bytes = out.size() / (kTokens / kPeriod);
  for (const std::size_t offset : {std::size_t{0}, out.size() / 2, out.size() - period_bytes}) {
    const std::vector<std::byte> rows = out.download(period_bytes, offset);
    JITGEMM_CUDA(driver(), cuMemcpyHtoD, reinterpret_cast<CUdeviceptr>(few.out().view().data), rows.data(),
                 rows.size());
    EXPECT_TRUE(few.verify()) << "at byte " << offset;
  }
}

}  // namespace
}  // namespace jitgemm::testing
