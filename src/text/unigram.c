/* As the `tokenizers` package does it. A run such as ---- has splits that tie, and only sums in
 * double keep them tied, for the longest last piece to win. */
#include "text/unigram.h"

#include "base/numbers.h"
#include "text/unicode.h"

#include <math.h>

enum { UNKNOWN_PENALTY = 10 }; /* below the lowest score */

struct unigram {
    const struct vocabulary *vocabulary;
    int32_t unknown;
    double unknown_score;
    size_t longest; /* piece, in characters */
};

struct unigram *unigram_create(const struct vocabulary *vocabulary, int32_t unknown,
                               struct error *err)
{
    struct unigram *u = mem_alloc(1, sizeof *u, err);

    if (!u)
        return NULL;
    *u = (struct unigram){vocabulary, unknown, INFINITY, .longest = 1};
    for (int32_t id = 0; (size_t)id < vocabulary->count; id++) {
        const struct piece *piece = &vocabulary->pieces[id];
        struct str text = vocabulary_spelling(vocabulary, id);
        size_t characters = 0;

        for (size_t i = 0; i < text.length; i++)
            characters += !utf8_continues(text.data[i]);
        if (!piece->extra) {
            u->longest = max_size(u->longest, characters);
            u->unknown_score = fmin(u->unknown_score, (double)piece->score - UNKNOWN_PENALTY);
        }
    }
    return u;
}

void unigram_destroy(struct unigram *unigram)
{
    mem_free(unigram);
}

static size_t character_before(struct str word, size_t end)
{
    while (--end > 0 && utf8_continues(word.data[end]))
        ;
    return end;
}

/* The last piece of the best split of word[0, end). `sums` is a ring of the best splits' scores. */
static int32_t choose_last(const struct unigram *u, struct str word, size_t end,
                           double sums[MAX_PIECE_BYTES])
{
    int32_t best = u->unknown;
    double most = -INFINITY;

    for (size_t start = end, characters = 1; start > 0 && characters <= u->longest; characters++) {
        start = character_before(word, start);

        int32_t id = vocabulary_find_plain(u->vocabulary, text_between(word, start, end));
        bool is_known = id >= 0 && id != u->unknown;

        if (!is_known && characters > 1)
            continue;

        double sum = sums[start % MAX_PIECE_BYTES] +
                     (is_known ? u->vocabulary->pieces[id].score : u->unknown_score);

        if (sum >= most) {
            best = is_known ? id : u->unknown;
            most = sum;
        }
    }
    sums[end % MAX_PIECE_BYTES] = most;
    return best;
}

bool unigram_encode(const struct unigram *u, struct str word, struct tokens *out, struct error *err)
{
    if (word.length == 0)
        return true;
    if (!mem_reserve(&out->ids, &out->capacity, out->count + word.length, sizeof *out->ids, err))
        return false;

    int32_t *ids = out->ids + out->count; /* at first, of the last piece up to each byte */
    size_t first = word.length;
    double sums[MAX_PIECE_BYTES];

    sums[0] = 0;
    for (size_t end = 1; end <= word.length; end++)
        if (end == word.length || !utf8_continues(word.data[end]))
            ids[end - 1] = choose_last(u, word, end, sums);

    /* Backwards, over what is no longer needed. A run of unknown characters is one token. */
    for (size_t end = word.length; end > 0;) {
        int32_t id = ids[end - 1];

        if (id != u->unknown || first == word.length || ids[first] != id)
            ids[--first] = id;
        end =
            id == u->unknown ? character_before(word, end) : end - u->vocabulary->pieces[id].length;
    }
    memmove(ids, ids + first, (word.length - first) * sizeof *ids);
    out->count += word.length - first;
    return true;
}
