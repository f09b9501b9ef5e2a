// A call from Python: its arguments by name, read into the C++ API's types.
#pragma once

#include <jitgemm/dual_gemm.hpp>
#include <jitgemm/epilogue.hpp>
#include <jitgemm/scale.hpp>

#include "arrays.hpp"

namespace jitgemm::python {

class Call {
 public:
  Call(nb::handle framework, const nb::dict& arguments, bool refuses_gradients)
      : arguments_(arguments, {}, nullptr), arrays_(framework, refuses_gradients) {}

  Argument operator[](nb::handle name) const { return arguments_[name]; }
  /// How many arguments there are, with those that are None.
  [[nodiscard]] std::size_t given() const { return nb::len(arguments_.value()); }

  /// Each leaves `value` as it is if the argument is not given.
  template <class T>
  void read(const Argument& argument, T& value) {
    argument.read(value);
  }
  template <class T>
  void read(const Argument& argument, std::optional<T>& value) {
    if (argument) read(argument, value.emplace());
  }
  void read(const Argument& array, Input& value) { value = arrays_.input(array); }
  void read(const Argument& array, Output& value) { value = arrays_.output(array); }
  void read(const Argument& scalar, Scalar& value);
  void read(const Argument& scale, Scale& value);
  void read(const Argument& scale, OutputScale& value);
  void read(const Argument& custom, CustomEpilogue& value);
  static void read(const Argument& activation, Activation& value);
  static void read(const Argument& clamp, Clamp& value);

  /// The same for one of the call's own arguments.
  template <class T>
  void read(nb::handle name, T& value) {
    read(arguments_[name], value);
  }

  /// Other threads run meanwhile, since a first call compiles and any may wait for room in the stream.
  template <class Operation>
  void run(void (*function)(const Operation&, const Launch&, const Options&), const Operation& operation) {
    const Options chosen = options();
    const Launch launch = arrays_.launch();
    const nb::gil_scoped_release others_may_run;
    function(operation, launch, chosen);
  }

 private:
  [[nodiscard]] Options options() const;
  template <class Value>
  void read_named(const Argument& mapping, std::vector<Named<Value>>& values);

  Argument arguments_;
  Arrays arrays_;
};

}  // namespace jitgemm::python
