/* As GLiClassUniEncoder, MLPScorer and GLiClassCalibrator in the gliclass package. */
#include "net/gliclass_head.h"

#include "base/numbers.h"

#include <math.h>

enum {
    SCORER_WIDTH = 256, /* upstream never passes scorer_mlp_hidden_size on */
    STATISTICS = 6,     /* of a question's logits, among the calibrator's inputs */
};

static void require_name(struct fields *config, const char *key, const char *implemented,
                         const char *absent)
{
    const char *name = field_string_or(config, key, absent);

    if (strcmp(name, implemented) != 0)
        field_reject(config, key, "is \"%.40s\", but is supported only as \"%s\"", name,
                     implemented);
}

void gliclass_head_refuse_variants(struct fields *config)
{
    static const char *const off[] = {
        "use_segment_embeddings", "normalize_features", "extract_text_features",
        "squeeze_layers",         "use_lstm",
    };

    require_name(config, "architecture_type", "uni-encoder", "uni-encoder");
    require_name(config, "scorer_type", "mlp", "simple");
    require_name(config, "class_token_pooling", "first", "first");
    require_name(config, "pooling_strategy", "first", "first");
    for (size_t i = 0; i < COUNT_OF(off); i++)
        encoder_require_switch(config, off[i], false, false);
    encoder_require_switch(config, "embed_class_token", true, true);
    encoder_require_switch(config, "prompt_first", true, false);
    field_number_or(config, "encoder_layer_id", -1, -1, -1);
}

static void load_linear(struct loader *l, struct linear *w, const char *name, size_t outputs,
                        size_t inputs)
{
    loader_scope(l, "model.%s.", name);
    loader_linear(l, w,
                  &(struct linear_spec){inputs, {{"weight", "bias", outputs}}, .sensitive = true});
}

static struct calibrator_layer load_layer(struct loader *l, int index, size_t outputs,
                                          size_t inputs)
{
    struct calibrator_layer layer = {.outputs = outputs, .inputs = inputs};

    loader_scope(l, "calibrator.mlp.%d.", index);
    layer.weights = loader_floats(l, "weight", outputs * inputs);
    layer.biases = loader_floats(l, "bias", outputs);
    layer.x = loader_alloc(l, inputs, sizeof *layer.x);
    return layer;
}

static void load_calibrator(struct gliclass_head *w, struct fields *config, size_t width,
                            struct loader *l)
{
    const struct norm_spec norm = {1e-5f, .bias = true};
    size_t inner = field_size_or(config, "calibrator_hidden_size", 1, 1 << 14, 256);
    bool gives_bias = field_bool_or(config, "calibrator_use_bias", false);

    w->beta_max = field_number_or(config, "calibrator_beta_max", 0, 1e3, 3);
    loader_scope(l, "calibrator.");
    loader_norm(l, &w->text_norm, "text_norm", width, norm);
    loader_norm(l, &w->label_norm, "label_norm", width, norm);
    w->calibrator[0] = load_layer(l, 0, inner, 4 * width + STATISTICS);
    w->calibrator[1] = load_layer(l, 3, inner, inner);
    w->calibrator[2] = load_layer(l, 6, gives_bias ? 2 : 1, inner);
}

void gliclass_head_load(struct gliclass_head *w, struct fields *config, size_t width,
                        struct loader *l, struct pass_limits *limits)
{
    w->activation = encoder_activation_read(config, "projector_hidden_act");
    load_linear(l, &w->text_projector[0], "text_projector.linear_1", width, width);
    load_linear(l, &w->text_projector[1], "text_projector.linear_2", width, width);
    load_linear(l, &w->label_projector[0], "classes_projector.linear_1", width, width);
    load_linear(l, &w->label_projector[1], "classes_projector.linear_2", width, width);
    load_linear(l, &w->scorer[0], "scorer.mlp.0", SCORER_WIDTH, 2 * width);
    load_linear(l, &w->scorer[1], "scorer.mlp.2", SCORER_WIDTH / 2, SCORER_WIDTH);
    load_linear(l, &w->scorer[2], "scorer.mlp.4", 1, SCORER_WIDTH / 2);
    limits->floats_per_token += SCORER_WIDTH + SCORER_WIDTH / 2 + 2; /* z, and text_rows() */
    w->has_calibrator = field_bool_or(config, "use_calibrator", false);
    if (w->has_calibrator)
        load_calibrator(w, config, width, l);
}

/* For each mark, the first mark of its span. */
static const uint32_t *text_rows(struct pass *p, const struct batch *batch)
{
    uint32_t *rows = pass_alloc(p, batch->mark_count, sizeof *rows);
    uint32_t mark = 0;

    for (const struct span *span = batch->spans; span < batch->spans + batch->span_count; span++) {
        uint32_t first = mark;

        while (mark < batch->mark_count && batch->marks[mark] < span->first + span->length)
            rows[mark++] = first;
    }
    return rows;
}

struct gliclass_scores gliclass_head_forward(struct pass *p, const struct gliclass_head *w,
                                             const struct activations *a, const struct batch *batch)
{
    size_t marks = a->x.rows, width = a->x.cols;
    struct mat pairs = mat_cols(mat_rows(a->qkv, 0, marks), 0, 2 * width);
    struct mat text = mat_cols(pairs, 0, width), label = mat_cols(pairs, width, width);
    struct mat wide = pass_mat(p, marks, SCORER_WIDTH);
    struct mat narrow = pass_mat(p, marks, SCORER_WIDTH / 2), z = pass_mat(p, marks, 1);

    ops_gather(p, a->normed, a->x, text_rows(p, batch));
    ops_linear_act(p, a->heads, a->normed, &w->text_projector[0], w->activation);
    ops_linear(p, text, a->heads, &w->text_projector[1]);
    ops_linear_act(p, a->heads, a->x, &w->label_projector[0], w->activation);
    ops_linear(p, label, a->heads, &w->label_projector[1]);

    ops_linear_act(p, wide, pairs, &w->scorer[0], ACT_RELU);
    ops_linear_act(p, narrow, wide, &w->scorer[1], ACT_RELU);
    ops_linear(p, z, narrow, &w->scorer[2]);
    if (w->has_calibrator) {
        ops_normalize(p, text, text, &w->text_norm);
        ops_normalize(p, label, label, &w->label_norm);
    }
    ops_fetch(p, pairs, pairs);
    ops_fetch(p, z, z);
    pass_wait(p);
    return (struct gliclass_scores){pairs, z};
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* Of sigmoid(z), in a form that holds for a large z. */
static double binary_entropy(double z)
{
    return log1p(exp(-fabs(z))) + fabs(z) * sigmoid(-fabs(z));
}

static double output_of(const struct calibrator_layer *layer, size_t output)
{
    return layer->biases[output] +
           dot(layer->weights + output * layer->inputs, layer->x, layer->inputs);
}

static void feed_next(const struct calibrator_layer *layer)
{
    for (size_t i = 0; i < layer->outputs; i++) {
        double y = output_of(layer, i);

        layer[1].x[i] = (float)(y * (1 + erf(y / sqrt(2))) / 2); /* GELU */
    }
}

static float calibrate(const struct gliclass_head *w, const float *pair, size_t width,
                       const float statistics[STATISTICS])
{
    const struct calibrator_layer *last = &w->calibrator[2];
    float *x = w->calibrator[0].x, z = statistics[0];

    memcpy(x, pair, 2 * width * sizeof *x);
    for (size_t i = 0; i < width; i++) {
        x[2 * width + i] = pair[i] * pair[width + i];
        x[3 * width + i] = fabsf(pair[i] - pair[width + i]);
    }
    memcpy(x + 4 * width, statistics, STATISTICS * sizeof *x);
    feed_next(&w->calibrator[0]);
    feed_next(&w->calibrator[1]);
    return (float)(w->beta_max * sigmoid(output_of(last, 0)) * z +
                   (last->outputs > 1 ? output_of(last, 1) : 0));
}

void gliclass_head_read(const struct gliclass_head *w, struct gliclass_scores scores, size_t first,
                        size_t count, float *logits)
{
    float most = -INFINITY, mean = 0, entropy = 0;

    for (size_t i = 0; i < count; i++) {
        logits[i] = *mat_row(scores.z, first + i);
        most = fmaxf(most, logits[i]);
        mean += logits[i] / (float)count;
        entropy += (float)binary_entropy(logits[i]) / (float)count;
    }
    for (size_t i = 0; w->has_calibrator && i < count; i++) {
        float z = logits[i];
        const float statistics[] = {z, fabsf(z), z - most, z - mean, entropy, logf((float)count)};

        logits[i] =
            calibrate(w, mat_row(scores.pairs, first + i), scores.pairs.cols / 2, statistics);
    }
}
