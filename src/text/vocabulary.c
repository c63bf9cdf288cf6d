#include "text/vocabulary.h"

#include "base/mem.h"
#include "base/numbers.h"
#include "text/unicode.h"

#include <xxhash.h>

struct str vocabulary_spelling(const struct vocabulary *v, int32_t id)
{
    return (struct str){buffer_str(&v->spellings).data + v->pieces[id].offset,
                        v->pieces[id].length};
}

/* The slot that holds a spelling, or the free one where it would go. */
static int32_t *slot_of(const struct vocabulary *v, struct str spelling)
{
    for (size_t i = XXH3_64bits(spelling.data, spelling.length);; i++) {
        int32_t *slot = &v->slots[i & (v->slot_count - 1)];

        if (*slot < 0 || (v->pieces[*slot].length == spelling.length &&
                          str_equal(vocabulary_spelling(v, *slot), spelling)))
            return slot;
    }
}

static bool grow_slots(struct vocabulary *v, struct error *err)
{
    size_t old_count = v->slot_count, count = max_size(old_count * 4, 256);
    int32_t *slots = mem_resize(NULL, count, sizeof *slots, err), *old = v->slots;

    if (!slots)
        return false;
    v->slots = memset(slots, -1, count * sizeof *slots);
    v->slot_count = count;
    for (size_t i = 0; i < old_count; i++)
        if (old[i] >= 0)
            *slot_of(v, vocabulary_spelling(v, old[i])) = old[i];
    mem_free(old);
    return true;
}

bool vocabulary_add(struct vocabulary *v, struct str spelling, size_t id, float score,
                    struct error *err)
{
    if (id >= MAX_PIECES)
        return fail(err, ERR_MODEL, "a token's id is %zu, but must be below %d", id, MAX_PIECES);
    if (spelling.length > MAX_PIECE_BYTES || !utf8_is_valid(spelling))
        return fail(err, ERR_MODEL, "token %zu must be UTF-8 of at most %d bytes", id,
                    MAX_PIECE_BYTES);
    if (id < v->count && v->pieces[id].length > 0)
        return fail(err, ERR_MODEL, "two tokens have the id %zu", id);
    if (!mem_reserve(&v->pieces, &v->capacity, id + 1, sizeof *v->pieces, err) ||
        (v->slots_used >= v->slot_count / 2 && !grow_slots(v, err)))
        return false;

    size_t offset = v->spellings.length;

    buffer_add(&v->spellings, spelling);
    if (!buffer_check(&v->spellings, err))
        return false;
    while (v->count <= id)
        v->pieces[v->count++] = (struct piece){0};
    v->pieces[id] = (struct piece){(uint32_t)offset, (uint16_t)spelling.length, .score = score};
    if (spelling.length > 0) {
        *slot_of(v, spelling) = (int32_t)id;
        v->slots_used++;
    }
    return true;
}

void vocabulary_cleanup(struct vocabulary *v)
{
    mem_free(v->pieces);
    mem_free(v->slots);
    buffer_cleanup(&v->spellings);
}

int32_t vocabulary_find(const struct vocabulary *v, struct str spelling)
{
    return v->slots ? *slot_of(v, spelling) : -1;
}

int32_t vocabulary_find_plain(const struct vocabulary *v, struct str spelling)
{
    int32_t id = vocabulary_find(v, spelling);

    return id < 0 || v->pieces[id].control || v->pieces[id].extra ? -1 : id;
}
