#include "net/trainable.h"

#include "base/host.h"
#include "base/numbers.h"
#include "base/random.h"
#include "net/architectures.h"
#include "ops/panels.h"

#include <assert.h>

/* Beyond this, the rounding in an int16 sum over a batch's rows could overflow it. */
enum { MOST_TOKENS = 1 << 18 };

/* Each array holds all the matrices and then all the vectors, both in the order of loading, so that
 * the parts of a stacked linear stay together. A vector's values stay where the loader put them. */
enum { VALUES, GRADIENTS, MEANS, VARIANCES, ARRAYS };

struct trainable {
    struct trainable_options options;
    struct engine *engine;
    struct checkpoint *checkpoint;
    struct loader *loader;
    struct encoder body;
    struct pass_limits limits;

    size_t matrix_floats, vector_floats; /* that are trained */
    size_t frozen_bytes;                 /* of the frozen linears' panels */
    char *pages;                         /* those panels, then the arrays */

    struct tape tape;
    struct mat states;        /* of the latest forward pass */
    const uint32_t *gathered; /* the marks, if its last layer needed every row; else NULL */
    bool awaits_backward;
};

static bool is_trained(const struct trainable *t, const struct parameter *parameter)
{
    return parameter->depth > t->options.frozen_layers;
}

/* A linear that stacks several tensors is listed once for each. */
static struct linear *linear_of(const struct parameter *parameter)
{
    return parameter->first_row == 0 ? parameter->linear : NULL;
}

static size_t array_floats(const struct trainable *t)
{
    return round_up(t->matrix_floats + t->vector_floats, 16); /* whole cache lines */
}

static size_t pages_size(const struct trainable *t)
{
    return t->frozen_bytes + ARRAYS * array_floats(t) * sizeof(float);
}

static bool check_options(const struct trainable_options *options, struct error *err)
{
    if (options->tokens == 0 || options->tokens > MOST_TOKENS)
        return fail(err, ERR_USAGE, "a batch must hold from 1 to %d tokens", MOST_TOKENS);
    if (options->precision == PRECISION_INT8)
        return fail(err, ERR_USAGE, "training needs the precision f32 or int16");
    if (!(options->dropout >= 0 && options->dropout < 1))
        return fail(err, ERR_USAGE, "dropout must be at least 0, and below 1");
    return true;
}

static bool load_body(struct trainable *t, const char *folder, struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s/config.json", folder);
    CLEANUP(json)
    json_t *read = path && !t->options.config ? json_read(path, ERR_MODEL, err) : NULL;
    struct fields config = fields_of(read ? read : t->options.config, path, ERR_MODEL, err);

    if (!path || !config.object)
        return false;
    t->checkpoint = checkpoint_open(folder, err);
    if (!t->checkpoint)
        return false;
    t->loader = loader_create(t->checkpoint, t->engine, t->options.precision, err);
    if (!t->loader)
        return false;

    size_t prefix_size = t->options.prefix ? strlen(t->options.prefix) + 1 : 0;
    char *prefix = prefix_size ? loader_alloc(t->loader, prefix_size, 1) : NULL;
    if (prefix)
        memcpy(prefix, t->options.prefix, prefix_size);
    return architectures_load_under(&t->body, prefix, &config, t->loader, &t->limits);
}

/* Finds every size, and reads no matrix yet. */
static struct trainable *plan(const char *folder, struct engine *engine,
                              const struct trainable_options *options, struct error *err)
{
    CLEANUP(trainable) struct trainable *t = mem_alloc(1, sizeof *t, err);

    if (!t || !check_options(options, err))
        return NULL;
    *t = (struct trainable){*options, engine, .limits.tokens = options->tokens};
    if (!load_body(t, folder, err))
        return NULL;

    const struct encoder_shape *shape = &t->body.shape;
    if (options->frozen_layers >= shape->layers)
        return fail(err, ERR_USAGE, "%s has %zu layers, so freezing %zu leaves none to train",
                    folder, shape->layers, options->frozen_layers);
    for (const struct parameter *p = t->body.parameters.last; p; p = p->previous)
        if (is_trained(t, p)) {
            *(p->linear ? &t->matrix_floats : &t->vector_floats) += p->tensor->count;
            t->tape.tensors.count++;
        } else if (linear_of(p)) {
            t->frozen_bytes += linear_size(engine, p->linear);
        }
    tape_reserve(&t->limits, shape, shape->wide * (t->body.architecture->is_gated ? 2 : 1),
                 shape->layers - options->frozen_layers);
    return TAKE(t);
}

bool trainable_memory(const char *folder, struct engine *engine,
                      const struct trainable_options *options, size_t *bytes, struct error *err)
{
    CLEANUP(trainable) struct trainable *t = plan(folder, engine, options, err);

    if (t)
        *bytes =
            pages_size(t) + pass_size(engine, &t->limits) + loader_totals(t->loader).other_bytes;
    return t;
}

static bool prepare_frozen(struct trainable *t, struct error *err)
{
    char *panels = t->pages;

    for (const struct parameter *p = t->body.parameters.last; p; p = p->previous) {
        struct linear *w = linear_of(p);

        if (!w || is_trained(t, p))
            continue;
        if (!linear_prepare(t->engine, w, panels, err))
            return false;
        linear_attach(w, panels);
        w->source.release(w->source.context);
        panels += linear_size(t->engine, w);
    }
    return true;
}

static struct trained_tensor tensor_at(const struct trainable *t, const struct parameter *parameter,
                                       size_t offset)
{
    const struct tensor *stored = parameter->tensor;
    float *first = (float *)(t->pages + t->frozen_bytes) + offset;
    bool is_matrix = parameter->linear;

    return (struct trained_tensor){
        .name = stored->name,
        .rank = is_matrix ? 2 : 1,
        .shape = {is_matrix ? stored->shape[0] : stored->count, is_matrix ? stored->shape[1] : 0},
        .count = stored->count,
        .values = is_matrix ? first + VALUES * array_floats(t) : (float *)parameter->values,
        .gradient = first + GRADIENTS * array_floats(t),
        .mean = first + MEANS * array_floats(t),
        .variance = first + VARIANCES * array_floats(t),
        .rate_scale = 1,
        .decays = is_matrix,
    };
}

/* The list runs from the newest, so all is filled from its end. */
static bool read_trained(struct trainable *t, struct error *err)
{
    size_t index = t->tape.tensors.count;
    size_t matrices = t->matrix_floats, vectors = t->matrix_floats + t->vector_floats;
    struct trained_tensor *tensors = loader_alloc(t->loader, index, sizeof *tensors);
    struct mat *weights = loader_alloc(t->loader, index, sizeof *weights);

    t->tape.tensors.items = tensors;
    t->tape.layers = loader_alloc(t->loader, t->body.shape.layers, sizeof *t->tape.layers);
    if (!loader_check(t->loader, err))
        return false;
    for (const struct parameter *p = t->body.parameters.last; p; p = p->previous) {
        size_t *offset = p->linear ? &matrices : &vectors;

        if (!is_trained(t, p))
            continue;
        *offset -= p->tensor->count;
        tensors[--index] = tensor_at(t, p, *offset);
        if (p->linear)
            tensor_fetch(p->tensor, 0, p->tensor->count, tensors[index].values);
        if (linear_of(p)) {
            weights[index] = mat_of(tensors[index].values, p->linear->outputs, p->linear->inputs);
            tape_attach(p->linear, &weights[index]);
        }
    }
    return true;
}

struct trainable *trainable_open(const char *folder, struct engine *engine,
                                 const struct trainable_options *options, struct error *err)
{
    CLEANUP(trainable) struct trainable *t = plan(folder, engine, options, err);

    if (!t)
        return NULL;
    t->pages = host_pages_alloc(pages_size(t), err);
    t->tape.pass = t->pages ? pass_create(engine, &t->limits, err) : NULL;
    if (!t->tape.pass || !prepare_frozen(t, err) || !read_trained(t, err))
        return NULL;
    t->tape.frozen_layers = options->frozen_layers;
    if (options->frozen_layers > 0)
        encoder_warm(t->tape.pass, &t->body, options->tokens);
    return TAKE(t);
}

void trainable_destroy(struct trainable *t)
{
    if (!t)
        return;
    pass_destroy(t->tape.pass);
    host_pages_free(t->pages, pages_size(t));
    loader_destroy(t->loader);
    checkpoint_destroy(t->checkpoint);
    mem_free(t);
}

const struct encoder *trainable_encoder(const struct trainable *t)
{
    return &t->body;
}

const struct checkpoint *trainable_checkpoint(const struct trainable *t)
{
    return t->checkpoint;
}

struct trained_tensors trainable_tensors(const struct trainable *t)
{
    return t->tape.tensors;
}

static bool check_batch(const struct trainable *t, const struct batch *batch, struct error *err)
{
    if (batch->token_count > t->options.tokens)
        return fail(err, ERR_TOO_LONG, "a batch has %zu tokens, but there is room for %zu",
                    batch->token_count, t->options.tokens);
    for (const struct span *span = batch->spans; span < batch->spans + batch->span_count; span++) {
        assert(!span->parent && span->length > 0);
        if (span->length > t->body.longest)
            return fail(err, ERR_TOO_LONG, "a sequence has %zu tokens, but the model reads %zu",
                        span->length, t->body.longest);
    }
    for (size_t i = 0; i < batch->token_count; i++)
        if (batch->tokens[i] < 0 || (size_t)batch->tokens[i] >= t->body.shape.vocabulary)
            return fail(err, ERR_MODEL, "%s: the token %d has no embedding",
                        checkpoint_path(t->checkpoint), (int)batch->tokens[i]);
    return true;
}

static bool forward(struct trainable *t, struct encoder_input input, float dropout, uint64_t seed,
                    struct mat *states, struct error *err)
{
    const struct batch *batch = input.batch;
    struct tape *tape = &t->tape;
    bool marked = input.output == MARKED_ROWS;

    assert(!marked || (batch->marks && batch->mark_count <= batch->token_count));
    t->awaits_backward = false;
    if (!check_batch(t, batch, err))
        return false;
    pass_begin(tape->pass);
    tape->batch = batch;
    tape->dropout = dropout;
    tape->seed = random_next(&seed); /* or neighbouring seeds would share their dropouts */

    struct mat x = t->body.architecture->train(tape, &t->body, input);
    t->gathered = marked && !tape->layers[t->body.shape.layers - 1].rows ? batch->marks : NULL;
    *states = t->states = tape_gather(tape, x, t->gathered);
    return true;
}

bool trainable_forward(struct trainable *t, struct encoder_input input, uint64_t seed,
                       struct mat *states, struct error *err)
{
    t->awaits_backward = forward(t, input, t->options.dropout, seed, states, err);
    return t->awaits_backward;
}

bool trainable_infer(struct trainable *t, struct encoder_input input, struct mat *states,
                     struct error *err)
{
    return forward(t, input, 0, 0, states, err);
}

void trainable_backward(struct trainable *t, struct mat gradient)
{
    assert(t->awaits_backward);
    t->awaits_backward = false;

    struct mat d = pass_mat(t->tape.pass, t->states.rows, t->states.cols);
    ops_copy(t->tape.pass, d, gradient);
    t->body.architecture->backward(&t->tape, &t->body,
                                   tape_gather_backward(&t->tape, d, t->gathered));
}
