#include "kernels.h"

#include <math.h>

// Squaring a block at a time lets the compiler vectorise for any power.
enum { block = 256 };

// Values whose power would be next to nothing are dropped, since subnormal numbers are slow.
#define NORM_SLOPES(T)                                                                          \
  FTNET_VECTORISED                                                                              \
  void ftnet_norm_slopes_##T(T *restrict slopes, const T *restrict values, int64_t n, int p) { \
    T largest = 1e-30, even[block];                                                             \
    for (int64_t i = 0; i < n; i++) {                                                           \
      const T size = values[i] < 0 ? -values[i] : values[i];                                    \
      largest = size > largest ? size : largest;                                                \
    }                                                                                           \
    const T shrink = 1 / largest, least = pow(1e-20, 2.0 / p);                                  \
    double sum = 1e-30;                                                                         \
    for (int64_t at = 0; at < n; at += block) {                                                 \
      const int count = n - at < block ? n - at : block;                                        \
      T *odd = slopes + at, part = 0;                                                           \
      for (int i = 0; i < count; i++) {                                                         \
        const T u = values[at + i] * shrink;                                                    \
        odd[i] = u * u < least ? 0 : u;                                                         \
        even[i] = odd[i] * odd[i];                                                              \
      }                                                                                         \
      for (int reached = 2; reached < p; reached *= 2)                                          \
        for (int i = 0; i < count; i++) odd[i] *= even[i], even[i] *= even[i];                  \
      for (int i = 0; i < count; i++) part += even[i];                                          \
      sum += part;                                                                              \
    }                                                                                           \
    const T scale = pow(sum, 1.0 / p - 1);                                                      \
    for (int64_t i = 0; i < n; i++) slopes[i] *= scale;                                         \
  }

NORM_SLOPES(float)
NORM_SLOPES(double)
