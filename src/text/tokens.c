#include "text/tokens.h"

bool tokens_add(struct tokens *tokens, const int32_t *ids, size_t count, struct error *err)
{
    if (!mem_reserve(&tokens->ids, &tokens->capacity, tokens->count + count, sizeof *ids, err))
        return false;
    for (size_t i = 0; i < count; i++)
        tokens->ids[tokens->count++] = ids[i];
    return true;
}

void tokens_cleanup(struct tokens *tokens)
{
    mem_free(tokens->ids);
    *tokens = (struct tokens){0};
}
