/* A GGUF, and the tokenizer in it. */
#include "fuzz.h"

#include "weights/gguf.h"

void fuzz(struct str input)
{
    struct error err = {0};
    CLEANUP(gguf) struct gguf *gguf = gguf_parse(input, "input", &err);
    CLEANUP(tokenizer) struct tokenizer *tokenizer = gguf ? tokenizer_from_gguf(gguf, &err) : NULL;

    if (gguf)
        expect_inside(gguf_tensors(gguf), input);
    if (tokenizer)
        expect_encodes(tokenizer, STR("ab <s> é12\n"));
    else
        expect_explained(&err);
}
