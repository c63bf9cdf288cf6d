#include "train/unlabelled.h"

#include "api/jev.h"
#include "base/log.h"
#include "rows/pick.h"

bool unlabelled_add_label(struct topic *topic, struct sample sample, struct error *err)
{
    if (!mem_reserve(&topic->samples, &topic->capacity, topic->count + 1, sizeof sample, err))
        return false;
    topic->samples[topic->count++] = sample;
    return true;
}

/* Where docs/rows.md says: under "labels", else beside the state, else as the only "label". */
static bool find_label(json_t **out, const struct row *row, const struct column *column, bool only,
                       struct error *err)
{
    json_t *labels, *value = NULL;

    if (!row_find_key(&labels, row->record, STR("labels"), err) ||
        !row_find_key(&value, labels, column->name, err))
        return false;
    if (!value && (!json_is_object(labels) || column->given)) {
        if (!row_value(out, row, column, err))
            return false;
        if (*out || column->given || !only)
            return true;
        if (!row_find_key(&value, row->record, STR("label"), err))
            return false;
        value = value ? value : labels;
    }
    *out = json_incref(value);
    return true;
}

static bool take_row(struct dataset *dataset, const struct labelling *labelling,
                     const struct row *row, struct error *err)
{
    struct example example = {row->line, *labelling->questions};
    CLEANUP(json) json_t *pick = NULL;

    for (size_t q = 0; q < dataset->topic_count; q++) {
        struct sample sample = {dataset->example_count, q};
        CLEANUP(json) json_t *value = NULL;

        if (!find_label(&value, row, &labelling->columns[q], dataset->topic_count == 1, err) ||
            !label_read(&sample.label, value, &dataset->topics[q].question,
                        labelling->options->maps, labelling->options->map_count, err) ||
            (sample.label != NO_LABEL && !unlabelled_add_label(&dataset->topics[q], sample, err)))
            return false;
    }
    if (json_array_append(dataset->kept, row->state) != 0)
        return fail(err, ERR_MEMORY, "out of memory");
    if (!row_value(&pick, row, &labelling->pick, err) ||
        !state_read(&example.request, row->state, &dataset->arena, err) ||
        !dataset_state_mark(&example.mark, example.request.state.text, err) ||
        !mem_reserve(&dataset->examples, &dataset->example_capacity, dataset->example_count + 1,
                     sizeof example, err))
        return false;
    example.train_only =
        json_str(pick).length > 0 && !label_names_alike(json_str(pick), STR(PICK_RANDOM));
    dataset->examples[dataset->example_count++] = example;
    return true;
}

bool unlabelled_read(struct dataset *dataset, const struct request *questions, struct rows *rows,
                     const struct dataset_options *options, struct error *err)
{
    CLEANUP(row) struct row row = {0};
    struct labelling labelling;

    dataset->kept = json_array();
    if (!(dataset->name = arena_str(&dataset->arena, str_of(rows_name(rows)), err)) ||
        !(dataset->topics = mem_alloc(questions->question_count, sizeof *dataset->topics, err)) ||
        !labelling_find(&labelling, questions, rows, options, &dataset->arena, err))
        return false;
    for (size_t q = 0; q < questions->question_count; q++)
        dataset->topics[dataset->topic_count++].question = questions->questions[q];
    for (enum read_status status; (status = rows_next(rows, &row, err)) != READ_END;) {
        if (status == READ_OK && take_row(dataset, &labelling, &row, err))
            continue;
        if (status == READ_FAILED)
            return false;
        row_locate(&row, err);
        if (!row.half_character)
            return fail(err, ERR_INPUT, "%s, %s", dataset->name, err->message);
        log_warning("%s, %s; the row is left out", dataset->name, err->message);
    }
    *err = (struct error){0};
    return dataset->example_count > 0 || fail(err, ERR_INPUT, "%s has no rows", dataset->name);
}
