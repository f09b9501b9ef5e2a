// What the C functions of all the operations share.
#pragma once

#include <string>

#include <jitgemm/jitgemm.h>
#include <jitgemm/options.hpp>

#include "capi/checks.hpp"
#include "capi/status.hpp"

namespace jitgemm::capi {

Launch to_launch(const jitgemm_launch* pointer);

/// The options of one call. Their config takes the thread's spare string and gives it back, which leaves a
/// callback free to make calls of its own.
class CallOptions {
 public:
  explicit CallOptions(const jitgemm_options* pointer);
  ~CallOptions();
  CallOptions(const CallOptions&) = delete;
  CallOptions& operator=(const CallOptions&) = delete;

  [[nodiscard]] const Options& get() const { return options_; }

 private:
  Options options_;
  std::string* spare_ = nullptr;
};

/// A copy for jitgemm_free().
char* hand_over(const std::string& text);

template <class Arguments, class Operation>
jitgemm_status queue(void (*function)(const Operation&, const Launch&, const Options&),
                     Operation (*convert)(const Arguments&), const Arguments* arguments,
                     const jitgemm_launch* launch, const jitgemm_options* options) {
  return guarded([&] {
    function(convert(read_sized("arguments", arguments)), to_launch(launch), CallOptions(options).get());
  });
}

template <class Arguments, class Operation>
jitgemm_status pose(Operation (*convert)(const Arguments&), const Arguments* arguments,
                    const jitgemm_options* options, char** json) {
  return guarded([&] {
    *required("json", json) = nullptr;
    const Operation operation = convert(read_sized("arguments", arguments));
    *json = hand_over(problem(operation, CallOptions(options).get()).to_json());
  });
}

}  // namespace jitgemm::capi
