#pragma once

#include <bifrost/core/array/nest.cuh>

// For the little arithmetic that a CPU kernel and a GPU kernel must do alike.
#ifdef __CUDACC_RTC__
#define BIFROST_SHARED __device__ __forceinline__
#else
#include <math.h>
#define BIFROST_SHARED inline
#endif
