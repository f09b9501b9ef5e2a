// What C lets a caller get wrong and C++ does not: null pointers, struct sizes, counts and enumerations.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <span>
#include <string>

namespace jitgemm::capi {

/// The path to a member, such as gate.b_scale.values. Only a refusal spells it out, since that allocates.
/// It refers to its parent, so it is only ever passed down.
class Name {
 public:
  Name(const char* text) : text_(text) {}

  Name operator/(const char* member) const { return {member, this, 0}; }
  Name operator[](std::size_t index) const { return {nullptr, this, index}; }

  [[nodiscard]] std::string spelled() const;

 private:
  Name(const char* text, const Name* parent, std::size_t index)
      : text_(text), parent_(parent), index_(index) {}

  const char* text_;  ///< Null for an element of an array.
  const Name* parent_ = nullptr;
  std::size_t index_ = 0;
};

/// Throws an Error that reads "<name> <complaint>".
[[noreturn]] void reject(const Name& name, const std::string& complaint);

template <class Value>
Value* required(const Name& name, Value* pointer) {
  if (pointer == nullptr) reject(name, "is null, but is required");
  return pointer;
}

template <class Value>
Value value_or(const Value* pointer, Value otherwise) {
  return pointer != nullptr ? *pointer : otherwise;
}

int to_int(const Name& name, std::int64_t value);

void check_array(const Name& name, const void* first, std::size_t count);

template <class Element>
std::span<const Element> to_span(const Name& name, const Element* first, std::size_t count) {
  check_array(name, first, count);
  return {first, count};
}

/// `meanings` has one for each value of the C type, from 0.
template <class Enum>
Enum to_enum(const Name& name, std::int64_t value, const char* type, std::initializer_list<Enum> meanings) {
  const auto count = static_cast<std::int64_t>(meanings.size());
  if (value < 0 || value >= count) {
    reject(name, "is " + std::to_string(value) + ", but this release knows a " + type + " only from 0 to " +
                     std::to_string(count - 1));
  }
  return meanings.begin()[value];
}

/// The `size` that leads a struct. Refuses null, and a size that no release's struct can have.
std::size_t checked_size(const Name& name, const void* given);

/// Refuses a struct from a later release that sets anything past the `known` bytes.
void refuse_unknown_members(const Name& name, const void* given, std::size_t size, std::size_t known);

/// A caller's struct as this release has it. The members that the caller's lacks are zero.
template <class Struct>
Struct read_sized(const Name& name, const Struct* given) {
  const std::size_t size = checked_size(name, given);
  if (size > sizeof(Struct)) refuse_unknown_members(name, given, size, sizeof(Struct));
  Struct whole{};
  std::memcpy(&whole, given, std::min(size, sizeof(Struct)));
  return whole;
}

/// Fills as much as the caller's struct holds, with zeros for the members that this release lacks.
template <class Struct>
void write_sized(const Name& name, Struct whole, Struct* given) {
  whole.size = checked_size(name, given);
  std::memset(given, 0, whole.size);
  std::memcpy(given, &whole, std::min(whole.size, sizeof(Struct)));
}

}  // namespace jitgemm::capi
