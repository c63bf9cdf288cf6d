#include "net/parameters.h"

#include <stdio.h>

static void add(struct parameters *list, const char *stem, const char *suffix,
                struct parameter parameter)
{
    struct parameter *kept = loader_alloc(list->loader, 1, sizeof *kept);
    char name[256];

    if (!kept)
        return;
    snprintf(name, sizeof name, "%s%s", stem, suffix);
    *kept = parameter;
    kept->tensor = loader_find(list->loader, name);
    kept->depth = list->depth;
    kept->previous = list->last;
    list->last = kept;
}

float *parameters_floats(struct parameters *list, const char *name, size_t count)
{
    float *values = loader_floats(list->loader, name, count);

    add(list, name, "", (struct parameter){.values = values});
    return values;
}

void parameters_table(struct parameters *list, struct row_source *table, const char *name,
                      size_t rows, size_t cols)
{
    loader_table(list->loader, table, name, rows, cols);
    add(list, name, "", (struct parameter){.table = table});
}

/* BERT's own checkpoints have TensorFlow's names, gamma and beta, which transformers reads too. */
void parameters_norm(struct parameters *list, struct norm *w, const char *name, size_t width,
                     struct norm_spec spec)
{
    char gamma[256];

    snprintf(gamma, sizeof gamma, "%s.gamma", name);
    spec.has_gamma = loader_find(list->loader, gamma);
    loader_norm(list->loader, w, name, width, spec);
    add(list, name, spec.has_gamma ? ".gamma" : ".weight", (struct parameter){.values = w->gain});
    if (w->bias)
        add(list, name, spec.has_gamma ? ".beta" : ".bias", (struct parameter){.values = w->bias});
}

void parameters_linear(struct parameters *list, struct linear *w, const struct linear_spec *spec)
{
    loader_linear(list->loader, w, spec);
    for (size_t i = 0, first = 0; i < COUNT_OF(spec->parts) && spec->parts[i].weight; i++) {
        add(list, spec->parts[i].weight, "", (struct parameter){.linear = w, .first_row = first});
        if (spec->parts[i].bias && w->bias)
            add(list, spec->parts[i].bias, "", (struct parameter){.values = w->bias + first});
        first += spec->parts[i].outputs;
    }
}

void parameters_dense(struct parameters *list, struct linear *w, const char *name, size_t outputs,
                      size_t inputs, enum bias bias)
{
    loader_dense(list->loader, w, name, outputs, inputs, bias);
    add(list, name, ".weight", (struct parameter){.linear = w});
    if (w->bias)
        add(list, name, ".bias", (struct parameter){.values = w->bias});
}
