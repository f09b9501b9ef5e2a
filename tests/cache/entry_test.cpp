#include "cache/entry.hpp"

#include <gtest/gtest.h>

namespace jitgemm::cache {
namespace {

using namespace std::string_literals;

const Entry kEntry = {
    {*Digest::from_hex("000102030405060708090a0b0c0d0e0f"), 13000}, "a\0b"s, {{"log", "ok"}}};

bool is_damaged(std::string_view bytes, const Address& address = kEntry.address) {
  return std::holds_alternative<Damage>(decode(bytes, address));
}

std::string with_checksum(std::string body) {
  const Digest checksum = hash(body);
  return body.append(checksum.bytes.begin(), checksum.bytes.end());
}

const std::string kPreamble = "JITGEMM\0\1\0\0\0\xc8\x32\0\0\0\1\2\3\4\5\6\7\x8\x9\xa\xb\xc\xd\xe\xf"s;
const std::string kPayload = "\3\0\0\0\0\0\0\0a\0b"s;
const std::string kNote = "\3\0\0\0\0\0\0\0log\2\0\0\0\0\0\0\0ok"s;

TEST(Hash, IsXxh3InItsCanonicalOrder) { EXPECT_EQ(hash("").hex(), "99aa06d3014798d86001c324468d497f"); }

TEST(Hash, KeepsFieldsApart) {
  const auto digest = [](const char* a, const char* b) {
    return FieldHasher().add("x", a).add("x", b).digest();
  };
  EXPECT_NE(digest("ab", "c"), digest("a", "bc"));
  EXPECT_NE(digest("a", "b"), FieldHasher().add("x", "ax 1\nb").digest());
  EXPECT_NE(FieldHasher().add("x", "a").digest(), FieldHasher().add("y", "a").digest());
}

TEST(Entry, HasTheSpecifiedBytes) {
  const std::string bytes = with_checksum(kPreamble + kPayload + kNote);
  EXPECT_EQ(encode(kEntry), bytes);
  EXPECT_TRUE(std::get<Entry>(decode(bytes, kEntry.address)) == kEntry);
}

TEST(Entry, AnyFlippedBitOrChangeOfLengthIsDamage) {
  const std::string bytes = encode(kEntry);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_TRUE(is_damaged(bytes.substr(0, i))) << i;
    for (int bit = 0; bit < 8; ++bit) {
      std::string flipped = bytes;
      flipped[i] = static_cast<char>(flipped[i] ^ (1 << bit));
      EXPECT_TRUE(is_damaged(flipped)) << i;
    }
  }
  EXPECT_TRUE(is_damaged(bytes + "\n"));
}

TEST(Entry, IsBoundToItsKeyAndVariant) {
  EXPECT_TRUE(is_damaged(encode(kEntry), {hash("other"), kEntry.address.variant}));
  EXPECT_TRUE(is_damaged(encode(kEntry), {kEntry.address.key, 12080}));
}

TEST(Entry, AGoodChecksumDoesNotExcuseBadBlocks) {
  for (const std::string& blocks : {""s, std::string(8, '\0'), std::string(9, '\xff'), kPayload + "x",
                                    kPayload + kPayload, kPayload + kNote + kNote}) {
    EXPECT_TRUE(is_damaged(with_checksum(kPreamble + blocks)));
  }
}

}  // namespace
}  // namespace jitgemm::cache
