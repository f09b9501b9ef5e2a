// Function qualifiers. Everything is inlined: one real call in a kernel makes ptxas serialise its wgmmas.
#pragma once

#ifdef __CUDACC__
#define JITGEMM_DEVICE __device__ __forceinline__
#define JITGEMM_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define JITGEMM_DEVICE inline
#define JITGEMM_HOST_DEVICE inline
#endif
