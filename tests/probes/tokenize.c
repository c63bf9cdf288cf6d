/* tokenize MODEL text|continued|markup|starts [LIMIT]
 *
 * Reads a JSON list of strings and prints a line of ids for each; `starts` prints, in place of an
 * id, whether its token starts a character. MODEL is a folder with tokenizer.json, or a GGUF. */
#include "base/file.h"
#include "base/json.h"
#include "text/tokenizer.h"
#include "weights/checkpoint.h"

#include <stdlib.h>

static struct tokenizer *load(const char *path, struct error *err)
{
    if (folder_exists(path))
        return tokenizer_load(path, err);

    CLEANUP(checkpoint) struct checkpoint *file = checkpoint_open(path, err);
    return file ? tokenizer_from_gguf(checkpoint_gguf(file), err) : NULL;
}

static bool print_ids(const struct tokenizer *tokenizer, struct str text, struct str mode,
                      size_t limit, struct error *err)
{
    CLEANUP(tokens) struct tokens out = {0};
    bool ok = str_is(mode, "markup") ? tokenizer_encode_markup(tokenizer, text, &out, err)
              : str_is(mode, "continued")
                  ? tokenizer_encode_continued(tokenizer, text, limit, &out, err)
                  : tokenizer_encode(tokenizer, text, limit, &out, err);

    for (size_t i = 0; ok && i < out.count; i++)
        printf("%d ", str_is(mode, "starts") ? tokenizer_starts_character(tokenizer, out.ids[i])
                                             : out.ids[i]);
    putchar('\n');
    return ok;
}

int main(int argc, char **argv)
{
    struct error err;

    if (argc < 3)
        return 2;
    json_setup();

    size_t limit = argc > 3 ? strtoull(argv[3], NULL, 10) : SIZE_MAX;
    CLEANUP(tokenizer) struct tokenizer *tokenizer = load(argv[1], &err);
    CLEANUP(json) json_t *texts = tokenizer ? json_read("-", ERR_INPUT, &err) : NULL;
    bool ok = texts;

    for (size_t i = 0; ok && i < json_array_size(texts); i++)
        ok = print_ids(tokenizer, json_str(json_array_get(texts, i)), str_of(argv[2]), limit, &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    return !ok;
}
