/* Attention over packed tokens, one sentence and head at a time, so that nothing is padded or copied out of cache.
 * Weights are held as [keys, queries], which makes the softmax a matter of whole vectors. */
#include "dropout.h"

typedef struct { float *data; long stride; } Rows;

INLINE void multiply_block(long top, long rows, long left, int vectors, long depth, const float *a, long a_row, long a_step, Rows b, Rows out) {
    Floats sums[4][2] = {0};
    long at[4]; /* past the last row, that row is done again */
    for (int i = 0; i < 4; i++) at[i] = MIN(top + i, rows - 1);
    for (long k = 0; k < depth; k++)
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < vectors; j++)
                sums[i][j] += a[at[i] * a_row + k * a_step] * ((Floats *)(b.data + k * b.stride + left))[j];
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < vectors; j++) ((Floats *)(out.data + at[i] * out.stride + left))[j] = sums[i][j];
}

/* out = a @ b, where `columns` is a multiple of LANES. */
static void multiply(long rows, long columns, long depth, const float *a, long a_row, long a_step, Rows b, Rows out) {
    for (long top = 0; top < rows; top += 4) {
        long left = 0;
        for (; left + 2 * LANES <= columns; left += 2 * LANES) multiply_block(top, rows, left, 2, depth, a, a_row, a_step, b, out);
        if (left < columns) multiply_block(top, rows, left, 1, depth, a, a_row, a_step, b, out);
    }
}

/* out = keys @ queries.T, with zeros past the last query. */
static void compare(Rows keys, long key_count, Rows queries, long query_count, long width, float *scratch, Rows out) {
    for (long i = 0; i < width; i++) VECTOR(scratch + (i + 1) * out.stride - LANES) = (Floats){0};
    for (long query = 0; query < query_count; query++)
#pragma GCC unroll 16
        for (long i = 0; i < width; i++) scratch[i * out.stride + query] = queries.data[query * queries.stride + i];
    multiply(key_count, out.stride, width, keys.data, keys.stride, 1, (Rows){scratch, out.stride}, out);
}

static void softmax_over_keys(Rows scores, long keys, int causal, float scale) {
    for (long left = 0; left < scores.stride; left += LANES) {
        float *column = scores.data + left;
        long seen = causal ? MIN(left + LANES, keys) : keys;
        Ints last_key; /* that each query sees */
        for (int i = 0; i < LANES; i++) last_key[i] = causal ? left + i : keys;
        Floats highest = VECTOR(column), sum = {0};
        for (int key = 1; key < seen; key++)
            highest = where(last_key >= key, larger(highest, VECTOR(column + key * scores.stride)), highest);
        for (int key = 0; key < seen; key++) {
            Floats weight = exp_of_negative((VECTOR(column + key * scores.stride) - highest) * scale);
            sum += VECTOR(column + key * scores.stride) = where(last_key >= key, weight, ALL(0));
        }
        Floats inverse = 1 / sum;
        for (long key = 0; key < seen; key++) VECTOR(column + key * scores.stride) *= inverse;
        for (long key = seen; key < keys; key++) VECTOR(column + key * scores.stride) = ALL(0);
    }
}

/* Turns the gradient of the weights into that of the scores. */
static void softmax_backward(Rows weights, Rows gradient, long keys, float scale) {
    for (long left = 0; left < weights.stride; left += LANES) {
        Floats mean = {0};
        for (long at = left; at < keys * weights.stride; at += weights.stride)
            mean += VECTOR(weights.data + at) * VECTOR(gradient.data + at);
        for (long at = left; at < keys * weights.stride; at += weights.stride)
            VECTOR(gradient.data + at) = (VECTOR(gradient.data + at) - mean) * VECTOR(weights.data + at) * scale;
    }
}

/* `first` numbers the first key's row among those of all sentences and heads. */
static void drop(Rows weights, long keys, long first, long seed, float rate) {
    int32_t threshold = rate * (1 << 24);
    for (long key = 0; rate > 0 && key < keys; key++) {
        uint32_t row_key = key_of_row(seed, first + key);
        float *row = weights.data + key * weights.stride;
#pragma omp simd
        for (int query = 0; query < weights.stride; query++) row[query] *= dropout_factor(row_key, query, threshold, 1 / (1 - rate));
    }
}

/* Sentence s has the rows from starts[s] to starts[s + 1]. A row of `keys` holds a key, then its value.
 * Without `d_queries` this writes `context`. With it, `context` is a gradient to read, and the gradients that it
 * writes have the strides of their inputs. Returns 1 if memory ran out. */
int attention(long sentences, long heads, long width, long causal, long longest,
              const long *query_starts, float *queries, long query_stride,
              const long *key_starts, float *keys, long key_stride,
              float *context, float *d_queries, float *d_keys, long seed, float rate) {
    long most = PARTS(longest, LANES) * LANES, room = (2 * most + width) * most;
    float scale = 1 / sqrtf(width), *memory = aligned_alloc(64, omp_get_max_threads() * room * sizeof(float));
    if (!memory) return 1;
#pragma omp parallel for schedule(guided, heads) if (query_starts[sentences] * heads * width > 1 << 13)
    for (long task = 0; task < sentences * heads; task++) {
        long sentence = task / heads, head = task % heads * width;
        long first_query = query_starts[sentence], query_count = query_starts[sentence + 1] - first_query;
        long first_key = key_starts[sentence], key_count = key_starts[sentence + 1] - first_key;
        long query_at = first_query * query_stride + head, key_at = first_key * key_stride + head, value_at = key_at + heads * width;
        long padded = PARTS(query_count > 0 ? query_count : 1, LANES) * LANES;
        float *scratch = memory + omp_get_thread_num() * room;
        Rows q = {queries + query_at, query_stride}, k = {keys + key_at, key_stride}, v = {keys + value_at, key_stride};
        Rows mixed = {context + first_query * heads * width + head, heads * width};
        Rows weights = {scratch + width * most, padded}, d_scores = {weights.data + most * most, padded};

        compare(k, key_count, q, query_count, width, scratch, weights);
        softmax_over_keys(weights, key_count, causal, scale);
        if (!d_queries) {
            drop(weights, key_count, task * longest, seed, rate);
            multiply(query_count, width, key_count, weights.data, 1, padded, v, mixed);
            continue;
        }
        compare(v, key_count, mixed, query_count, width, scratch, d_scores);
        drop(d_scores, key_count, task * longest, seed, rate);
        softmax_backward(weights, d_scores, key_count, scale);
        drop(weights, key_count, task * longest, seed, rate);
        multiply(key_count, width, query_count, weights.data, padded, 1, mixed, (Rows){d_keys + value_at, key_stride});
        multiply(key_count, width, query_count, d_scores.data, padded, 1, q, (Rows){d_keys + key_at, key_stride});
        multiply(query_count, width, key_count, d_scores.data, 1, padded, k, (Rows){d_queries + query_at, query_stride});
    }
    free(memory);
    return 0;
}
