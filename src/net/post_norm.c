#include "net/post_norm.h"

void post_norm_forward(struct pass *p, const struct post_norm_layer *w, struct activations *a,
                       const struct batch *batch, struct attention how, enum output_rows output)
{
    ops_linear(p, a->qkv, a->x, &w->qkv);
    if (output == MARKED_ROWS)
        activations_keep_marked(a, batch);
    activations_attend(p, a, batch, how);
    ops_linear_add(p, a->x, a->heads, &w->out);
    ops_normalize(p, a->x, a->x, &w->attn_norm); /* x = LN(x + MHA(x)) */

    ops_linear_act(p, a->wide, a->x, &w->up, w->activation);
    ops_linear_add(p, a->x, a->wide, &w->down);
    ops_normalize(p, a->x, a->x, &w->ffn_norm); /* x = LN(x + FFN(x)) */
}

struct post_norm_layer *post_norm_load(struct encoder *body, const struct post_norm_spec *spec)
{
    const struct encoder_shape *shape = &body->shape;
    struct parameters *list = &body->parameters;
    size_t width = shape->width, wide = shape->wide;
    struct post_norm_layer *layers = loader_alloc(list->loader, shape->layers, sizeof *layers);
    struct linear_spec qkv = {.inputs = width};

    for (size_t i = 0; i < COUNT_OF(spec->qkv); i++)
        qkv.parts[i] = (struct linear_part){spec->qkv[i].weight, spec->qkv[i].bias, width};
    for (size_t i = 0; layers && i < shape->layers; i++) {
        struct post_norm_layer *w = &layers[i];

        parameters_scope(list, "encoder.layer.%zu.", i);
        parameters_linear(list, &w->qkv, &qkv);
        parameters_dense(list, &w->out, spec->out, width, width, WITH_BIAS);
        parameters_norm(list, &w->attn_norm, spec->attn_norm, width, spec->norm);
        parameters_dense(list, &w->up, "intermediate.dense", wide, width, WITH_BIAS);
        parameters_dense(list, &w->down, "output.dense", width, wide, WITH_BIAS);
        parameters_norm(list, &w->ffn_norm, "output.LayerNorm", width, spec->norm);
        w->activation = spec->activation;
    }
    return layers;
}
