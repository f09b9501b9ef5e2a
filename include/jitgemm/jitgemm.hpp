// The whole C++ API of libjitgemm. These headers need C++17 and no CUDA header.
#pragma once

#include <jitgemm/cache.hpp>
#include <jitgemm/dual_gemm.hpp>
#include <jitgemm/epilogue.hpp>
#include <jitgemm/error.hpp>
#include <jitgemm/fused_moe.hpp>
#include <jitgemm/gemm.hpp>
#include <jitgemm/grouped_gemm.hpp>
#include <jitgemm/mla.hpp>
#include <jitgemm/options.hpp>
#include <jitgemm/permute_weights.hpp>
#include <jitgemm/plan.hpp>
#include <jitgemm/prewarm.hpp>
#include <jitgemm/problem.hpp>
#include <jitgemm/problem_file.hpp>
#include <jitgemm/quantize.hpp>
#include <jitgemm/route.hpp>
#include <jitgemm/runtime.hpp>
#include <jitgemm/scale.hpp>
#include <jitgemm/settings.hpp>
#include <jitgemm/target.hpp>
#include <jitgemm/tensor.hpp>
#include <jitgemm/tuning.hpp>
