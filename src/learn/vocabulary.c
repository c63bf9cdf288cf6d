#include "learn/vocabulary.h"

#include "base/mem.h"
#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>

enum {
    STATES_SEARCHED = 200, /* for fields */
    MAX_CANDIDATES = 256,
    MOST_WEIGHTS = 1 << 19, /* bounds a file with many options */
    FIRST_SLOTS = 1 << 12,
};

struct field_census {
    struct field_tally {
        struct text_field field;
        size_t states, last_row, place;
    } each[MAX_CANDIDATES];
    size_t count;
};

struct term_tally {
    uint64_t hash;
    uint32_t states; /* 0 in a free slot */
    uint32_t last_state : 27, field : 4, is_pair : 1;
};

_Static_assert(MAX_TEXT_FIELDS <= 1 << 4, "a tally has four bits for its field");

/* Open addressing. */
struct term_census {
    struct term_tally *slots;
    size_t size, count;
    uint32_t state;
    uint8_t field;
    bool ok;
    struct error *err;
};

static bool same_field(const struct text_field *a, const struct text_field *b)
{
    for (size_t i = 0; i < a->depth && i < b->depth; i++)
        if (strcmp(a->path[i], b->path[i]) != 0)
            return false;
    return a->depth == b->depth;
}

static void count_field(struct field_census *census, const struct text_field *field, size_t row)
{
    struct field_tally *tally = census->each, *end = tally + census->count;

    while (tally < end && !same_field(&tally->field, field))
        tally++;
    if (tally == end && census->count < MAX_CANDIDATES)
        *tally = (struct field_tally){*field, 1, row, census->count++};
    else if (tally < end && tally->last_row != row)
        *tally = (struct field_tally){*field, tally->states + 1, row, tally->place};
}

static void count_fields(struct field_census *census, const json_t *value, struct text_field at,
                         size_t row)
{
    const char *key;
    json_t *inner;

    for (size_t i = 0; i < json_array_size(value); i++)
        count_fields(census, json_array_get(value, i), at, row);
    if (json_is_string(value) || (json_is_object(value) && at.depth == MAX_FIELD_DEPTH)) {
        count_field(census, &at, row);
        return;
    }
    at.depth++;
    json_object_foreach ((json_t *)value, key, inner) {
        at.path[at.depth - 1] = key;
        count_fields(census, inner, at, row);
    }
}

static int commonest_field_first(const void *a, const void *b)
{
    const struct field_tally *x = a, *y = b;

    if (x->states != y->states)
        return x->states < y->states ? 1 : -1;
    return (x->place > y->place) - (x->place < y->place);
}

/* A key that few states have may be one row's text, so it stays out of the file too. */
static bool choose_fields(struct words *out, const struct training *t, struct arena *arena,
                          struct error *err)
{
    struct field_census census = {.count = 0};
    struct text_field *fields = arena_alloc(arena, MAX_TEXT_FIELDS, sizeof *fields, err);

    for (size_t row = 0; row < min_size(t->count, STATES_SEARCHED); row++)
        count_fields(&census, training_state(t, row), (struct text_field){0}, row);
    qsort(census.each, census.count, sizeof *census.each, commonest_field_first);
    out->fields = fields;
    for (size_t i = 0; fields && i < min_size(census.count, MAX_TEXT_FIELDS); i++)
        if (census.each[i].states >= FEWEST_STATES_OF_TERM)
            fields[out->field_count++] = census.each[i].field;
    return fields;
}

static void term_census_cleanup(struct term_census *census)
{
    mem_free(census->slots);
}

static struct term_tally *slot_for(struct term_tally *slots, size_t size, uint64_t hash)
{
    size_t at = hash % size;

    while (slots[at].states && slots[at].hash != hash)
        at = (at + 1) % size;
    return &slots[at];
}

static bool grow(struct term_census *census)
{
    size_t size = max_size(2 * census->size, FIRST_SLOTS);
    struct term_tally *slots = mem_alloc(size, sizeof *slots, census->err);

    if (!slots)
        return false;
    for (size_t i = 0; i < census->size; i++)
        if (census->slots[i].states)
            *slot_for(slots, size, census->slots[i].hash) = census->slots[i];
    mem_free(census->slots);
    census->slots = slots;
    census->size = size;
    return true;
}

static void count_term(void *context, uint64_t hash, bool is_pair)
{
    struct term_census *census = context;

    if (!(census->ok = census->ok && (census->count < census->size / 4 * 3 || grow(census))))
        return;

    struct term_tally *slot = slot_for(census->slots, census->size, hash);
    census->count += slot->states == 0;
    if (slot->last_state != census->state)
        *slot = (struct term_tally){hash, slot->states + 1, census->state, census->field, is_pair};
}

static int by_hash(const void *a, const void *b)
{
    const struct term_tally *x = a, *y = b;

    return (x->hash > y->hash) - (x->hash < y->hash);
}

static int commonest_term_first(const void *a, const void *b)
{
    const struct term_tally *x = a, *y = b;

    return x->states != y->states ? (x->states < y->states ? 1 : -1) : by_hash(a, b);
}

/* The inverse document frequency, rounded so that it does not give the exact count. */
static float rarity(size_t states, size_t all)
{
    return (float)(round(4 * (1 + log((double)(all + 1) / (double)(states + 1)))) / 4);
}

/* Leaves the terms to keep at the start of the slots, by hash, and gives their number. */
static size_t keep_commonest(struct term_census *census, size_t most)
{
    size_t kept = 0;

    if (!census->slots)
        return 0;
    for (size_t i = 0; i < census->size; i++)
        if (census->slots[i].states >= FEWEST_STATES_OF_TERM)
            census->slots[kept++] = census->slots[i];
    qsort(census->slots, kept, sizeof *census->slots, commonest_term_first);
    kept = min_size(kept, most);
    qsort(census->slots, kept, sizeof *census->slots, by_hash);
    return kept;
}

bool vocabulary_choose(struct words *out, struct term_use **uses, const struct training *training,
                       struct arena *arena, struct error *err)
{
    CLEANUP(term_census) struct term_census census = {.ok = true, .err = err};

    *out = (struct words){0};
    if (!choose_fields(out, training, arena, err))
        return false;
    for (size_t row = 0; census.ok && row < training->count; row++) {
        census.state += row == 0 || training->rows[row].mark != training->rows[row - 1].mark;
        for (census.field = 0; census.field < out->field_count; census.field++)
            words_scan(&out->fields[census.field], training_state(training, row), count_term,
                       &census);
    }

    size_t most = min_size(MAX_TERMS, MOST_WEIGHTS / training->question->option_count);
    size_t kept = keep_commonest(&census, most);
    uint32_t *terms = arena_alloc(arena, kept, sizeof *terms, err);
    float *rarities = arena_alloc(arena, kept, sizeof *rarities, err);
    *uses = arena_alloc(arena, kept, sizeof **uses, err);
    if (!census.ok || !terms || !rarities || !*uses)
        return false;
    for (size_t i = 0; i < kept; i++) {
        uint32_t term = words_term(census.slots[i].hash);

        out->count += i == 0 || term != terms[out->count - 1];
        terms[out->count - 1] = term;

        struct term_use *use = &(*uses)[out->count - 1];
        use->states += census.slots[i].states;
        use->field = census.slots[i].field;
        use->is_word |= !census.slots[i].is_pair;
        rarities[out->count - 1] = rarity(min_size(use->states, census.state), census.state);
    }
    out->terms = terms;
    out->rarities = rarities;
    out->unknown_rarity = rarity(FEWEST_STATES_OF_TERM - 1, census.state);
    return true;
}

bool vocabulary_drop_pairs(struct words *words, struct term_use *uses, struct arena *arena,
                           struct error *err)
{
    uint32_t *terms = arena_alloc(arena, words->count, sizeof *terms, err);
    float *rarities = arena_alloc(arena, words->count, sizeof *rarities, err);
    size_t kept = 0;

    if (!terms || !rarities)
        return false;
    for (size_t i = 0; i < words->count; i++) {
        terms[kept] = words->terms[i];
        rarities[kept] = words->rarities[i];
        uses[kept] = uses[i];
        kept += uses[i].is_word;
    }
    *words = (struct words){words->fields, words->field_count,   terms, rarities,
                            kept,          words->unknown_rarity};
    return true;
}

void vocabulary_even_fields(float *scales, const struct words *words, const struct term_use *uses)
{
    double sizes[MAX_TEXT_FIELDS] = {0}, largest = 0;

    for (size_t i = 0; i < words->count; i++)
        largest = fmax(largest, sizes[uses[i].field] += uses[i].states);
    for (size_t i = 0; i < words->count; i++)
        scales[i] = (float)pow(sizes[uses[i].field] / largest, 0.25);
}

struct input_list {
    struct sparse_input *each;
    size_t count, capacity;
    bool ok;
    struct error *err;
};

static void input_list_cleanup(struct input_list *list)
{
    mem_free(list->each);
}

static void add_input(void *context, size_t index, float input)
{
    struct input_list *list = context;

    list->ok = list->ok && mem_reserve(&list->each, &list->capacity, list->count + 1,
                                       sizeof *list->each, list->err);
    if (list->ok)
        list->each[list->count++] = (struct sparse_input){(uint32_t)index, input};
}

bool vocabulary_read_rows(struct sparse_inputs *out, const struct words *words,
                          const struct training *training, struct arena *arena, struct error *err)
{
    CLEANUP(input_list) struct input_list list = {.ok = true, .err = err};
    size_t *starts = arena_alloc(arena, training->count + 1, sizeof *starts, err);

    if (!starts)
        return false;
    for (size_t row = 0; list.ok && row < training->count; row++) {
        words_read(words, training_state(training, row), add_input, &list);
        starts[row + 1] = list.count;
    }
    *out = (struct sparse_inputs){.starts = starts, .columns = words->count};
    return list.ok && (list.count == 0 || (out->each = arena_copy(arena, list.each, list.count,
                                                                  sizeof *list.each, err)));
}
