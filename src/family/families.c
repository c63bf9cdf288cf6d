/* The list of families. */
#include "family/family.h"
#include "net/architectures.h"

/* The first to recognise the files takes them, so the most particular come first. */
static const struct family *const families[] = {
    &family_tuned,      &family_laya,  &family_gliner, &family_gliclass, &family_nli,
    &family_classifier, &family_embed, &family_t5,     &family_chat,
};

const struct family *family_recognise(const struct model_files *files, struct error *err)
{
    const char *type = json_string_value(json_object_get(files->config, "model_type"));

    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (families[i]->recognises(files))
            return families[i];
    if (!type)
        return fail(err, ERR_MODEL, "%s has no config.json with a \"model_type\"", files->path);
    if (architectures_include(files->config))
        return fail(err, ERR_MODEL,
                    "%s: a bare %s encoder answers nothing; it must be a sequence "
                    "classifier, or have the modules.json of sentence-transformers",
                    files->path, type);
    return fail(err, ERR_MODEL,
                "%s: the model type \"%s\" is not supported; umpire runs Laya, GLiNER2, "
                "GLiClass, NLI models, classifiers, sentence-transformers, Flan-T5 and chat models",
                files->path, type);
}
