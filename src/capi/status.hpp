// Where exceptions become status codes.
#pragma once

#include <jitgemm/jitgemm.h>

namespace jitgemm::capi {

/// The status of the exception that is being handled, whose message it keeps for jitgemm_last_error().
jitgemm_status status_of_current_exception();

/// The body of every C function that can fail.
template <class Work>
jitgemm_status guarded(const Work& work) {
  try {
    work();
    return JITGEMM_OK;
  } catch (...) {
    return status_of_current_exception();
  }
}

}  // namespace jitgemm::capi
