#include "text/bpe.h"

#include "text/unicode.h"

#include <stdio.h>

enum { NONE = -1, COMMON_CHARACTERS = 0x180 /* ASCII and all of GPT-2's alphabet */ };

struct merge {
    uint64_t pair; /* 0 in a free slot */
    uint32_t rank;
    int32_t id;
};

struct bpe {
    const struct vocabulary *vocabulary;
    struct bpe_options options;
    struct merge *merges; /* a hash table */
    size_t slot_count, merge_count;
    uint32_t next_rank;
    int32_t characters[COMMON_CHARACTERS], bytes[256];
};

/* A token of a word, in a linked list. One that was merged away has the id NONE. */
struct symbol {
    int32_t id, previous, next;
};

static uint64_t pair_of(int32_t left, int32_t right)
{
    return (uint64_t)(left + 1) << 32 | (uint32_t)right;
}

static struct merge *slot_of(const struct bpe *bpe, uint64_t pair)
{
    for (size_t i = (pair * 0x9e3779b97f4a7c15) >> 36;; i++) {
        struct merge *slot = &bpe->merges[i & (bpe->slot_count - 1)];

        if (slot->pair == pair || slot->pair == 0)
            return slot;
    }
}

static bool resize(struct bpe *bpe, size_t slot_count, struct error *err)
{
    struct merge *merges = mem_alloc(slot_count, sizeof *merges, err), *old = bpe->merges;
    size_t old_count = bpe->slot_count;

    if (!merges)
        return false;
    bpe->merges = merges;
    bpe->slot_count = slot_count;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].pair)
            *slot_of(bpe, old[i].pair) = old[i];
    mem_free(old);
    return true;
}

struct bpe *bpe_create(const struct vocabulary *vocabulary, struct bpe_options options,
                       struct error *err)
{
    CLEANUP(bpe) struct bpe *bpe = mem_alloc(1, sizeof *bpe, err);
    size_t slot_count = 16;
    char name[8];

    while (slot_count < 2 * vocabulary->slots_used)
        slot_count *= 2;
    if (!bpe || !resize(bpe, slot_count, err))
        return NULL;
    bpe->vocabulary = vocabulary;
    bpe->options = options;
    for (int32_t code = 0; code < COMMON_CHARACTERS; code++) {
        size_t size = (size_t)utf8proc_encode_char(code, (uint8_t *)name);

        bpe->characters[code] = vocabulary_find_plain(vocabulary, (struct str){name, size});
    }
    for (unsigned byte = 0; byte < 256; byte++) {
        snprintf(name, sizeof name, "<0x%02X>", byte);
        bpe->bytes[byte] =
            options.byte_fallback ? vocabulary_find_plain(vocabulary, str_of(name)) : NONE;
    }
    return TAKE(bpe);
}

void bpe_destroy(struct bpe *bpe)
{
    if (bpe)
        mem_free(bpe->merges);
    mem_free(bpe);
}

/* A merge that would spell a control token is left out, so that no text can reach one. */
static bool insert(struct bpe *bpe, struct merge merge, struct error *err)
{
    if (bpe->vocabulary->pieces[merge.id].control)
        return true;
    if (bpe->merge_count >= bpe->slot_count / 8 * 5 && !resize(bpe, 2 * bpe->slot_count, err))
        return false;
    *slot_of(bpe, merge.pair) = merge;
    bpe->merge_count++;
    return true;
}

bool bpe_add_merge(struct bpe *bpe, struct str left, struct str right, struct error *err)
{
    const struct vocabulary *v = bpe->vocabulary;
    int32_t first = vocabulary_find(v, left), second = vocabulary_find(v, right), id = NONE;
    char joined[2 * MAX_PIECE_BYTES];

    if (first != NONE && second != NONE) {
        memcpy(joined, left.data, left.length);
        memcpy(joined + left.length, right.data, right.length);
        id = vocabulary_find(v, (struct str){joined, left.length + right.length});
    }
    if (id == NONE)
        return fail(err, ERR_MODEL, "the merge of \"%.*s\" and \"%.*s\" is not in the vocabulary",
                    STR_BRIEF(left), STR_BRIEF(right));
    return insert(bpe, (struct merge){pair_of(first, second), bpe->next_rank++, id}, err);
}

bool bpe_add_merge_line(struct bpe *bpe, struct str line, struct error *err)
{
    const char *space = memchr(line.data, ' ', line.length);

    if (!space)
        return fail(err, ERR_MODEL, "the merge \"%.*s\" is not two tokens", STR_BRIEF(line));

    size_t at = (size_t)(space - line.data);
    return bpe_add_merge(bpe, text_between(line, 0, at), text_between(line, at + 1, line.length),
                         err);
}

/* The higher the score, the lower the rank. */
static uint32_t rank_of_score(float score)
{
    uint32_t bits;

    memcpy(&bits, &score, sizeof bits);
    return bits >> 31 ? bits : 0x80000000 - bits;
}

bool bpe_add_merges_by_score(struct bpe *bpe, struct error *err)
{
    const struct vocabulary *v = bpe->vocabulary;

    for (int32_t id = 0; (size_t)id < v->count; id++) {
        struct str whole = vocabulary_spelling(v, id);
        uint32_t rank = rank_of_score(v->pieces[id].score);

        for (size_t at = 1; at < whole.length && !v->pieces[id].extra; at++) {
            if (utf8_continues(whole.data[at]))
                continue;

            int32_t left = vocabulary_find(v, text_between(whole, 0, at));
            int32_t right =
                left == NONE ? NONE : vocabulary_find(v, text_between(whole, at, whole.length));

            if (right != NONE && !insert(bpe, (struct merge){pair_of(left, right), rank, id}, err))
                return false;
        }
    }
    return true;
}

bool bpe_is_continuation_byte(const struct bpe *bpe, int32_t id)
{
    for (int byte = 0x80; bpe->options.byte_fallback && byte < 0xc0; byte++)
        if (bpe->bytes[byte] == id)
            return true;
    return false;
}

void bpe_scratch_cleanup(struct bpe_scratch *room)
{
    mem_free(room->symbols);
    mem_free(room->heap);
}

static bool has_bytes(const struct bpe *bpe, struct str character)
{
    for (size_t i = 0; i < character.length; i++)
        if (bpe->bytes[(uint8_t)character.data[i]] == NONE)
            return false;
    return true;
}

/* Gives the number of symbols, which is at most the word's length. */
static int32_t spell(const struct bpe *bpe, struct str word, struct symbol *symbols)
{
    int32_t count = 0, unknown = bpe->options.unknown;

    for (size_t at = 0, end = 0; at < word.length; at = end) {
        int32_t code = utf8_next(word, &end);
        struct str character = text_between(word, at, end);
        int32_t id = code < COMMON_CHARACTERS ? bpe->characters[code]
                                              : vocabulary_find_plain(bpe->vocabulary, character);

        if (id != NONE)
            symbols[count++].id = id;
        else if (has_bytes(bpe, character))
            for (size_t i = 0; i < character.length; i++)
                symbols[count++].id = bpe->bytes[(uint8_t)character.data[i]];
        else if (unknown != NONE &&
                 !(bpe->options.fuse_unknown && count > 0 && symbols[count - 1].id == unknown))
            symbols[count++].id = unknown;
    }
    for (int32_t i = 0; i < count; i++)
        symbols[i] = (struct symbol){symbols[i].id, i - 1, i + 1 < count ? i + 1 : NONE};
    return count;
}

static const struct merge *merge_at(const struct bpe *bpe, const struct symbol *symbols, int32_t at)
{
    if (at == NONE || symbols[at].id == NONE || symbols[at].next == NONE)
        return NULL;

    const struct merge *slot = slot_of(bpe, pair_of(symbols[at].id, symbols[symbols[at].next].id));
    return slot->pair ? slot : NULL;
}

/* Queues the merge that starts at a symbol, if any. Keys order by rank, then from the left. */
static void offer(const struct bpe *bpe, struct bpe_scratch *room, int32_t at)
{
    const struct merge *merge = merge_at(bpe, room->symbols, at);

    if (!merge)
        return;

    uint64_t key = (uint64_t)merge->rank << 32 | (uint32_t)at;
    size_t i = room->heap_count++;

    for (; i > 0 && room->heap[(i - 1) / 2] > key; i = (i - 1) / 2)
        room->heap[i] = room->heap[(i - 1) / 2];
    room->heap[i] = key;
}

static uint64_t take_least(struct bpe_scratch *room)
{
    uint64_t *heap = room->heap, least = heap[0], last = heap[--room->heap_count];
    size_t i = 0;

    for (size_t child = 1; child < room->heap_count; i = child, child = 2 * i + 1) {
        child += child + 1 < room->heap_count && heap[child + 1] < heap[child];
        if (last <= heap[child])
            break;
        heap[i] = heap[child];
    }
    heap[i] = last;
    return least;
}

static void merge_all(const struct bpe *bpe, struct bpe_scratch *room, int32_t count)
{
    struct symbol *symbols = room->symbols;

    for (int32_t at = 0; at < count; at++)
        offer(bpe, room, at);
    while (room->heap_count > 0) {
        uint64_t key = take_least(room);
        int32_t at = (int32_t)(key & INT32_MAX);
        const struct merge *merge = merge_at(bpe, symbols, at);

        if (!merge || merge->rank != key >> 32)
            continue; /* one of its halves has merged since */

        struct symbol *right = &symbols[symbols[at].next];

        symbols[at].id = merge->id;
        symbols[at].next = right->next;
        right->id = NONE;
        if (right->next != NONE)
            symbols[right->next].previous = at;
        offer(bpe, room, symbols[at].previous);
        offer(bpe, room, at);
    }
}

bool bpe_encode(const struct bpe *bpe, struct bpe_scratch *room, struct str word,
                struct tokens *out, struct error *err)
{
    int32_t whole = bpe->options.whole_words ? vocabulary_find_plain(bpe->vocabulary, word) : NONE;

    if (whole != NONE)
        return tokens_add(out, &whole, 1, err);
    /* Each merge takes one key from the heap and adds at most two. */
    if (!mem_reserve(&room->symbols, &room->symbol_capacity, word.length, sizeof *room->symbols,
                     err) ||
        !mem_reserve(&room->heap, &room->heap_capacity, 2 * word.length, sizeof *room->heap, err))
        return false;

    int32_t count = spell(bpe, word, room->symbols);

    merge_all(bpe, room, count);
    for (int32_t at = count > 0 ? 0 : NONE; at != NONE; at = room->symbols[at].next)
        if (!tokens_add(out, &room->symbols[at].id, 1, err))
            return false;
    return true;
}
