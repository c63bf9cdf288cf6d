/* The list of families. */
#include "family/family.h"
#include "weights/gguf.h"

/* The first to recognise the files takes them, so the most particular come first. */
static const struct family *const families[] = {
    &family_tuned, &family_laya,       &family_gliner, &family_gliclass,
    &family_nli,   &family_classifier, &family_embed,  &family_t5,
    &family_d3,    &family_knowline,   &family_chat,   &family_bare_encoder,
};

/* It would load as a chat model, and be asked with a prompt that it was not trained on. */
static bool is_decision_gguf(const struct gguf *gguf)
{
    const char *key;
    const json_t *value;

    json_object_foreach (gguf ? (json_t *)gguf_metadata(gguf) : NULL, key, value)
        if (str_ends_with(str_of(key), STR(".decision.type")) ||
            (strcmp(key, "general.name") == 0 && strcasestr(json_str(value).data, "knowline")))
            return true;
    return false;
}

const struct family *family_recognise(const struct model_files *files, struct error *err)
{
    const char *type = json_string_value(json_object_get(files->config, "model_type"));

    if (is_decision_gguf(checkpoint_gguf(files->checkpoint)))
        return fail(err, ERR_MODEL,
                    "%s is a decision model with a prompt of its own, which umpire does not run "
                    "from a GGUF file; d3 and KnowLine run from their authors' repositories",
                    files->path);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (families[i]->recognises(files))
            return families[i];
    if (!type)
        return fail(err, ERR_MODEL, "%s has no config.json with a \"model_type\"", files->path);
    return fail(err, ERR_MODEL,
                "%s: the model type \"%s\" is not supported; umpire runs Laya, GLiNER2, "
                "GLiClass, NLI models, classifiers, sentence-transformers, Flan-T5, d3, KnowLine "
                "and chat models, and tunes the encoders BERT, RoBERTa, XLM-RoBERTa, MPNet, "
                "DeBERTa-v3 and ModernBERT",
                files->path, type);
}
