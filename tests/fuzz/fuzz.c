#include "fuzz.h"

#include "base/json.h"
#include "text/pipeline.h"

void expect_explained(const struct error *err)
{
    assert(err->kind != ERR_NONE && err->message[0] && utf8_is_valid(str_of(err->message)));
}

void expect_inside(struct tensor_list tensors, struct str file)
{
    for (size_t i = 0; i < tensors.count; i++) {
        const struct tensor *t = &tensors.items[i];
        size_t offset = (size_t)((const char *)t->data - file.data);
        struct tensor_block block = tensor_block(t->type);
        float values[256];

        if (t->type == TENSOR_OTHER || t->count == 0)
            continue;
        assert(offset <= file.length && t->size <= file.length - offset);
        assert(t->count % block.values == 0 && t->count / block.values * block.bytes == t->size);
        tensor_decode(t, 0, block.values, values);
        tensor_decode(t, t->count - block.values, block.values, values);
    }
}

void expect_encodes(const struct tokenizer *tokenizer, struct str text)
{
    CLEANUP(tokens) struct tokens out = {0};
    struct error err = {0};
    bool ok = tokenizer_encode(tokenizer, text, SIZE_MAX, &out, &err);
    size_t plain = out.count;

    if (!ok || !tokenizer_encode_markup(tokenizer, text, &out, &err))
        expect_explained(&err);
    for (size_t i = 0; i < out.count; i++) {
        int32_t id = out.ids[i];

        assert(id >= 0 && (size_t)id < tokenizer_size(tokenizer));
        assert(i >= plain || id == tokenizer->unknown || !tokenizer->vocabulary.pieces[id].control);
        tokenizer_starts_character(tokenizer, id);
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    json_setup();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t blocks = mem_live_blocks();

    fuzz((struct str){(const char *)data, size});
    assert(mem_live_blocks() == blocks);
    return 0;
}
