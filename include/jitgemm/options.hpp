// What every operation takes beside its operands: where it runs, and how its kernel is chosen.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

struct CUstream_st;  // What both CUstream and cudaStream_t point to.

namespace jitgemm {

class Runtime;

/// Scratch device memory. It needs no zeroing or alignment, and holds nothing between calls.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
  /// In place of those two: a call that needs a workspace asks this for it, once, before it queues anything.
  /// The memory must last until the call's kernels have run, as that of a stream-ordered allocator does even
  /// if it is freed when the call returns.
  std::function<void*(std::size_t bytes)> allocate = {};
};

struct Launch {
  /// Null is the legacy default stream of the context that owns the operands.
  CUstream_st* stream = nullptr;
  /// If none is given, the library provides its own.
  Workspace workspace = {};
};

/// How f32 inputs are multiplied. Other input types ignore it.
enum class Math : std::uint8_t {
  exact,   ///< True fp32, without tensor cores.
  tf32,    ///< Inputs rounded to 10 mantissa bits, on tensor cores.
  tf32x3,  ///< Each input split into two tf32 parts: close to fp32, on tensor cores, for finite values.
};

/// The instructions that do the multiplying.
enum class Engine : std::uint8_t { automatic, wgmma, mma, simt };

/// A set of a problem's sizes.
struct Sizes {
  bool m = false;
  bool n = false;
  bool k = false;
};

struct Options {
  /// The settings, cache and loaded kernels to use. Null is Runtime::global().
  Runtime* runtime = nullptr;
  /// Leaves the other SMs to concurrent kernels. 0 uses them all.
  int max_sms = 0;
  /// Makes a row's bits independent of the other rows and matrices in the call.
  bool batch_invariant = false;
  /// The sizes compiled into the kernel. The default is N and K if B is one matrix, and none for a batch.
  std::optional<Sizes> specialize = {};
  Math math = Math::exact;
  /// Promises that no earlier kernel that may still be running writes B, so that its loads may start early.
  bool constant_weights = false;
  /// Lets the kernel set itself up while the one before it in the stream finishes.
  bool dependent_launch = true;
  /// Pins a kernel: a string from Plan::config(). It is opaque, and overrides the cost model.
  std::string config = {};
  Engine engine = Engine::automatic;
  /// Leaves the whole sum of an fp8 product to the tensor cores, which keep about 14 bits of it. Otherwise it
  /// moves to fp32 after each 128 of K, as it always does under block scales.
  bool fast_accumulation = false;
};

}  // namespace jitgemm
