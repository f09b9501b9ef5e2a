// Plans, their kernels, and prewarming.
#include <filesystem>
#include <optional>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <jitgemm/jitgemm.hpp>

#include "module.hpp"

namespace jitgemm::python {
namespace {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

Target target_of(const std::optional<std::string>& name) {
  return name ? Target::parse(*name) : Target::current();
}

/// Each entry is JSON, or the path of a problem file.
PrewarmReport prewarm_entries(const std::vector<std::variant<std::string, std::filesystem::path>>& entries,
                              const std::optional<std::string>& target,
                              std::optional<std::int64_t> max_tokens, int jobs, bool load, bool check_only) {
  std::vector<ProblemSet> sets;
  for (const auto& entry : entries) {
    const auto* const json = std::get_if<std::string>(&entry);
    for (const ProblemSet& set :
         json != nullptr ? std::vector{ProblemSet::parse(*json)} : read_problem_file(std::get<1>(entry)))
      std::ranges::copy(max_tokens ? set.widened(*max_tokens) : std::vector{set}, std::back_inserter(sets));
  }
  const auto heed_interrupt = [](std::size_t, std::size_t, const std::string&) {
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  return prewarm(sets, target_of(target),
                 {.jobs = jobs, .load = load, .check_only = check_only, .progress = heed_interrupt});
}

/// A `__repr__` that shows those attributes.
auto showing(const std::vector<const char*>& attributes) {
  return [attributes](nb::handle self) {
    std::string members;
    for (const char* name : attributes)
      members.append(members.empty() ? "" : ", ")
          .append(name)
          .append("=")
          .append(nb::repr(self.attr(name)).c_str());
    return nb::cast<std::string>(self.type().attr("__name__")) + "(" + members + ")";
  };
}

void bind_plans(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel")
      .def("__repr__", showing({"name"}))
      .def_prop_ro("name", &Kernel::name)
      .def("source", &Kernel::source)
      .def("standalone_source", &Kernel::standalone_source)
      .def("ptx", &Kernel::ptx, WithoutGil());
  nb::class_<Plan>(module, "Plan")
      .def("__repr__", showing({"problem", "target", "config"}))
      .def_prop_ro("problem", [](const Plan& self) { return self.problem().to_json(); })
      .def_prop_ro("target", [](const Plan& self) { return self.target().to_string(); })
      .def_prop_ro("config", &Plan::config)
      .def_prop_ro("predicted_microseconds", &Plan::predicted_microseconds)
      .def_prop_ro("workspace_bytes", &Plan::workspace_bytes)
      .def_prop_ro("kernels", &Plan::kernels)
      .def("describe", &Plan::describe)
      .def("compile", &Plan::compile, WithoutGil())
      .def("load", &Plan::load, WithoutGil());
  module.def(
      "plan",
      [](const std::string& json, const std::optional<std::string>& target) {
        const Problem problem = Problem::parse(json);
        return plan(problem, target_of(target));
      },
      nb::arg("problem"), nb::arg("target").none(), WithoutGil());
}

void bind_prewarming(nb::module_& module) {
  nb::class_<PrewarmFailure>(module, "PrewarmFailure")
      .def("__repr__", showing({"kernel", "problems", "message"}))
      .def_ro("kernel", &PrewarmFailure::kernel)
      .def_ro("problems", &PrewarmFailure::problems)
      .def_ro("message", &PrewarmFailure::message);
  nb::class_<PrewarmReport>(module, "PrewarmReport")
      .def("__repr__", showing({"problems", "kernels", "compiled", "cached", "failed", "missing"}))
      .def_ro("problems", &PrewarmReport::problems)
      .def_ro("kernels", &PrewarmReport::kernels)
      .def_ro("compiled", &PrewarmReport::compiled)
      .def_ro("cached", &PrewarmReport::cached)
      .def_ro("failed", &PrewarmReport::failed)
      .def_ro("missing", &PrewarmReport::missing)
      .def_ro("workspace_bytes", &PrewarmReport::workspace_bytes)
      .def_ro("driver_version", &PrewarmReport::driver_version);
  module.def("prewarm", prewarm_entries, nb::arg("entries"), nb::arg("target").none(),
             nb::arg("max_tokens").none(), nb::arg("jobs"), nb::arg("load"), nb::arg("check_only"),
             WithoutGil());
  nb::class_<Statistics>(module, "Statistics")
      .def("__repr__", showing({"compiles", "disk_hits"}))
      .def_ro("compiles", &Statistics::compiles)
      .def_ro("disk_hits", &Statistics::disk_hits);
  module.def("statistics", [] { return Runtime::global().statistics(); });
}

}  // namespace

void bind_planning(nb::module_& module) {
  bind_plans(module);
  bind_prewarming(module);
}

}  // namespace jitgemm::python
