#pragma once

#include "std/cstdint.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::kernels::std {

template <class T, T... kValues>
struct integer_sequence {
  using value_type = T;
  JITGEMM_HOST_DEVICE static constexpr size_t size() noexcept { return sizeof...(kValues); }
};

template <size_t... kIndices>
using index_sequence = integer_sequence<size_t, kIndices...>;

namespace detail {

/// 0..n-1 becomes 0..2n-1, and 0..2n if `kOdd`.
template <class Half, bool kOdd>
struct Doubled;
template <size_t... kIndices>
struct Doubled<index_sequence<kIndices...>, false> {
  using type = index_sequence<kIndices..., (sizeof...(kIndices) + kIndices)...>;
};
template <size_t... kIndices>
struct Doubled<index_sequence<kIndices...>, true> {
  using type = index_sequence<kIndices..., (sizeof...(kIndices) + kIndices)..., 2 * sizeof...(kIndices)>;
};

/// Halving keeps the depth of instantiation logarithmic, far below the compiler's limit.
template <size_t kCount>
struct Indices : Doubled<typename Indices<kCount / 2>::type, kCount % 2 == 1> {};
template <>
struct Indices<0> {
  using type = index_sequence<>;
};

}  // namespace detail

template <size_t kCount>
using make_index_sequence = typename detail::Indices<kCount>::type;

}  // namespace jitgemm::kernels::std
