/* ModernBERT (Warner et al. 2024): a pre-norm encoder with rotary positions and a gated
 * feed-forward block, most of whose layers attend to a local window. */
#include "net/encoder.h"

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
        activations_keep_marked(a, batch);
    activations_attend(
        p, a, batch,
        (struct attention){.head_size = head_size,
                           .scale = 1 / sqrtf((float)head_size),
                           .window = w->reach == MODERNBERT_LOCAL ? net->window : 0});
    ops_linear_add(p, a->x, a->heads, &w->out);
}

/* x += Wo (f(u) * g), where (u, g) = Wi LN(x) */
static void mlp_block(struct pass *p, const struct modernbert *net,
                      const struct modernbert_layer *w, const struct activations *a)
{
    size_t wide = w->down.inputs;
    struct mat u = mat_cols(a->wide, 0, wide), g = mat_cols(a->wide, wide, wide);

    ops_normalize(p, a->normed, a->x, &w->mlp_norm);
    ops_linear(p, a->wide, a->normed, &w->up);
    ops_gate(p, u, u, g, net->activation);
    ops_linear_add(p, a->x, u, &w->down);
}

static struct activations forward(struct pass *p, const struct encoder *body,
                                  struct encoder_input input)
{
    const struct modernbert *net = body->self;
    const struct encoder_shape *shape = &body->shape;
    const struct batch *batch = input.batch;
    struct activations a = activations_take(p, batch->token_count, shape->width, 2 * shape->wide);
    struct mat angles[MODERNBERT_REACHES];

    for (size_t reach = 0; reach < MODERNBERT_REACHES; reach++) {
        angles[reach] = pass_mat(p, batch->token_count, shape->head_size);
        ops_rotary_angles(p, angles[reach], batch, net->frequencies[reach]);
    }
    ops_look_up(p, a.x, &body->words, batch->tokens);
    ops_normalize(p, a.x, a.x, &net->embedding_norm);
    for (size_t i = 0; i < shape->layers; i++) {
        const struct modernbert_layer *w = &net->layers[i];

        attention_block(p, net, w, &a, batch, angles[w->reach],
                        i + 1 == shape->layers ? input.output : ALL_ROWS);
        mlp_block(p, net, w, &a);
    }
    ops_normalize(p, a.x, a.x, &net->final_norm);
    return a;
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
    parameters_norm(list, &net->final_norm, "final_norm", shape->width, norm);
    net->layers = loader_alloc(list->loader, shape->layers, sizeof *net->layers);
    for (size_t i = 0; net->layers && i < shape->layers; i++) {
        net->layers[i].reach = read_reach(config, i);
        load_layer(list, &net->layers[i], i, shape, norm);
    }

    activations_reserve(limits, shape, 2 * shape->wide);
    limits->floats_per_token += MODERNBERT_REACHES * shape->head_size;
}

const struct architecture encoder_modernbert = {
    "modernbert", "embeddings.tok_embeddings.weight", sizeof(struct modernbert), load, NULL,
    forward};
