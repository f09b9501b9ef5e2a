#include "call.hpp"

#include <nanobind/stl/array.h>

namespace jitgemm::python {
namespace {

Dims block_of(const Argument& scale) {
  const Argument block = scale.other_member("block"_name);
  if (!block) return {};
  std::array<std::int64_t, 2> sizes{};
  if (!nb::try_cast(block.value(), sizes)) block.refuse_type("a pair of integers");
  return sizes;
}

Sizes sizes_of(const Argument& specialize) {
  std::string letters;
  specialize.read(letters);
  if (letters.find_first_not_of("mnk") != std::string::npos)
    specialize.refuse("is '" + letters + "', but may have only the letters m, n and k");
  const auto has = [&](char letter) { return letters.find(letter) != std::string::npos; };
  return {has('m'), has('n'), has('k')};
}

}  // namespace

void Call::read(const Argument& scalar, Scalar& value) {
  if (!scalar.is_array()) {
    scalar.read(value.value);
    return;
  }
  const Input array = arrays_.input(scalar);
  if (array.dtype != DType::f32 ||
      std::ranges::any_of(array.shape, [](std::int64_t size) { return size != 1; }))
    scalar.refuse("is an array, so it must hold exactly one float32");
  value = Scalar::on_device(static_cast<const float*>(array.data));
}

void Call::read(const Argument& scale, Scale& value) {
  if (!scale) return;
  scale.expect_if_record<"Scale", "OutputScale">();
  value = {arrays_.input(scale.main_member("values"_name)), block_of(scale)};
}

void Call::read(const Argument& scale, OutputScale& value) {
  if (!scale) return;
  scale.expect_if_record<"OutputScale">();
  value = {arrays_.output(scale.main_member("values"_name)), block_of(scale)};
  scale.other_member("power_of_two"_name).read(value.power_of_two);
  scale.other_member("floor"_name).read(value.floor);
}

template <class Value>
void Call::read_named(const Argument& mapping, std::vector<Named<Value>>& values) {
  if (!mapping) return;
  if (!nb::hasattr(mapping.value(), "keys"_name)) mapping.refuse_type("a dict");
  for (const nb::handle name : mapping.value()) {
    values.push_back({nb::str(name).c_str()});
    read(Argument(mapping.value()[name], name, &mapping), values.back().value);
  }
}

void Call::read(const Argument& custom, CustomEpilogue& value) {
  if (!custom) return;
  custom.expect_if_record<"CustomEpilogue">();
  custom.main_member("code"_name).read(value.code);
  read_named(custom.other_member("inputs"_name), value.inputs);
  read_named(custom.other_member("scalars"_name), value.scalars);
  read_named(custom.other_member("outputs"_name), value.outputs);
}

void Call::read(const Argument& activation, Activation& value) {
  activation.read(value, {"none", "relu", "relu6", "gelu", "gelu_tanh", "silu"});
}

void Call::read(const Argument& clamp, Clamp& value) {
  clamp.expect<"Clamp">();
  clamp["limit"_name].read(value.limit);
  clamp["alpha"_name].read(value.alpha);
  clamp["beta"_name].read(value.beta);
}

Options Call::options() const {
  Options options;
  const Argument given = arguments_["options"_name];
  if (!given) return options;
  given.expect<"Options">();
  given["math"_name].read(options.math, {"exact", "tf32", "tf32x3"});
  given["fast_accumulation"_name].read(options.fast_accumulation);
  if (const Argument specialize = given["specialize"_name]) options.specialize = sizes_of(specialize);
  given["batch_invariant"_name].read(options.batch_invariant);
  given["max_sms"_name].read(options.max_sms);
  given["dependent_launch"_name].not_none().read(options.dependent_launch);
  given["constant_weights"_name].read(options.constant_weights);
  given["engine"_name].read(options.engine, {"auto", "wgmma", "mma", "simt"});
  given["config"_name].read(options.config);
  return options;
}

}  // namespace jitgemm::python
