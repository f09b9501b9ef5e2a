#include "capi/fixture.hpp"

#include <bit>
#include <map>

namespace jitgemm::testing {
namespace {

jitgemm_dims dims_in_c(const Dims& dims) {
  jitgemm_dims result{.count = dims.size()};
  std::ranges::copy(dims, result.values);
  return result;
}

}  // namespace

jitgemm_tensor in_c(const Input& view) {
  static const std::map<DType, jitgemm_dtype> types = {
      {DType::bf16, JITGEMM_BF16}, {DType::f16, JITGEMM_F16},  {DType::f32, JITGEMM_F32},
      {DType::i8, JITGEMM_I8},     {DType::i32, JITGEMM_I32},  {DType::e4m3, JITGEMM_E4M3},
      {DType::e5m2, JITGEMM_E5M2}, {DType::e8m0, JITGEMM_E8M0}};
  return {const_cast<void*>(view.data), types.at(view.dtype), dims_in_c(view.shape), dims_in_c(view.strides)};
}

jitgemm_scale in_c(const Scale& scale) { return {in_c(scale.values), dims_in_c(scale.block)}; }

RuntimeHandle make_runtime(const jitgemm_settings& settings) {
  jitgemm_runtime* runtime = nullptr;
  EXPECT_TRUE(succeeds(jitgemm_runtime_create(&settings, &runtime)));
  return {runtime, jitgemm_runtime_destroy};
}

RuntimeHandle make_runtime(const Settings& settings) {
  return make_runtime(jitgemm_settings{.size = sizeof(jitgemm_settings),
                                       .ignore_environment = true,
                                       .cache_dir = settings.cache_dir.c_str(),
                                       .cache_only = settings.cache_only,
                                       .nvrtc = settings.nvrtc.c_str(),
                                       .driver = settings.driver.c_str()});
}

::testing::AssertionResult fails(jitgemm_status status, const std::string& words, jitgemm_status wanted) {
  const std::string message = jitgemm_last_error();
  return ::testing::AssertionResult(status == wanted && message.find(words) != std::string::npos)
         << "the status is " << status << ", and the message: " << message;
}

::testing::AssertionResult succeeds(jitgemm_status status) { return fails(status, "", JITGEMM_OK); }

Input CApi::input(DType dtype, const Dims& shape, double lowest, double highest) {
  std::uniform_real_distribution values(lowest, highest);
  inputs_.emplace_back(dtype, shape).fill([&] { return values(random_); });
  return inputs_.back().view();
}

Input CApi::integers(const Dims& shape, const std::vector<int>& values) {
  std::size_t next = 0;
  inputs_.emplace_back(DType::i32, shape).fill([&] { return values[next++ % values.size()]; });
  return inputs_.back().view();
}

Output CApi::output(DType dtype, const Dims& shape) { return outputs_.emplace_back(dtype, shape).view(); }

std::vector<std::uint64_t> CApi::results_of(const std::function<void()>& work) {
  for (const Tensor& tensor : outputs_) tensor.poison();
  work();
  std::vector<std::uint64_t> bits;
  for (const Tensor& tensor : outputs_) {
    for (const double value : tensor.read()) bits.push_back(std::bit_cast<std::uint64_t>(value));
  }
  return bits;
}

}  // namespace jitgemm::testing
