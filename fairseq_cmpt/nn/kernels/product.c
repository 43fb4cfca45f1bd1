/* Products of float32 matrices through 16-bit integers, of which a vector holds twice as many.
 *
 * A "line" is a row of the left matrix or a column of the right one. Each stretch of DEPTH numbers in a line is
 * scaled to the length NORM, and rounded. By the Cauchy-Schwarz inequality no sum then passes NORM squared, so none
 * overflows. Integer sums are exact, so the result does not depend on the number of threads.
 */
#include "vectors.h"

#define NORM 32000.f
#define DEPTH 256
#define PANEL (2 * LANES) /* lines that are rounded together */
#define ROWS (LANES / 2)  /* whose sums with a panel fit in the registers */
#define TILE 32           /* rows that one task takes, and keeps in the first cache */

typedef struct { const float *data; long matrix, line, step; } Lines; /* with the strides between them */
typedef struct { int32_t pairs[DEPTH / 2 * PANEL]; float units[PANEL]; } Panel;

/* Each lane holds two 16-bit numbers. Adds their products with those of b0 and b1 to the two sums. */
INLINE void multiply_add(Ints *sum0, Ints *sum1, Ints a, Ints b0, Ints b1) {
#if LANES == 16 && defined(__AVX512VNNI__)
    *sum0 = (Ints)_mm512_dpwssd_epi32((__m512i)*sum0, (__m512i)a, (__m512i)b0);
    *sum1 = (Ints)_mm512_dpwssd_epi32((__m512i)*sum1, (__m512i)a, (__m512i)b1);
#else
    Ints product; /* from intrinsics, gcc copies each sum between registers, which costs a fifth of the speed */
    __asm__("vpmaddwd %4, %3, %2; vpmaddwd %5, %3, %3; vpaddd %2, %0, %0; vpaddd %3, %1, %1"
            : "+v"(*sum0), "+v"(*sum1), "=&v"(product), "+&v"(a) : "v"(b0), "v"(b1));
#endif
}

/* Processors before Zen 3, Cascade Lake and Alder Lake lack these instructions, and would gain too little. */
int int16_is_faster(void) {
#if defined(__VAES__) || defined(__AVX512VNNI__)
    return 1;
#else
    return 0;
#endif
}

INLINE uint16_t rounded(float x) {
    union { float value; uint32_t bits; } shifted = {x + ROUNDER};
    return shifted.bits;
}

/* What the integer 1 stands for. A number that is not finite makes this so, and with it the product. */
INLINE float unit_of(float squares) { return sqrtf(squares + 1e-30f) * (1 / NORM); }

/* For lines that lie along memory. The pairs come line by line, or `interleaved` as the right matrix needs them. */
static void round_along(const float *data, long stride, long lines, long depth, int interleaved, Panel *panel) {
    for (long line = 0; line < PANEL; line++) {
        const float *x = data + MIN(line, lines - 1) * stride;
        float squares = 0;
#pragma omp simd reduction(+ : squares) simdlen(2 * LANES)
        for (long k = 0; k < depth; k++) squares += x[k] * x[k];
        float scale = 1 / (panel->units[line] = unit_of(squares));
        int32_t pairs[DEPTH / 2];
        uint16_t *halves = (uint16_t *)(interleaved ? pairs : panel->pairs + line * (DEPTH / 2));
#pragma omp simd
        for (long k = 0; k < depth; k++) halves[k] = rounded(x[k] * scale);
        if (depth % 2) halves[depth] = 0;
        if (interleaved)
            for (long k = 0; k < PARTS(depth, 2); k++) panel->pairs[k * PANEL + line] = pairs[k];
    }
}

/* For lines that lie across memory. The pairs come interleaved. Also adds each line to its `totals`, if any. */
static void round_across(const float *data, long stride, long lines, long depth, Panel *panel, float *totals) {
    float x[DEPTH + 1][PANEL], scales[PANEL];
    Floats squares[2] = {0}, sums[2] = {0};
    for (long k = 0; k < depth; k++) {
        __builtin_prefetch(data + (k + 16) * stride);
        if (lines >= PANEL) {
            for (int half = 0; half < 2; half++) ((Floats *)x[k])[half] = ((Floats *)(data + k * stride))[half];
        } else {
            for (long line = 0; line < PANEL; line++) x[k][line] = line < lines ? data[k * stride + line] : 0;
        }
        for (int half = 0; half < 2; half++) {
            Floats next = ((Floats *)x[k])[half];
            squares[half] += next * next;
            sums[half] += next;
        }
    }
    memset(x[depth], 0, sizeof x[depth]);
    for (long line = 0; line < PANEL; line++) scales[line] = 1 / (panel->units[line] = unit_of(((float *)squares)[line]));
    for (long line = 0; totals && line < MIN(lines, PANEL); line++) totals[line] += ((float *)sums)[line];
    for (long k = 0; k < PARTS(depth, 2); k++)
        for (int half = 0; half < 2; half++) {
            Floats scale = ((Floats *)scales)[half];
            Ints low = (Ints)(((Floats *)x[2 * k])[half] * scale + ROUNDER);
            Ints high = (Ints)(((Floats *)x[2 * k + 1])[half] * scale + ROUNDER);
            ((Ints *)panel->pairs)[2 * k + half] = (low & 0xFFFF) | high << 16;
        }
}

typedef struct { float *out; const float *addend; long out_row, addend_row, rows, columns; float alpha, beta; } Block;

/* out = alpha * left @ right + beta * addend, for two panels. */
INLINE void multiply_panels(const Panel *left, long row_stride, long pair_stride, const Panel *right, long depth, Block to) {
    for (long first = 0; first < to.rows; first += ROWS) {
        Ints sums[ROWS][2] = {0};
        const int32_t *pairs = left->pairs + first * row_stride;
#pragma GCC unroll 4
        for (long k = 0; k < PARTS(depth, 2); k++) {
            Ints b0 = ((Ints *)right->pairs)[2 * k], b1 = ((Ints *)right->pairs)[2 * k + 1];
#pragma GCC unroll 8
            for (int row = 0; row < ROWS; row++)
                multiply_add(sums[row], sums[row] + 1, (Ints){0} + pairs[row * row_stride + k * pair_stride], b0, b1);
        }
#pragma GCC unroll 8
        for (long row = first; row < first + ROWS; row++) {
            if (row >= to.rows) break;
            Floats y[2];
            for (int half = 0; half < 2; half++) {
                Floats units = ((Floats *)right->units)[half] * (to.alpha * left->units[row]);
                y[half] = as_floats(sums[row - first][half]) * units;
            }
            float *out = to.out + row * to.out_row;
            const float *addend = to.addend ? to.addend + row * to.addend_row : NULL;
            if (to.columns == PANEL)
                for (int half = 0; half < 2; half++) {
                    if (addend) y[half] += to.beta * ((Floats *)addend)[half];
                    ((Floats *)out)[half] = y[half];
                }
            else
                for (long i = 0; i < to.columns; i++) out[i] = ((float *)y)[i] + (addend ? to.beta * addend[i] : 0);
        }
    }
}

static void multiply_by_rows(const Panel *left, const Panel *right, long depth, const Block *to) {
    multiply_panels(left, DEPTH / 2, 1, right, depth, *to);
}

static void multiply_interleaved(const Panel *left, const Panel *right, long depth, const Block *to) {
    multiply_panels(left, 1, PANEL, right, depth, *to);
}

/* Rounds the panel that begins at this line and depth. */
static void round_panel(Lines of, long matrix, long line, long lines, long k, long depth, int is_right, Panel *panel, float *totals) {
    const float *data = of.data + matrix * of.matrix + line * of.line + k * of.step;
    if (of.step == 1 && !totals) round_along(data, of.line, lines - line, depth, is_right, panel);
    else round_across(data, of.step, lines - line, depth, panel, totals);
}

/* Rounds whole right matrices. The threads of the caller's parallel region share the work. */
static void round_rights(Lines right, long matrices, long columns, long depth, Panel *rights) {
    long stretches = PARTS(depth, DEPTH), panels = PARTS(columns, PANEL);
#pragma omp for schedule(guided, 2)
    for (long i = 0; i < matrices * stretches * panels; i++) {
        long k = i / panels % stretches * DEPTH;
        round_panel(right, i / panels / stretches, i % panels * PANEL, columns, k, MIN(depth - k, DEPTH), 1, rights + i, NULL);
    }
}

/* Rounds one right matrix for many products, into as many panels of `panel_bytes` as `panels_of` says. */
int round_right(long columns, long depth, const float *b, long b_column, long b_step, Panel *rights) {
#pragma omp parallel
    round_rights((Lines){b, 0, b_column, b_step}, 1, columns, depth, rights);
    return 0;
}

int panels_of(long columns, long depth) { return PARTS(depth, DEPTH) * PARTS(columns, PANEL); }

int panel_bytes(void) { return sizeof(Panel); }

/* out = alpha * a @ b + beta * addend, for each of `matrices`. One stride of a, and of b, must be 1.
 * `addend` may be missing, or `out` itself. `totals`, if any, gets the sum of each row of a, whose `a_row` must then be 1.
 * `rounded_b`, if any, is what `round_right` made of b. Returns 1 if memory ran out. */
int product(long matrices, long rows, long columns, long depth,
            const float *a, long a_matrix, long a_row, long a_step,
            const float *b, long b_matrix, long b_column, long b_step,
            const float *addend, long addend_matrix, long addend_row,
            float *out, float *totals, Panel *rounded_b, float alpha, float beta) {
    Lines left = {a, a_matrix, a_row, a_step}, right = {b, b_matrix, b_column, b_step};
    long stretches = PARTS(depth, DEPTH), panels = PARTS(columns, PANEL), tiles = PARTS(rows, TILE);
    long shares = MIN(PARTS(2 * omp_get_max_threads(), matrices * tiles), panels); /* of the columns, where rows are few */
    Panel *rights = rounded_b ? rounded_b : aligned_alloc(64, matrices * stretches * panels * sizeof(Panel));
    if (!rights) return 1;
#pragma omp parallel if (matrices * rows * columns * depth > 1 << 20)
    {
        if (!rounded_b) round_rights(right, matrices, columns, depth, rights);
#pragma omp for schedule(guided) nowait
        for (long task = 0; task < matrices * tiles * shares; task++) {
            long matrix = task / shares / tiles, top = task / shares % tiles * TILE, share = task % shares;
            long bottom = MIN(top + TILE, rows);
            Panel lefts[TILE / PANEL] __attribute__((aligned(64)));
            float row_sums[TILE] = {0};
            for (long k = 0; k < depth; k += DEPTH) {
                long stretch = MIN(depth - k, DEPTH);
                for (long row = top; row < bottom; row += PANEL)
                    round_panel(left, matrix, row, rows, k, stretch, 0, lefts + (row - top) / PANEL, totals ? row_sums + row - top : NULL);
                for (long panel = share * panels / shares; panel < (share + 1) * panels / shares; panel++)
                    for (long row = top; row < bottom; row += PANEL) {
                        float *corner = out + (matrix * rows + row) * columns + panel * PANEL;
                        Block to = {corner, corner, columns, columns, MIN(rows - row, PANEL), MIN(columns - panel * PANEL, PANEL), alpha, 1};
                        if (k == 0) {
                            to.addend = addend ? addend + matrix * addend_matrix + row * addend_row + panel * PANEL : NULL;
                            to.addend_row = addend_row, to.beta = beta;
                        }
                        const Panel *theirs = rights + (matrix * stretches + k / DEPTH) * panels + panel;
                        (a_step == 1 && !totals ? multiply_by_rows : multiply_interleaved)(lefts + (row - top) / PANEL, theirs, stretch, &to);
                    }
            }
            if (totals && share == 0) memcpy(totals + top, row_sums, (bottom - top) * sizeof(float));
        }
    }
    if (!rounded_b) free(rights);
    return 0;
}
