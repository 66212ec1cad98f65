#include <stdint.h>

// Sums whose effects are sorted side by side.
enum { ftnet_lanes = 16 };

// keys has room for (ftnet_lanes + 1) × senders.
void ftnet_choose(const float *weights, const float *rise, const float *fall, const int64_t *first,
                  int64_t rows, int64_t sums, int64_t senders, const int64_t *ranks, int64_t groups, const float *strengths,
                  int sort, uint32_t *keys, int64_t *weight_at, int64_t *room_at, float *factor);

// largest and row_of start at 0.
void ftnet_largest_in_columns(const float *values, int64_t rows, int64_t columns, float *largest, int32_t *row_of);

typedef struct {
  float rate, momentum, smoothing, epsilon, decay, shrink;
} ftnet_rule;

void ftnet_add(float *sum, const float *part, int64_t n);
void ftnet_adam(float *values, const float *gradient, float *mean, float *square, int64_t n, ftnet_rule);
void ftnet_sgd(float *values, const float *gradient, float *mean, int64_t n, ftnet_rule);

#if defined(__x86_64__) && defined(__linux__)
#define FTNET_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define FTNET_VECTORISED
#endif

// The gradient of the p-norm of n values, for p a power of two.
void ftnet_norm_slopes_float(float *slopes, const float *values, int64_t n, int p);
void ftnet_norm_slopes_double(double *slopes, const double *values, int64_t n, int p);
