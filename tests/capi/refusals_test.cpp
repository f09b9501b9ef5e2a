// Struct sizes, and the mistakes that only C allows. Nothing here reaches a device.
#include <thread>

#include "capi/fixture.hpp"

namespace jitgemm::testing {
namespace {

class CArguments : public ::testing::Test {
 protected:
  static constexpr int kSize = 8;
  using Matrix = std::array<float, kSize * kSize>;

  static jitgemm_tensor view(Matrix& matrix) { return {matrix.data(), JITGEMM_F32, {2, {kSize, kSize}}}; }
  jitgemm_status run() { return jitgemm_gemm(&arguments, &launch, &options); }

  alignas(16) Matrix a{}, b{}, out{};
  jitgemm_gemm_arguments arguments{sizeof arguments, view(a), view(b), view(out)};
  jitgemm_launch launch{sizeof launch};
  jitgemm_options options{sizeof options};
};

TEST_F(CArguments, FromAnOlderHeaderGetDefaultsForTheRest) {
  const std::string wanted = posed(kGemm, arguments);
  ASSERT_THAT(wanted, HasSubstr("\"gemm\""));
  arguments.size = offsetof(jitgemm_gemm_arguments, epilogue);
  arguments.epilogue.activation = JITGEMM_ACTIVATION_RELU;
  options = {.size = offsetof(jitgemm_options, max_sms), .max_sms = 3, .no_dependent_launch = true};
  EXPECT_EQ(posed(kGemm, arguments, &options), wanted);
}

TEST_F(CArguments, FromANewerHeaderAreRefusedOnlyIfTheyUseIt) {
  struct {
    jitgemm_options known;
    std::int64_t added[2];
  } newer{{.size = sizeof newer, .max_sms = 3}};
  options.max_sms = 3;
  EXPECT_EQ(posed(kGemm, arguments, &newer.known), posed(kGemm, arguments, &options));
  newer.added[1] = std::numeric_limits<std::int64_t>::min();
  EXPECT_TRUE(fails(jitgemm_gemm(&arguments, nullptr, &newer.known), "upgrade the library"));
}

TEST_F(CArguments, NeedASizeThatAStructCanHave) {
  for (const auto& [name, size] :
       {std::pair{"arguments", &arguments.size}, {"launch", &launch.size}, {"options", &options.size}}) {
    const std::size_t right = *size;
    for (const std::size_t wrong : {std::size_t{0}, sizeof(void*), right - 1, ~std::size_t{7}}) {
      *size = wrong;
      EXPECT_TRUE(fails(run(), name + (".size is " + std::to_string(wrong)) + "; set it to the sizeof"));
    }
    *size = right;
  }
}

TEST_F(CArguments, ThatAreNullAreNamed) {
  char unset = 0;
  char* json = &unset;
  jitgemm_branch branch{};
  jitgemm_plan* plan = nullptr;
  const jitgemm_prewarm_arguments work{sizeof work};
  EXPECT_TRUE(fails(jitgemm_gemm(nullptr, nullptr, nullptr), "arguments is null"));
  EXPECT_TRUE(fails(jitgemm_gemm_problem(&arguments, nullptr, nullptr), "json is null"));
  EXPECT_TRUE(fails(jitgemm_route_problem(nullptr, nullptr, &json), "arguments is null"));
  EXPECT_EQ(json, nullptr);
  EXPECT_TRUE(fails(jitgemm_split(nullptr, 0, &branch, &branch), "both is null"));
  EXPECT_TRUE(fails(jitgemm_split(&branch, 0, nullptr, &branch), "gate is null"));
  EXPECT_TRUE(fails(jitgemm_split(&branch, 0, &branch, nullptr), "up is null"));
  EXPECT_TRUE(fails(jitgemm_runtime_create(nullptr, nullptr), "runtime is null"));
  EXPECT_TRUE(fails(jitgemm_plan_create(nullptr, "h100", nullptr, &plan), "problem is null"));
  EXPECT_TRUE(fails(jitgemm_plan_create("{}", "h100", nullptr, nullptr), "plan is null"));
  EXPECT_TRUE(fails(jitgemm_plan_describe(nullptr, nullptr), "plan is null"));
  EXPECT_TRUE(fails(jitgemm_plan_compile(nullptr), "plan is null"));
  EXPECT_TRUE(fails(jitgemm_plan_load(nullptr), "plan is null"));
  EXPECT_TRUE(fails(jitgemm_prewarm(nullptr, nullptr), "arguments is null"));
  EXPECT_TRUE(fails(jitgemm_prewarm(&work, nullptr), "report is null"));
  jitgemm_free(nullptr);
  jitgemm_plan_destroy(nullptr);
  jitgemm_runtime_destroy(nullptr);
}

TEST_F(CArguments, OutOfRangeAreNamed) {
  constexpr std::int64_t kWrapsToZero = std::int64_t{1} << 32;
  const std::tuple<std::int64_t*, std::int64_t, const char*> cases[] = {
      {&arguments.a.dtype, JITGEMM_E8M0 + 1,
       "a.dtype is 8, but this release knows a jitgemm_dtype only from 0 to 7"},
      {&arguments.b_scale.values.dtype, kWrapsToZero, "b_scale.values.dtype is 4294967296"},
      {&arguments.epilogue.activation, -1, "epilogue.activation is -1"},
      {&options.math, JITGEMM_MATH_TF32X3 + 1, "options.math is 3"},
      {&options.engine, JITGEMM_ENGINE_SIMT + 1, "options.engine is 4"},
      {&options.max_sms, kWrapsToZero, "options.max_sms is 4294967296"}};
  for (const auto& [member, value, words] : cases) {
    const std::int64_t right = std::exchange(*member, value);
    EXPECT_TRUE(fails(run(), words));
    *member = right;
  }
  options.specialize = "none";
  EXPECT_TRUE(fails(run(), "options.specialize is 'none'"));
  options.specialize = nullptr;
  arguments.out.strides.count = JITGEMM_MAX_AXES + 1;
  EXPECT_TRUE(fails(run(), "out.strides.count is 7"));
}

TEST_F(CArguments, InArraysAreChecked) {
  const jitgemm_named_scalar scalars[] = {{"both", {a.data(), b.data()}}, {"fine"}, {nullptr}};
  arguments.epilogue.custom = {.code = "acc", .scalar_count = 2};
  EXPECT_TRUE(fails(run(), "epilogue.custom.scalars is null, but its count is 2"));
  arguments.epilogue.custom.scalars = scalars;
  EXPECT_TRUE(fails(run(), "epilogue.custom.scalars[0].value has both a host and a device pointer"));
  arguments.epilogue.custom.scalars = scalars + 1;
  EXPECT_TRUE(fails(run(), "epilogue.custom.scalars[1].name is null"));
  arguments.epilogue.custom.scalar_count = -1;
  EXPECT_TRUE(fails(run(), "epilogue.custom.scalars has a count of"));
}

TEST_F(CArguments, LeaveAMessageForTheirThreadAlone) {
  const char* const message = (jitgemm_plan_load(nullptr), jitgemm_last_error());
  std::thread([] {
    EXPECT_STREQ(jitgemm_last_error(), "");
    EXPECT_TRUE(fails(jitgemm_gemm(nullptr, nullptr, nullptr), "arguments is null"));
  }).join();
  EXPECT_THAT(posed(kGemm, arguments), HasSubstr("\"gemm\""));
  EXPECT_EQ(jitgemm_last_error(), message);
  EXPECT_THAT(message, HasSubstr("plan is null"));
}

}  // namespace
}  // namespace jitgemm::testing
