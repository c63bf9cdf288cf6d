/* Jev's own API: all the questions go in one request, under the ids "0", "1", … */
#include "api/jev.h"
#include "remote/protocol.h"

#include <math.h>
#include <stdio.h>

/* Another umpire's reasons carry over, but for those that come of its own thresholds. */
static const unsigned own_reasons = REASON_BIT(REASON_LOW_CONFIDENCE) |
                                    REASON_BIT(REASON_UNCALIBRATED) |
                                    REASON_BIT(REASON_NO_THRESHOLD);

static bool plan(struct exchange *exchange, size_t *post_count, struct arena *arena,
                 struct error *err)
{
    (void)arena, (void)err;
    *post_count = exchange->count > 0;
    return true;
}

static void write_content(struct buffer *out, const struct content *content)
{
    if (json_is_object(content->json) || json_is_array(content->json))
        json_write_value(out, content->json);
    else
        json_write_string(out, content->text);
}

static void write_optional(struct buffer *out, const struct content *content)
{
    if (content->json || content->text.length > 0)
        write_content(out, content);
    else
        buffer_add(out, STR("null"));
}

static void write_question(struct buffer *out, const struct question *q)
{
    bool named = q->type != QUESTION_SCORE;

    buffer_printf(out, "{\"type\":\"%s\",\"instructions\":", question_type_names[q->type]);
    write_optional(out, &q->instructions);
    buffer_printf(out, ",\"criteria\":%c", named ? '{' : '[');
    for (size_t i = 0; i < q->option_count; i++) {
        if (i > 0)
            buffer_add_char(out, ',');
        if (named) {
            json_write_string(out, q->options[i].name);
            buffer_add_char(out, ':');
        }
        write_optional(out, &q->options[i].description);
    }
    buffer_printf(out, "%c}", named ? '}' : ']');
}

static bool write_request(void *context, size_t index, struct buffer *body, struct error *err)
{
    const struct exchange *x = context;

    (void)index;
    buffer_add(body, STR("{\"model\":"));
    json_write_string(body, str_of(x->phrasing->model ? x->phrasing->model : "jev-latest"));
    buffer_add(body, STR(",\"state\":"));
    write_content(body, x->state);
    buffer_add(body, STR(",\"questions\":{"));
    for (size_t i = 0; i < x->count; i++) {
        buffer_printf(body, "%s\"%zu\":", i > 0 ? "," : "", i);
        write_question(body, &x->questions[i]);
    }
    buffer_add_char(body, '}');
    exchange_close_body(x, body);
    return buffer_check(body, err);
}

static bool read_probability(const json_t *value, double *out)
{
    *out = json_number_value(value);
    return json_is_number(value) && *out >= 0 && *out <= 1;
}

static bool read_distribution(const struct question *q, const json_t *answer, double *p)
{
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
    return true;
}

static unsigned read_reasons(const json_t *answer)
{
    const json_t *names = json_object_get(json_object_get(answer, "x_umpire"), "reasons");
    unsigned reasons = 0;

    for (size_t i = 0; i < json_array_size(names); i++)
        for (unsigned reason = 0; reason < REASON_COUNT; reason++)
            if (str_is(json_str(json_array_get(names, i)), reason_names[reason]))
                reasons |= REASON_BIT(reason);
    return reasons & ~own_reasons;
}

static bool read_reply(void *context, size_t index, const json_t *reply, struct error *err)
{
    struct exchange *x = context;
    char id[24];

    (void)index;
    for (size_t i = 0; i < x->count; i++) {
        snprintf(id, sizeof id, "%zu", i);

        const json_t *answer = json_object_get(json_object_get(reply, "answers"), id);

        if (!read_distribution(&x->questions[i], answer, x->answers[i].probabilities))
            return fail(err, ERR_REMOTE, "the server gave no valid probabilities for \"%.*s\"",
                        STR_BRIEF(x->questions[i].id));
        x->answers[i].reasons = read_reasons(answer);
    }
    exchange_note_reply(x, reply, "input_tokens");
    return true;
}

const struct protocol protocol_systemone = {"/systemone",  1,         MAX_OPTIONS, plan,
                                            write_request, read_reply};
