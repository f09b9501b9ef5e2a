// The parts of the extension module jitgemm._core, whose types are in python/jitgemm/_core.pyi.
#pragma once

#include <nanobind/nanobind.h>

namespace jitgemm::python {

void bind_operations(nanobind::module_& module);
void bind_planning(nanobind::module_& module);

}  // namespace jitgemm::python
