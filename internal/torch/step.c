#include "kernels.h"

#include <math.h>

// Averages that decay for long would become subnormal, which many processors are slow at.
static inline float flushed(float v) { return fabsf(v) < 1e-30f ? 0 : v; }

FTNET_VECTORISED
void ftnet_add(float *restrict sum, const float *restrict part, int64_t n) {
  for (int64_t i = 0; i < n; i++) sum[i] += part[i];
}

FTNET_VECTORISED
void ftnet_adam(float *restrict values, const float *restrict gradient, float *restrict mean,
                float *restrict square, int64_t n, ftnet_rule r) {
  for (int64_t i = 0; i < n; i++) {
    const float g = gradient[i] + r.decay * values[i];
    mean[i] = flushed(r.momentum * mean[i] + (1 - r.momentum) * g);
    square[i] = flushed(r.smoothing * square[i] + (1 - r.smoothing) * g * g);
    values[i] = r.shrink * values[i] - r.rate * mean[i] / (sqrtf(square[i]) + r.epsilon);
  }
}

FTNET_VECTORISED
void ftnet_sgd(float *restrict values, const float *restrict gradient, float *restrict mean, int64_t n,
               ftnet_rule r) {
  for (int64_t i = 0; i < n; i++) {
    mean[i] = flushed(r.momentum * mean[i] + gradient[i] + r.decay * values[i]);
    values[i] = r.shrink * values[i] - r.rate * mean[i];
  }
}
