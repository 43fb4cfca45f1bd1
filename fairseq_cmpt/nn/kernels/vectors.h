/* What the kernels share: the processor's widest vectors, and a few operations on them. */
#pragma once
#include <immintrin.h>
#include <math.h>
#include <omp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__AVX512BW__)
#define LANES 16
#elif defined(__AVX2__) && defined(__FMA__)
#define LANES 8
#else
#error "the kernels need an x86 processor with AVX2"
#endif

#define INLINE static inline __attribute__((always_inline))
#define ROUNDER 12582912.f /* adding this 1.5 * 2^23 leaves the nearest integer in the lowest bits */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define PARTS(size, part) (((size) + (part) - 1) / (part))

typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t Ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

#define VECTOR(address) (*(Floats *)(address))
#define ALL(number) ((Floats){0} + (number))

INLINE Floats larger(Floats a, Floats b) {
#if LANES == 16
    return _mm512_max_ps(a, b);
#else
    return _mm256_max_ps(a, b);
#endif
}

INLINE Floats as_floats(Ints a) {
#if LANES == 16
    return _mm512_cvtepi32_ps((__m512i)a);
#else
    return _mm256_cvtepi32_ps((__m256i)a);
#endif
}

INLINE Floats where(Ints condition, Floats yes, Floats no) { return (Floats)(((Ints)yes & condition) | ((Ints)no & ~condition)); }

/* For x <= 0. The floor keeps results, and their squares, clear of the slow subnormal numbers. */
INLINE Floats exp_of_negative(Floats x) {
    x = larger(ALL(-40.f), x); /* in this order, a NaN stays one */
    Floats shifted = x * (float)M_LOG2E + ROUNDER;
    Floats r = x - (shifted - ROUNDER) * (float)M_LN2;
    Floats series = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
    return series * (Floats)(((Ints)shifted + 127) << 23);
}
