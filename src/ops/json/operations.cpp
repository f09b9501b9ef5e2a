// The one list of operations.
#include <array>
#include <vector>

#include "base/error.hpp"
#include "base/spelling.hpp"
#include "ops/gemm/json.hpp"
#include "ops/json/fields.hpp"
#include "ops/mla/json.hpp"
#include "ops/moe/json.hpp"
#include "ops/permute/json.hpp"
#include "ops/quantize/json.hpp"
#include "ops/route/json.hpp"

namespace jitgemm::ops {

const JsonForm& json_form(std::string_view operation) {
  static constexpr std::array kForms = {&gemm::kJsonForm,     &gemm::kGroupedJsonForm, &gemm::kDualJsonForm,
                                        &quantize::kJsonForm, &moe::kJsonForm,         &route::kJsonForm,
                                        &permute::kJsonForm,  &mla::kJsonForm,         &mla::kAppendJsonForm};

  const std::string name = folded(operation);
  std::vector<std::string_view> names;
  for (const JsonForm* form : kForms) {
    if (form->name == name) return *form;
    names.push_back(form->name);
  }
  refuse("there is no such operation. {}", suggest(name, names));
}

}  // namespace jitgemm::ops
