#include "store/questions.h"

#include "api/jev.h"
#include "base/mem.h"
#include "base/numbers.h"
#include "base/sha256.h"

#include <stdlib.h>

static bool end_key(struct store_key *out, struct sha256 *hash, struct error *err)
{
    struct digest digest;

    *out = (struct store_key){0};
    if (!sha256_end(hash, &digest, err))
        return false;
    memcpy(out->hex, digest.hex, sizeof out->hex - 1);
    return true;
}

bool store_key_of(struct store_key *out, const struct str *fields, size_t count, struct error *err)
{
    struct sha256 hash = sha256_begin();

    for (size_t i = 0; i < count; i++)
        sha256_add_field(&hash, fields[i]);
    return end_key(out, &hash, err);
}

struct named_option {
    struct str name;
    size_t index;
};

static int compare_names(const void *first, const void *second)
{
    const struct named_option *a = first, *b = second;
    int order = memcmp(a->name.data, b->name.data, min_size(a->name.length, b->name.length));

    return order ? order : (a->name.length > b->name.length) - (a->name.length < b->name.length);
}

void store_option_order(const struct question *question, size_t order[MAX_OPTIONS])
{
    struct named_option options[MAX_OPTIONS];

    for (size_t i = 0; i < question->option_count; i++)
        options[i] = (struct named_option){question->options[i].name, i};
    qsort(options, question->option_count, sizeof *options, compare_names);
    for (size_t i = 0; i < question->option_count; i++)
        order[i] = options[i].index;
}

bool store_question_key(struct store_key *out, const struct question *question, struct error *err)
{
    struct sha256 hash = sha256_begin();
    size_t order[MAX_OPTIONS];

    store_option_order(question, order);
    sha256_add_field(&hash, str_of(question_type_names[question->type]));
    sha256_add_field(&hash, question->instructions.text);
    for (size_t i = 0; i < question->option_count; i++) {
        sha256_add_field(&hash, question->options[order[i]].name);
        sha256_add_field(&hash, question->options[order[i]].description.text);
    }
    return end_key(out, &hash, err);
}

size_t store_option_named(const struct question *question, struct str name)
{
    size_t i = 0;

    while (i < question->option_count && !str_equal(question->options[i].name, name))
        i++;
    return i;
}

json_t *store_parse(struct str column, struct error *err)
{
    json_error_t problem;
    json_t *value = json_load_text(column, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);

    if (value)
        return value;
    return problem.text[0] ? fail(err, ERR_IO, "the store holds a value that is not JSON")
                           : fail(err, ERR_MEMORY, "out of memory");
}

json_t *store_read_question(struct question *out, struct str name, struct str definition,
                            struct arena *arena, struct error *err)
{
    CLEANUP(json) json_t *value = store_parse(definition, err);
    CLEANUP(json) json_t *questions = json_object();
    struct request request = {0};

    if (!value)
        return NULL;
    if (json_object_setn(questions, name.data, name.length, value) != 0)
        return fail(err, ERR_MEMORY, "out of memory");
    if (!questions_read(&request, questions, arena, err))
        return NULL;
    *out = request.questions[0];
    return TAKE(questions);
}
