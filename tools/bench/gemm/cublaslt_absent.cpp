// Takes the place of cublaslt.cpp where there is no cublasLt.h.
#include "base/error.hpp"
#include "bench/gemm/cublaslt.hpp"

namespace jitgemm::bench {

CublasLt::CublasLt(const Gpu& /*gpu*/) {
  fail(ErrorCode::unavailable,
       "this jitgemm was built without cublasLt.h; install the CUDA toolkit and rebuild");
}

std::vector<Call> CublasLt::suggestions(const Product& /*product*/, const Pointers& /*sample*/) const {
  return {};
}

}  // namespace jitgemm::bench
