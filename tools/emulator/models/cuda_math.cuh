// The math functions that NVRTC declares by itself, which a user's epilogue may call. They are the C
// library's here, so their last bits differ from a GPU's, and the fast ones are as accurate as the rest.
#pragma once

// NOLINTBEGIN: the names are CUDA's.

// Each of these is `name` for double and for float, and `namef`. An integer argument counts as a double.
#define JITGEMM_UNARY(name)                         \
  extern "C" double name(double);                   \
  extern "C" float name##f(float);                  \
  inline float name(float x) { return name##f(x); } \
  inline double name(int x) { return name(double(x)); }
#define JITGEMM_BINARY(name)                                    \
  extern "C" double name(double, double);                       \
  extern "C" float name##f(float, float);                       \
  inline float name(float x, float y) { return name##f(x, y); } \
  template <class X, class Y>                                   \
  double name(X x, Y y) {                                       \
    return name(double(x), double(y));                          \
  }

// The same, for one that the C library lacks.
#define JITGEMM_DERIVED(name, value)              \
  inline double name(double x) { return value; }  \
  inline float name##f(float x) { return value; } \
  inline float name(float x) { return value; }

// clang-format off
JITGEMM_UNARY(exp); JITGEMM_UNARY(exp2); JITGEMM_UNARY(exp10); JITGEMM_UNARY(expm1);
JITGEMM_UNARY(log); JITGEMM_UNARY(log2); JITGEMM_UNARY(log10); JITGEMM_UNARY(log1p); JITGEMM_UNARY(logb);
JITGEMM_UNARY(sin); JITGEMM_UNARY(cos); JITGEMM_UNARY(tan); JITGEMM_UNARY(asin); JITGEMM_UNARY(acos); JITGEMM_UNARY(atan);
JITGEMM_UNARY(sinh); JITGEMM_UNARY(cosh); JITGEMM_UNARY(tanh); JITGEMM_UNARY(asinh); JITGEMM_UNARY(acosh); JITGEMM_UNARY(atanh);
JITGEMM_UNARY(sqrt); JITGEMM_UNARY(cbrt); JITGEMM_UNARY(erf); JITGEMM_UNARY(erfc); JITGEMM_UNARY(lgamma); JITGEMM_UNARY(tgamma);
JITGEMM_UNARY(fabs); JITGEMM_UNARY(floor); JITGEMM_UNARY(ceil); JITGEMM_UNARY(trunc); JITGEMM_UNARY(round); JITGEMM_UNARY(rint);
JITGEMM_UNARY(nearbyint);
JITGEMM_BINARY(fmax); JITGEMM_BINARY(fmin); JITGEMM_BINARY(fdim); JITGEMM_BINARY(fmod); JITGEMM_BINARY(remainder);
JITGEMM_BINARY(pow); JITGEMM_BINARY(atan2); JITGEMM_BINARY(hypot); JITGEMM_BINARY(copysign); JITGEMM_BINARY(nextafter);
JITGEMM_DERIVED(rsqrt, 1 / sqrt(x));
JITGEMM_DERIVED(rcbrt, 1 / cbrt(x));
JITGEMM_DERIVED(sinpi, sin(x * 3.141592653589793));
JITGEMM_DERIVED(cospi, cos(x * 3.141592653589793));
JITGEMM_DERIVED(normcdf, erfc(x * -0.7071067811865476) / 2);
// clang-format on

#undef JITGEMM_UNARY
#undef JITGEMM_BINARY
#undef JITGEMM_DERIVED

// NaN loses, as in fmin and fmax.
template <class X, class Y>
auto min(X x, Y y) {
  return y < x || x != x ? y : x;
}
template <class X, class Y>
auto max(X x, Y y) {
  return x < y || x != x ? y : x;
}

extern "C" {
double fma(double, double, double);
float fmaf(float, float, float);
float ldexpf(float, int);
float scalbnf(float, int);
float frexpf(float, int*);
float modff(float, float*);
float nanf(const char*);
long lrintf(float);
long lroundf(float);
void sincosf(float, float*, float*);
int abs(int);
}

inline float fma(float x, float y, float z) { return fmaf(x, y, z); }
inline float ldexp(float x, int exponent) { return ldexpf(x, exponent); }
inline float abs(float x) { return fabsf(x); }
inline double abs(double x) { return fabs(x); }
inline bool isnan(double x) { return __builtin_isnan(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }
inline bool signbit(double x) { return __builtin_signbit(x); }
inline float fdividef(float x, float y) { return x / y; }

inline float __expf(float x) { return expf(x); }
inline float __exp10f(float x) { return exp10f(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __log10f(float x) { return log10f(x); }
inline float __sinf(float x) { return sinf(x); }
inline float __cosf(float x) { return cosf(x); }
inline float __tanf(float x) { return tanf(x); }
inline float __tanhf(float x) { return tanhf(x); }
inline void __sincosf(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
inline float __powf(float x, float y) { return powf(x, y); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __fadd_rn(float x, float y) { return x + y; }
inline float __fsub_rn(float x, float y) { return x - y; }
inline float __fmul_rn(float x, float y) { return x * y; }
inline float __fdiv_rn(float x, float y) { return x / y; }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return rsqrt(double(x)); }

inline int __float2int_rn(float x) { return int(rintf(x)); }
inline int __float2int_rz(float x) { return int(x); }
inline int __float2int_rd(float x) { return int(floorf(x)); }
inline int __float2int_ru(float x) { return int(ceilf(x)); }
inline float __int2float_rn(int x) { return float(x); }
inline float __uint2float_rn(unsigned x) { return float(x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline unsigned __umulhi(unsigned x, unsigned y) { return 1ULL * x * y >> 32; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }

// NOLINTEND
