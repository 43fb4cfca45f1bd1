/* The operations of a search, in float32 and on one thread. translation/operations.py says what each computes. */
#include "vectors.h"

#define PANEL (2 * LANES) /* a weight matrix comes as [panels, depth, PANEL] */
#define ROWS 6            /* with a panel, 12 sums: what AVX2's registers hold */
#define CACHED_ROWS 96

long panel_width(void) { return PANEL; }

/* Of `a` with four vectors at once, which shares out the cost of summing across lanes. */
INLINE __m128 four_dots(const float *a, const float *const *b, long offset, long size) {
    __m256 s0 = {0}, s1 = {0}, s2 = {0}, s3 = {0};
    const float *b0 = b[0] + offset, *b1 = b[1] + offset, *b2 = b[2] + offset, *b3 = b[3] + offset;
    long i = 0;
    for (; i + 8 <= size; i += 8) {
        __m256 part = _mm256_loadu_ps(a + i);
        s0 += part * _mm256_loadu_ps(b0 + i), s1 += part * _mm256_loadu_ps(b1 + i);
        s2 += part * _mm256_loadu_ps(b2 + i), s3 += part * _mm256_loadu_ps(b3 + i);
    }
    __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(s0, s1), _mm256_hadd_ps(s2, s3));
    __m128 dots = _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1);
    for (; i < size; i++) dots += a[i] * (__m128){b0[i], b1[i], b2[i], b3[i]};
    return dots;
}

INLINE float sum_of(Floats x) {
#if LANES == 16
    return _mm512_reduce_add_ps(x);
#else
    __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
#endif
}

INLINE float largest_of(Floats x) {
#if LANES == 16
    return _mm512_reduce_max_ps(x);
#else
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return half[0] > half[1] ? half[0] : half[1];
#endif
}

/* The vector at `start`, with `filler` past the end. */
INLINE Floats vector_at(const float *x, long start, long size, float filler) {
    if (start + LANES <= size) return VECTOR(x + start);
    Floats last = ALL(filler);
    memcpy(&last, x + start, 4 * (size - start));
    return last;
}

typedef struct {
    const char *start;
    long step;
} Ahead; /* what to fetch meanwhile: a large model's weights come from memory, which is as slow as a few rows' sums */

/* Up to `height` rows times one panel, into whole panels of `y`. */
INLINE void times_panel(int height, long count, long depth, const float *x, const float *panel, const float *bias,
                        float *y, long y_stride, Ahead ahead) {
    typedef float Sum __attribute__((vector_size(4 * LANES)));
    const float *rows[ROWS];
    Sum low[ROWS], high[ROWS];
#pragma GCC unroll 6
    for (int r = 0; r < height; r++) {
        rows[r] = x + MIN(r, count - 1) * depth; /* past the end, the last row again */
        low[r] = VECTOR(bias), high[r] = VECTOR(bias + LANES);
    }
    for (long k = 0; k < depth; k++, panel += PANEL, ahead.start += ahead.step) {
        Sum left = VECTOR(panel), right = VECTOR(panel + LANES);
        __builtin_prefetch(ahead.start, 0, 2);
#pragma GCC unroll 6
        for (int r = 0; r < height; r++) low[r] += rows[r][k] * left, high[r] += rows[r][k] * right;
    }
#pragma GCC unroll 6
    for (int r = 0; r < height; r++) {
        float *out = y + MIN(r, count - 1) * y_stride;
        VECTOR(out) = low[r], VECTOR(out + LANES) = high[r];
    }
}

/* Inlined, its sums would not stay in registers. */
static __attribute__((noinline)) void rows_times_panel(long count, long depth, const float *x, const float *panel,
                                                       const float *bias, float *y, long y_stride, Ahead ahead) {
    if (count > 4) times_panel(ROWS, count, depth, x, panel, bias, y, y_stride, ahead);
    else times_panel(4, count, depth, x, panel, bias, y, y_stride, ahead);
}

/* From [width, depth]. Rows past the last are left as they are. */
void lay_out_panels(long width, long depth, const float *weight, float *panels) {
    for (long top = 0; top < width; top += PANEL)
        for (long left = 0; left < depth; left += 128) /* a tile that stays in the nearest cache */
            for (long row = top; row < MIN(width, top + PANEL); row++)
                for (long k = left; k < MIN(depth, left + 128); k++)
                    panels[top * depth + k * PANEL + row - top] = weight[row * depth + k];
}

void apply_linear(long count, long depth, long width, const float *x, const float *panels, const float *bias,
                  float *y) {
    for (long first = 0; first < count; first += CACHED_ROWS) {
        long step = 4 * PANEL / PARTS(MIN(CACHED_ROWS, count - first), ROWS); /* each pass fetches its share */
        for (long left = 0; left < width; left += PANEL)
            for (long top = first; top < MIN(count, first + CACHED_ROWS); top += ROWS) {
                float *out = y + top * width + left, last[ROWS * PANEL];
                long rows = MIN(ROWS, count - top), fits = left + PANEL <= width;
                Ahead next_panel = {(const char *)(panels + (left + PANEL) * depth), step};
                next_panel.start += (top - first) / ROWS * depth * step;
                rows_times_panel(rows, depth, x + top * depth, panels + left * depth, bias + left, fits ? out : last,
                                 fits ? width : PANEL, next_panel);
                for (long r = 0; r < rows && !fits; r++) memcpy(out + r * width, last + r * PANEL, 4 * (width - left));
            }
    }
}

void add_and_normalise(long count, long width, float *x, const float *addend, const float *gain, const float *bias,
                       float alpha, float epsilon) {
    for (; count--; x += width, addend += width) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (long i = 0; i < width; i++) sum += x[i] = alpha * x[i] + addend[i];
        float mean = sum / width, squares = 0;
#pragma omp simd reduction(+ : squares)
        for (long i = 0; i < width; i++) x[i] -= mean, squares += x[i] * x[i];
        float scale = 1 / sqrtf(squares / width + epsilon);
#pragma omp simd
        for (long i = 0; i < width; i++) x[i] = x[i] * scale * gain[i] + bias[i];
    }
}

void apply_gate(long size, float *x, const float *terms) {
    for (long i = 0; i < size; i += LANES) {
        Floats v = vector_at(x, i, size, 0), square = v * v;
        Floats z = v * (terms[4] + square * (terms[3] + square * (terms[2] + square * (terms[1] + square * terms[0]))));
        Floats small = exp_of_negative(-larger(z, -z)), result = v * where(z < 0, small, ALL(1.f)) / (1 + small);
        if (i + LANES <= size) VECTOR(x + i) = result;
        else memcpy(x + i, &result, 4 * (size - i));
    }
}

/* One query on the `seen` slots that it may see. Each pass is over all heads, so that they hide each other's waits. */
INLINE void attend_once(const float *query, const float **visible, long seen, long heads, long size, float *context) {
    long room = PARTS(seen, LANES) * LANES, width = heads * size;
    float weights[heads][room + LANES], shares[heads];
    visible[seen] = visible[seen + 1] = visible[seen + 2] = visible[0];
    for (long head = 0; head < heads; head++) {
        for (long i = 0; i < seen; i += 4)
            _mm_storeu_ps(weights[head] + i, four_dots(query + head * size, visible + i, head * size, size));
        VECTOR(weights[head] + seen) = ALL(-INFINITY);
    }
    for (long head = 0; head < heads; head++) {
        Floats maxima = ALL(-INFINITY), sums = {0};
        for (long i = 0; i < room; i += LANES) maxima = larger(maxima, VECTOR(weights[head] + i));
        float largest = largest_of(maxima);
        for (long i = 0; i < room; i += LANES)
            sums += VECTOR(weights[head] + i) = exp_of_negative(VECTOR(weights[head] + i) - largest);
        shares[head] = 1 / sum_of(sums);
    }
    for (long head = 0; head < heads; head++) {
        long column = head * size, end = column + size;
        for (; column + 32 <= end; column += 32) {
            __m256 sums[4] = {0};
            for (long i = 0; i < seen; i++)
#pragma GCC unroll 4
                for (int part = 0; part < 4; part++)
                    sums[part] += weights[head][i] * _mm256_loadu_ps(visible[i] + width + column + 8 * part);
#pragma GCC unroll 4
            for (int part = 0; part < 4; part++)
                _mm256_storeu_ps(context + column + 8 * part, sums[part] * shares[head]);
        }
        if (column < end) memset(context + column, 0, 4 * (end - column));
        for (long i = 0; i < seen && column < end; i++)
            for (long c = column; c < end; c++) context[c] += weights[head][i] * shares[head] * visible[i][width + c];
    }
}

/* A query reads only the slots that it may see, which in a beam's history are few. */
void attend_in_rows(long count, long group, long slots, long heads, long width, long query_stride, long row_stride,
                    long slot_stride, const float *queries, const float *memory, const float *bias, float *context) {
    const float *visible[slots + 3];
    for (long query = 0; query < count; query++, queries += query_stride, context += width) {
        const float *row = memory + query / group * row_stride;
        long seen = 0;
        for (long slot = 0; slot < slots; slot++) {
            visible[seen] = row + slot * slot_stride;
            seen += bias[slot * count + query] == 0;
        }
        if (width == 32 * heads) attend_once(queries, visible, seen, heads, 32, context); /* our presets', unrolled */
        else attend_once(queries, visible, seen, heads, width / heads, context);
    }
}

typedef struct {
    float *totals;
    int64_t *parents, *pieces;
} Candidates;

/* Puts a candidate at `place`, and moves it up past those that are worse. */
INLINE void insert(Candidates into, long place, float total, long parent, long piece) {
    for (; place && total > into.totals[place - 1]; place--) {
        into.totals[place] = into.totals[place - 1];
        into.parents[place] = into.parents[place - 1], into.pieces[place] = into.pieces[place - 1];
    }
    into.totals[place] = total, into.parents[place] = parent, into.pieces[place] = piece;
}

INLINE int any_exceeds(Floats x, float bound) {
#if LANES == 16
    return _mm512_cmp_ps_mask(x, ALL(bound), _CMP_GT_OQ);
#else
    return _mm256_movemask_ps((Floats)(x > bound));
#endif
}

void find_candidates(long sentences, long group, long beam, long width, const float *logits, const float *so_far,
                     float *totals, int64_t *parents, int64_t *pieces) {
    for (long sentence = 0; sentence < sentences; sentence++) {
        long start = sentence * (group + beam), first = sentence * group;
        Candidates best = {totals + start, parents + start, pieces + start};
        float ends[group];
        for (long place = 0; place < beam; place++) insert(best, place, -INFINITY, first, 0);
        for (long parent = first; parent < first + group; parent++) {
            const float *row = logits + parent * width;
            Floats maxima = ALL(-INFINITY), sums = {0};
            for (long i = 0; i < width; i += LANES) maxima = larger(maxima, vector_at(row, i, width, -INFINITY));
            float largest = largest_of(maxima);
            for (long i = 0; i < width; i += LANES)
                sums += exp_of_negative(vector_at(row, i, width, -INFINITY) - largest);
            float base = so_far[parent] - logf(sum_of(sums));
            ends[parent - first] = isfinite(base) ? base + (row[0] - largest) : -INFINITY;
            if (!(base > best.totals[beam - 1])) continue;
            for (long i = 0; i < width; i += LANES) {
                Floats some = base + (vector_at(row, i, width, -INFINITY) - largest);
                if (any_exceeds(some, best.totals[beam - 1]))
                    for (int lane = !i; lane < LANES; lane++)
                        if (some[lane] > best.totals[beam - 1]) insert(best, beam - 1, some[lane], parent, i + lane);
            }
        }
        for (long i = 0; i < group; i++) insert(best, beam + i, ends[i], first + i, 0);
    }
}
