#include "net/t5.h"

#include "base/fields.h"
#include "base/numbers.h"
#include "net/relative_bias.h"

#include <math.h>

struct feed_forward {
    struct norm norm;
    struct linear up, down; /* a gate is stacked above `up` */
};

struct t5_encoder_layer {
    struct norm norm;
    struct linear qkv, out;
    struct feed_forward feed_forward;
};

struct cross_head {
    struct linear key_transposed; /* [width, head_size] */
    struct linear value;          /* [head_size, width] */
};

struct t5_decoder_layer {
    struct norm self_norm, cross_norm;
    struct linear self_value, self_out, query, cross_out;
    struct cross_head *heads;
    struct feed_forward feed_forward;
};

static size_t inner_width(const struct t5 *net)
{
    return net->heads * net->head_size;
}

static size_t up_width(const struct t5 *net)
{
    return net->gated ? 2 * net->wide : net->wide;
}

/* All but qkv. */
static struct activations take_rows(struct pass *p, const struct t5 *net, size_t rows)
{
    struct activations s = {0};

    s.x = pass_mat(p, rows, net->width);
    s.normed = pass_mat(p, rows, net->width);
    s.heads = pass_mat(p, rows, inner_width(net));
    s.wide = pass_mat(p, rows, up_width(net));
    return s;
}

struct pass_limits t5_limits(const struct t5 *net, size_t shortest)
{
    size_t scratch = 2 * net->width + inner_width(net) + up_width(net);
    size_t per_span = scratch + (2 * net->width + 1) * net->heads;

    return (struct pass_limits){
        .floats_per_token = scratch + 3 * inner_width(net) + divide_up(per_span, shortest),
        .head_size = max_size(net->width, net->head_size),
    };
}

static void feed_forward(struct pass *p, const struct t5 *net, const struct feed_forward *w,
                         const struct activations *s)
{
    struct mat hidden = s->wide;

    ops_normalize(p, s->normed, s->x, &w->norm);
    if (net->gated)
        hidden = ops_linear_gated(p, s->wide, s->normed, &w->up, net->activation);
    else
        ops_linear_act(p, hidden, s->normed, &w->up, net->activation);
    ops_linear_add(p, s->x, hidden, &w->down);
}

static struct activations encode(struct pass *p, const struct encoder *body,
                                 struct encoder_input input)
{
    const struct t5 *net = body->self;
    struct activations s = take_rows(p, net, input.batch->token_count);
    struct attention how = {.head_size = net->head_size, .scale = 1, .relative = &net->positions};

    s.qkv = pass_mat(p, s.x.rows, 3 * inner_width(net));
    ops_look_up(p, s.x, &body->words, input.batch->tokens);
    for (size_t i = 0; i < net->encoder_depth; i++) {
        const struct t5_encoder_layer *w = &net->encoder[i];

        ops_normalize(p, s.normed, s.x, &w->norm);
        ops_linear(p, s.qkv, s.normed, &w->qkv);
        activations_attend(p, &s, input.batch, how, w->qkv.precision);
        ops_linear_add(p, s.x, s.heads, &w->out);
        feed_forward(p, net, &w->feed_forward, &s);
    }
    ops_normalize(p, s.x, s.x, &net->encoder_norm);
    return s;
}

/* t5_load() loads it, with the decoder. */
static const struct architecture encoder_t5 = {"t5", "shared.weight", .forward = encode};

struct mat t5_encode(struct pass *p, const struct t5 *net, const struct batch *batch)
{
    return encoder_forward(p, &net->body, (struct encoder_input){batch}).x;
}

/* One query would not repay projecting every token to a key and a value. Since q (K e) = (K' q) e
 * and sum(a V e) = V sum(a e), each head attends to the encoder's states e as they are. */
struct cross {
    struct attention attention; /* a query per span and head, each [width] */
    struct mat mixed;           /* sum(a e), likewise */
};

static struct mat rows_of_head(struct mat m, size_t head, size_t heads)
{
    return (struct mat){mat_row(m, head), m.rows / heads, m.cols, m.stride * heads};
}

static void cross_attend(struct pass *p, const struct t5 *net, const struct t5_decoder_layer *w,
                         const struct batch *batch, const struct cross *c,
                         const struct activations *s)
{
    size_t heads = net->heads, size = net->head_size;

    ops_normalize(p, s->normed, s->x, &w->cross_norm);
    ops_linear(p, s->heads, s->normed, &w->query);
    for (size_t h = 0; h < heads; h++)
        ops_linear(p, rows_of_head(c->attention.q, h, heads), mat_cols(s->heads, h * size, size),
                   &w->heads[h].key_transposed);
    ops_attend(p, c->mixed, batch, &c->attention);
    for (size_t h = 0; h < heads; h++)
        ops_linear(p, mat_cols(s->heads, h * size, size), rows_of_head(c->mixed, h, heads),
                   &w->heads[h].value);
    ops_linear_add(p, s->x, s->heads, &w->cross_out);
}

struct mat t5_first_step(struct pass *p, const struct t5 *net, const struct batch *batch,
                         struct mat encoded)
{
    size_t queries = batch->span_count * net->heads;
    struct activations s = take_rows(p, net, batch->span_count);
    uint32_t *rows = pass_alloc(p, queries, sizeof *rows);
    struct cross cross = {
        .attention =
            {.k = encoded, .v = encoded, .head_size = net->width, .scale = 1, .query_rows = rows},
    };

    cross.attention.q = pass_mat(p, queries, net->width);
    cross.mixed = pass_mat(p, queries, net->width);
    for (size_t i = 0; i < queries; i++)
        rows[i] = (uint32_t)batch->spans[i / net->heads].first;
    for (size_t i = 0; i < batch->span_count; i++)
        ops_look_up(p, mat_rows(s.x, i, 1), &net->body.words, &net->start_token);

    for (size_t i = 0; i < net->decoder_depth; i++) {
        const struct t5_decoder_layer *w = &net->decoder[i];

        ops_normalize(p, s.normed, s.x, &w->self_norm);
        ops_linear(p, s.heads, s.normed, &w->self_value); /* a lone token attends only to itself */
        ops_linear_add(p, s.x, s.heads, &w->self_out);
        cross_attend(p, net, w, batch, &cross, &s);
        feed_forward(p, net, &w->feed_forward, &s);
    }
    ops_normalize(p, s.x, s.x, &net->decoder_norm);
    return s.x;
}

static void load_rms(struct parameters *list, const struct t5 *net, struct norm *w,
                     const char *name)
{
    parameters_norm(list, w, name, net->width,
                    (struct norm_spec){.epsilon = net->epsilon, .rms = true});
}

static void load_feed_forward(struct parameters *list, const struct t5 *net, struct feed_forward *w)
{
    struct linear_spec gated = {
        .inputs = net->width,
        .parts = {{.weight = "DenseReluDense.wi_0.weight", .outputs = net->wide},
                  {.weight = "DenseReluDense.wi_1.weight", .outputs = net->wide}},
    };

    load_rms(list, net, &w->norm, "layer_norm");
    if (net->gated)
        parameters_linear(list, &w->up, &gated);
    else
        parameters_dense(list, &w->up, "DenseReluDense.wi", net->wide, net->width, NO_BIAS);
    parameters_dense(list, &w->down, "DenseReluDense.wo", net->width, net->wide, NO_BIAS);
}

/* With attention in int8 too, AVX2 moves a score's probabilities by more than the promised 0.02. */
static void load_encoder_layer(struct parameters *list, const struct t5 *net, size_t index)
{
    struct t5_encoder_layer *w = &net->encoder[index];
    size_t inner = inner_width(net);
    struct linear_spec qkv = {
        .inputs = net->width,
        .parts = {{.weight = "SelfAttention.q.weight", .outputs = inner},
                  {.weight = "SelfAttention.k.weight", .outputs = inner},
                  {.weight = "SelfAttention.v.weight", .outputs = inner}},
        .drifts = true,
    };
    struct linear_spec out = {
        .inputs = inner,
        .parts = {{.weight = "SelfAttention.o.weight", .outputs = net->width}},
        .drifts = true,
    };

    parameters_scope(list, "encoder.block.%zu.layer.0.", index);
    load_rms(list, net, &w->norm, "layer_norm");
    parameters_linear(list, &w->qkv, &qkv);
    parameters_linear(list, &w->out, &out);
    parameters_scope(list, "encoder.block.%zu.layer.1.", index);
    load_feed_forward(list, net, &w->feed_forward);
}

static void load_decoder_layer(struct parameters *list, const struct t5 *net, size_t index)
{
    struct t5_decoder_layer *w = &net->decoder[index];
    size_t inner = inner_width(net), size = net->head_size;

    parameters_scope(list, "decoder.block.%zu.layer.0.", index);
    load_rms(list, net, &w->self_norm, "layer_norm");
    parameters_dense(list, &w->self_value, "SelfAttention.v", inner, net->width, NO_BIAS);
    parameters_dense(list, &w->self_out, "SelfAttention.o", net->width, inner, NO_BIAS);

    parameters_scope(list, "decoder.block.%zu.layer.1.", index);
    load_rms(list, net, &w->cross_norm, "layer_norm");
    parameters_dense(list, &w->query, "EncDecAttention.q", inner, net->width, NO_BIAS);
    w->heads = loader_alloc(list->loader, net->heads, sizeof *w->heads);
    for (size_t h = 0; w->heads && h < net->heads; h++) {
        struct slice head = {.rows = inner, .cols = net->width, .first = h * size, .count = size};

        loader_slice(list->loader, &w->heads[h].value, "EncDecAttention.v.weight", head);
        head.transposed = true;
        loader_slice(list->loader, &w->heads[h].key_transposed, "EncDecAttention.k.weight", head);
    }
    parameters_dense(list, &w->cross_out, "EncDecAttention.o", net->width, inner, NO_BIAS);

    parameters_scope(list, "decoder.block.%zu.layer.2.", index);
    load_feed_forward(list, net, &w->feed_forward);
}

static void read_config(struct t5 *net, struct fields *f)
{
    static const char *const kinds[] = {"relu", "gated-gelu", "gated-silu", NULL};
    static const enum activation activations[] = {ACT_RELU, ACT_GELU_TANH, ACT_SILU};
    int kind = field_choice_or(f, "feed_forward_proj", kinds, 0);
    bool tied = field_bool_or(f, "tie_word_embeddings", true);

    net->activation = activations[kind];
    net->gated = kind != 0;
    /* transformers derives these two from feed_forward_proj, but a config can overrule that. */
    encoder_require_switch(f, "is_gated_act", net->gated, net->gated);
    if (field_get(f, "dense_act_fn") &&
        encoder_activation_read(f, "dense_act_fn") != net->activation)
        field_reject(f, "dense_act_fn", "must agree with feed_forward_proj");
    encoder_refuse_changed_model(f);
    net->width = field_size(f, "d_model", 1, 16384);
    net->wide = field_size(f, "d_ff", 1, 65536);
    net->heads = field_size(f, "num_heads", 1, 256);
    net->head_size = field_size(f, "d_kv", 1, 256);
    net->vocabulary = field_size(f, "vocab_size", 2, 1 << 20);
    net->encoder_depth = field_size(f, "num_layers", 1, 256);
    net->decoder_depth = field_size_or(f, "num_decoder_layers", 1, 256, net->encoder_depth);
    net->epsilon = (float)field_number_or(f, "layer_norm_epsilon", 0, 1, 1e-6);
    net->start_token =
        (int32_t)field_size_or(f, "decoder_start_token_id", 0, net->vocabulary - 1, 0);
    net->end_token = (int32_t)field_size_or(f, "eos_token_id", 0, net->vocabulary - 1, 1);
    net->output_scale =
        field_bool_or(f, "scale_decoder_outputs", tied) ? 1 / sqrtf((float)net->width) : 1;
}

bool t5_load(struct t5 *net, const json_t *config, struct loader *l, struct error *err)
{
    struct fields f = fields_of(config, "config.json", ERR_MODEL, err);
    size_t buckets = field_size_or(&f, "relative_attention_num_buckets", 4, 128, 32);
    size_t reach = field_size_or(&f, "relative_attention_max_distance", buckets, 4096, 128);

    read_config(net, &f);
    if (!f.ok)
        return false;

    struct parameters *list = &net->body.parameters, decoder = {l, ""};

    net->body = (struct encoder){
        &encoder_t5,
        net,
        {net->vocabulary, 0, net->encoder_depth, net->width, net->head_size, net->wide},
        LONGEST_ENCODER_PATH,
        .parameters = {l, ""}};
    parameters_scope(list, "encoder.block.0.layer.0.SelfAttention.");
    net->positions = relative_bias_load(list, buckets, reach, net->heads);
    parameters_scope(list, "");
    parameters_table(list, &net->body.words, encoder_t5.words, net->vocabulary, net->width);
    net->outputs = net->body.words;
    if (loader_find(l, "lm_head.weight") || !field_bool_or(&f, "tie_word_embeddings", true))
        loader_table(l, &net->outputs, "lm_head.weight", net->vocabulary, net->width);
    load_rms(list, net, &net->encoder_norm, "encoder.final_layer_norm");
    load_rms(&decoder, net, &net->decoder_norm, "decoder.final_layer_norm");

    net->encoder = loader_alloc(l, net->encoder_depth, sizeof *net->encoder);
    for (size_t i = 0; net->encoder && i < net->encoder_depth; i++)
        load_encoder_layer(list, net, i);

    size_t encoder_values = loader_totals(l).linear_values;
    net->decoder = loader_alloc(l, net->decoder_depth, sizeof *net->decoder);
    for (size_t i = 0; net->decoder && i < net->decoder_depth; i++)
        load_decoder_layer(&decoder, net, i);
    net->decoder_values = loader_totals(l).linear_values - encoder_values;
    return loader_check(l, err);
}
