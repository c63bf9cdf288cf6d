#include "net/classifier_head.h"

#include "ops/scaling.h"

struct classified classifier_head_forward(struct pass *p, const struct classifier_head *head,
                                          const struct activations *a, const struct batch *batch)
{
    size_t count = batch->span_count;
    struct mat hidden = mat_rows(a->heads, 0, count);
    struct classified out = {mat_rows(head->pools_mean ? a->normed : a->x, 0, count),
                             pass_mat(p, count, head->logits.outputs)};

    for (size_t i = 0; head->pools_mean && i < count; i++)
        ops_mean_rows(p, mat_row(out.pooled, i),
                      mat_rows(a->x, batch->spans[i].first, batch->spans[i].length));
    ops_linear_act(p, hidden, out.pooled, &head->hidden, head->activation);
    if (head->activation == ACT_NONE)
        ops_soft_cap(p, hidden, 1);
    if (head->norm.gain)
        ops_normalize(p, hidden, hidden, &head->norm);
    ops_linear(p, out.logits, hidden, &head->logits);
    return out;
}

/* In f32, which costs little, since only one row of a sequence meets it. */
static void load_exact(struct parameters *list, struct linear *w, size_t outputs, size_t inputs,
                       bool bias)
{
    struct linear_spec spec = {inputs, {{"weight", bias ? "bias" : NULL, outputs}}, .exact = true};

    parameters_linear(list, w, &spec);
}

bool classifier_head_load(struct classifier_head *head, const struct encoder *body, size_t labels,
                          struct fields *config, struct pass_limits *limits)
{
    static const char *const poolings[] = {"cls", "mean", NULL};
    struct parameters *list = &head->parameters;
    size_t width = body->shape.width;
    const char *logits = "classifier";
    bool bias = true;

    *head = (struct classifier_head){.parameters = {body->parameters.loader, ""}};
    if (body->architecture == &encoder_bert) {
        parameters_scope(list, "%spooler.dense.", body->parameters.prefix);
    } else if (body->architecture == &encoder_deberta) {
        field_size_or(config, "pooler_hidden_size", width, width, width);
        head->activation = encoder_activation_read(config, "pooler_hidden_act");
        parameters_scope(list, "pooler.dense.");
    } else if (body->architecture == &encoder_modernbert) {
        struct norm_spec norm = {(float)field_number_or(config, "norm_eps", 0, 1, 1e-5)};

        head->pools_mean = field_choice_or(config, "classifier_pooling", poolings, 0) == 1;
        head->activation = encoder_activation_read(config, "classifier_activation");
        bias = field_bool_or(config, "classifier_bias", false);
        parameters_scope(list, "head.");
        parameters_norm(list, &head->norm, "norm", width, norm);
        parameters_scope(list, "head.dense.");
    } else { /* RoBERTa's, which MPNet has too */
        logits = "classifier.out_proj";
        parameters_scope(list, "classifier.dense.");
    }
    load_exact(list, &head->hidden, width, width, bias);
    parameters_scope(list, "%s.", logits);
    load_exact(list, &head->logits, labels, width, true);

    limits->floats_per_token += labels;
    return config->ok && loader_check(list->loader, config->err);
}
