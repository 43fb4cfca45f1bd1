/* Dropout without a stored mask. */
#pragma once
#include "vectors.h"

/* 0, or 1 / (1 - rate). It is a hash of the seed and the place, so the way back needs no stored mask. */
INLINE float dropout_factor(uint32_t row_key, uint32_t column, int32_t threshold, float kept) {
    uint32_t bits = row_key + column * 0x9E3779B9u;
    bits = (bits ^ bits >> 16) * 0x85EBCA6Bu;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35u;
    return (int32_t)(bits >> 8) >= threshold ? kept : 0;
}

INLINE uint32_t key_of_row(uint64_t seed, uint64_t row) {
    uint64_t bits = seed + row * 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 32) * 0xBF58476D1CE4E5B9u;
    return (bits ^ bits >> 29) * 0x94D049BB133111EBu >> 32;
}
