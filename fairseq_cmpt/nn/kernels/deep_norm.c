/* LayerNorm(alpha * x + dropout(f)), in one pass each way. */
#include "dropout.h"

#define BLOCK 64 /* rows whose gradients are summed together, whatever the number of threads */

int deep_norm(long rows, long width, const float *x, const float *f, const float *gain, const float *bias,
              float *out, float *normalised, float *inverse_deviations, long seed, float rate, float alpha, float epsilon) {
    int32_t threshold = rate * (1 << 24);
    float kept = 1 / (1 - rate);
#pragma omp parallel for schedule(guided, BLOCK) if (rows * width > 1 << 15)
    for (long row = 0; row < rows; row++) {
        long at = row * width;
        uint32_t key = key_of_row(seed, row);
        float *z = normalised + at, mean = 0, variance = 0;
#pragma omp simd reduction(+ : mean)
        for (int i = 0; i < width; i++) {
            z[i] = alpha * x[at + i] + f[at + i] * dropout_factor(key, i, threshold, kept);
            mean += z[i];
        }
        mean /= width;
#pragma omp simd reduction(+ : variance)
        for (int i = 0; i < width; i++) variance += (z[i] - mean) * (z[i] - mean);
        float inverse = inverse_deviations[row] = 1 / sqrtf(variance / width + epsilon);
#pragma omp simd
        for (int i = 0; i < width; i++) {
            z[i] = (z[i] - mean) * inverse;
            out[at + i] = z[i] * gain[i] + bias[i];
        }
    }
    return 0;
}

/* `d_affine` is [2, width], for the gain and the bias. Returns 1 if memory ran out. */
int deep_norm_backward(long rows, long width, const float *d_out, const float *normalised, const float *inverse_deviations,
                       const float *gain, float *d_x, float *d_f, float *d_affine, long seed, float rate, float alpha) {
    int32_t threshold = rate * (1 << 24);
    float kept = 1 / (1 - rate);
    long blocks = PARTS(rows, BLOCK);
    float *by_block = calloc((blocks + 1) * 2 * width, sizeof(float));
    if (!by_block) return 1;
#pragma omp parallel for schedule(guided) if (rows * width > 1 << 15)
    for (long block = 0; block < blocks; block++)
        for (long row = block * BLOCK; row < MIN((block + 1) * BLOCK, rows); row++) {
            const float *z = normalised + row * width, *d_y = d_out + row * width;
            float *d_gain = by_block + block * 2 * width, *d_bias = d_gain + width, mean = 0, slope = 0;
#pragma omp simd reduction(+ : mean, slope)
            for (int i = 0; i < width; i++) {
                d_gain[i] += d_y[i] * z[i];
                d_bias[i] += d_y[i];
                mean += d_y[i] * gain[i];
                slope += d_y[i] * gain[i] * z[i];
            }
            mean /= width, slope /= width;
            uint32_t key = key_of_row(seed, row);
            float inverse = inverse_deviations[row];
#pragma omp simd
            for (int i = 0; i < width; i++) {
                float d_sum = (d_y[i] * gain[i] - mean - slope * z[i]) * inverse;
                d_x[row * width + i] = alpha * d_sum;
                d_f[row * width + i] = d_sum * dropout_factor(key, i, threshold, kept);
            }
        }
    memset(d_affine, 0, 2 * width * sizeof(float));
    for (long block = 0; block < blocks; block++)
        for (long i = 0; i < 2 * width; i++) d_affine[i] += by_block[block * 2 * width + i];
    free(by_block);
    return 0;
}
