#include "net/post_norm.h"

void post_norm_forward(struct pass *p, const struct post_norm_layer *w, struct activations *a,
                       const struct batch *batch, struct attention how, enum output_rows output)
{
    ops_linear(p, a->qkv, a->x, &w->qkv);
    if (output == MARKED_ROWS)
        activations_keep_marked(p, a, batch);
    activations_attend(p, a, batch, how, w->qkv.precision);
    ops_linear_add(p, a->x, a->heads, &w->out);
    ops_normalize(p, a->x, a->x, &w->attn_norm); /* x = LN(x + MHA(x)) */

    ops_linear_act(p, a->wide, a->x, &w->up, w->activation);
    ops_linear_add(p, a->x, a->wide, &w->down);
    ops_normalize(p, a->x, a->x, &w->ffn_norm); /* x = LN(x + FFN(x)) */
}

struct mat post_norm_train(struct tape *t, const struct post_norm_layer *layers, size_t index,
                           struct mat x, struct attention how, enum output_rows output)
{
    const struct post_norm_layer *w = &layers[index];
    struct kept_layer *k = &t->layers[index];

    k->x = x;
    k->qkv = tape_linear(t, x, &w->qkv);
    tape_attend(t, k, how, output);
    k->attended = tape_residual(t, tape_gather(t, x, k->rows), k->heads, &w->out);
    k->ffn_input = tape_normalize(t, k->attended, &w->attn_norm);

    struct mat activated = tape_spare_wide(t, k->heads.rows);
    k->wide = tape_linear(t, k->ffn_input, &w->up);
    ops_activate(t->pass, activated, k->wide, w->activation);
    k->fed = tape_residual(t, k->ffn_input, activated, &w->down);
    return tape_normalize(t, k->fed, &w->ffn_norm);
}

struct mat post_norm_backward(struct tape *t, const struct post_norm_layer *layers, size_t index,
                              struct mat d, struct attention how)
{
    const struct post_norm_layer *w = &layers[index];
    const struct kept_layer *k = &t->layers[index];

    tape_normalize_backward(t, d, k->fed, &w->ffn_norm);

    struct mat d_down = tape_residual_backward(t, d), d_wide = tape_spare_wide(t, d.rows);
    tape_input_gradient(t, d_wide, d_down, &w->down);
    ops_activate_backward(t->pass, d_wide, k->wide, w->activation);
    tape_weight_gradient(t, d_down, k->wide, &w->down); /* k->wide is activated now */
    tape_weight_gradient(t, d_wide, k->ffn_input, &w->up);
    tape_input_gradient_add(t, d, d_wide, &w->up);
    tape_normalize_backward(t, d, k->attended, &w->attn_norm);

    struct mat d_qkv = tape_attend_backward(t, k, how, &w->out, d);
    tape_weight_gradient(t, d_qkv, k->x, &w->qkv);
    d = tape_gather_backward(t, d, k->rows);
    if (index > t->frozen_layers)
        tape_input_gradient_add(t, d, d_qkv, &w->qkv);
    return d;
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

        list->depth = i + 1;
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
