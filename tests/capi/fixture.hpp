// Makes a call through the C ABI and through C++, on the same operands, and compares them.
#pragma once

#include <deque>
#include <memory>
#include <random>
#include <string>

#include <gmock/gmock.h>

#include <jitgemm/jitgemm.h>
#include <jitgemm/jitgemm.hpp>

#include "support/backend.hpp"
#include "support/tensor.hpp"

namespace jitgemm::testing {

using ::testing::HasSubstr;

jitgemm_tensor in_c(const Input& view);
jitgemm_scale in_c(const Scale& scale);

using RuntimeHandle = std::unique_ptr<jitgemm_runtime, decltype(&jitgemm_runtime_destroy)>;

RuntimeHandle make_runtime(const jitgemm_settings& settings);
/// With the cache, the driver and the compiler of these settings.
RuntimeHandle make_runtime(const Settings& settings);

/// Whether the status is the wanted one, and the thread's message holds the words.
::testing::AssertionResult fails(jitgemm_status status, const std::string& words,
                                 jitgemm_status wanted = JITGEMM_INVALID_ARGUMENT);
::testing::AssertionResult succeeds(jitgemm_status status);

/// The three functions of an operation.
template <class Operation, class Arguments>
struct Functions {
  void (*in_cxx)(const Operation&, const Launch&, const Options&);
  jitgemm_status (*run)(const Arguments*, const jitgemm_launch*, const jitgemm_options*);
  jitgemm_status (*pose)(const Arguments*, const jitgemm_options*, char**);
};

inline constexpr Functions<Gemm, jitgemm_gemm_arguments> kGemm{gemm, jitgemm_gemm, jitgemm_gemm_problem};

template <class Operation, class Arguments>
std::string posed(const Functions<Operation, Arguments>& functions, const Arguments& arguments,
                  const jitgemm_options* options = nullptr) {
  char* json = nullptr;
  if (functions.pose(&arguments, options, &json) != JITGEMM_OK) return jitgemm_last_error();
  std::string copy = json;
  jitgemm_free(json);
  return copy;
}

class CApi : public ::testing::Test {
 protected:
  /// Random values, so that no operand can stand in for another.
  Input input(DType dtype, const Dims& shape, double lowest = -1, double highest = 1);
  Input factors(const Dims& shape, DType dtype = DType::f32) { return input(dtype, shape, 0.5, 2); }
  Input integers(const Dims& shape, const std::vector<int>& values);
  Output output(DType dtype, const Dims& shape);
  const float* on_device() { return static_cast<const float*>(factors({1}).data); }

  /// The bits of every output after the work, which finds them poisoned.
  std::vector<std::uint64_t> results_of(const std::function<void()>& work);

  template <class Operation, class Arguments>
  void expect_same_problem(const Functions<Operation, Arguments>& functions, const Operation& operation,
                           const Arguments& arguments) {
    EXPECT_EQ(posed(functions, arguments), problem(operation).to_json());
  }

  template <class Operation, class Arguments>
  void expect_same_results(const Functions<Operation, Arguments>& functions, const Operation& operation,
                           const Arguments& arguments) {
    expect_same_problem(functions, operation, arguments);
    const auto wanted = results_of([&] { functions.in_cxx(operation, {}, {.runtime = &shared_runtime()}); });
    EXPECT_NE(wanted, results_of([] {})) << "the call wrote nothing";
    EXPECT_EQ(results_of([&] { EXPECT_TRUE(succeeds(functions.run(&arguments, nullptr, &options))); }),
              wanted);
  }

  RuntimeHandle runtime = make_runtime(backend_settings());
  jitgemm_options options{.size = sizeof options, .runtime = runtime.get()};

 private:
  std::mt19937 random_;
  std::deque<Tensor> inputs_, outputs_;
};

}  // namespace jitgemm::testing
