#include "argument.hpp"

#include <jitgemm/error.hpp>

namespace jitgemm::python {

bool Argument::is_record() const { return PyTuple_Check(value_.ptr()) || PyDict_Check(value_.ptr()); }

bool Argument::is_array() const {
  return *this && !PyFloat_Check(value_.ptr()) && !PyLong_Check(value_.ptr()) &&
         nb::hasattr(value_, "__dlpack__"_name) && !nb::isinstance(value_, imported<"numbers", "Real">());
}

const Argument& Argument::not_none() const {
  if (!*this) throw nb::type_error((name() + " is None; give a value, or leave it out").c_str());
  return *this;
}

Argument Argument::operator[](nb::handle name) const {
  if (!*this) return {nb::none(), name, this};
  if (PyDict_Check(value_.ptr())) {
    const nb::handle item = PyDict_GetItemWithError(value_.ptr(), name.ptr());
    return {item.is_valid() ? nb::borrow(item) : nb::none(), name, this};
  }
  return {nb::getattr(value_, name), name, this};
}

std::string Argument::name() const {
  const std::string own = nb::str(name_).c_str();
  return parent_->parent_ == nullptr ? own : parent_->name() + "." + own;
}

void Argument::refuse_type(std::string_view wanted) const {
  throw nb::type_error(
      (name() + " has the type " + nb::inst_name(value_).c_str() + ", but must be " + std::string(wanted))
          .c_str());
}

void Argument::refuse(const std::string& complaint) const {
  throw Error(ErrorCode::invalid_argument, name() + " " + complaint);
}

std::size_t Argument::place_among(std::initializer_list<std::string_view> words) const {
  std::string_view word;
  read_as(word, "a string");
  if (const auto* found = std::ranges::find(words, word); found != words.end()) return found - words.begin();
  std::string choices;
  for (const std::string_view choice : words) choices.append(choices.empty() ? "" : ", ").append(choice);
  refuse("is '" + std::string(word) + "', but must be one of: " + choices);
}

}  // namespace jitgemm::python
