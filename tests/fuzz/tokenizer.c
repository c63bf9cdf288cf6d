/* A tokenizer.json, then a NUL and a text to encode with it. */
#include "fuzz.h"

void fuzz(struct str input)
{
    size_t size = strnlen(input.data, input.length), skipped = size + (size < input.length);
    struct error err = {0};
    CLEANUP(tokenizer)
    struct tokenizer *tokenizer = tokenizer_parse((struct str){input.data, size}, "input", &err);

    if (tokenizer)
        expect_encodes(tokenizer, (struct str){input.data + skipped, input.length - skipped});
    else
        expect_explained(&err);
}
