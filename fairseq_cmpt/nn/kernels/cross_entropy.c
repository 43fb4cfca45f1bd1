/* The softmax, its losses and its gradient, while a row of logits is in the first cache. */
#include "vectors.h"

/* Replaces each row of `logits` by the gradient of its smoothed loss. `shares` sums to 1, and says how the smoothing
 * is spread. `losses` is [rows, 2]: against the target, and against `shares`. */
int cross_entropy(long rows, long pieces, float *logits, const long *targets, const float *shares, float *losses, float smoothing) {
#pragma omp parallel for schedule(guided, 8) if (rows * pieces > 1 << 15)
    for (long row = 0; row < rows; row++) {
        float *x = logits + row * pieces, of_target = x[targets[row]], highest = of_target, mean = 0, sum = 0;
        long whole = pieces / LANES * LANES;
        Floats highests = ALL(of_target), means = {0}, sums = {0}, rest = {0};
        for (long i = 0; i < whole; i += LANES) {
            highests = larger(highests, VECTOR(x + i));
            means += VECTOR(x + i) * VECTOR(shares + i);
        }
        for (int i = 0; i < LANES; i++) highest = highests[i] > highest ? highests[i] : highest, mean += means[i];
        for (long i = whole; i < pieces; i++) highest = x[i] > highest ? x[i] : highest, mean += x[i] * shares[i];

        for (long i = 0; i < whole; i += LANES) sums += VECTOR(x + i) = exp_of_negative(VECTOR(x + i) - highest);
        for (long i = whole; i < pieces; i++) rest[i - whole] = x[i] - highest;
        rest = exp_of_negative(rest);
        for (int i = 0; i < LANES; i++) sum += sums[i];
        for (long i = whole; i < pieces; i++) sum += x[i] = rest[i - whole];

        float inverse = 1 / sum, log_sum = highest + logf(sum);
#pragma omp simd
        for (long i = 0; i < pieces; i++) x[i] = x[i] * inverse - smoothing * shares[i];
        x[targets[row]] -= 1 - smoothing;
        losses[2 * row] = log_sum - of_target;
        losses[2 * row + 1] = log_sum - mean;
    }
    return 0;
}
