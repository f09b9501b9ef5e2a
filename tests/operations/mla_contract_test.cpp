// What mla_decode() promises beside its values, on the plans that it chooses by itself.
#include <span>

#include "operations/contract.hpp"
#include "support/mla_case.hpp"

namespace jitgemm::testing {
namespace {

/// The same call on its first sequences only.
MlaDecode first_sequences(MlaDecode operation, std::int64_t count) {
  for (Input* input : {&operation.q, &operation.page_table, &operation.lengths}) input->shape[0] = count;
  for (Output* output : {&operation.out, &operation.lse}) output->shape[0] = count;
  return operation;
}

void overwrite(const Input& view, const std::vector<std::int32_t>& values) {
  synchronize();
  JITGEMM_CUDA(driver(), cuMemcpyHtoD, reinterpret_cast<CUdeviceptr>(view.data), values.data(),
               values.size() * sizeof(std::int32_t));
  synchronize();
}

TEST(MlaCall, WithNoSequencesLaunchesNothing) {
  const MlaTrial trial({});
  const MlaDecode empty = first_sequences(trial.operation(), 0);
  Runtime runtime({.nvrtc = "/nonexistent", .driver = "/nonexistent"});
  mla_decode(empty, {}, {.runtime = &runtime});
  const Plan planned = plan(problem(empty), Target::parse("h100"), &runtime);
  EXPECT_TRUE(planned.kernels().empty());
  EXPECT_EQ(planned.workspace_bytes(), 0U);
}

TEST(MlaCall, GivesASequenceTheSameBitsInAnyCompanyIfAsked) {
  for (const int splits : {0, 5}) {
    MlaCase spec{.lengths = {5000}, .heads = 4, .splits = splits, .options = {.batch_invariant = true}};
    for (int other = 0; other < 31; ++other) spec.lengths.push_back(other * 37 % 150);
    const MlaTrial trial(spec);
    trial.run();
    ASSERT_TRUE(trial.verify());
    const std::vector<double> all = trial.out().read();
    trial.poison();
    mla_decode(first_sequences(trial.operation(), 1), {}, trial.options());
    const std::vector<double> alone = trial.out().read();
    const std::size_t count = all.size() / spec.lengths.size();
    EXPECT_TRUE(std::ranges::equal(std::span(alone).first(count), std::span(all).first(count))) << splits;
    EXPECT_TRUE(std::isnan(alone.back()));
  }
}

TEST(MlaCall, ReadsPagesOutsideTheCacheAsZerosAndStopsAtTheEndOfTheTable) {
  for (const int page : {64, 1}) {
    const MlaTrial trial({.lengths = {100}, .heads = 1, .page = page});
    const MlaDecode operation = trial.operation();
    const std::int64_t entries = operation.page_table.shape[1];
    std::vector<std::int32_t> wild(entries, -1);
    wild.front() = static_cast<std::int32_t>(operation.cache.shape[0]);
    wild.back() = std::numeric_limits<std::int32_t>::max();
    overwrite(operation.page_table, wild);
    overwrite(operation.lengths, {std::numeric_limits<std::int32_t>::max()});
    trial.run();
    EXPECT_THAT(trial.out().read(), ::testing::Each(0.0));
    EXPECT_NEAR(trial.results().back(), std::log(static_cast<double>(entries * page)), 1e-5);
  }
}

TEST(MlaCall, RunsFromAPlanOfItsOwnProblemOnly) {
  const MlaTrial trial({});
  const Plan planned = trial.plan();
  EXPECT_THAT(
      error_of(ErrorCode::invalid_argument, [&] { planned.run(first_sequences(trial.operation(), 2)); }),
      HasSubstr("plan its own problem"));
  planned.run(trial.operation());
  EXPECT_TRUE(trial.verify());
}

using MlaCapture = WithColdCache;

TEST_F(MlaCapture, TakesAFirstCallWithAColdCacheAndThenWithOneOnDisk) {
  expect_first_calls_to_replay<MlaTrial>(MlaCase{.splits = 2});
}

TEST_F(MlaCapture, SurvivesAMissOnAnotherThread) {
  expect_capture_to_survive_a_miss<MlaTrial>(MlaCase{}, MlaCase{.heads = 3});
}

TEST(MlaWorkspace, MayHoldAnythingButIsRefusedIfItIsShort) {
  const MlaTrial trial({.lengths = {2000, 0, 30}});
  const std::size_t bytes = trial.plan().workspace_bytes();
  const DeviceBuffer buffer(bytes);
  buffer.fill(0xFF);
  EXPECT_THAT(error_of(ErrorCode::invalid_argument,
                       [&] {
                         trial.run({.workspace = {buffer.data(), bytes - 1}});
                       }),
              HasSubstr("needs " + std::to_string(bytes)));
  EXPECT_TRUE(std::isnan(trial.out().read().front()));
  trial.run({.workspace = {buffer.data(), bytes}});
  EXPECT_TRUE(trial.verify());
}

using LargeMla = OnGpu;

TEST_F(LargeMla, ReadsPagesBeyondFourBillionElements) {
  constexpr std::int64_t kPageStride = std::int64_t{1} << 30;
  for (const KeyChoice choice : {KeyChoice::pages, KeyChoice::lists}) {
    const MlaTrial trial({.dtype = DType::e4m3, .choice = choice});
    MlaDecode operation = trial.operation();
    Input& cache = operation.cache;
    const DeviceBuffer spread(cache.shape[0] * kPageStride);
    std::vector<std::byte> page(cache.strides[0]);
    for (std::int64_t index = 0; index < cache.shape[0]; ++index) {
      JITGEMM_CUDA(driver(), cuMemcpyDtoH, page.data(),
                   reinterpret_cast<CUdeviceptr>(cache.data) + index * page.size(), page.size());
      spread.upload(page.data(), page.size(), index * kPageStride);
    }
    cache.data = spread.data();
    cache.strides[0] = kPageStride;
    mla_decode(operation, {}, trial.options());
    EXPECT_TRUE(trial.verify());
  }
}

}  // namespace
}  // namespace jitgemm::testing
