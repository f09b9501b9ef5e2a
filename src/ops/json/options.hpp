// The keys that stand for jitgemm::Options, which operations share.
#pragma once

#include "ops/json/fields.hpp"

namespace jitgemm::ops {

inline constexpr Key kMaxSmsKey{"max_sms", Kind::count, "uses at most this many SMs (default 0: all)"};
inline constexpr Key kDependentLaunchKey{"dependent_launch", Kind::flag,
                                         "overlaps set-up with the kernel before (default true)"};
inline constexpr Key kConfigKey{"config", Kind::text,
                                "pins a kernel: a string that `jitgemm explain` prints"};
inline constexpr Key kBatchInvariantKey{"batch_invariant", Kind::flag,
                                        "makes a row's bits independent of the other rows"};
inline constexpr Key kFastAccumulationKey{"fast_accumulation", Kind::flag,
                                          "leaves the whole sum of an fp8 product to the tensor cores"};

/// The options that a GEMM and a mixture of experts have in common.
template <class Definition>
void read_product_options(const Fields& fields, Definition& problem) {
  problem.fast_accumulation = fields.get("fast_accumulation", problem.fast_accumulation);
  problem.engine = fields.get("engine", problem.engine);
  problem.max_sms = fields.get("max_sms", problem.max_sms);
  problem.batch_invariant = fields.get("batch_invariant", problem.batch_invariant);
  problem.constant_weights = fields.get("constant_weights", problem.constant_weights);
  problem.dependent_launch = fields.get("dependent_launch", problem.dependent_launch);
  problem.config.pin(fields.text("config"));
}

template <class Definition>
void write_product_options(const Definition& problem, Fields& fields) {
  const Definition usual;
  fields.set_unless("fast_accumulation", problem.fast_accumulation, usual.fast_accumulation);
  fields.set_unless("engine", problem.engine, usual.engine);
  fields.set_unless("max_sms", problem.max_sms, usual.max_sms);
  fields.set_unless("batch_invariant", problem.batch_invariant, usual.batch_invariant);
  fields.set_unless("constant_weights", problem.constant_weights, usual.constant_weights);
  fields.set_unless("dependent_launch", problem.dependent_launch, usual.dependent_launch);
  if (problem.config.is_pinned()) fields.set_text("config", problem.config.text());
}

}  // namespace jitgemm::ops
