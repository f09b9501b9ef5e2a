#include "capi/call.hpp"

#include <string_view>

#include "capi/per_thread.hpp"
#include "capi/runtime.hpp"

namespace jitgemm::capi {
namespace {

std::optional<Sizes> to_sizes(const Name& name, const char* text) {
  if (text == nullptr) return std::nullopt;
  const std::string_view letters = text;
  if (letters.find_first_not_of("mnk") != std::string_view::npos) {
    reject(name,
           "is '" + std::string(letters) + "'; give any of the letters mnk, or an empty string for none");
  }
  const auto has = [&](char letter) { return letters.find(letter) != std::string_view::npos; };
  return Sizes{.m = has('m'), .n = has('n'), .k = has('k')};
}

}  // namespace

Launch to_launch(const jitgemm_launch* pointer) {
  if (pointer == nullptr) return {};
  const jitgemm_launch given = read_sized("launch", pointer);
  Launch launch{.stream = given.stream,
                .workspace = {.data = given.workspace, .bytes = given.workspace_bytes}};
  if (given.allocate != nullptr) {
    // Two pointers are few enough for std::function to hold without allocating.
    launch.workspace.allocate = [allocate = given.allocate, context = given.allocate_context](
                                    std::size_t bytes) { return allocate(context, bytes); };
  }
  return launch;
}

CallOptions::CallOptions(const jitgemm_options* pointer) {
  if (pointer == nullptr) return;
  const Name name = "options";
  const jitgemm_options given = read_sized(name, pointer);
  options_.runtime = to_runtime(given.runtime);
  options_.max_sms = to_int(name / "max_sms", given.max_sms);
  options_.batch_invariant = given.batch_invariant != 0;
  options_.specialize = to_sizes(name / "specialize", given.specialize);
  options_.math = to_enum(name / "math", given.math, "jitgemm_math", {Math::exact, Math::tf32, Math::tf32x3});
  options_.constant_weights = given.constant_weights != 0;
  options_.dependent_launch = given.no_dependent_launch == 0;
  options_.engine = to_enum(name / "engine", given.engine, "jitgemm_engine",
                            {Engine::automatic, Engine::wgmma, Engine::mma, Engine::simt});
  options_.fast_accumulation = given.fast_accumulation != 0;
  if (given.config != nullptr) {
    spare_ = &per_thread().spare_config;
    options_.config.swap(*spare_);
    options_.config = given.config;
  }
}

CallOptions::~CallOptions() {
  if (spare_ != nullptr) options_.config.swap(*spare_);
}

char* hand_over(const std::string& text) {
  char* const copy = new char[text.size() + 1];
  std::memcpy(copy, text.c_str(), text.size() + 1);
  return copy;
}

}  // namespace jitgemm::capi

// NOLINTNEXTLINE(readability-non-const-parameter): it takes what hand_over() gave.
void jitgemm_free(char* json) { delete[] json; }
