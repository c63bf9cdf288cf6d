#include "rows/dataset.h"

#include "api/jev.h"
#include "base/log.h"
#include "base/sha256.h"
#include "calibration/alike.h"
#include "calibration/calibration.h"
#include "clean/mime.h"
#include "rows/pick.h"
#include "rows/questions_file.h"

#include <ctype.h>
#include <stdlib.h>

enum { FAULTS_SHOWN = 20 };

static void add_plainly(struct buffer *out, struct str text)
{
    for (size_t i = 0; i < text.length; i++)
        if (!isspace((unsigned char)text.data[i]))
            buffer_add_char(out, (char)tolower((unsigned char)text.data[i]));
}

bool dataset_state_mark(uint64_t *mark, struct str state, struct error *err)
{
    CLEANUP(buffer) struct buffer plain = {0};
    CLEANUP(mime_message) struct mime_message mail = {0};
    struct error problem = {0};
    struct digest digest;

    /* A mail that comes again has new headers. */
    if (mime_is_message(state) && mime_read(&mail, state, false, &problem)) {
        add_plainly(&plain, buffer_str(&mail.subject));
        state = buffer_str(&mail.body);
    }
    if (problem.kind == ERR_MEMORY)
        return fail(err, ERR_MEMORY, "out of memory");
    add_plainly(&plain, state);
    if (!buffer_check(&plain, err))
        return false;

    struct sha256 hash = sha256_begin();
    sha256_add(&hash, buffer_str(&plain).data, plain.length);
    if (!sha256_end(&hash, &digest, err))
        return false;
    digest.hex[STATE_MARK_DIGITS] = '\0';
    *mark = strtoull(digest.hex, NULL, 16);
    return true;
}

json_t *dataset_load_questions(struct request *request, const char *path, struct arena *arena,
                               struct error *err)
{
    CLEANUP(json) json_t *json = questions_file_read(path, err);
    const json_t *inner = json_object_get(json, "questions");
    bool whole = json_is_object(inner) && !json_is_string(json_object_get(inner, "type"));

    *request = (struct request){0};
    if (!json)
        return NULL;
    if (whole && json_object_set_new(json, "state", json_string("")) != 0)
        return fail(err, ERR_MEMORY, "out of memory");
    if (!(whole ? request_read : questions_read)(request, json, arena, err))
        return fail_within(err, "%s", path);
    return TAKE(json);
}

static bool keep(struct dataset *dataset, json_t *json, struct error *err)
{
    if (!dataset->kept)
        dataset->kept = json_array();
    return json_array_append(dataset->kept, json) == 0 || fail(err, ERR_MEMORY, "out of memory");
}

static bool add_topic(struct dataset *dataset, const struct question *question, struct error *err)
{
    if (dataset->topic_count == MAX_FITS)
        return fail(err, ERR_INPUT, "there are more than %d different questions", MAX_FITS);
    if (!mem_reserve(&dataset->topics, &dataset->topic_capacity, dataset->topic_count + 1,
                     sizeof *dataset->topics, err))
        return false;
    dataset->topics[dataset->topic_count++] = (struct topic){.question = *question};
    return true;
}

/* Of the example that will be added next. */
static bool add_sample(struct dataset *dataset, struct topic *topic, size_t slot, size_t label,
                       struct error *err)
{
    if (!mem_reserve(&topic->samples, &topic->capacity, topic->count + 1, sizeof *topic->samples,
                     err))
        return false;
    topic->samples[topic->count++] = (struct sample){dataset->example_count, slot, label};
    return true;
}

static bool add_example(struct dataset *dataset, const struct request *request,
                        const struct row *row, struct error *err)
{
    struct example example = {
        .line = row->line, .item = row->item, .sheet_row = row->sheet_row, .request = *request};

    if (!dataset_state_mark(&example.mark, request->state.text, err) ||
        !mem_reserve(&dataset->examples, &dataset->example_capacity, dataset->example_count + 1,
                     sizeof example, err))
        return false;
    dataset->examples[dataset->example_count++] = example;
    return true;
}

/* Goes on past a bad row, so that one run shows what there is to mend. Rows that were read and have
 * the same fault, such as a label that is no option, are named once. */
static bool read_all(struct dataset *dataset, struct rows *rows,
                     bool (*take)(struct dataset *, const struct row *, void *, struct error *),
                     void *context, struct error *err)
{
    CLEANUP(row) struct row row = {0};
    CLEANUP(json) json_t *named = json_object();
    size_t bad = 0, shown = 0;

    if (!named)
        return fail(err, ERR_MEMORY, "out of memory");
    dataset->name = arena_str(&dataset->arena, str_of(rows_name(rows)), err);
    if (!dataset->name)
        return false;
    while (shown < FAULTS_SHOWN) {
        struct error problem = {0};
        enum read_status status = rows_next(rows, &row, &problem);

        if (status == READ_END)
            break;
        if (status == READ_OK && take(dataset, &row, context, &problem))
            continue;
        if (status == READ_FAILED || problem.kind == ERR_MEMORY) {
            *err = problem;
            return false;
        }
        /* The daemon would refuse these too, and the file is sound. */
        if (row.half_character || (dataset->replayed && problem.kind == ERR_REQUEST)) {
            row_locate(&row, &problem);
            log_warning("%s, %s; the row is left out", dataset->name, problem.message);
            continue;
        }
        bad++;
        if (status == READ_OK && json_object_get(named, problem.message))
            continue;
        if (json_object_set_new_nocheck(named, problem.message, json_null()) != 0)
            return fail(err, ERR_MEMORY, "out of memory");
        row_locate(&row, &problem);
        log_error("%s, %s", dataset->name, problem.message);
        shown++;
    }
    if (bad > 0)
        return fail(err, ERR_INPUT, "%s has %s%zu bad row%s%s, so nothing was done", dataset->name,
                    shown == FAULTS_SHOWN ? "at least " : "", bad, bad == 1 ? "" : "s",
                    bad > shown ? " (each fault is named once)" : "");
    return true;
}

static void drop_unlabelled_topics(struct dataset *dataset)
{
    size_t kept = 0;

    for (size_t i = 0; i < dataset->topic_count; i++) {
        if (dataset->topics[i].count > 0)
            dataset->topics[kept++] = dataset->topics[i];
        else
            log_warning("%s has no label for \"%.*s\", so that question is left out", dataset->name,
                        STR_BRIEF(dataset->topics[i].question.id));
    }
    dataset->topic_count = kept;
}

/* In JSON, a label is under "labels". It is beside the state in a row that has no such object, or
 * where a flag names its key. The only question's may also be "label" or "labels" itself. */
static bool find_label(json_t **out, const struct row *row, const struct column *column, bool only,
                       struct error *err)
{
    json_t *labels, *value = NULL;

    if (!row_find_key(&labels, row->record, STR("labels"), err) ||
        !row_find_key(&value, labels, column->name, err))
        return false;
    if (value || (json_is_object(labels) && !column->given)) {
        *out = json_incref(value);
        return true;
    }
    if (!row_value(out, row, column, err))
        return false;
    if (*out || column->given)
        return true;
    if (!only && labels && !json_is_null(labels))
        return fail(err, ERR_INPUT,
                    "\"labels\" must be an object, from question id to label, unless "
                    "--label-column names each question's key");
    if (only && !row_find_key(&value, row->record, STR("label"), err))
        return false;
    *out = json_incref(value ? value : labels);
    return true;
}

bool labelling_read(size_t *label, const struct labelling *labelling, const struct row *row,
                    size_t q, struct error *err)
{
    const struct request *request = labelling->questions;
    CLEANUP(json) json_t *value = NULL;

    return find_label(&value, row, &labelling->columns[q], request->question_count == 1, err) &&
           label_read(label, value, &request->questions[q], labelling->options->maps,
                      labelling->options->map_count, err);
}

bool labelling_check_row(bool *whole, const struct labelling *labelling, const struct row *row,
                         struct error *err)
{
    struct error problem = {0};
    size_t label;

    *whole = true;
    for (size_t q = 0; *whole && q < labelling->questions->question_count; q++)
        *whole = labelling_read(&label, labelling, row, q, &problem) && label != NO_LABEL;
    return problem.kind != ERR_MEMORY || fail(err, ERR_MEMORY, "out of memory");
}

static bool take_labelled(struct dataset *dataset, const struct row *row, void *context,
                          struct error *err)
{
    const struct labelling *labelling = context;
    struct request request = *labelling->questions;
    CLEANUP(json) json_t *pick = NULL;
    bool labelled = labelling->options->keeps_unlabelled;

    for (size_t q = 0; q < request.question_count; q++) {
        size_t label;

        if (!labelling_read(&label, labelling, row, q, err) ||
            (label != NO_LABEL && !add_sample(dataset, &dataset->topics[q], q, label, err)))
            return false;
        labelled |= label != NO_LABEL;
    }
    dataset->unlabelled += !labelled;
    if (!labelled)
        return true;
    if (!row_value(&pick, row, &labelling->pick, err) || !keep(dataset, row->state, err) ||
        !state_read(&request, row->state, &dataset->arena, err) ||
        !add_example(dataset, &request, row, err))
        return false;
    dataset->examples[dataset->example_count - 1].train_only =
        json_str(pick).length > 0 && !label_names_alike(json_str(pick), STR(PICK_RANDOM));
    return true;
}

static bool find_column(const struct rows *rows, struct str name, struct column *out,
                        struct error *err)
{
    return column_find(out, rows_header(rows), name, err) ||
           fail_within(err, "%s", rows_name(rows));
}

static bool find_label_columns(const struct labelling *labelling, const struct rows *rows,
                               struct error *err)
{
    static const char *const usual[] = {"label", "labels"};
    const struct question *questions = labelling->questions->questions;
    size_t count = labelling->questions->question_count;

    for (size_t q = 0; q < count; q++)
        if (!find_column(rows, questions[q].id, &labelling->columns[q], err))
            return false;
    for (size_t i = 0; count == 1 && !labelling->columns[0].found && i < COUNT_OF(usual); i++)
        if (!find_column(rows, str_of(usual[i]), &labelling->columns[0], err))
            return false;
    for (size_t i = 0; i < labelling->options->column_count; i++) {
        const struct label_column *given = &labelling->options->columns[i];
        size_t q = 0;

        while (q < count && !str_equal(given->question, questions[q].id))
            q++;
        if (count == 1 && given->question.length == 0)
            q = 0;
        if (q == count)
            return fail(err, ERR_USAGE,
                        "--label-column takes QUESTION=COLUMN, and no question has the id \"%.*s\"",
                        STR_BRIEF(given->question));
        if (!find_column(rows, given->column, &labelling->columns[q], err))
            return false;
        if (!labelling->columns[q].found)
            return fail(err, ERR_INPUT, "%s: there is no column named \"%.*s\"", rows_name(rows),
                        STR_BRIEF(given->column));
        labelling->columns[q].given = true;
    }
    return true;
}

bool labelling_find(struct labelling *out, const struct request *questions, const struct rows *rows,
                    const struct dataset_options *options, struct arena *arena, struct error *err)
{
    *out = (struct labelling){
        questions, options,
        arena_alloc(arena, questions->question_count, sizeof *out->columns, err)};
    return out->columns && find_label_columns(out, rows, err) &&
           find_column(rows, STR(PICK_COLUMN), &out->pick, err);
}

bool dataset_read(struct dataset *dataset, const struct request *questions, struct rows *rows,
                  const struct dataset_options *options, struct error *err)
{
    struct labelling labelling;

    if (!labelling_find(&labelling, questions, rows, options, &dataset->arena, err))
        return false;
    for (size_t q = 0; q < questions->question_count; q++)
        if (!add_topic(dataset, &questions->questions[q], err))
            return false;
    if (!read_all(dataset, rows, take_labelled, &labelling, err))
        return false;
    if (dataset->example_count + dataset->unlabelled == 0)
        return fail(err, ERR_INPUT, "%s has no rows", dataset->name);
    if (dataset->example_count == 0)
        return fail(err, ERR_INPUT,
                    "%s has no labels; they go in a column, or a key of \"labels\", that is named "
                    "as the question is (\"%.*s\"), or else give --label-column QUESTION=COLUMN",
                    dataset->name, STR_BRIEF(questions->questions[0].id));
    if (!options->keeps_unlabelled)
        drop_unlabelled_topics(dataset);
    return true;
}

/* A score's answer is its likeliest level, and the nearest to its mean if that is all there is. */
static size_t recorded_level(const json_t *answer, const struct question *question)
{
    const json_t *probabilities = json_object_get(answer, "probabilities");
    const json_t *score = json_object_get(answer, "score");
    double level = json_number_value(score) + 0.5, best = 0;
    size_t label = NO_LABEL;

    if (json_is_number(score) && level >= 0 && level < (double)question->option_count)
        label = (size_t)level;
    for (size_t i = 0; i < question->option_count; i++) {
        struct str name = question->options[i].name;
        double p = json_number_value(json_object_getn(probabilities, name.data, name.length));

        if (p > best) {
            best = p;
            label = i;
        }
    }
    return label;
}

static size_t recorded_label(const json_t *answer, const struct question *question)
{
    const json_t *noul = json_object_get(answer, "noul");
    const json_t *choice = json_object_get(answer, "choice");

    if (question->type == QUESTION_SCORE)
        return recorded_level(answer, question);
    if (question->type == QUESTION_NOUL && json_is_number(noul))
        return json_number_value(noul) > 0.5 ? NOUL_YES : NOUL_NO;
    for (size_t i = 0; json_is_string(choice) && i < question->option_count; i++)
        if (str_equal(json_str(choice), question->options[i].name))
            return i;
    return NO_LABEL;
}

/* Questions that are alike share a topic, and take its order of options. */
static struct topic *topic_for(struct dataset *dataset, struct question *question,
                               struct error *err)
{
    size_t order[MAX_OPTIONS], t = 0;

    while (t < dataset->topic_count &&
           !questions_alike(&dataset->topics[t].question, question, ALIKE_EXACTLY, order))
        t++;
    if (t == dataset->topic_count && !add_topic(dataset, question, err))
        return NULL;
    question->options = dataset->topics[t].question.options;
    return &dataset->topics[t];
}

static bool take_recorded(struct dataset *dataset, const struct row *row, void *context,
                          struct error *err)
{
    json_t *recorded = json_object_get(row->record, "request");
    const json_t *response = json_object_get(row->record, "response");
    const json_t *answers = json_object_get(response, "answers");
    struct request request;

    (void)context;
    if (!json_is_object(recorded) || !response)
        return fail(err, ERR_INPUT, "a line must be {\"request\": {...}, \"response\": {...}}");
    if (!json_is_object(answers)) { /* the server gave an error */
        dataset->unlabelled++;
        return true;
    }
    if (!keep(dataset, recorded, err) || !request_read(&request, recorded, &dataset->arena, err))
        return false;

    struct question *questions = arena_copy(&dataset->arena, request.questions,
                                            request.question_count, sizeof *questions, err);
    request.questions = questions;
    for (size_t q = 0; questions && q < request.question_count; q++) {
        struct str id = questions[q].id;
        struct topic *topic = topic_for(dataset, &questions[q], err);

        if (!topic)
            return false;

        size_t label = recorded_label(json_object_getn(answers, id.data, id.length), &questions[q]);
        if (label == NO_LABEL)
            return fail(err, ERR_INPUT, "the response has no answer that fits \"%.*s\"",
                        STR_BRIEF(id));
        if (!add_sample(dataset, topic, q, label, err))
            return false;
    }
    return questions && add_example(dataset, &request, row, err);
}

/* One id may have stood for several wordings. */
static bool tell_topics_apart(struct dataset *dataset, struct error *err)
{
    for (size_t t = dataset->topic_count; t-- > 0;) {
        struct str *id = &dataset->topics[t].question.id;
        CLEANUP(buffer) struct buffer name = {0};
        size_t earlier = 0;

        for (size_t other = 0; other < t; other++)
            earlier += str_equal(dataset->topics[other].question.id, *id);
        if (earlier == 0)
            continue;
        buffer_add(&name, *id);
        buffer_printf(&name, " (%zu)", earlier + 1);
        *id = (struct str){arena_str(&dataset->arena, buffer_str(&name), err), name.length};
        if (!id->data || !buffer_check(&name, err))
            return false;
    }
    return true;
}

bool dataset_replay(struct dataset *dataset, struct rows *rows, struct error *err)
{
    dataset->replayed = true;
    if (!read_all(dataset, rows, take_recorded, NULL, err))
        return false;
    if (dataset->example_count == 0)
        return fail(err, ERR_INPUT, "%s has no request that was answered", dataset->name);
    return tell_topics_apart(dataset, err);
}

void dataset_cleanup(struct dataset *dataset)
{
    for (size_t i = 0; i < dataset->topic_count; i++)
        mem_free(dataset->topics[i].samples);
    mem_free(dataset->topics);
    mem_free(dataset->examples);
    json_decref(dataset->kept);
    arena_cleanup(&dataset->arena);
}
