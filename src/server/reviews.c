#include "server/reviews.h"

#include "api/jev.h"
#include "server/body.h"
#include "server/store_metrics.h"
#include "store/forget.h"
#include "store/labels.h"
#include "store/pool.h"
#include "store/queue.h"

#include <stdlib.h>

enum { DEFAULT_ITEMS = 10, MAX_ITEMS = 100 };

static void conclude(struct http_exchange *x, struct db *db, bool succeeded,
                     const struct error *err)
{
    store_pool_give(x->server->store, db);
    if (succeeded)
        exchange_reply(x, STATUS_OK, "application/json");
    else
        exchange_fail_store(x, err);
}

static bool read_limit(struct http_exchange *x, size_t *limit)
{
    const char *text = x->head.limit;

    *limit = text ? strtoul(text, NULL, 10) : DEFAULT_ITEMS;
    return (*limit >= 1 && *limit <= MAX_ITEMS && (!text || !text[strspn(text, "0123456789")])) ||
           exchange_refuse(x, STATUS_BAD_REQUEST, "api_usage_error",
                           "limit must be a whole number from 1 to %d", MAX_ITEMS);
}

void reviews_answer_items(struct http_exchange *x)
{
    struct error err;
    size_t limit, waiting = 0;

    if (!read_limit(x, &limit))
        return;
    if (strcmp(x->head.method, "HEAD") == 0)
        limit = 0;

    struct db *db = store_pool_take(x->server->store, &err);
    buffer_add(&x->reply, STR("{\"items\":"));

    bool leased =
        db && store_count_waiting(db, &waiting, &err) && store_lease(db, limit, &x->reply, &err);
    buffer_printf(&x->reply, ",\"waiting\":%zu,\"lease_seconds\":%d}", waiting, LEASE_SECONDS);
    conclude(x, db, leased, &err);
}

static bool read_body(struct http_exchange *x, struct parsed *p)
{
    struct error err;

    if (!body_decode(x) || !exchange_hold(x, request_footprint(buffer_str(&x->body))))
        return false;
    return object_parse(p, buffer_str(&x->body), &err) || exchange_fail(x, &p->fault, &err);
}

static bool refuse_id(struct http_exchange *x, struct str id)
{
    return exchange_refuse(x, STATUS_NOT_FOUND, "not_found",
                           "No stored decision has the id \"%.*s\". It may have been forgotten, or "
                           "have passed its retention.",
                           STR_BRIEF(id));
}

void reviews_answer_release(struct http_exchange *x)
{
    static const char *const keys[] = {"ids", "skip", NULL};
    CLEANUP(parsed) struct parsed p = {0};
    struct str ids[MAX_ITEMS];
    size_t count = 0, released = 0;
    struct error err;

    if (!read_body(x, &p))
        return;

    struct fields f = fields_of(p.json, "body", ERR_REQUEST, &err);
    fields_allow(&f, keys);

    bool skip = field_bool_or(&f, "skip", false);
    const json_t *list = field_array(&f, "ids");
    bool is_valid = list && json_array_size(list) <= MAX_ITEMS;

    for (size_t i = 0; is_valid && i < json_array_size(list); i++) {
        is_valid = json_is_string(json_array_get(list, i));
        ids[count] = json_str(json_array_get(list, i));
        count += store_is_id(ids[count]);
    }
    if (!is_valid)
        field_reject(&f, "ids", "must list at most %d ids", MAX_ITEMS);

    struct db *db = f.ok ? store_pool_take(x->server->store, &err) : NULL;
    bool succeeded = db && store_release(db, ids, count, skip, &released, &err);

    buffer_printf(&x->reply, "{\"released\":%zu}", released);
    conclude(x, db, succeeded, &err);
}

static bool read_feedback(struct feedback *out, const json_t *json, struct error *err)
{
    static const char *const by_id[] = {"id", "labels", "reviewer", "source", NULL};
    static const char *const by_text[] = {"state",    "questions", "x_umpire", "model", "labels",
                                          "reviewer", "source",    "id",       NULL};
    struct fields f = fields_of(json, "body", ERR_REQUEST, err);

    out->id = field_string_or(&f, "id", NULL);
    if (!out->id == !(field_get(&f, "state") || field_get(&f, "questions")))
        field_reject(&f, "id", "or else \"state\" and \"questions\" must be given, but not both");
    fields_allow(&f, out->id ? by_id : by_text);
    out->labels = field_object(&f, "labels");
    if (json_object_size(out->labels) == 0)
        field_reject(&f, "labels", "must hold a label under the id of at least one question");
    out->labeller.name = field_string_or(&f, "reviewer", "");
    if (strlen(out->labeller.name) > MAX_REVIEWER_BYTES)
        field_reject(&f, "reviewer", "must have at most %d bytes", MAX_REVIEWER_BYTES);
    out->labeller.is_model = field_choice_or(&f, "source", label_source_names, false);
    return f.ok;
}

static struct decision_batch *read_text(struct http_exchange *x, struct parsed *p,
                                        struct error *err)
{
    if (!request_read(&p->request, p->json, &p->arena, err))
        return NULL;
    if (p->request.question_count > x->service->settings.max_questions)
        return fail(err, ERR_REQUEST, "Too many questions. Must have at most %zu (max_questions).",
                    x->service->settings.max_questions);

    CLEANUP(decision_batch)
    struct decision_batch *text =
        decision_batch_create(&p->request, json_object_get(p->json, "questions"),
                              json_object_get(p->json, "x_umpire"), err);
    return text && decision_batch_add_text(text, p->request.state.json, err) ? TAKE(text) : NULL;
}

static size_t count_given(const json_t *labels)
{
    size_t count = 0;
    const char *name;
    json_t *label;

    json_object_foreach ((json_t *)labels, name, label)
        count += !json_is_null(label);
    return count;
}

void reviews_answer_feedback(struct http_exchange *x)
{
    CLEANUP(parsed) struct parsed p = {0};
    CLEANUP(decision_batch) struct decision_batch *text = NULL;
    struct feedback feedback = {0};
    struct error err;
    bool found = true;

    if (!read_body(x, &p))
        return;
    if (!read_feedback(&feedback, p.json, &err) ||
        (!feedback.id && !(text = read_text(x, &p, &err)))) {
        exchange_fail(x, NULL, &err);
        return;
    }
    feedback.text = text;
    feedback.id = text ? text->first->id.hex : feedback.id;
    if (!store_is_id(str_of(feedback.id))) {
        refuse_id(x, str_of(feedback.id));
        return;
    }
    buffer_printf(&x->reply, "{\"id\":\"%s\",\"labels\":", feedback.id);

    struct db *db = store_pool_take(x->server->store, &err);
    bool stored = db && store_label(db, &feedback, &x->reply, &found, &err);

    buffer_add_char(&x->reply, '}');
    conclude(x, db, stored, &err);
    if (!found)
        refuse_id(x, str_of(feedback.id));
    if (stored)
        store_metrics_count_labels(x->server->store_metrics, feedback.labeller.is_model,
                                   count_given(feedback.labels));
}

void reviews_answer_forget(struct http_exchange *x)
{
    static const char *const keys[] = {"id", NULL};
    CLEANUP(parsed) struct parsed p = {0};
    struct error err;
    size_t count = 0;

    if (!read_body(x, &p))
        return;

    struct fields f = fields_of(p.json, "body", ERR_REQUEST, &err);
    fields_allow(&f, keys);

    const char *id = field_string(&f, "id");
    struct db *db = f.ok ? store_pool_take(x->server->store, &err) : NULL;
    bool succeeded = db && store_forget_text(db, id, &count, &err);

    buffer_printf(&x->reply, "{\"forgotten\":%zu}", count);
    conclude(x, db, succeeded, &err);
    if (succeeded && count == 0)
        refuse_id(x, str_of(id));
}
