/* 16-bit fixed point: x86 multiplies twice as many of these at once as floats. */
#include "vector.h"

/* `pairs` holds two 16-bit numbers a lane; `pair_sums` adds up both products of each lane. */
typedef int32_t pairs __attribute__((vector_size(4 * LANES), aligned(2), may_alias));
typedef int16_t shorts __attribute__((vector_size(2 * LANES), aligned(2), may_alias));

#if LANES == 16
typedef __m512i integers;
#define INTEGERS(name) _mm512_##name
#elif LANES == 8
typedef __m256i integers;
#define INTEGERS(name) _mm256_##name
#endif

INLINE pairs load_pairs(const int16_t *p) { return *(const pairs *)p; }

INLINE pairs splat_pair(const int16_t *p) {
    int32_t both;
    memcpy(&both, p, sizeof both);
    return (pairs){EACH(SAME, both)};
}

#if defined(__aarch64__)
#include <arm_neon.h>

typedef struct { int32x4_t low, high; } pair_sums;

INLINE pair_sums no_sums(void) { return (pair_sums){vdupq_n_s32(0), vdupq_n_s32(0)}; }

INLINE pair_sums add_products(pair_sums s, pairs a, pairs b) {
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return (pair_sums){
        vmlal_s16(s.low, vget_low_s16(x), vget_low_s16(y)), vmlal_high_s16(s.high, x, y)};
}

INLINE vec totals(pair_sums s) { return (vec)vcvtq_f32_s32(vpaddq_s32(s.low, s.high)); }

#else
/* Unsigned, because a partial sum may wrap around; only the total has to fit. */
typedef uint32_t pair_sums __attribute__((vector_size(4 * LANES)));

INLINE pair_sums no_sums(void) { return (pair_sums){0}; }

/* In assembly, or GCC puts off the additions, copies sums about, and runs out of registers. */
#define ACCUMULATE(add, sums, terms) __asm__(add " %1, %0, %0" : "+v"(sums) : "v"(terms))

INLINE pair_sums add_products(pair_sums s, pairs a, pairs b) {
#if LANES >= 8
    ACCUMULATE("vpaddd", s, INTEGERS(madd_epi16)((integers)a, (integers)b));
#elif defined(__x86_64__)
    s += (pair_sums)_mm_madd_epi16((__m128i)a, (__m128i)b);
    __asm__("" : "+x"(s));
#else
#define FIRST(v) ((pairs)((pair_sums)(v) << 16) >> 16)
    s += (pair_sums)(FIRST(a) * FIRST(b)) + (pair_sums)((a >> 16) * (b >> 16));
#endif
    return s;
}

INLINE vec totals(pair_sums s) { return __builtin_convertvector((mask)s, vec); }
#endif

INLINE vec load_shorts(const int16_t *p) {
#if LANES == 16
    return _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i *)p)));
#elif LANES == 8
    return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)p)));
#else
    return __builtin_convertvector(((mask){EACH(ELEMENT, p)}), vec);
#endif
}

/* Rounds to nearest, and saturates. */
INLINE void store_shorts(int16_t *p, vec v) {
#if LANES == 16
    *(shorts *)p = (shorts)_mm512_cvtsepi32_epi16(_mm512_cvtps_epi32(v));
#elif LANES == 8
    __m256i whole = _mm256_cvtps_epi32(v);
    *(shorts *)p =
        (shorts)_mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
#elif defined(__x86_64__)
    __m128i whole = _mm_cvtps_epi32(v);
    _mm_storel_epi64((__m128i *)p, _mm_packs_epi32(whole, whole));
#elif defined(__aarch64__)
    vst1_s16(p, vqmovn_s32(vcvtnq_s32_f32((float32x4_t)v)));
#else
    v = vmin(vmax(v, splat(INT16_MIN)), splat(INT16_MAX));
    for (int i = 0; i < LANES; i++) p[i] = (int16_t)__builtin_rintf(v[i]);
#endif
}

/* AVX2 multiplies twice as many bytes again, if their sums are kept to 16 bits. Each lane then
   holds four bytes and two sums, whose totals must fit: a saturating addition would wait for the
   multiplier's own ports. Other processors hold each byte in 16 bits. */
#define MULTIPLIES_BYTES (LANES >= 8)

INLINE pair_sums add_byte_products(pair_sums s, pairs inputs, pairs weights) {
#if MULTIPLIES_BYTES
    ACCUMULATE("vpaddw", s, INTEGERS(maddubs_epi16)((integers)inputs, (integers)weights));
#endif
    return s;
}

/* Each lane's two 16-bit sums as one of 32 bits. */
INLINE pair_sums widened(pair_sums s) {
#if MULTIPLIES_BYTES
    s = (pair_sums)INTEGERS(madd_epi16)((integers)s, INTEGERS(set1_epi16)(1));
#endif
    return s;
}

/* `store_shorts` for one vector or two. AVX2 packs two for the price of one. */
INLINE void store_channels(int16_t *p, const vec *v, int vectors) {
#if LANES == 8
    if (vectors == 2) {
        __m256i mixed = _mm256_packs_epi32(_mm256_cvtps_epi32(v[0]), _mm256_cvtps_epi32(v[1]));
        *(pairs *)p = (pairs)_mm256_permute4x64_epi64(mixed, _MM_SHUFFLE(3, 1, 2, 0));
        return;
    }
#endif
    for (int j = 0; j < vectors; j++) store_shorts(p + j * LANES, v[j]);
}

/* The same, kept to 0..255. */
INLINE void store_byte_channels(void *values, size_t at, const vec *v, int vectors) {
#if LANES == 8
    int16_t wide[2 * LANES];
    store_channels(wide, v, vectors);
    __m256i all = (__m256i)load_pairs(wide);
    __m128i bytes = _mm_packus_epi16(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
    memcpy((uint8_t *)values + at, &bytes, vectors * LANES);
#else
    for (int j = 0; j < vectors; j++, at += LANES) {
#if LANES == 16
        __m512i whole = _mm512_cvtps_epi32(vmax(v[j], splat(0)));
        _mm_storeu_si128((__m128i *)((uint8_t *)values + at), _mm512_cvtusepi32_epi8(whole));
#else
        store_shorts((int16_t *)values + at, vmin(vmax(v[j], splat(0)), splat(255)));
#endif
    }
#endif
}

INLINE vec load_stored_bytes(const void *values, size_t at) {
    return MULTIPLIES_BYTES ? load_bytes((const uint8_t *)values + at)
                            : load_shorts((const int16_t *)values + at);
}
