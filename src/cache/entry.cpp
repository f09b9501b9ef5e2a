#include "cache/entry.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace jitgemm::cache {
namespace {

static_assert(std::endian::native == std::endian::little, "entries are little-endian, as every CUDA host is");

using Magic = std::array<char, 8>;
constexpr Magic kMagic = {'J', 'I', 'T', 'G', 'E', 'M', 'M', '\0'};

struct Preamble {
  Magic magic = kMagic;
  std::uint32_t format = kFormatVersion;
  std::uint32_t variant = 0;
  Digest key;
};
static_assert(sizeof(Preamble) == 32);

template <class T>
void append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void append_block(std::string& bytes, std::string_view block) {
  append(bytes, std::uint64_t{block.size()});
  bytes += block;
}

/// The `take` functions move past what they read, and return false if the bytes run out.
template <class T>
bool take(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof value) return false;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return true;
}

bool take_block(std::string_view& bytes, std::string& block) {
  std::uint64_t size = 0;
  if (!take(bytes, size) || size > bytes.size()) return false;
  block = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return true;
}

}  // namespace

std::string Entry::note(const std::string& name) const {
  const auto found = notes.find(name);
  return found == notes.end() ? "" : found->second;
}

std::string encode(const Entry& entry) {
  std::string bytes;
  append(bytes, Preamble{.variant = entry.address.variant, .key = entry.address.key});
  append_block(bytes, entry.payload);
  for (const auto& [name, text] : entry.notes) {
    append_block(bytes, name);
    append_block(bytes, text);
  }
  append(bytes, hash(bytes));
  return bytes;
}

std::variant<Entry, Damage> decode(std::string_view bytes, const Address& expected) {
  if (bytes.size() < sizeof(Preamble) + sizeof(Digest)) return Damage{"it is too short"};
  std::string_view body = bytes.substr(0, bytes.size() - sizeof(Digest));
  std::string_view trailer = bytes.substr(body.size());
  const Digest actual = hash(body);
  Digest recorded;
  Preamble preamble;
  take(trailer, recorded);
  take(body, preamble);

  if (preamble.magic != kMagic) return Damage{"it is not a cache entry"};
  if (preamble.format != kFormatVersion) return Damage{"it has another format version"};
  if (actual != recorded) return Damage{"its checksum is wrong"};
  if (Address{preamble.key, preamble.variant} != expected) return Damage{"it belongs under another name"};

  constexpr Damage kMalformed{"its blocks are malformed"};
  Entry entry{.address = expected, .payload = {}, .notes = {}};
  if (!take_block(body, entry.payload) || entry.payload.empty()) return kMalformed;
  while (!body.empty()) {
    std::string name;
    std::string text;
    if (!take_block(body, name) || !take_block(body, text)) return kMalformed;
    if (!entry.notes.empty() && name <= entry.notes.rbegin()->first) return kMalformed;
    entry.notes.emplace(std::move(name), std::move(text));
  }
  return entry;
}

}  // namespace jitgemm::cache
