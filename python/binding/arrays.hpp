// The arrays of one call: their views, and the stream and allocator that go with them.
#pragma once

#include <optional>

#include <dlpack/dlpack.h>

#include <jitgemm/options.hpp>
#include <jitgemm/tensor.hpp>

#include "argument.hpp"

namespace jitgemm::python {

/// A type with DLPack's table of C functions is read through that, in a twentieth of the time that
/// `__dlpack__` takes. The framework describes any other.
class Arrays {
 public:
  /// `framework` is a `Framework` of python/jitgemm/_frameworks.py.
  Arrays(nb::handle framework, bool refuses_gradients)
      : framework_(framework), refuses_gradients_(refuses_gradients) {}

  /// An argument that is not given makes a view that is not given.
  Input input(const Argument& array) { return view_of(array, false); }
  Output output(const Argument& array) { return view_of(array, true); }

  /// On the current stream of the arrays' device. The workspace lasts as long as this object.
  Launch launch();

 private:
  Output view_of(const Argument& array, bool is_written);
  Output exchanged(const Argument& array, const DLPackExchangeAPI& table);
  Output described(const Argument& array, bool is_written);
  void note_device(const Argument& array, DLDevice device, const DLPackExchangeAPI* table);

  nb::handle framework_;
  bool refuses_gradients_;
  /// Of the first array that was read.
  nb::object first_;
  DLDevice device_{};
  const DLPackExchangeAPI* table_ = nullptr;
  nb::object workspace_;
};

}  // namespace jitgemm::python
