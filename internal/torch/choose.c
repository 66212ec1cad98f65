#include "kernels.h"

#include <math.h>
#include <string.h>

// A key orders as its effect does, and has its sender in the lowest bits, so no two are equal.
static inline uint32_t key_of(float effect, uint32_t sender, uint32_t sender_bits) {
  int32_t bits;
  memcpy(&bits, &effect, sizeof bits);
  return ((uint32_t)(bits > 0 ? bits : 0) & ~sender_bits) | sender;
}

// Subtraction wraps the keys below the limit to the top, so a plain maximum finds the next one.
static inline uint32_t largest_below(const uint32_t *keys, int64_t n, uint32_t limit) {
  uint32_t best = 0;
  for (int64_t j = 0; j < n; j++) {
    uint32_t wrapped = keys[j] - limit;
    best = wrapped > best ? wrapped : best;
  }
  return best + limit;
}

static inline void order_pair(uint32_t *restrict larger, uint32_t *restrict smaller) {
#pragma GCC unroll 1 // unrolled, it would not be vectorised
  for (int lane = 0; lane < ftnet_lanes; lane++) {
    const uint32_t a = larger[lane], b = smaller[lane];
    larger[lane] = a > b ? a : b;
    smaller[lane] = a > b ? b : a;
  }
}

// Batcher's merge exchange compares the same places whatever the keys, so it sorts every lane at once.
static inline void sort_lanes(uint32_t *keys, int64_t n, int64_t half) {
  for (int64_t p = half; p > 0; p /= 2)
    for (int64_t q = half, from = 0, gap = p; gap > 0; gap = q - p, q /= 2, from = p)
      for (int64_t run = from; run < n - gap; run += 2 * p)
        for (int64_t i = run; i < run + p && i < n - gap; i++) order_pair(keys + i * ftnet_lanes, keys + (i + gap) * ftnet_lanes);
}

FTNET_VECTORISED
void ftnet_choose(const float *weights, const float *rise, const float *fall, const int64_t *first,
                  int64_t rows, int64_t sums, int64_t senders, const int64_t *ranks, int64_t groups, const float *strengths,
                  int sort, uint32_t *restrict keys, int64_t *weight_at, int64_t *room_at, float *factor) {
  uint32_t sender_bits = 0, *restrict lanes = keys + senders;
  while (sender_bits < senders - 1) sender_bits = 2 * sender_bits + 1;
  const int64_t both = rise && fall;
  const float may_rise = rise != 0, may_fall = fall != 0;
  for (int64_t done = 0; done < rows * sums; done += ftnet_lanes) {
    const int64_t used = rows * sums - done < ftnet_lanes ? rows * sums - done : ftnet_lanes;
    int64_t starts[ftnet_lanes], rooms[ftnet_lanes];
    for (int64_t lane = 0; lane < used; lane++) {
      const int64_t row = (done + lane) / sums, room = row * senders * (1 + both);
      rooms[lane] = room;
      starts[lane] = ((first ? first[row] : 0) + (done + lane) % sums) * senders;
      const float *w = weights + starts[lane], *up = rise ? rise + room : fall + room, *down = fall ? fall + room : up;
      for (uint32_t j = 0; j < (uint32_t)senders; j++) {
        float risen = w[j] * up[j] * may_rise, fallen = -w[j] * down[j] * may_fall;
        keys[j] = key_of(w[j] > 0 ? risen : fallen, j, sender_bits);
      }
      if (sort) {
        for (int64_t j = 0; j < senders; j++) lanes[j * ftnet_lanes + lane] = keys[j];
        continue;
      }
      uint32_t key = 1u << 31;
      for (int64_t k = 0; k <= ranks[groups - 1]; k++) {
        key = largest_below(keys, senders, key);
        lanes[k * ftnet_lanes + lane] = key;
      }
    }
    if (sort) sort_lanes(lanes, senders, (sender_bits + 1) / 2);
    for (int64_t lane = 0; lane < used; lane++)
      for (int64_t k = 0; k < groups; k++) {
        const uint32_t key = lanes[ranks[k] * ftnet_lanes + lane];
        const int64_t j = key & sender_bits, falls = !(weights[starts[lane] + j] > 0);
        *weight_at++ = starts[lane] + j;
        *room_at++ = rooms[lane] + j + (both & falls) * senders;
        *factor++ = (key > sender_bits) * (1 - 2 * falls) * strengths[k];
      }
  }
}

FTNET_VECTORISED
void ftnet_largest_in_columns(const float *restrict values, int64_t rows, int64_t columns, float *restrict largest, int32_t *restrict row_of) {
  for (int32_t row = 0; row < rows; row++)
    for (int64_t j = 0; j < columns; j++) {
      const float size = fabsf(values[row * columns + j]);
      row_of[j] = size > largest[j] ? row : row_of[j];
      largest[j] = size > largest[j] ? size : largest[j];
    }
}
