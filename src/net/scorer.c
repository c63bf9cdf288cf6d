#include "net/scorer.h"

static void load_sensitive(struct parameters *list, struct linear *w, const char *name,
                           size_t outputs, size_t inputs)
{
    parameters_scope(list, "%s.", name);
    parameters_linear(list, w,
                      &(struct linear_spec){.inputs = inputs,
                                            .parts = {{"weight", "bias", outputs}},
                                            .sensitive = true});
}

void scorer_load(struct scorer *w, struct parameters *list, struct scorer_spec spec)
{
    load_sensitive(list, &w->hidden, spec.hidden, spec.inner, spec.width);
    load_sensitive(list, &w->logit, spec.logit, 1, spec.inner);
    w->activation = spec.activation;
}

struct mat scorer_forward(struct pass *p, const struct scorer *w, const struct activations *a)
{
    struct mat hidden = mat_of(a->qkv.data, a->x.rows, w->hidden.outputs);
    struct mat logits = mat_of(a->heads.data, a->x.rows, 1);

    ops_linear_act(p, hidden, a->x, &w->hidden, w->activation);
    ops_linear(p, logits, hidden, &w->logit);
    return logits;
}
