#include "net/architectures.h"

static const struct known_encoder {
    const struct architecture *architecture;
    const char *prefix;
} known[] = {
    {&encoder_bert, "bert."},   {&encoder_roberta, "roberta."}, {&encoder_xlm_roberta, "roberta."},
    {&encoder_mpnet, "mpnet."}, {&encoder_deberta, "deberta."}, {&encoder_modernbert, "model."},
};

static const struct known_encoder *find(struct str model_type)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (str_is(model_type, known[i].architecture->model_type))
            return &known[i];
    return NULL;
}

bool architectures_include(const json_t *config)
{
    return find(json_str(json_object_get(config, "model_type")));
}

bool architectures_load(struct encoder *body, struct fields *config, struct loader *l,
                        struct pass_limits *limits)
{
    return architectures_load_under(body, NULL, config, l, limits);
}

bool architectures_load_under(struct encoder *body, const char *prefix, struct fields *config,
                              struct loader *l, struct pass_limits *limits)
{
    struct str type = str_of(field_string(config, "model_type"));
    const struct known_encoder *found = find(type);

    if (!found) {
        field_reject(config, "model_type",
                     "is \"%.*s\", but an embedding model or a classifier must be bert, roberta, "
                     "xlm-roberta, mpnet, deberta-v2 or modernbert",
                     STR_BRIEF(type));
        return false;
    }
    loader_scope(l, "%s", found->prefix);
    if (!prefix)
        prefix = loader_find(l, found->architecture->words) ? found->prefix : "";
    return encoder_load(body, found->architecture, prefix, config, l, limits);
}
