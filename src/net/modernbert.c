/* ModernBERT (Warner et al. 2024): a pre-norm encoder with rotary positions and a gated
 * feed-forward block, most of whose layers attend to a local window. */
#include "net/encoder.h"
#include "ops/scaling.h"

#include <math.h>

enum modernbert_reach { MODERNBERT_GLOBAL, MODERNBERT_LOCAL, MODERNBERT_REACHES };

struct modernbert {
    enum activation activation;
    size_t window;                                /* a local layer sees distances below this */
    const float *frequencies[MODERNBERT_REACHES]; /* [head_size / 2] */
    struct norm embedding_norm, final_norm;
    struct modernbert_layer *layers;
};

struct modernbert_layer {
    enum modernbert_reach reach;
    struct norm attn_norm; /* the first layer has none */
    struct linear qkv;     /* [3 * width, width] */
    struct linear out;     /* [width, width] */
    struct norm mlp_norm;
    struct linear up;   /* [2 * wide, width]: the activation's input, then its gate */
    struct linear down; /* [width, wide] */
};

struct rotary_angles {
    struct mat of[MODERNBERT_REACHES]; /* [tokens, head_size] */
};

static struct rotary_angles angles_of(struct pass *p, const struct encoder *body,
                                      const struct batch *batch)
{
    const struct modernbert *net = body->self;
    struct rotary_angles angles;

    for (size_t reach = 0; reach < MODERNBERT_REACHES; reach++) {
        angles.of[reach] = pass_mat(p, batch->token_count, body->shape.head_size);
        ops_rotary_angles(p, angles.of[reach], batch, net->frequencies[reach]);
    }
    return angles;
}

static struct attention attention_of(const struct modernbert *net, const struct modernbert_layer *w,
                                     size_t head_size)
{
    return (struct attention){.head_size = head_size,
                              .scale = 1 / sqrtf((float)head_size),
                              .window = w->reach == MODERNBERT_LOCAL ? net->window : 0};
}

/* x += Wo attention(Wqkv LN(x)) */
static void attention_block(struct pass *p, const struct modernbert *net,
                            const struct modernbert_layer *w, struct activations *a,
                            const struct batch *batch, struct mat angles, enum output_rows output)
{
    size_t head_size = angles.cols;

    if (w->attn_norm.gain)
        ops_normalize(p, a->normed, a->x, &w->attn_norm);
    ops_linear(p, a->qkv, w->attn_norm.gain ? a->normed : a->x, &w->qkv);
    ops_rotate(p, mat_cols(a->qkv, 0, 2 * a->x.cols), head_size, angles);
    if (output == MARKED_ROWS)
        activations_keep_marked(p, a, batch);
    activations_attend(p, a, batch, attention_of(net, w, head_size),
                       w->qkv.in_runs ? PRECISION_F32 : w->qkv.precision);
    ops_linear_add(p, a->x, a->heads, &w->out);
}

/* x += Wo (f(u) * g), where (u, g) = Wi LN(x) */
static void mlp_block(struct pass *p, const struct modernbert *net,
                      const struct modernbert_layer *w, const struct activations *a)
{
    ops_normalize(p, a->normed, a->x, &w->mlp_norm);
    ops_linear_add(p, a->x, ops_linear_gated(p, a->wide, a->normed, &w->up, net->activation),
                   &w->down);
}

/* The embeddings, and the first `count` layers. */
static struct activations lower_layers(struct pass *p, const struct encoder *body,
                                       struct encoder_input input,
                                       const struct rotary_angles *angles, size_t count)
{
    const struct modernbert *net = body->self;
    const struct encoder_shape *shape = &body->shape;
    const struct batch *batch = input.batch;
    struct activations a = activations_take(p, batch->token_count, shape->width, 2 * shape->wide);

    ops_look_up(p, a.x, &body->words, batch->tokens);
    ops_normalize(p, a.x, a.x, &net->embedding_norm);
    for (size_t i = 0; i < count; i++) {
        const struct modernbert_layer *w = &net->layers[i];

        attention_block(p, net, w, &a, batch, angles->of[w->reach],
                        encoder_layer_rows(body, i, input));
        mlp_block(p, net, w, &a);
    }
    return a;
}

static struct activations forward(struct pass *p, const struct encoder *body,
                                  struct encoder_input input)
{
    const struct modernbert *net = body->self;
    struct rotary_angles angles = angles_of(p, body, input.batch);
    struct activations a = lower_layers(p, body, input, &angles, body->shape.layers);

    ops_normalize(p, a.x, a.x, &net->final_norm);
    return a;
}

static struct mat train_layer(struct tape *t, const struct modernbert *net, size_t index,
                              struct mat x, struct mat angles, enum output_rows output)
{
    const struct modernbert_layer *w = &net->layers[index];
    struct kept_layer *k = &t->layers[index];
    size_t wide = w->down.inputs;

    k->x = x;
    k->attn_input = w->attn_norm.gain ? tape_normalize(t, x, &w->attn_norm) : x;
    k->qkv = tape_linear(t, k->attn_input, &w->qkv);
    ops_rotate(t->pass, mat_cols(k->qkv, 0, 2 * x.cols), angles.cols, angles);
    tape_attend(t, k, attention_of(net, w, angles.cols), output);
    k->attended = tape_residual(t, tape_gather(t, x, k->rows), k->heads, &w->out);

    struct mat gated = mat_cols(tape_spare_wide(t, k->heads.rows), 0, wide);
    k->ffn_input = tape_normalize(t, k->attended, &w->mlp_norm);
    k->wide = tape_linear(t, k->ffn_input, &w->up);
    ops_gate(t->pass, gated, mat_cols(k->wide, 0, wide), mat_cols(k->wide, wide, wide),
             net->activation);
    k->fed = tape_residual(t, k->attended, gated, &w->down);
    return k->fed;
}

static struct mat train(struct tape *t, const struct encoder *body, struct encoder_input input)
{
    const struct modernbert *net = body->self;
    struct rotary_angles angles = angles_of(t->pass, body, input.batch);
    struct mat x = tape_begin(t, lower_layers(t->pass, body, input, &angles, t->frozen_layers));

    for (size_t i = t->frozen_layers; i < body->shape.layers; i++)
        x = train_layer(t, net, i, x, angles.of[net->layers[i].reach],
                        encoder_layer_rows(body, i, input));
    return tape_normalize(t, x, &net->final_norm);
}

/* Back through y = W LN(x), adding to d. The norm's output, which has served, takes its gradient.
 */
static void normed_linear_backward(struct tape *t, struct mat d, struct mat dy,
                                   const struct linear *w, struct mat normed, struct mat x,
                                   const struct norm *norm)
{
    tape_weight_gradient(t, dy, normed, w);
    tape_input_gradient(t, normed, dy, w);
    tape_normalize_backward(t, normed, x, norm);
    ops_add(t->pass, d, normed);
}

static void mlp_backward(struct tape *t, const struct modernbert *net, size_t index, struct mat d)
{
    const struct modernbert_layer *w = &net->layers[index];
    const struct kept_layer *k = &t->layers[index];
    size_t wide = w->down.inputs;
    struct mat d_down = tape_residual_backward(t, d), d_wide = tape_spare_wide(t, d.rows);
    struct mat u = mat_cols(k->wide, 0, wide), g = mat_cols(k->wide, wide, wide);
    struct mat du = mat_cols(d_wide, 0, wide), dg = mat_cols(d_wide, wide, wide);

    tape_input_gradient(t, dg, d_down, &w->down); /* by f(u) * g, so far */
    ops_gate(t->pass, du, dg, g, ACT_NONE);
    ops_activate_backward(t->pass, du, u, net->activation); /* u is f(u) now */
    ops_gate(t->pass, dg, dg, u, ACT_NONE);
    ops_gate(t->pass, u, u, g, ACT_NONE);
    tape_weight_gradient(t, d_down, u, &w->down);
    normed_linear_backward(t, d, d_wide, &w->up, k->ffn_input, k->attended, &w->mlp_norm);
}

static struct mat attention_backward(struct tape *t, const struct modernbert *net, size_t index,
                                     struct mat d, struct mat reversed_angles)
{
    const struct modernbert_layer *w = &net->layers[index];
    const struct kept_layer *k = &t->layers[index];
    size_t head_size = reversed_angles.cols;
    struct mat d_qkv = tape_attend_backward(t, k, attention_of(net, w, head_size), &w->out, d);

    ops_rotate(t->pass, mat_cols(d_qkv, 0, 2 * d.cols), head_size, reversed_angles);
    d = tape_gather_backward(t, d, k->rows);
    if (w->attn_norm.gain)
        normed_linear_backward(t, d, d_qkv, &w->qkv, k->attn_input, k->x, &w->attn_norm);
    else /* the first layer, below which nothing is trained */
        tape_weight_gradient(t, d_qkv, k->x, &w->qkv);
    return d;
}

static void backward(struct tape *t, const struct encoder *body, struct mat d)
{
    const struct modernbert *net = body->self;
    size_t layers = body->shape.layers, pairs = body->shape.head_size / 2;
    struct rotary_angles angles = angles_of(t->pass, body, t->batch);

    for (size_t reach = 0; reach < MODERNBERT_REACHES; reach++)
        ops_scale(t->pass, mat_cols(angles.of[reach], pairs, pairs), -1); /* the sines */
    tape_normalize_backward(t, d, t->layers[layers - 1].fed, &net->final_norm);
    for (size_t i = layers; i-- > t->frozen_layers;) {
        mlp_backward(t, net, i, d);
        d = attention_backward(t, net, i, d, angles.of[net->layers[i].reach]);
    }
}

static const char *const reach_names[] = {"full_attention", "sliding_attention", NULL};

/* transformers 5 writes rope_parameters; version 4 wrote a key for each reach, where a null
 * local one stands for the global one. */
static float read_theta(struct fields *config, enum modernbert_reach reach)
{
    bool global = reach == MODERNBERT_GLOBAL;
    bool as_global = global || json_is_null(json_object_get(config->object, "local_rope_theta"));
    double theta = field_number_or(config, as_global ? "global_rope_theta" : "local_rope_theta", 1,
                                   1e12, as_global ? 160000 : 10000);
    struct fields rope = *config;

    rope.object = field_object(&rope, "rope_parameters");
    fields_allow(&rope, reach_names);
    rope.object = field_object(&rope, reach_names[reach]);
    fields_allow(&rope, (const char *const[]){"rope_type", "rope_theta", NULL});
    field_choice_or(&rope, "rope_type", (const char *const[]){"default", NULL}, 0);
    theta = field_number_or(&rope, "rope_theta", 1, 1e12, theta);
    config->ok = rope.ok;
    return (float)theta;
}

static const float *rotary_frequencies(struct loader *l, float theta, size_t head_size)
{
    float *frequencies = loader_alloc(l, head_size / 2, sizeof *frequencies);

    for (size_t i = 0; frequencies && i < head_size / 2; i++)
        frequencies[i] = 1 / powf(theta, (float)(2 * i) / (float)head_size);
    return frequencies;
}

static enum modernbert_reach read_reach(struct fields *config, size_t layer)
{
    const json_t *types = field_array(config, "layer_types");
    size_t period = field_size_or(config, "global_attn_every_n_layers", 1, 1024, 3);

    if (!types)
        return layer % period == 0 ? MODERNBERT_GLOBAL : MODERNBERT_LOCAL;
    for (enum modernbert_reach reach = 0; reach < MODERNBERT_REACHES; reach++)
        if (str_is(json_str(json_array_get(types, layer)), reach_names[reach]))
            return reach;
    field_reject(config, "layer_types", "must say %s or %s for each layer", reach_names[0],
                 reach_names[1]);
    return MODERNBERT_GLOBAL;
}

static void load_layer(struct parameters *list, struct modernbert_layer *w, size_t index,
                       const struct encoder_shape *shape, struct norm_spec norm)
{
    size_t width = shape->width;

    list->depth = index + 1;
    parameters_scope(list, "layers.%zu.", index);
    if (index > 0)
        parameters_norm(list, &w->attn_norm, "attn_norm", width, norm);
    parameters_dense(list, &w->qkv, "attn.Wqkv", 3 * width, width, NO_BIAS);
    parameters_dense(list, &w->out, "attn.Wo", width, width, NO_BIAS);
    parameters_norm(list, &w->mlp_norm, "mlp_norm", width, norm);
    parameters_dense(list, &w->up, "mlp.Wi", 2 * shape->wide, width, NO_BIAS);
    parameters_dense(list, &w->down, "mlp.Wo", width, shape->wide, NO_BIAS);
}

static void refuse_other_variants(struct fields *config, const struct encoder_shape *shape)
{
    encoder_require_switch(config, "attention_bias", false, false);
    encoder_require_switch(config, "mlp_bias", false, false);
    encoder_require_switch(config, "norm_bias", false, false);
    field_size_or(config, "head_dim", shape->head_size, shape->head_size, 0);
    field_number_or(config, "partial_rotary_factor", 1, 1, 1);
    if (field_get(config, "rope_scaling"))
        field_reject(config, "rope_scaling", "is not supported");
    if (shape->head_size % 2 != 0)
        field_reject(config, "num_attention_heads", "must give heads of an even size");
}

static void load(struct encoder *body, struct fields *config, struct pass_limits *limits)
{
    struct modernbert *net = body->self;
    struct parameters *list = &body->parameters;
    const struct encoder_shape *shape = &body->shape;
    struct norm_spec norm = {.epsilon = (float)field_number_or(config, "norm_eps", 0, 1, 1e-5)};

    net->activation = encoder_activation_read(config, "hidden_activation");
    net->window = field_size_or(config, "local_attention", 1, 1 << 20, 128) / 2 + 1;
    field_size_or(config, "sliding_window", net->window - 1, net->window - 1, 0);
    refuse_other_variants(config, shape);

    for (enum modernbert_reach reach = 0; reach < MODERNBERT_REACHES; reach++)
        net->frequencies[reach] =
            rotary_frequencies(list->loader, read_theta(config, reach), shape->head_size);
    parameters_norm(list, &net->embedding_norm, "embeddings.norm", shape->width, norm);
    net->layers = loader_alloc(list->loader, shape->layers, sizeof *net->layers);
    for (size_t i = 0; net->layers && i < shape->layers; i++) {
        net->layers[i].reach = read_reach(config, i);
        /* Later layers magnify the first ones' rounding, most where options look alike. So those
         * sum in runs, and attend in f32. */
        loader_sum_in_runs(list->loader, i < shape->layers / 3);
        load_layer(list, &net->layers[i], i, shape, norm);
    }
    parameters_scope(list, "");
    parameters_norm(list, &net->final_norm, "final_norm", shape->width, norm);

    activations_reserve(limits, shape, 2 * shape->wide);
    limits->floats_per_token += MODERNBERT_REACHES * shape->head_size;
}

const struct architecture encoder_modernbert = {"modernbert",
                                                "embeddings.tok_embeddings.weight",
                                                sizeof(struct modernbert),
                                                load,
                                                NULL,
                                                forward,
                                                train,
                                                backward,
                                                .is_gated = true};
