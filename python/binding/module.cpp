#include "module.hpp"

#include <array>
#include <exception>

#include <nanobind/stl/string_view.h>

#include <jitgemm/error.hpp>
#include <jitgemm/runtime.hpp>

namespace nb = nanobind;

namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  constexpr std::array kCodes{"invalid_argument", "unsupported",   "unavailable", "compile_failed",
                              "cache_miss",       "driver_failed", "io_failed"};
  try {
    std::rethrow_exception(thrown);
  } catch (const jitgemm::Error& error) {
    const nb::object type = nb::module_::import_("jitgemm._types").attr("Error");
    // A message may quote a path or a compiler's log, which need not be UTF-8.
    const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "replace");
    PyErr_SetObject(type.ptr(), type(message, kCodes.at(static_cast<std::size_t>(error.code()) - 1)).ptr());
  }
}

}  // namespace

NB_MODULE(_core, module) {
  nb::register_exception_translator(translate);
  module.attr("version") = jitgemm::version();
  jitgemm::python::bind_operations(module);
  jitgemm::python::bind_planning(module);
}
