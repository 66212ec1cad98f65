#include <stdint.h>

typedef enum {
  ftnet_neg, ftnet_abs, ftnet_exp, ftnet_sqrt, ftnet_sigmoid, ftnet_tanh, ftnet_relu, ftnet_silu, ftnet_softplus, ftnet_gelu,
  ftnet_round, ftnet_plus, ftnet_times, ftnet_square, ftnet_pow, ftnet_at_least, ftnet_at_most
} ftnet_unary;

typedef enum { ftnet_sum, ftnet_difference, ftnet_product, ftnet_quotient, ftnet_larger, ftnet_smaller } ftnet_binary;

// A figure for each of three dimensions.
typedef struct {
  int64_t of[3];
} ftnet_steps;

// A function of each element and of v, with its slope.
void ftnet_each(ftnet_unary, float v, const float *in, float *out, float *slope, int64_t n);
void ftnet_pair(ftnet_binary, const float *a, const float *b, float *out, const float *g, float *to_a, float *to_b, int64_t n);

// Adds one strided block to another. A step of 0 repeats the source, or adds up into the destination.
void ftnet_add_block(float *to, ftnet_steps, const float *from, ftnet_steps, ftnet_steps sizes);

// c += a·b, where seven floats after b must be readable.
void ftnet_add_product(float *c, const float *a, int64_t row_step, int64_t term_step, const float *b,
                       int64_t rows, int64_t terms, int64_t columns);
