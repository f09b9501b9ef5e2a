#pragma once

#include "std/qualifiers.cuh"

namespace jitgemm::kernels::std {

template <class T, T kValue>
struct integral_constant {
  using value_type = T;
  using type = integral_constant;
  static constexpr T value = kValue;

  JITGEMM_HOST_DEVICE constexpr operator T() const noexcept { return kValue; }
  JITGEMM_HOST_DEVICE constexpr T operator()() const noexcept { return kValue; }
};

template <bool kValue>
using bool_constant = integral_constant<bool, kValue>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <class A, class B>
struct is_same : false_type {};
template <class T>
struct is_same<T, T> : true_type {};
template <class A, class B>
inline constexpr bool is_same_v = is_same<A, B>::value;

template <bool kCondition, class Then, class Else>
struct conditional {
  using type = Then;
};
template <class Then, class Else>
struct conditional<false, Then, Else> {
  using type = Else;
};
template <bool kCondition, class Then, class Else>
using conditional_t = typename conditional<kCondition, Then, Else>::type;

}  // namespace jitgemm::kernels::std
