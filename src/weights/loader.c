#include "weights/loader.h"

#include "base/arena.h"
#include "base/numbers.h"
#include "ops/gpu.h"
#include "ops/panels.h"
#include "weights/source.h"

#include <stdarg.h>

enum { NAME_SIZE = 256 };

struct loader {
    const struct checkpoint *checkpoint;
    struct engine *engine;
    enum precision precision;
    bool allows_drift, in_runs;
    bool uses_gpu;
    char scope[NAME_SIZE];
    struct error problem; /* the first */

    struct arena arena;
    struct linear **linears; /* those to prepare */
    size_t linear_count, linear_capacity;
    struct prepared prepared;
    struct expert_cache *experts;
    struct loader_totals totals;
};

struct loader *loader_create(const struct checkpoint *checkpoint, struct engine *engine,
                             enum precision precision, struct error *err)
{
    struct loader *l = mem_alloc(1, sizeof *l, err);

    if (l)
        *l = (struct loader){checkpoint, engine, precision};
    return l;
}

void loader_use_gpu(struct loader *l)
{
    l->uses_gpu = true;
}

void loader_destroy(struct loader *l)
{
    if (!l)
        return;
    expert_cache_destroy(l->experts);
    prepared_cleanup(&l->prepared);
    arena_cleanup(&l->arena);
    mem_free(l->linears);
    mem_free(l);
}

static bool failed(const struct loader *l)
{
    return l->problem.kind != ERR_NONE;
}

bool loader_check(const struct loader *l, struct error *err)
{
    if (failed(l))
        *err = l->problem;
    return !failed(l);
}

void loader_scope(struct loader *l, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(l->scope, sizeof l->scope, format, args);
    va_end(args);
}

const struct tensor *loader_find(const struct loader *l, const char *name)
{
    char full[2 * NAME_SIZE];

    snprintf(full, sizeof full, "%s%s", l->scope, name);
    return checkpoint_find(l->checkpoint, full);
}

void *loader_alloc(struct loader *l, size_t count, size_t size)
{
    if (failed(l))
        return NULL;
    l->totals.other_bytes += count * size;
    return arena_alloc(&l->arena, count, size, &l->problem);
}

void *loader_alloc_cache(struct loader *l, size_t count, size_t size)
{
    l->totals.cache_bytes += count * size;
    return loader_alloc(l, count, size);
}

static const struct tensor *need_tensor(struct loader *l, const char *name, bool is_bytes)
{
    const char *path = checkpoint_path(l->checkpoint);
    const struct tensor *t = loader_find(l, name);

    if (failed(l))
        return NULL;
    if (!t)
        return fail(&l->problem, ERR_MODEL, "%s: the tensor %s%s is missing", path, l->scope, name);
    if (is_bytes ? strcmp(t->type_name, "U8") != 0 || t->size != t->count : t->type == TENSOR_OTHER)
        return fail(&l->problem, ERR_MODEL,
                    "%s: the tensor %s is of type %s, which is not supported", path, t->name,
                    t->type_name);
    ((struct tensor *)t)->loaded = true;
    return t;
}

struct shape_text {
    char text[TENSOR_MAX_RANK * 24];
};

static struct shape_text shape_text(const size_t *sizes, size_t rank)
{
    struct shape_text out = {""};

    for (size_t i = 0, used = 0; i < rank; i++, used = strlen(out.text))
        snprintf(out.text + used, sizeof out.text - used, "%s%zu", i ? " x " : "", sizes[i]);
    return out;
}

const struct tensor *loader_shaped(struct loader *l, const char *name, struct tensor_shape shape)
{
    const struct tensor *t = need_tensor(l, name, shape.is_bytes);
    size_t rank = 0;

    while (rank < TENSOR_MAX_RANK && shape.sizes[rank] > 0)
        rank++;
    if (!t || (t->rank == rank && memcmp(t->shape, shape.sizes, rank * sizeof *t->shape) == 0))
        return t;
    if (t->rank != rank)
        return fail(&l->problem, ERR_MODEL, "%s: the tensor %s has %zu dimensions, not %zu",
                    checkpoint_path(l->checkpoint), t->name, t->rank, rank);
    return fail(&l->problem, ERR_MODEL, "%s: the tensor %s is %s, but the config implies %s",
                checkpoint_path(l->checkpoint), t->name, shape_text(t->shape, rank).text,
                shape_text(shape.sizes, rank).text);
}

void loader_reject(struct loader *l, const struct tensor *tensor, const char *problem)
{
    if (!failed(l))
        error_set(&l->problem, ERR_MODEL, "%s: the tensor %s %s", checkpoint_path(l->checkpoint),
                  tensor->name, problem);
}

static const struct tensor *need_values(struct loader *l, const char *name, size_t count)
{
    const struct tensor *t = need_tensor(l, name, false);

    if (!t || t->count == count)
        return t;
    return fail(&l->problem, ERR_MODEL,
                "%s: the tensor %s has %zu values, but the config implies %zu",
                checkpoint_path(l->checkpoint), t->name, t->count, count);
}

float *loader_floats(struct loader *l, const char *name, size_t count)
{
    const struct tensor *t = need_values(l, name, count);
    float *values = loader_alloc(l, count, sizeof *values);

    if (values)
        tensor_fetch(t, 0, count, values);
    return values;
}

/* Rows `first` to `first + count` of a matrix, or the transpose of those. */
static struct source_part view(struct loader *l, const char *name, struct slice s)
{
    const struct tensor *t = loader_shaped(l, name, (struct tensor_shape){{s.rows, s.cols}});

    if (!s.transposed)
        return (struct source_part){t, s.count, s.first * s.cols, s.cols, 1};
    if (t && t->type > TENSOR_BF16)
        error_set(&l->problem, ERR_MODEL, "%s: the tensor %s is read by columns, so cannot be %s",
                  checkpoint_path(l->checkpoint), t->name, t->type_name);
    return (struct source_part){t, s.cols, s.first * s.cols, 1, s.cols};
}

static struct row_source keep_source(struct loader *l, const struct source *source)
{
    struct source *kept = loader_alloc(l, 1, sizeof *kept);

    if (kept)
        *kept = *source;
    return (struct row_source){source_decode, kept, source_release};
}

void loader_table(struct loader *l, struct row_source *table, const char *name, size_t rows,
                  size_t cols)
{
    struct source source = {cols, {view(l, name, (struct slice){rows, cols, 0, rows})}};

    *table = keep_source(l, &source);
    table->decode = source_look_up;
}

struct name {
    char text[NAME_SIZE];
};

static struct name suffixed(const char *stem, const char *suffix)
{
    struct name name;

    snprintf(name.text, sizeof name.text, "%s.%s", stem, suffix);
    return name;
}

void loader_norm(struct loader *l, struct norm *w, const char *name, size_t width,
                 struct norm_spec spec)
{
    struct name weight = suffixed(name, spec.has_gamma ? "gamma" : "weight");
    struct name bias = suffixed(name, spec.has_gamma ? "beta" : "bias");
    float *gain = loader_floats(l, weight.text, width);

    for (size_t i = 0; gain && i < width; i++)
        gain[i] += spec.gain_offset;
    *w = (struct norm){gain, spec.bias ? loader_floats(l, bias.text, width) : NULL, spec.epsilon,
                       spec.rms};
}

void loader_count_linear(struct loader *l, size_t outputs, size_t inputs)
{
    l->totals.linear_values += outputs * inputs;
    l->totals.widest_input = max_size(l->totals.widest_input, inputs);
}

static void add_linear(struct loader *l, struct linear *w, const struct source *source,
                       enum precision precision)
{
    *w = (struct linear){
        .inputs = source->cols,
        .precision = precision,
        .in_runs = l->in_runs && precision == PRECISION_INT16,
        .streamed = checkpoint_gguf(l->checkpoint),
        .source = keep_source(l, source),
    };
    for (size_t i = 0; i < SOURCE_PARTS; i++)
        w->outputs += source->parts[i].rows;
    if (failed(l))
        return;
    loader_count_linear(l, w->outputs, w->inputs);
    if (l->uses_gpu) {
        l->totals.gpu_bytes += gpu_linear_size(w);
    } else {
        l->totals.streamed_bytes += w->streamed ? source_size(source) : 0;
        l->totals.prepared_bytes += linear_size(l->engine, w);
    }
    if ((l->uses_gpu || linear_size(l->engine, w) > 0) &&
        mem_reserve(&l->linears, &l->linear_capacity, l->linear_count + 1, sizeof *l->linears,
                    &l->problem))
        l->linears[l->linear_count++] = w;
}

/* A part without a bias gets zeros, if another has one. */
static const float *load_biases(struct loader *l, const struct linear_spec *spec, size_t outputs)
{
    float *biases = NULL;

    for (size_t i = 0, first = 0; i < SOURCE_PARTS; first += spec->parts[i++].outputs) {
        const struct linear_part *part = &spec->parts[i];
        const struct tensor *t = part->bias ? need_values(l, part->bias, part->outputs) : NULL;

        if (t && !biases)
            biases = loader_alloc(l, outputs, sizeof *biases);
        if (!t || !biases)
            continue;
        if (t->type > TENSOR_BF16)
            return fail(&l->problem, ERR_MODEL, "%s: the bias %s cannot be of type %s",
                        checkpoint_path(l->checkpoint), t->name, t->type_name);

        struct source column = {1, {{t, part->outputs, 0, 1, 1, part->row_order}}};
        for (size_t row = 0; row < part->outputs; row++)
            source_decode(&column, row, biases + first + row);
        source_release(&column);
    }
    return biases;
}

void loader_allow_drift(struct loader *l)
{
    l->allows_drift = true;
}

void loader_sum_in_runs(struct loader *l, bool in_runs)
{
    l->in_runs = in_runs;
}

static enum precision precision_for(const struct loader *l, const struct linear_spec *spec)
{
    bool needs_int16 = spec->sensitive || (spec->drifts && !l->allows_drift);

    if (spec->exact)
        return PRECISION_F32;
    return needs_int16 && l->precision == PRECISION_INT8 ? PRECISION_INT16 : l->precision;
}

void loader_linear(struct loader *l, struct linear *w, const struct linear_spec *spec)
{
    struct source source = {spec->inputs};

    for (size_t i = 0; i < SOURCE_PARTS && spec->parts[i].weight; i++) {
        const struct linear_part *part = &spec->parts[i];
        size_t rows = spec->transposed ? spec->inputs : part->outputs;
        size_t cols = spec->transposed ? part->outputs : spec->inputs;

        source.parts[i] =
            view(l, part->weight, (struct slice){rows, cols, 0, rows, spec->transposed});
        source.parts[i].row_order = part->row_order;
    }
    add_linear(l, w, &source, precision_for(l, spec));
    w->bias = load_biases(l, spec, w->outputs);
}

void loader_dense(struct loader *l, struct linear *w, const char *name, size_t outputs,
                  size_t inputs, enum bias bias)
{
    struct name weight = suffixed(name, "weight"), biases = suffixed(name, "bias");

    loader_linear(l, w,
                  &(struct linear_spec){
                      inputs, {{weight.text, bias == WITH_BIAS ? biases.text : NULL, outputs}}});
}

void loader_slice(struct loader *l, struct linear *w, const char *name, struct slice slice)
{
    struct source source = {slice.transposed ? slice.count : slice.cols, {view(l, name, slice)}};

    add_linear(l, w, &source, l->precision);
}

enum precision loader_precision(const struct loader *l)
{
    return l->precision;
}

struct expert_cache *loader_begin_experts(struct loader *l, size_t experts_a_layer)
{
    if (!l->experts && !failed(l))
        l->experts =
            expert_cache_create(checkpoint_path(l->checkpoint), experts_a_layer, &l->problem);
    return l->experts;
}

bool loader_add_expert(struct loader *l, const struct expert_piece pieces[EXPERT_PIECES])
{
    return !failed(l) && expert_cache_add(l->experts, pieces, &l->problem);
}

struct expert_cache *loader_experts(const struct loader *l)
{
    return l->experts;
}

bool loader_finish(struct loader *l, const char *cache_dir, const struct digest *identity,
                   const struct balancing_pass *balancing, struct error *err)
{
    struct preparation job = {l->engine, l->linears, l->linear_count, l->precision,
                              cache_dir, identity,   balancing,       l->checkpoint};

    return loader_check(l, err) && (job.count == 0 || prepared_open(&l->prepared, &job, err));
}

bool loader_send(struct loader *l, struct pass *p, struct error *err)
{
    return loader_check(l, err) && pass_send_weights(p, l->linears, l->linear_count, err);
}

bool loader_check_intact(const struct loader *l, struct error *err)
{
    return checkpoint_check_intact(l->checkpoint, err) &&
           prepared_check_intact(&l->prepared, err) &&
           (!l->experts || expert_cache_check(l->experts, err));
}

struct loader_totals loader_totals(const struct loader *l)
{
    return l->totals;
}
