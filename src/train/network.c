#include "train/network.h"

#include "base/numbers.h"

#include <math.h>

/* The heads' inputs are smaller than a layer's by the root of the width, so their rate is larger by
 * that, and by this. */
static const double HEAD_RATE = 3;

static bool init_head(struct network *net, struct trained_tensor *out, const char *name,
                      size_t cols, struct error *err)
{
    size_t count = net->outputs * max_size(cols, 1);
    float *all = arena_alloc(&net->arena, count, 4 * sizeof *all, err);

    if (!all)
        return false;
    *out = (struct trained_tensor){.name = name,
                                   .rank = cols ? 2 : 1,
                                   .shape = {net->outputs, cols},
                                   .count = count,
                                   .values = all,
                                   .gradient = all + count,
                                   .mean = all + 2 * count,
                                   .variance = all + 3 * count,
                                   .rate_scale = (float)(HEAD_RATE * sqrt((double)net->width))};
    return true;
}

bool network_init(struct network *net, struct trainable *body, const struct tuned_reader *reader,
                  size_t pass_tokens, struct error *err)
{
    size_t width = trainable_encoder(body)->shape.width, most_spans = pass_tokens / 2;
    struct arena *arena = &net->arena;

    *net = (struct network){body, reader, width, reader->file.outputs, pass_tokens};
    net->groups[GROUP_BODY] = trainable_tensors(body);
    net->groups[GROUP_HEADS] = (struct trained_tensors){net->heads, HEAD_TENSORS};
    return init_head(net, &net->heads[HEAD_WEIGHT], TUNED_HEAD_WEIGHT, width, err) &&
           init_head(net, &net->heads[HEAD_BIAS], TUNED_HEAD_BIAS, 0, err) &&
           (net->tokens = arena_alloc(arena, pass_tokens, sizeof *net->tokens, err)) &&
           (net->spans = arena_alloc(arena, most_spans, sizeof *net->spans, err)) &&
           (net->marks = arena_alloc(arena, pass_tokens, sizeof *net->marks, err)) &&
           (net->segments = arena_alloc(arena, pass_tokens, sizeof *net->segments, err)) &&
           (net->lengths = arena_alloc(arena, most_spans, sizeof *net->lengths, err)) &&
           (net->vectors = arena_alloc(arena, most_spans, width * sizeof(float), err)) &&
           (net->gradient.data = arena_alloc(arena, pass_tokens, width * sizeof(float), err));
}

void network_cleanup(struct network *net)
{
    arena_cleanup(&net->arena);
}

size_t network_cost(const struct network *net, struct window window)
{
    return tuned_overhead(net->reader) + window.count;
}

size_t network_fit(const struct network *net, const struct window *windows, size_t count)
{
    size_t taken = 0, tokens = 0;

    while (taken < count && (tokens += network_cost(net, windows[taken])) <= net->pass_tokens)
        taken++;
    return taken;
}

static void append(struct network *net, struct token_run run)
{
    struct batch *batch = &net->batch;

    for (size_t i = 0; i < run.mark_count; i++)
        net->marks[batch->mark_count++] = (uint32_t)batch->token_count + run.marks[i];
    memcpy(net->tokens + batch->token_count, run.ids, run.count * sizeof *run.ids);
    batch->token_count += run.count;
}

static void pack(struct network *net, const struct window *windows, size_t count)
{
    net->batch = (struct batch){net->tokens, 0, net->spans, count, net->marks};
    for (size_t i = 0; i < count; i++) {
        net->spans[i] = (struct span){net->batch.token_count, network_cost(net, windows[i])};
        append(net, net->reader->opening);
        append(net, token_run_of(windows[i].ids, windows[i].count));
        append(net, net->reader->closing);
    }
}

bool network_forward(struct network *net, const struct window *windows, size_t count,
                     const uint64_t *dropout_seed, float *logits, struct error *err)
{
    const float *weights = net->heads[HEAD_WEIGHT].values, *biases = net->heads[HEAD_BIAS].values;
    struct mat states;

    pack(net, windows, count);

    struct encoder_input input = tuned_input(net->reader, &net->batch, net->segments);

    if (!(dropout_seed ? trainable_forward(net->body, input, *dropout_seed, &states, err)
                       : trainable_infer(net->body, input, &states, err)))
        return false;
    net->gradient = mat_of(net->gradient.data, states.rows, states.cols);
    for (size_t i = 0; i < count; i++) {
        float *vector = net->vectors + i * net->width;

        mat_mean_rows(vector, tuned_span_states(net->reader, states, &net->batch, i));
        net->lengths[i] = tuned_make_unit(vector, net->width);
        for (size_t k = 0; logits && k < net->outputs; k++)
            *logits++ = (float)(biases[k] + dot(weights + k * net->width, vector, net->width));
    }
    return true;
}

static void add_scaled(float *restrict y, const float *restrict x, float scale, size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[i] += scale * x[i];
}

void network_backward(struct network *net, const float *by_logits)
{
    const struct trained_tensor *weight = &net->heads[HEAD_WEIGHT], *bias = &net->heads[HEAD_BIAS];
    size_t width = net->width;

    for (size_t i = 0; i < net->batch.span_count; i++, by_logits += net->outputs) {
        struct mat rows = tuned_span_states(net->reader, net->gradient, &net->batch, i);
        const float *vector = net->vectors + i * width;
        float *first = memset(rows.data, 0, width * sizeof *first);

        for (size_t k = 0; k < net->outputs; k++) {
            bias->gradient[k] += by_logits[k];
            add_scaled(weight->gradient + k * width, vector, by_logits[k], width);
            add_scaled(first, weight->values + k * width, by_logits[k], width);
        }

        /* A change along the vector is scaled away again. */
        double along = dot(first, vector, width), share = 1 / (net->lengths[i] * (double)rows.rows);

        for (size_t j = 0; j < width; j++)
            first[j] = (float)((first[j] - along * vector[j]) * share);
        for (size_t row = 1; row < rows.rows; row++)
            memcpy(mat_row(rows, row), first, width * sizeof *first);
    }
    trainable_backward(net->body, net->gradient);
}
