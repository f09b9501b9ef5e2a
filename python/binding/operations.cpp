// Each operation's arguments, under the names that python/jitgemm/ gives them. The first array that is read
// decides the stream.
#include <jitgemm/jitgemm.hpp>

#include <nanobind/stl/vector.h>

#include "call.hpp"
#include "module.hpp"

namespace jitgemm::python {
namespace {

/// What Gemm and GroupedGemm share.
template <class Product>
Product product_of(Call& call) {
  Product product;
  call.read("a"_name, product.a);
  call.read("b"_name, product.b);
  call.read("out"_name, product.out);
  if (constexpr std::size_t kRequired = 3; call.given() == kRequired) return product;
  call.read("alpha"_name, product.epilogue.alpha);
  call.read("beta"_name, product.epilogue.beta);
  call.read("c"_name, product.epilogue.c);
  call.read("bias"_name, product.epilogue.bias);
  call.read("activation"_name, product.epilogue.activation);
  call.read("epilogue"_name, product.epilogue.custom);
  call.read("a_scale"_name, product.a_scale);
  call.read("b_scale"_name, product.b_scale);
  call.read("out_scale"_name, product.out_scale);
  return product;
}

void run_gemm(Call& call) { call.run<Gemm>(gemm, product_of<Gemm>(call)); }

void run_grouped_gemm(Call& call) {
  auto operation = product_of<GroupedGemm>(call);
  call["grouping"_name].read(operation.grouping, {"ids", "offsets", "counts", "depth"});
  call.read("groups"_name, operation.groups);
  call.read("alignment"_name, operation.alignment);
  call.read("expected_rows"_name, operation.expected_rows);
  call.run(grouped_gemm, operation);
}

Branch branch_of(Call& call, const Argument& given) {
  given.expect_if_record<"Branch">();
  Branch branch;
  call.read(given.main_member("b"_name), branch.b);
  call.read(given.other_member("b_scale"_name), branch.b_scale);
  call.read(given.other_member("alpha"_name), branch.alpha);
  call.read(given.other_member("beta"_name), branch.beta);
  call.read(given.other_member("c"_name), branch.c);
  call.read(given.other_member("bias"_name), branch.bias);
  call.read(given.other_member("out"_name), branch.out);
  return branch;
}

void run_dual_gemm(Call& call) {
  DualGemm operation;
  call.read("a"_name, operation.a);
  operation.gate = branch_of(call, call["gate"_name]);
  Pairing pairing = Pairing::stacked;
  call["pairing"_name].read(pairing, {"stacked", "interleaved"});
  if (const Argument up = call["up"_name]) {
    operation.up = branch_of(call, up);
  } else {
    const Branches halves = split(operation.gate, pairing);
    operation.gate = halves.gate;
    operation.up = halves.up;
  }
  call.read("out"_name, operation.out);
  Call::read(call["activation"_name].not_none(), operation.activation);
  call.read("clamp"_name, operation.clamp);
  call.read("round_products"_name, operation.round_products);
  call.read("a_scale"_name, operation.a_scale);
  call.read("out_scale"_name, operation.out_scale);
  call.read("epilogue"_name, operation.custom);
  call.run(dual_gemm, operation);
}

void run_quantize(Call& call) {
  Quantize operation;
  call.read("x"_name, operation.in);
  call.read("out"_name, operation.out);
  call.read("out_scale"_name, operation.scale);
  call.run(quantize, operation);
}

void read_order(const Argument& order, WeightOrder& value) {
  order.read(value, {"plain", "permuted_16", "permuted_32"});
}

ExpertWeights weights_of(Call& call, const Argument& given) {
  given.expect_if_record<"ExpertWeights">();
  ExpertWeights weights;
  call.read(given.main_member("values"_name), weights.values);
  call.read(given.other_member("scale"_name), weights.scale);
  call.read(given.other_member("bias"_name), weights.bias);
  call.read(given.other_member("smooth"_name), weights.smooth);
  read_order(given.other_member("order"_name), weights.order);
  return weights;
}

void run_fused_moe(Call& call) {
  FusedMoe operation;
  call.read("x"_name, operation.x);
  call.read("x_scale"_name, operation.x_scale);
  operation.w1 = weights_of(call, call["w1"_name]);
  operation.w2 = weights_of(call, call["w2"_name]);
  call.read("ids"_name, operation.ids);
  call.read("weights"_name, operation.weights);
  call.read("out"_name, operation.out);
  call["gating"_name].read(operation.gating, {"stacked", "interleaved", "gate_only"});
  call["activation"_name].not_none().read(
      operation.activation, {"silu", "gelu", "gelu_tanh", "relu2", "clamped_swiglu", "step_swiglu"});
  call.read("clamp"_name, operation.clamp);
  call.read("expert_map"_name, operation.expert_map);
  call.read("weight_on_input"_name, operation.weight_on_input);
  call["combine"_name].read(operation.combine, {"ordered", "atomic", "atomic_f32"});
  call.read("interleave"_name, operation.schedule.interleave);
  if (const Argument sequence = call["sequence"_name];
      sequence && !nb::try_cast(sequence.value(), operation.schedule.sequence))
    sequence.refuse_type("a sequence of masks from 0 to 255");
  call.run(fused_moe, operation);
}

void run_route(Call& call) {
  Route operation;
  call.read("logits"_name, operation.logits);
  call.read("ids"_name, operation.ids);
  call.read("weights"_name, operation.weights);
  call["scoring"_name].read(operation.scoring, {"softmax", "sigmoid"});
  call.read("bias"_name, operation.bias);
  call.read("groups"_name, operation.groups);
  call.read("kept_groups"_name, operation.kept_groups);
  call.read("renormalize"_name, operation.renormalize);
  call.read("factor"_name, operation.factor);
  call.run(route, operation);
}

void run_permute_weights(Call& call) {
  PermuteWeights operation;
  call.read("weights"_name, operation.in);
  call.read("out"_name, operation.out);
  read_order(call["order"_name].not_none(), operation.order);
  call.read("inverse"_name, operation.inverse);
  call.run(permute_weights, operation);
}

void run_mla_decode(Call& call) {
  MlaDecode operation;
  call.read("q"_name, operation.q);
  call.read("cache"_name, operation.cache);
  call.read("page_table"_name, operation.page_table);
  call.read("lengths"_name, operation.lengths);
  call.read("out"_name, operation.out);
  call.read("lse"_name, operation.lse);
  call.read("scale"_name, operation.scale);
  call["causal"_name].not_none().read(operation.causal);
  call.read("indices"_name, operation.indices);
  call.read("index_counts"_name, operation.index_counts);
  call.read("sinks"_name, operation.sinks);
  call.read("q_scale"_name, operation.q_scale);
  call.read("cache_scale"_name, operation.cache_scale);
  call.read("splits"_name, operation.splits);
  call.run(mla_decode, operation);
}

void run_mla_append(Call& call) {
  MlaAppend operation;
  call.read("latent"_name, operation.latent);
  call.read("rope"_name, operation.rope);
  call.read("slots"_name, operation.slots);
  call.read("cache"_name, operation.cache);
  call.read("cache_scale"_name, operation.cache_scale);
  call.run(mla_append, operation);
}

}  // namespace

void bind_operations(nb::module_& module) {
  const auto bind = [&](const char* name, void (*run)(Call&)) {
    module.def(name, [run](nb::handle framework, const nb::dict& arguments, bool refuses_gradients) {
      Call call(framework, arguments, refuses_gradients);
      run(call);
    });
  };
  bind("gemm", run_gemm);
  bind("grouped_gemm", run_grouped_gemm);
  bind("dual_gemm", run_dual_gemm);
  bind("quantize", run_quantize);
  bind("fused_moe", run_fused_moe);
  bind("route", run_route);
  bind("permute_weights", run_permute_weights);
  bind("mla_decode", run_mla_decode);
  bind("mla_append", run_mla_append);
}

}  // namespace jitgemm::python
