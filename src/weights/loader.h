/* Turns a checkpoint's tensors into what ops/ computes with, checking each shape. The first
 * problem is remembered, so a net lists its weights without a check on each line:
 *
 *     loader_scope(l, "encoder.layers.%zu.", i);
 *     loader_norm(l, &w->norm, "mlp_norm", width, (struct norm_spec){.epsilon = 1e-5f});
 *     loader_dense(l, &w->up, "mlp.Wi", wide, width, NO_BIAS);
 *
 * The loader owns all that it hands out. Linears must not move, and can be used only after
 * loader_finish(); vectors and tables are ready at once. After a problem, pointers are NULL. */
#pragma once

#include "ops/pass.h"
#include "weights/checkpoint.h"
#include "weights/expert_cache.h"
#include "weights/prepared.h"

struct loader *loader_create(const struct checkpoint *checkpoint, struct engine *engine,
                             enum precision precision, struct error *err);

/* Before any linear is listed: they are for loader_send(), in place of loader_finish(). */
void loader_use_gpu(struct loader *l);

void loader_destroy(struct loader *l);
DEFINE_CLEANUP(loader)

/* For an int8 model whose answers are checked against its measured drift. */
void loader_allow_drift(struct loader *l);

/* Sets `in_runs` for the int16 linears that follow. */
void loader_sum_in_runs(struct loader *l, bool in_runs);

/* False, with the first problem in `err`, if there was one. */
bool loader_check(const struct loader *l, struct error *err);

/* Sets the prefix of the names that follow. */
void loader_scope(struct loader *l, const char *format, ...) PRINTF_LIKE(2, 3);

/* NULL, which is no problem, if the scope has no such tensor. */
const struct tensor *loader_find(const struct loader *l, const char *name);

/* Zeroed room that lasts as long as the weights. */
void *loader_alloc(struct loader *l, size_t count, size_t size);
void *loader_alloc_cache(struct loader *l, size_t count, size_t size);

/* Any tensor of `count` values, as f32 that the caller may change. */
float *loader_floats(struct loader *l, const char *name, size_t count);

/* A [rows, cols] table whose rows are read from the file as they are looked up. */
void loader_table(struct loader *l, struct row_source *table, const char *name, size_t rows,
                  size_t cols);

struct norm_spec {
    float epsilon;
    bool bias, rms;
    float gain_offset; /* Gemma stores gain - 1 */
    bool has_gamma;    /* its tensors are NAME.gamma and NAME.beta */
};

/* From NAME.weight and NAME.bias, unless it `has_gamma`. */
void loader_norm(struct loader *l, struct norm *w, const char *name, size_t width,
                 struct norm_spec spec);

enum bias { NO_BIAS, WITH_BIAS };

/* From NAME.weight and NAME.bias. */
void loader_dense(struct loader *l, struct linear *w, const char *name, size_t outputs,
                  size_t inputs, enum bias bias);

struct linear_part {
    const char *weight;
    const char *bias; /* or NULL */
    size_t outputs;
    const uint32_t *row_order; /* where each row is stored, kept by the caller; or NULL */
};

struct linear_spec {
    size_t inputs;
    struct linear_part parts[4]; /* stacked into one matrix, such as q, k and v */
    bool transposed;             /* stored as [inputs, outputs], as GPT-2's are */
    bool sensitive;              /* never coarser than int16: for a small head */
    bool drifts;                 /* likewise, unless loader_allow_drift() was called */
    bool exact;                  /* always f32 */
};

void loader_linear(struct loader *l, struct linear *w, const struct linear_spec *spec);

/* A linear, without bias, from the transpose of `count` rows of a [rows, cols] tensor: it has
 * `count` inputs and `cols` outputs. And one from those rows as they are. */
struct slice {
    size_t rows, cols, first, count;
    bool transposed;
};

void loader_slice(struct loader *l, struct linear *w, const char *name, struct slice slice);

/* These are for expert_layer.c. */

struct tensor_shape {
    size_t sizes[TENSOR_MAX_RANK]; /* up to the first 0 */
    bool is_bytes;                 /* safetensors' U8, which is not decoded */
};

const struct tensor *loader_shaped(struct loader *l, const char *name, struct tensor_shape shape);
void loader_reject(struct loader *l, const struct tensor *tensor, const char *problem);
enum precision loader_precision(const struct loader *l);

/* Adds to the totals a matrix that every token meets. */
void loader_count_linear(struct loader *l, size_t outputs, size_t inputs);

/* Gives the model's one cache of experts, which the first call makes. */
struct expert_cache *loader_begin_experts(struct loader *l, size_t experts_a_layer);
bool loader_add_expert(struct loader *l, const struct expert_piece pieces[EXPERT_PIECES]);

/* NULL if the model has no experts. It is to be opened before the first pass. */
struct expert_cache *loader_experts(const struct loader *l);

/* Prepares the linears, or maps what an earlier start prepared in `cache_dir` (NULL: no cache).
 * A GGUF's linears stay where they lie. `identity` is the checkpoint's digest; `balancing` is for
 * those that are balanced, or NULL. */
bool loader_finish(struct loader *l, const char *cache_dir, const struct digest *identity,
                   const struct balancing_pass *balancing, struct error *err);

/* Puts the linears on the pass's GPU. */
bool loader_send(struct loader *l, struct pass *p, struct error *err);

/* Fails if the checkpoint or the prepared file was truncated or overwritten where it lies, or an
 * expert could not be read. */
bool loader_check_intact(const struct loader *l, struct error *err);

struct loader_totals {
    size_t prepared_bytes; /* held in memory or mapped from the cache */
    size_t streamed_bytes; /* of the checkpoint, read in every pass; without any experts */
    size_t gpu_bytes;
    size_t other_bytes;
    size_t cache_bytes;   /* of those, the ones that only requests fill */
    size_t linear_values; /* a token costs about twice this many operations */
    size_t widest_input;
};

/* Valid before loader_finish(). */
struct loader_totals loader_totals(const struct loader *l);
