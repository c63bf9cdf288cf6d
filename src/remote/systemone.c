/* Jev's own API: all the questions go in one request, under the ids "0", "1", … */
#include "api/jev.h"
#include "family/sequences.h"
#include "remote/protocol.h"

#include <math.h>
#include <stdio.h>

/* Another umpire's reasons carry over, but for those that come of its own thresholds. */
static const unsigned own_reasons = REASON_BIT(REASON_LOW_CONFIDENCE) |
                                    REASON_BIT(REASON_UNCALIBRATED) |
                                    REASON_BIT(REASON_NO_THRESHOLD);

/* An answer is off format if rounding has left its options less than this, since scaling them up
 * to 1 then makes it look surer than the server was. */
static const double least_sum = 0.95;

static bool plan(struct protocol_call *x, struct arena *arena, struct error *err)
{
    (void)arena, (void)err;
    x->post_count = x->count > 0;
    return true;
}

static void write_content(struct buffer *out, const struct content *content)
{
    if (json_is_object(content->json) || json_is_array(content->json))
        dumps_value(out, content->json);
    else
        dumps_string(out, content->text);
}

static void write_optional(struct buffer *out, const struct content *content)
{
    if (content->json || content->text.length > 0)
        write_content(out, content);
    else
        buffer_add(out, STR("null"));
}

static void write_question(struct buffer *out, const struct question *q, enum server_kind server)
{
    bool named = q->type != QUESTION_SCORE;

    buffer_printf(out, "{\"type\":\"%s\"", question_type_names[q->type]);
    if (q->instructions.text.length > 0) {
        buffer_add(out, STR(",\"instructions\":"));
        write_content(out, &q->instructions);
    } else if (server == SERVER_LAYA) { /* it demands some, so it gets those of a local Laya */
        buffer_add(out, STR(",\"instructions\":"));
        dumps_string(out, sequences_instructions(q));
    }
    buffer_printf(out, ",\"criteria\":%c", named ? '{' : '[');
    for (size_t i = 0; i < q->option_count; i++) {
        if (i > 0)
            buffer_add_char(out, ',');
        if (named) {
            dumps_string(out, q->options[i].name);
            buffer_add_char(out, ':');
        }
        write_optional(out, &q->options[i].description);
    }
    buffer_add_char(out, named ? '}' : ']');
    if (server == SERVER_UMPIRE && q->combine != COMBINE_DEFAULT)
        buffer_printf(out, ",\"x_umpire\":{\"combine\":\"%s\"}", combine_names[q->combine]);
    buffer_add_char(out, '}');
}

static void write_terms(struct buffer *out, const struct remote_call *call)
{
    buffer_add(out, STR(",\"x_umpire\":{\"language\":"));
    dumps_string(out, call->language);
    if (call->long_state != LONG_STATE_DEFAULT)
        buffer_printf(out, ",\"long_state\":\"%s\"", long_state_names[call->long_state]);
    buffer_add_char(out, '}');
}

static bool write_request(void *context, size_t index, struct buffer *body, struct error *err)
{
    const struct protocol_call *x = context;

    (void)index;
    buffer_add(body, STR("{\"model\":"));
    dumps_string(body, str_of(x->phrasing->model ? x->phrasing->model : "jev-latest"));
    buffer_add(body, STR(",\"state\":"));
    write_content(body, x->state);
    buffer_add(body, STR(",\"questions\":{"));
    for (size_t i = 0; i < x->count; i++) {
        buffer_printf(body, "%s\"%zu\":", i > 0 ? "," : "", i);
        write_question(body, &x->questions[i], x->phrasing->server);
    }
    buffer_add_char(body, '}');
    /* Hosted Jev would refuse a request that has x_umpire. */
    if (x->phrasing->server == SERVER_UMPIRE &&
        !json_object_get(x->phrasing->extra_body, "x_umpire"))
        write_terms(body, x->call);
    protocol_close_body(x, body);
    return buffer_check(body, err);
}

static bool read_probability(const json_t *value, double *out)
{
    *out = json_number_value(value);
    return json_is_number(value) && *out >= 0 && *out <= 1;
}

static bool read_distribution(const struct question *q, const json_t *answer,
                              struct remote_answer *out)
{
    double *p = out->probabilities;

    if (q->type == QUESTION_NOUL) {
        bool ok = read_probability(json_object_get(answer, "noul"), &p[NOUL_YES]);

        p[NOUL_NO] = 1 - p[NOUL_YES];
        return ok;
    }

    const json_t *given = json_object_get(answer, "probabilities");
    double sum = 0;

    for (size_t i = 0; i < q->option_count; i++) {
        struct str name = q->options[i].name;

        if (!read_probability(json_object_getn(given, name.data, name.length), &p[i]))
            return false;
        sum += p[i];
    }
    /* Hosted Jev rounds each to two decimals. */
    if (sum == 0 || fabs(sum - 1) > 0.005 * (double)q->option_count + 1e-9)
        return false;
    for (size_t i = 0; i < q->option_count; i++)
        p[i] /= sum;
    if (sum < least_sum)
        out->reasons |= REASON_BIT(REASON_OFF_FORMAT);
    return true;
}

static size_t read_count(const json_t *ours, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(ours, key));

    return count > 0 ? (size_t)count : 0;
}

/* A later umpire's new reason must still send the answer to review. */
static unsigned reason_named(struct str name)
{
    for (unsigned reason = 0; reason < REASON_COUNT; reason++)
        if (str_is(name, reason_names[reason]))
            return reason;
    return REASON_OFF_FORMAT;
}

static void read_our_fields(const json_t *ours, struct remote_answer *out)
{
    const json_t *names = json_object_get(ours, "reasons");

    for (size_t i = 0; i < json_array_size(names); i++)
        out->reasons |= REASON_BIT(reason_named(json_str(json_array_get(names, i)))) & ~own_reasons;
    out->windows = read_count(ours, "windows");
    out->tokens_dropped = read_count(ours, "tokens_dropped");
}

static bool lists(const json_t *ids, const char *id)
{
    for (size_t i = 0; i < json_array_size(ids); i++)
        if (str_is(json_str(json_array_get(ids, i)), id))
            return true;
    return false;
}

/* Laya's server says in `usage` what it cut. `truncated` is a boolean or, where it read in windows,
 * a count of them, and then `truncated_questions` covers only the last window. */
static void read_cut(const json_t *usage, const char *id, struct remote_answer *out)
{
    const json_t *truncated = json_object_get(usage, "truncated");
    const json_t *ids = json_object_get(usage, "truncated_questions");
    size_t dropped = read_count(usage, "state_tokens_dropped");
    bool cut = json_is_true(truncated) || json_integer_value(truncated) > 0 || dropped > 0;

    if (json_is_true(truncated) && json_array_size(ids) > 0)
        cut = lists(ids, id);
    if (cut) {
        out->reasons |= REASON_BIT(REASON_TRUNCATED);
        out->tokens_dropped = dropped;
    }
}

static bool read_reply(void *context, size_t index, const json_t *reply, struct error *err)
{
    struct protocol_call *x = context;
    char id[24];

    (void)index;
    for (size_t i = 0; i < x->count; i++) {
        snprintf(id, sizeof id, "%zu", i);

        const json_t *answer = json_object_get(json_object_get(reply, "answers"), id);

        if (!read_distribution(&x->questions[i], answer, &x->answers[i]))
            return fail(err, ERR_REMOTE, "the server gave no valid probabilities for \"%.*s\"",
                        STR_BRIEF(x->questions[i].id));
        read_our_fields(json_object_get(answer, "x_umpire"), &x->answers[i]);
        read_cut(json_object_get(reply, "usage"), id, &x->answers[i]);
    }
    protocol_note_reply(x, reply, "input_tokens");
    return true;
}

const struct protocol protocol_systemone = {
    .path = "/systemone",
    .version = 1,
    .max_options = MAX_OPTIONS,
    .plan = plan,
    .write = write_request,
    .read = read_reply,
};
