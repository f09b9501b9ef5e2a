// What the benchmark must know of an operation. Each has a folder, and a line in operation_of().
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <jitgemm/problem.hpp>

#include "bench/arena.hpp"
#include "bench/reference.hpp"

namespace jitgemm::bench {

class Blas;

/// What one call must do at the least. Padding does not count.
struct Work {
  double flops = 0;
  /// Read once, or written.
  double bytes = 0;
};

/// Of the operand's distinct elements, without any gaps between them.
[[nodiscard]] double bytes_of(const Operand& operand);

/// Another way to get an operation's result from the same buffers.
struct Peer {
  /// The fastest of them counts.
  std::vector<Call> variants;
  /// Allows for what is rounded between its kernels.
  Reference reference;
};

class Operation {
 public:
  virtual ~Operation() = default;

  /// The problem that is run: the one given, with any sizes that its data needs.
  [[nodiscard]] virtual Problem problem() const = 0;
  /// The problem in a few words, such as "96x512x512x64 f16>f32 nt".
  [[nodiscard]] virtual std::string label() const = 0;
  [[nodiscard]] virtual Work work() const = 0;
  /// In the order of Problem::operands().
  [[nodiscard]] virtual std::vector<Data> data() const = 0;
  /// The fewest sets of operands that a timing takes turns with.
  [[nodiscard]] virtual std::size_t least_sets() const { return 1; }
  [[nodiscard]] virtual Reference reference(const Gpu& gpu, const Rotation& rotation) const = 0;
  [[nodiscard]] virtual std::optional<Peer> peer(const Gpu& /*gpu*/, const Blas& /*blas*/,
                                                 const Rotation& /*rotation*/) const {
    return std::nullopt;
  }
};

[[nodiscard]] std::unique_ptr<const Operation> operation_of(const Problem& problem);

/// A problem's JSON object, which is how the benchmark learns what it computes.
using Keys = nlohmann::ordered_json;
[[nodiscard]] Keys keys_of(const Problem& problem);

/// `start`, and then each key that is not in `shown`. A pinned config has a column of its own.
[[nodiscard]] std::string label_with(std::string start, Keys keys, const std::vector<std::string>& shown);

}  // namespace jitgemm::bench
