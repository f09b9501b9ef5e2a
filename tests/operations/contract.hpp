#pragma once

#include "operations/fixtures.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::testing {

using sandbox::AllOf, sandbox::error_of, sandbox::HasSubstr;

/// For tests of first calls: its runtimes start with an empty cache.
class WithColdCache : public ::testing::Test {
 protected:
  WithColdCache() { settings.cache_dir = folder_.path(); }

  Settings settings = backend_settings();

 private:
  sandbox::ScratchFolder folder_;
};

inline GemmCase with_runtime(GemmCase spec, Runtime& runtime) {
  spec.options.runtime = &runtime;
  return spec;
}

}  // namespace jitgemm::testing
