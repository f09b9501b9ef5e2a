// One Python argument, which knows its own name for the sake of messages.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

namespace jitgemm::python {

namespace nb = nanobind;

template <std::size_t kSize>
struct Letters {
  char text[kSize];
  constexpr Letters(const char (&given)[kSize]) { std::copy_n(given, kSize, text); }
};

/// The Python string is made once, since that takes longer than all else that is done with an argument.
template <Letters kName>
nb::handle operator""_name() {
  static const nb::handle kInterned = PyUnicode_InternFromString(kName.text);
  return kInterned;
}

/// Looked up once, since an import takes longer than all else that is done with an argument. The GIL guards
/// `found`: an import may release it, which a guarded static would turn into a deadlock.
template <Letters kModule, Letters kName>
nb::handle imported() {
  constinit static PyObject* found = nullptr;
  if (found == nullptr) found = nb::getattr(nb::module_::import_(kModule.text), kName.text).release().ptr();
  return found;
}

/// None stands for an argument that is not given.
class Argument {
 public:
  Argument(nb::object value, nb::handle name, const Argument* parent)
      : value_(std::move(value)), name_(name), parent_(parent) {}

  explicit operator bool() const { return !value_.is_none(); }
  [[nodiscard]] nb::handle value() const { return value_; }

  /// For an argument whose default is not what None suggests.
  [[nodiscard]] const Argument& not_none() const;

  /// Refuses anything but None and those of the package's named tuples.
  template <Letters kRecord, Letters... kOthers>
  void expect() const {
    if (*this && !(is<kRecord>() || ... || is<kOthers>()))
      refuse_type(std::string("jitgemm.") + kRecord.text);
  }
  /// The same for a record whose first member may stand for it.
  template <Letters... kRecords>
  void expect_if_record() const {
    if (is_record()) expect<kRecords...>();
  }
  /// A member of a record. Those of None are None.
  Argument operator[](nb::handle name) const;
  /// A record's first member, or what stands for the record.
  [[nodiscard]] Argument main_member(nb::handle name) const { return is_record() ? (*this)[name] : *this; }
  /// Another member of such a record.
  [[nodiscard]] Argument other_member(nb::handle name) const {
    return is_record() ? (*this)[name] : Argument(nb::none(), name, this);
  }

  /// An array converts to a number too, but by waiting for the device. NumPy's numbers do not count.
  [[nodiscard]] bool is_array() const;

  /// These leave `value` as it is if the argument is not given.
  void read(bool& value) const { read_as(value, "True or False"); }
  void read(int& value) const { read_as(value, "an integer of 32 bits"); }
  void read(float& value) const {
    if (is_array()) refuse_type("a number, since the host reads it");
    read_as(value, "a number");
  }
  void read(std::string& value) const { read_as(value, "a string"); }
  template <class T>
  void read(std::optional<T>& value) const {
    if (*this) read(value.emplace());
  }
  /// `words` name the enumerators, in order.
  template <class Enum>
  void read(Enum& value, std::initializer_list<std::string_view> words) const {
    if (*this) value = static_cast<Enum>(place_among(words));
  }

  /// As the caller would write it, such as "gate.b_scale.values".
  [[nodiscard]] std::string name() const;
  [[noreturn]] void refuse_type(std::string_view wanted) const;
  /// Throws Error with the name and then `complaint`.
  [[noreturn]] void refuse(const std::string& complaint) const;

 private:
  template <class T>
  void read_as(T& value, std::string_view wanted) const {
    if (*this && !nb::try_cast(value_, value)) refuse_type(wanted);
  }
  template <Letters kRecord>
  [[nodiscard]] bool is() const {
    return nb::isinstance(value_, imported<"jitgemm._types", kRecord>());
  }
  [[nodiscard]] bool is_record() const;
  [[nodiscard]] std::size_t place_among(std::initializer_list<std::string_view> words) const;

  nb::object value_;
  nb::handle name_;
  const Argument* parent_;  ///< Null for the dictionary of all a call's arguments.
};

}  // namespace jitgemm::python
