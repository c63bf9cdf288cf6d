/* An encoder with no head, such as RoBERTa or ModernBERT as they were pre-trained. It answers
 * nothing, so it is only ever inspected, as a base for `umpire tune`. */
#include "base/numbers.h"
#include "family/encoder_tokenizer.h"
#include "net/architectures.h"

static bool bare_encoder_recognises(const struct model_files *files)
{
    return architectures_include(files->config);
}

static bool bare_encoder_load(struct model *model, const struct model_files *files,
                              struct error *err)
{
    struct encoder *body = model->self = loader_alloc(model->loader, 1, sizeof *body);
    struct fields settings = fields_of(files->settings, "an encoder's settings", ERR_INPUT, err);
    struct fields config = fields_of(files->config, "config.json", ERR_MODEL, err);

    fields_allow(&settings, (const char *const[]){"max_tokens", NULL});
    if (!settings.ok || !loader_check(model->loader, err) ||
        !architectures_load(body, &config, model->loader, &model->limits) ||
        !encoder_tokenizer_load(model, files->path, body, &(struct encoder_tokens){0}, err))
        return false;
    model->traits.longest_path = field_size_or(&settings, "max_tokens", 32, body->longest,
                                               min_size(body->shape.positions, body->longest));
    return settings.ok;
}

const struct family family_bare_encoder = {
    .name = "bare encoder",
    .recognises = bare_encoder_recognises,
    .load = bare_encoder_load,
};
