#include "capi/checks.hpp"

#include <utility>

#include <jitgemm/error.hpp>
#include <jitgemm/runtime.hpp>

namespace jitgemm::capi {
namespace {

/// Every member of a struct with a size is a whole number of these.
constexpr std::size_t kWordBytes = 8;
/// The size and one member. This also catches the size of a pointer, given by mistake.
constexpr std::size_t kLeastStructBytes = 2 * kWordBytes;
/// These two are far beyond any real value, and catch most that were never initialised.
constexpr std::size_t kMostStructBytes = 16384;
constexpr std::size_t kMostElements = std::size_t{1} << 20;

}  // namespace

std::string Name::spelled() const {
  if (parent_ == nullptr) return text_;
  if (text_ == nullptr) return parent_->spelled() + "[" + std::to_string(index_) + "]";
  return parent_->spelled() + "." + text_;
}

void reject(const Name& name, const std::string& complaint) {
  throw Error(ErrorCode::invalid_argument, name.spelled() + " " + complaint);
}

int to_int(const Name& name, std::int64_t value) {
  if (!std::in_range<int>(value)) reject(name, "is " + std::to_string(value) + ", but must fit in 32 bits");
  return static_cast<int>(value);
}

void check_array(const Name& name, const void* first, std::size_t count) {
  if (count > kMostElements) {
    reject(name, "has a count of " + std::to_string(count) + ", but no array may have over " +
                     std::to_string(kMostElements) + " elements");
  }
  if (first == nullptr && count > 0) reject(name, "is null, but its count is " + std::to_string(count));
}

std::size_t checked_size(const Name& name, const void* given) {
  const std::size_t size = *static_cast<const std::size_t*>(required(name, given));
  if (size < kLeastStructBytes || size > kMostStructBytes || size % kWordBytes != 0) {
    reject(name / "size", "is " + std::to_string(size) + "; set it to the sizeof of the struct");
  }
  return size;
}

void refuse_unknown_members(const Name& name, const void* given, std::size_t size, std::size_t known) {
  const auto* const bytes = static_cast<const unsigned char*>(given);
  for (std::size_t offset = known; offset < size; ++offset) {
    if (bytes[offset] == 0) continue;
    reject(name, "has a size of " + std::to_string(size) + " and sets byte " + std::to_string(offset) +
                     ", but libjitgemm " + std::string(version()) + " knows only the first " +
                     std::to_string(known) + "; leave the newer members zero, or upgrade the library");
  }
}

}  // namespace jitgemm::capi
