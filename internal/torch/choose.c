#include "kernels.h"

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

FTNET_VECTORISED
void ftnet_choose(const float *weights, const float *rise, const float *fall, const int64_t *first,
                  int64_t rows, int64_t sums, int64_t senders, int64_t faults, float strength,
                  uint32_t *restrict keys, int64_t *weight_at, int64_t *room_at, float *factor) {
  uint32_t sender_bits = 0;
  while (sender_bits < senders - 1) sender_bits = 2 * sender_bits + 1;
  const int64_t both = rise && fall;
  for (int64_t row = 0; row < rows; row++) {
    const int64_t room = row * senders * (1 + both);
    const float *up = rise ? rise + room : fall + room, *down = fall ? fall + room : up;
    const float may_rise = rise != 0, may_fall = fall != 0;
    for (int64_t sum = 0; sum < sums; sum++) {
      const int64_t start = ((first ? first[row] : 0) + sum) * senders;
      const float *w = weights + start;
      for (uint32_t j = 0; j < (uint32_t)senders; j++) {
        float risen = w[j] * up[j] * may_rise, fallen = -w[j] * down[j] * may_fall;
        keys[j] = key_of(w[j] > 0 ? risen : fallen, j, sender_bits);
      }
      uint32_t key = 1u << 31;
      for (int64_t k = 0; k < faults; k++) {
        key = largest_below(keys, senders, key);
        const int64_t j = key & sender_bits, falls = !(w[j] > 0);
        *weight_at++ = start + j;
        *room_at++ = room + j + (both & falls) * senders;
        *factor++ = (key > sender_bits) * (1 - 2 * falls) * strength;
      }
    }
  }
}
