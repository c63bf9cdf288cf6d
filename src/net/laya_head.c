#include "net/laya_head.h"

#include "base/numbers.h"

#include <math.h>

enum { HEAD_SIZE = 64, WIDENING = 4 };

struct laya_head_layer {
    struct norm attn_norm;
    struct linear qkv; /* [3 * width, width] */
    struct linear out; /* [width, width] */
    struct norm mlp_norm;
    struct linear up;   /* [4 * width, width] */
    struct linear down; /* [width, 4 * width] */
};

static void head_layer(struct pass *p, const struct laya_head_layer *w, size_t head_size,
                       struct activations *a, const struct batch *batch, enum output_rows output)
{
    ops_normalize(p, a->normed, a->x, &w->attn_norm);
    ops_linear(p, a->qkv, a->normed, &w->qkv);
    if (output == MARKED_ROWS)
        activations_keep_marked(p, a, batch);
    activations_attend(
        p, a, batch,
        (struct attention){.head_size = head_size, .scale = 1 / sqrtf((float)head_size)},
        w->qkv.precision);
    ops_linear_add(p, a->x, a->heads, &w->out); /* x += MHA(LN(x)) */

    ops_normalize(p, a->normed, a->x, &w->mlp_norm);
    ops_linear_act(p, a->wide, a->normed, &w->up, ACT_RELU);
    ops_linear_add(p, a->x, a->wide, &w->down); /* x += FFN(LN(x)) */
}

struct mat laya_head_forward(struct pass *p, const struct laya_head *head, struct activations a,
                             const struct batch *batch)
{
    a.wide = pass_mat(p, a.x.rows, WIDENING * a.x.cols);
    for (size_t i = 0; i < head->layer_count; i++)
        head_layer(p, &head->layers[i], head->head_size, &a, batch,
                   i + 1 == head->layer_count ? MARKED_ROWS : ALL_ROWS);
    if (head->layer_count == 0)
        activations_keep_marked(p, &a, batch);
    ops_normalize(p, a.x, a.x, &head->scorer_norm);
    return scorer_forward(p, &head->scorer, &a);
}

static const struct norm_spec torch_norm = {.epsilon = 1e-5f, .bias = true};

static void load_layer(struct parameters *list, struct laya_head_layer *w, size_t index,
                       size_t width)
{
    parameters_scope(list, "head.layers.%zu.", index);
    parameters_norm(list, &w->attn_norm, "norm1", width, torch_norm);
    parameters_linear(list, &w->qkv,
                      &(struct linear_spec){.inputs = width,
                                            .parts = {{"self_attn.in_proj_weight",
                                                       "self_attn.in_proj_bias", 3 * width}}});
    parameters_dense(list, &w->out, "self_attn.out_proj", width, width, WITH_BIAS);
    parameters_norm(list, &w->mlp_norm, "norm2", width, torch_norm);
    parameters_dense(list, &w->up, "linear1", WIDENING * width, width, WITH_BIAS);
    parameters_dense(list, &w->down, "linear2", width, WIDENING * width, WITH_BIAS);
}

bool laya_head_load(struct laya_head *head, struct fields *config, size_t width, struct loader *l,
                    struct pass_limits *limits)
{
    struct parameters *list = &head->parameters;
    size_t heads = max_size(1, width / HEAD_SIZE);

    *list = (struct parameters){l, ""};
    head->head_size = width / heads;
    head->layer_count = field_size_or(config, "head_layers", 0, 16, 2);
    if (width % heads != 0)
        field_reject(config, "head_layers", "need a width that %zu heads divide", heads);
    if (!config->ok)
        return false;

    head->layers = loader_alloc(l, head->layer_count, sizeof *head->layers);
    for (size_t i = 0; head->layers && i < head->layer_count; i++)
        load_layer(list, &head->layers[i], i, width);
    parameters_scope(list, "");
    head->type_embeddings =
        mat_of(parameters_floats(list, "type_emb.weight", LAYA_QUESTION_TYPES * width),
               LAYA_QUESTION_TYPES, width);
    parameters_norm(list, &head->scorer_norm, "scorer.0", width, torch_norm);
    scorer_load(&head->scorer, list,
                (struct scorer_spec){.hidden = "scorer.1",
                                     .logit = "scorer.3",
                                     .width = width,
                                     .inner = width,
                                     .activation = ACT_GELU});

    limits->floats_per_token += WIDENING * width;
    limits->head_size = max_size(limits->head_size, head->head_size);
    return loader_check(l, config->err);
}
