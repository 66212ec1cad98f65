#include "tape.h"

#include <math.h>

#include "kernels.h"

// Limits the argument of an exponential, as nothing here may be infinite.
static inline float limited(float x) { return fminf(fmaxf(x, -80), 80); }
static inline float logistic(float x) { return 1 / (1 + expf(limited(-x))); }

#define EACH(op, value, derivative)     \
  case op:                              \
    for (int64_t i = 0; i < n; i++) {   \
      const float x = in[i], y = value; \
      out[i] = y;                       \
      slope[i] = derivative;            \
    }                                   \
    break

FTNET_VECTORISED
void ftnet_each(ftnet_unary op, float v, const float *restrict in, float *restrict out, float *restrict slope, int64_t n) {
  switch (op) {
    EACH(ftnet_neg, -x, -1);
    EACH(ftnet_abs, fabsf(x), (x > 0) - (x < 0));
    EACH(ftnet_exp, expf(limited(x)), y);
    EACH(ftnet_sqrt, sqrtf(x), 0.5f / y);
    EACH(ftnet_sigmoid, logistic(x), y * (1 - y));
    EACH(ftnet_tanh, tanhf(x), 1 - y * y);
    EACH(ftnet_relu, x > 0 ? x : 0, x > 0);
    EACH(ftnet_silu, x * logistic(x), y + logistic(x) * (1 - y));
    EACH(ftnet_softplus, fmaxf(x, 0) + log1pf(expf(limited(-fabsf(x)))), logistic(x));
    EACH(ftnet_gelu, x * (1 + erff(x * 0.70710678f)) / 2, (1 + erff(x * 0.70710678f)) / 2 + x * 0.39894228f * expf(limited(-x * x / 2)));
    EACH(ftnet_round, rintf(x), 0);
    EACH(ftnet_plus, x + v, 1);
    EACH(ftnet_times, x * v, v);
    EACH(ftnet_square, x * x, 2 * x);
    EACH(ftnet_pow, powf(x, v), v * powf(x, v - 1));
    EACH(ftnet_at_least, x < v ? v : x, x >= v);
    EACH(ftnet_at_most, x > v ? v : x, x <= v);
  }
}

// Without a gradient g, it finds the values. With one, it adds to the gradients that are wanted.
#define PAIR(op, value, by_x, by_y)                               \
  case op:                                                        \
    if (!g) PAIR_LOOP(out[i] = value);                            \
    if (to_a) PAIR_LOOP(to_a[i] += g[i] * (by_x));                \
    if (to_b) PAIR_LOOP(to_b[i] += g[i] * (by_y));                \
    break
#define PAIR_LOOP(statement)                                      \
  for (int64_t i = 0; i < n; i++) {                               \
    __attribute__((unused)) const float x = a[i], y = b[i];       \
    statement;                                                    \
  }

FTNET_VECTORISED
void ftnet_pair(ftnet_binary op, const float *a, const float *b, float *out, const float *g, float *to_a, float *to_b, int64_t n) {
  switch (op) {
    PAIR(ftnet_sum, x + y, 1, 1);
    PAIR(ftnet_difference, x - y, 1, -1);
    PAIR(ftnet_product, x * y, y, x);
    PAIR(ftnet_quotient, x / y, 1 / y, -x / y / y);
    PAIR(ftnet_larger, x >= y ? x : y, (float)(x >= y), (float)(x < y));
    PAIR(ftnet_smaller, x <= y ? x : y, (float)(x <= y), (float)(x > y));
  }
}

FTNET_VECTORISED
void ftnet_add_block(float *restrict to, ftnet_steps t, const float *restrict from, ftnet_steps f, ftnet_steps sizes) {
  const int64_t n = sizes.of[2], to_step = t.of[2], from_step = f.of[2];
  for (int64_t i = 0; i < sizes.of[0]; i++)
    for (int64_t j = 0; j < sizes.of[1]; j++) {
      float *restrict d = to + i * t.of[0] + j * t.of[1];
      const float *s = from + i * f.of[0] + j * f.of[1];
      if (to_step == 1 && from_step == 1) {
        for (int64_t k = 0; k < n; k++) d[k] += s[k];
      } else if (to_step == 1 && from_step == 0) {
        for (int64_t k = 0; k < n; k++) d[k] += *s;
      } else if (to_step == 0 && from_step == 1) {
        for (int64_t k = 0; k < n; k++) *d += s[k];
      } else {
        for (int64_t k = 0; k < n; k++) d[k * to_step] += s[k * from_step];
      }
    }
}

typedef float eight __attribute__((vector_size(32), aligned(4)));

// Eight rows by eight columns stay in registers. Past the edges it repeats the last row, and reads on in b.
FTNET_VECTORISED
void ftnet_add_product(float *restrict c, const float *a, int64_t row_step, int64_t term_step, const float *b,
                       int64_t rows, int64_t terms, int64_t columns) {
  for (int64_t i = 0; i < rows; i += 8) {
    const float *row[8];
    for (int r = 0; r < 8; r++) row[r] = a + (i + r < rows ? i + r : rows - 1) * row_step;
    for (int64_t j = 0; j < columns; j += 8) {
      eight sums[8] = {0};
      for (int64_t k = 0; k < terms; k++) {
        const eight across = *(const eight *)(b + k * columns + j);
        for (int r = 0; r < 8; r++) sums[r] += row[r][k * term_step] * across;
      }
      for (int r = 0; r < 8 && i + r < rows; r++) {
        float *to = c + (i + r) * columns + j;
        if (j + 8 <= columns) {
          *(eight *)to += sums[r];
        } else {
          const eight sum = sums[r];
          for (int k = 0; k < columns - j; k++) to[k] += sum[k];
        }
      }
    }
  }
}
