/* Vector primitives at the width of the instruction set being compiled for. */
#pragma once
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#define runs_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define runs_avx512() \
    (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") && \
     __builtin_cpu_supports("avx512bw"))
#else
#define runs_avx2() 0
#define runs_avx512() 0
#endif

#if defined(_OPENMP)
#include <omp.h>
/* LLVM's runtime reads its settings at the first call, and not as it loads. */
#define start_openmp() (omp_get_max_threads() > 0)
#else
#define start_openmp() 0
#endif

/* ROWS: how many rows of a matrix product, two vectors each, stay in registers. */
#if defined(__AVX512F__)
#define LANES 16
#define ROWS 8
#define INTRINSIC(name) _mm512_##name##_ps
#define EACH(f, s) f(0, s), f(1, s), f(2, s), f(3, s), f(4, s), f(5, s), f(6, s), f(7, s), \
    f(8, s), f(9, s), f(10, s), f(11, s), f(12, s), f(13, s), f(14, s), f(15, s)
#elif defined(__AVX2__)
#define LANES 8
#define ROWS 6
#define INTRINSIC(name) _mm256_##name##_ps
#define EACH(f, s) f(0, s), f(1, s), f(2, s), f(3, s), f(4, s), f(5, s), f(6, s), f(7, s)
#else
#define LANES 4
#define ROWS 6
#define EACH(f, s) f(0, s), f(1, s), f(2, s), f(3, s)
#if defined(__x86_64__)
#define INTRINSIC(name) _mm_##name##_ps
#endif
#endif

#define INLINE static inline __attribute__((always_inline))
typedef float vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t mask __attribute__((vector_size(4 * LANES)));

/* Eight floats on any processor: one for each direction of a gradient. */
typedef float octet __attribute__((vector_size(32), aligned(4), may_alias));

#if defined(__clang__)
#define SHUFFLE(a, b, f, s) __builtin_shufflevector(a, b, EACH(f, s))
#else
#define SHUFFLE(a, b, f, s) __builtin_shuffle(a, b, (mask){EACH(f, s)})
#endif

#define SAME(i, x) (x)
#define ELEMENT(i, p) (p)[i]
INLINE vec splat(float x) { return (vec){EACH(SAME, x)}; }
INLINE vec load(const float *p) { return *(const vec *)p; }
INLINE void store(float *p, vec v) { *(vec *)p = v; }

INLINE vec load_bytes(const uint8_t *p) {
#if LANES == 16
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)p)));
#elif LANES == 8
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)p)));
#else
    return __builtin_convertvector(((mask){EACH(ELEMENT, p)}), vec);
#endif
}

/* a > b ? yes : no, lane by lane. */
INLINE vec where_above(vec a, vec b, vec yes, vec no) {
    mask above = a > b;
    return (vec)((above & (mask)yes) | (~above & (mask)no));
}

#if defined(INTRINSIC)
INLINE vec vmin(vec a, vec b) { return INTRINSIC(min)(a, b); }
INLINE vec vmax(vec a, vec b) { return INTRINSIC(max)(a, b); }
INLINE vec vsqrt(vec a) { return INTRINSIC(sqrt)(a); }
#else
#define ROOT(i, a) __builtin_sqrtf(a[i])
INLINE vec vmin(vec a, vec b) { return where_above(b, a, a, b); }
INLINE vec vmax(vec a, vec b) { return where_above(a, b, a, b); }
INLINE vec vsqrt(vec a) { return (vec){EACH(ROOT, a)}; }
#endif

/* Bit i is set where lane i of a is at most limit. */
INLINE unsigned lanes_at_most(vec a, float limit) {
#if LANES == 16
    return _mm512_cmp_ps_mask(a, splat(limit), _CMP_LE_OQ);
#elif defined(INTRINSIC)
    return INTRINSIC(movemask)((vec)(a <= splat(limit)));
#else
    return (a[0] <= limit) | (a[1] <= limit) << 1 | (a[2] <= limit) << 2 | (a[3] <= limit) << 3;
#endif
}

#define PARTNER(i, s) ((i) ^ (s)) % LANES
INLINE float vsum(vec a) {
    if (LANES > 8) a += SHUFFLE(a, a, PARTNER, 8);
    if (LANES > 4) a += SHUFFLE(a, a, PARTNER, 4);
    a += SHUFFLE(a, a, PARTNER, 2);
    return a[0] + a[1];
}

/* Transpose LANES vectors in place: interleave within each 4 by 4 block, then swap the blocks. */
#define ZIP_LOW(i, s) ((i) / 4 * 4 + (i) % 4 / 2 + (i) % 2 * LANES)
#define ZIP_HIGH(i, s) (ZIP_LOW(i, s) + 2)
#define UPPER(i, s) ((i) & (s) ? LANES + (i) - (s) : (i))
#define LOWER(i, s) ((i) & (s) ? LANES + (i) : (i) + (s))
#define MIX_ROWS(v, s, first, second) \
    _Pragma("GCC unroll 16") for (int i = 0; i < LANES; i++) if (!(i & s)) { \
        vec a = v[i], b = v[i + s]; \
        v[i] = SHUFFLE(a, b, first, s); \
        v[i + s] = SHUFFLE(a, b, second, s); \
    }
INLINE void transpose(vec *v) {
    MIX_ROWS(v, 2, ZIP_LOW, ZIP_HIGH)
    MIX_ROWS(v, 1, ZIP_LOW, ZIP_HIGH)
#if LANES > 4
    MIX_ROWS(v, 4, UPPER, LOWER)
#endif
#if LANES > 8
    MIX_ROWS(v, 8, UPPER, LOWER)
#endif
}
