#include "family/model_run.h"

#include <assert.h>

/* The arrays of a struct batch. */
struct packing {
    int32_t *tokens;
    uint32_t *marks;
    struct span *spans;
};

bool model_reserve_packing(struct model *m, struct error *err)
{
    struct packing packing = {
        loader_alloc(m->loader, m->limits.tokens, sizeof *packing.tokens),
        loader_alloc(m->loader, m->limits.tokens, sizeof *packing.marks),
        loader_alloc(m->loader, m->limits.tokens, sizeof *packing.spans),
    };

    m->packing = loader_alloc(m->loader, 1, sizeof packing);
    if (m->packing)
        *m->packing = packing;
    return loader_check(m->loader, err);
}

/* A parent is mostly the sequence before, or that one's own parent or grandparent. */
static const struct span *parent_span(const struct span *spans,
                                      const struct sequence *const *sequences, size_t child)
{
    const struct sequence *parent = sequences[child]->parent;

    for (size_t i = child; parent && i-- > 0;) {
        if (sequences[i] == parent)
            return &spans[i];
        if (sequences[i]->parent == parent)
            return spans[i].parent;
    }
    assert(!parent);
    return NULL;
}

void model_run(const struct model *model, const struct sequence *const *sequences, size_t count)
{
    const struct packing *room = model->packing;
    struct batch batch = {room->tokens, 0, room->spans, count, room->marks, 0};

    for (size_t i = 0; i < count; i++) {
        const struct sequence *s = sequences[i];
        const struct span *parent = parent_span(room->spans, sequences, i);

        assert(batch.token_count + s->length <= model->limits.tokens && s->mark_count <= s->length);
        room->spans[i] = (struct span){batch.token_count, s->length,
                                       parent ? parent->position + parent->length : 0, parent};
        memcpy(room->tokens + batch.token_count, s->tokens, s->length * sizeof *s->tokens);
        for (size_t j = 0; j < s->mark_count; j++)
            room->marks[batch.mark_count++] = (uint32_t)batch.token_count + s->marks[j];
        batch.token_count += s->length;
    }
    pass_begin(model->pass);
    model->family->run(model, &batch, sequences);
    pass_wait(model->pass);
}
