#include "review/queue_teacher.h"

#include "api/jev.h"
#include "base/log.h"
#include "learn/dataset_run.h"
#include "learn/parallel.h"
#include "store/labels.h"
#include "store/queue.h"

enum { ITEMS_AT_ONCE = 32, CALLERS = 8, ROW_BUDGET = 1 << 18 };

struct leased_items {
    const struct queue_teacher *teacher;
    json_t *list;
    json_t *labels[ITEMS_AT_ONCE]; /* NULL where it gave none */
    bool refused[ITEMS_AT_ONCE];
};

static void leased_items_cleanup(struct leased_items *items)
{
    for (size_t i = 0; i < ITEMS_AT_ONCE; i++)
        json_decref(items->labels[i]);
    json_decref(items->list);
}

static struct str id_of(const struct leased_items *items, size_t index)
{
    return json_str(json_object_get(json_array_get(items->list, index), "id"));
}

static json_t *label_of(const struct answer *answer)
{
    const struct question *q = answer->question;
    size_t top = answer_top_option(answer->probabilities, q->option_count);

    if (q->type == QUESTION_CHOICE)
        return json_stringn(q->options[top].name.data, q->options[top].name.length);
    return q->type == QUESTION_SCORE ? json_integer((json_int_t)top)
                                     : json_boolean(top == NOUL_YES);
}

static bool ask_item(void *context, size_t index, struct error *err)
{
    struct leased_items *items = context;
    const json_t *item = json_array_get(items->list, index);
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(json) json_t *labels = json_object();
    struct request request = {0};
    struct reply reply;

    if (!questions_read(&request, json_object_get(item, "questions"), &arena, err) ||
        !state_read(&request, json_object_get(item, "state"), &arena, err) ||
        !decide(items->teacher->decider, &request, &(struct call){0}, &reply, &arena, err)) {
        items->refused[index] = dataset_run_is_refusal(err->kind);
        if (items->refused[index])
            log_warning("the teacher gives %s no label: %s", id_of(items, index).data,
                        err->message);
        return items->refused[index];
    }
    for (const struct answer *a = reply.answers; a < reply.answers + reply.answer_count; a++)
        if (json_object_setn_new(labels, a->question->id.data, a->question->id.length, label_of(a)))
            return fail(err, ERR_MEMORY, "out of memory");
    items->labels[index] = TAKE(labels);
    return true;
}

/* An item that it refuses stays leased, so that it does not come straight back. */
static bool hand_in(const struct leased_items *items, size_t index, size_t *labelled,
                    struct error *err)
{
    const struct queue_teacher *t = items->teacher;
    CLEANUP(buffer) struct buffer standing = {0};
    struct str id = id_of(items, index);
    size_t unused;
    bool found;

    if (!items->labels[index])
        return items->refused[index] || store_release(t->db, &id, 1, false, &unused, err);

    struct feedback feedback = {id.data, .labels = items->labels[index],
                                .labeller = {decider_served(t->decider, &unused)->name, true}};
    bool stored = store_label(t->db, &feedback, &standing, &found, err);
    *labelled += stored;
    return stored || !found; /* it may have been forgotten since */
}

/* Sets `count` to the items that it got. Labels that came before a failure are kept. */
static bool label_some(const struct queue_teacher *t, size_t *count, size_t *labelled,
                       struct error *err)
{
    CLEANUP(leased_items) struct leased_items items = {t};
    CLEANUP(buffer) struct buffer text = {0};
    struct error problem;

    if (!store_lease(t->db, ITEMS_AT_ONCE, &text, err) ||
        !(items.list = store_parse(buffer_str(&text), err)))
        return false;
    *count = json_array_size(items.list);

    bool asked = parallel_for(*count, CALLERS, ask_item, &items, &problem);
    for (size_t i = 0; i < *count; i++)
        if (!hand_in(&items, i, labelled, err))
            return false;
    return asked || fail(err, problem.kind, "the teacher failed: %s", problem.message);
}

static bool load(struct queue_teacher *t, struct error *err)
{
    t->options.models = &t->name;
    t->options.model_count = 1;
    t->options.default_request_tokens = ROW_BUDGET;
    t->options.check_memory = true;
    return (t->decider = decider_create(&t->options, NULL, err)) || fail_within(err, "--teacher");
}

bool queue_teacher_run(struct queue_teacher *t, size_t enough, size_t *labelled, struct error *err)
{
    size_t count;

    if ((!t->decider && !load(t, err)) || !store_count_waiting(t->db, &count, err))
        return false;
    while (count > 0 && *labelled < enough)
        if (!label_some(t, &count, labelled, err))
            return false;
    return true;
}

void queue_teacher_cleanup(struct queue_teacher *t)
{
    decider_destroy(TAKE(t->decider));
}
