#include "review/labelled_rows.h"

#include "api/jev.h"
#include "store/learning_rows.h"

#include <math.h>
#include <stdlib.h>

struct reading {
    struct labelled_rows *out;
    struct request request; /* but for its state */
    struct db_rows texts, sample;
    double trusted_from[MAX_OPTIONS]; /* an older label of the option may mean something else */
    struct error *err;
};

static bool keep(struct dataset *dataset, json_t *json, struct error *err)
{
    return json_array_append_new(dataset->kept, json) == 0 ||
           fail(err, ERR_MEMORY, "out of memory");
}

/* Texts are read as the newest one was. A caller's thresholds are no part of a fit. */
static bool read_request(struct reading *r, struct str name, struct str definition)
{
    struct dataset *dataset = &r->out->dataset;
    struct str settings = r->texts.count > 0 ? r->texts.values[TEXT_SETTINGS].bytes : STR("");
    CLEANUP(json) json_t *asked = store_parse(definition, r->err);
    CLEANUP(json)
    json_t *own = asked ? store_parse(settings.length ? settings : STR("{}"), r->err) : NULL;

    if (!own)
        return false;

    json_t *whole = json_pack("{sss{s%O}sO}", "state", "", "questions", name.data, name.length,
                              asked, "x_umpire", own);
    if (!keep(dataset, whole, r->err) || !request_read(&r->request, whole, &dataset->arena, r->err))
        return false;
    dataset->topics->question = r->request.questions[0];
    dataset->topics->question.thresholds = r->request.thresholds = (struct thresholds){0};
    r->request.questions = &dataset->topics->question;
    return true;
}

/* After a fallback, older labels train only for options that the labels since then bear out. */
static void find_trusted(struct reading *r, const struct db_rows *confirmed)
{
    const struct question *question = r->request.questions;

    for (size_t i = 0; i < confirmed->count;) {
        double fell_at = db_row(confirmed, i)[CONFIRMED_FELL_AT].real;
        bool stands[MAX_OPTIONS + 1] = {0};

        for (; i < confirmed->count && db_row(confirmed, i)[CONFIRMED_FELL_AT].real == fell_at; i++)
            stands[store_option_named(question, db_row(confirmed, i)[CONFIRMED_OPTION].bytes)] =
                true;
        for (size_t k = 0; k < question->option_count; k++)
            r->trusted_from[k] = stands[k] ? r->trusted_from[k] : fell_at;
    }
}

static struct example *add_example(struct reading *r, const struct db_value *text, size_t label)
{
    struct dataset *dataset = &r->out->dataset;
    struct example *example = &dataset->examples[dataset->example_count];
    json_t *state = store_parse(text[TEXT_STATE].bytes, r->err);

    *example = (struct example){.line = dataset->example_count + 1, .request = r->request};
    if (!state || !keep(dataset, state, r->err) ||
        !state_read(&example->request, state, &dataset->arena, r->err) ||
        !dataset_state_mark(&example->mark, example->request.state.text, r->err))
        return NULL;
    dataset->topics->samples[dataset->topics->count++] =
        (struct sample){dataset->example_count++, 0, label};
    return example;
}

static size_t first_request_of(const struct db_rows *sample, const char *key)
{
    size_t low = 0;

    for (size_t high = sample->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (strcmp(db_row(sample, middle)[SAMPLED_KEY].bytes.data, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A text is one example for each label that it has in the random sample, or else one that trains.
 */
static bool add_text(struct reading *r, const struct db_value *text)
{
    const struct question *question = r->request.questions;
    struct example *example = NULL;
    size_t label = NO_LABEL;

    for (size_t i = first_request_of(&r->sample, text[TEXT_KEY].bytes.data); i < r->sample.count;
         i++) {
        const struct db_value *row = db_row(&r->sample, i);
        size_t given = store_option_named(question, row[SAMPLED_LABEL].bytes);

        if (!str_equal(row[SAMPLED_KEY].bytes, text[TEXT_KEY].bytes))
            break;
        if (example && given == label) {
            example->weight = sqrtf((float)(++example->repeats + 1));
        } else if (given < question->option_count) {
            if (!(example = add_example(r, text, label = given)))
                return false;
            r->out->sampled[r->out->sampled_count++] =
                (struct sampled_request){example->mark,
                                         label,
                                         row[SAMPLED_SEQ].integer,
                                         row[SAMPLED_VERSION].integer,
                                         store_option_named(question, row[SAMPLED_ANSWER].bytes),
                                         row[SAMPLED_REASONS].integer == 0};
        }
    }
    label = store_option_named(question, text[TEXT_LABEL].bytes);
    if (example || label == question->option_count ||
        text[TEXT_GIVEN_AT].real < r->trusted_from[label])
        return true;
    if ((example = add_example(r, text, label)))
        example->train_only = true;
    return example;
}

static int by_mark(const void *a, const void *b)
{
    const struct sampled_request *x = a, *y = b;

    if (x->mark != y->mark)
        return x->mark < y->mark ? -1 : 1;
    return (x->label > y->label) - (x->label < y->label);
}

static bool make_room(struct labelled_rows *out, size_t count, struct error *err)
{
    struct dataset *dataset = &out->dataset;

    dataset->kept = json_array();
    if (!(dataset->topics = mem_alloc(1, sizeof *dataset->topics, err)))
        return false;
    dataset->topic_count = 1;
    return (dataset->topics->samples = mem_alloc(count, sizeof(struct sample), err)) &&
           (dataset->examples = mem_alloc(count, sizeof *dataset->examples, err)) &&
           (out->sampled = arena_alloc(&dataset->arena, count, sizeof *out->sampled, err));
}

bool labelled_rows_read(struct labelled_rows *out, struct db *db,
                        const struct question_state *question, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct reading r = {out, .err = err};
    struct db_rows confirmed;
    struct str definition;

    out->dataset.name = "the store";
    if (!store_question_definition(db, &question->key, &definition, &arena, err) ||
        !store_random_sample(db, question, &r.sample, &arena, err) ||
        !store_labelled_texts(db, &question->key, &r.texts, &arena, err) ||
        !store_confirmed_options(db, &question->key, &confirmed, &arena, err) ||
        !make_room(out, r.texts.count + r.sample.count, err) ||
        !read_request(&r, question->name, definition))
        return false;
    find_trusted(&r, &confirmed);
    for (size_t i = 0; i < r.texts.count; i++)
        if (!add_text(&r, db_row(&r.texts, i)))
            return false;
    qsort(out->sampled, out->sampled_count, sizeof *out->sampled, by_mark);
    return true;
}

void labelled_rows_cleanup(struct labelled_rows *rows)
{
    dataset_cleanup(&rows->dataset);
}

const struct sampled_request *labelled_rows_find(const struct labelled_rows *rows, uint64_t mark,
                                                 size_t label)
{
    return bsearch(&(struct sampled_request){mark, label}, rows->sampled, rows->sampled_count,
                   sizeof *rows->sampled, by_mark);
}
