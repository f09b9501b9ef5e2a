// Any bytes are either refused, or exactly the encoding of the entry that they decode to.
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <variant>

#include "cache/entry.hpp"
#include "jit/ptxas_report.hpp"

namespace {

using namespace jitgemm;

const cache::Address kAddress = {.key = hash("key"), .variant = 13000};

void check(std::string_view bytes) {
  const auto decoded = cache::decode(bytes, kAddress);
  const auto* entry = std::get_if<cache::Entry>(&decoded);
  if (entry != nullptr && cache::encode(*entry) != bytes) std::abort();
}

std::string with_checksum(std::string bytes) {
  const Digest checksum = hash(bytes);
  return bytes.append(checksum.bytes.begin(), checksum.bytes.end());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  check(input);

  // A fuzzer never guesses a checksum or a key, so these two are what reach the rest of the reader.
  constexpr std::size_t kPreambleBytes = 32;
  static const std::string preamble = cache::encode({kAddress, "x", {}}).substr(0, kPreambleBytes);
  check(with_checksum(std::string(input)));
  check(with_checksum(preamble + std::string(input)));

  if (jit::parse_ptxas_report(input).spill_bytes < 0) std::abort();
  return 0;
}
