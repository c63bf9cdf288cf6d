#include "api/jev.h"

#include <math.h>
#include <stdio.h>

static const double UNITS = 1e6; /* printed steps in a probability of 1 */

/* Rounds by largest remainder, which keeps both the sum and the order. */
static void round_probabilities(double *out, const double *p, size_t count)
{
    double remainders[MAX_OPTIONS], sum = 0, missing = UNITS;

    for (size_t i = 0; i < count; i++)
        sum += p[i];
    for (size_t i = 0; i < count; i++) {
        remainders[i] = modf(p[i] / sum * UNITS, &out[i]);
        missing -= out[i];
    }
    for (size_t given = 0; (double)given < missing; given++) {
        size_t next = answer_top_option(remainders, count);

        out[next]++;
        remainders[next] = -1;
    }
    for (size_t i = 0; i < count; i++)
        out[i] /= UNITS;
}

/* Always with a point, since strict clients tell 1 from 1.0. */
static void write_number(struct buffer *out, double value)
{
    char text[32];
    size_t length = (size_t)snprintf(text, sizeof text, "%.6f", value);

    while (text[length - 1] == '0' && text[length - 2] != '.')
        length--;
    buffer_add(out, (struct str){text, length});
}

static void write_key(struct buffer *out, size_t position, struct str key)
{
    if (position > 0)
        buffer_add_char(out, ',');
    dumps_string(out, key);
    buffer_add_char(out, ':');
}

static void write_probabilities(struct buffer *out, const struct question *q, const double *p)
{
    buffer_add(out, STR(",\"probabilities\":{"));
    for (size_t i = 0; i < q->option_count; i++) {
        write_key(out, i, q->options[i].name);
        write_number(out, p[i]);
    }
    buffer_add_char(out, '}');
}

static void write_legend(struct buffer *out, const struct question *q)
{
    buffer_add(out, STR(",\"legend\":{"));
    for (size_t i = 0; i < q->option_count; i++) {
        const struct content *level = &q->options[i].description;

        write_key(out, i, q->options[i].name);
        if (json_is_object(level->json) || json_is_array(level->json))
            buffer_add(out, level->text);
        else
            dumps_string(out, level->text);
    }
    buffer_add_char(out, '}');
}

static void write_jev_fields(struct buffer *out, const struct question *q, const double *p)
{
    const char *type = question_type_names[q->type];

    buffer_printf(out, "\"type\":\"%s\",\"%s\":", type, type);
    if (q->type == QUESTION_NOUL) {
        write_number(out, p[NOUL_YES]);
        return;
    }
    if (q->type == QUESTION_CHOICE)
        dumps_string(out, q->options[answer_top_option(p, q->option_count)].name);
    else
        write_number(out, answer_expected_level(p, q->option_count));
    buffer_add(out, STR(",\"confidence\":"));
    write_number(out, answer_confidence(q->type, p, q->option_count));
    if (q->type == QUESTION_SCORE)
        write_legend(out, q);
    write_probabilities(out, q, p);
}

/* The names of a mask's bits, as a JSON array. */
static void write_names(struct buffer *out, const char *key, unsigned mask,
                        const char *const *names)
{
    const char *separator = "";

    buffer_printf(out, ",\"%s\":[", key);
    for (int bit = 0; names[bit]; bit++) {
        if (mask >> bit & 1) {
            buffer_printf(out, "%s\"%s\"", separator, names[bit]);
            separator = ",";
        }
    }
    buffer_add_char(out, ']');
}

static void write_threshold(struct buffer *out, const char *name, struct threshold threshold)
{
    if (threshold.set) {
        buffer_printf(out, ",\"%s\":", name);
        dumps_real(out, threshold.value);
    }
}

static void write_opinions(struct buffer *out, const struct answer *answer)
{
    double p[MAX_OPTIONS];

    buffer_add(out, STR(",\"models\":["));
    for (size_t i = 0; i < answer->opinion_count; i++) {
        const struct opinion *opinion = &answer->opinions[i];

        buffer_add(out, i > 0 ? STR(",{\"model\":") : STR("{\"model\":"));
        dumps_string(out, str_of(opinion->model));
        round_probabilities(p, opinion->probabilities, answer->question->option_count);
        write_probabilities(out, answer->question, p);
        buffer_add_char(out, '}');
    }
    buffer_add_char(out, ']');
}

static void write_our_fields(struct buffer *out, const struct answer *answer)
{
    buffer_printf(out, "\"verdict\":\"%s\"", answer->reasons ? "review" : "confident");
    write_names(out, "reasons", answer->reasons, reason_names);
    if (answer->reasons & REASON_BIT(REASON_UNCALIBRATED))
        buffer_add(out, STR(",\"advice\":\"" UNCALIBRATED_ADVICE "\""));
    write_threshold(out, "min_confidence", answer->thresholds.min_confidence);
    if (answer->question->type == QUESTION_NOUL) {
        write_threshold(out, "yes_above", answer->thresholds.yes_above);
        write_threshold(out, "no_below", answer->thresholds.no_below);
    }
    buffer_add(out, STR(",\"calibration\":"));
    dumps_string(out, str_of(answer->calibration));
    buffer_printf(out, ",\"windows\":%zu,\"tokens_dropped\":%zu", answer->windows,
                  answer->tokens_dropped);
    if (answer->set_aside)
        write_names(out, "cleaned", answer->set_aside, set_aside_names);
    if (answer->check != CHECK_NONE)
        buffer_printf(out, ",\"check\":\"%s\"", check_names[answer->check]);
    if (answer->opinion_count > 0)
        write_opinions(out, answer);
}

void answer_write(struct buffer *out, const struct answer *answer)
{
    double p[MAX_OPTIONS] = {0};

    round_probabilities(p, answer->probabilities, answer->question->option_count);
    buffer_add_char(out, '{');
    write_jev_fields(out, answer->question, p);
    buffer_add(out, STR(",\"x_umpire\":{"));
    write_our_fields(out, answer);
    buffer_add(out, STR("}}"));
}

void answers_write(struct buffer *out, const struct reply *reply)
{
    buffer_add_char(out, '{');
    for (size_t i = 0; i < reply->answer_count; i++) {
        write_key(out, i, reply->answers[i].question->id);
        answer_write(out, &reply->answers[i]);
    }
    buffer_add_char(out, '}');
}

void reply_write(struct buffer *out, const struct reply *reply)
{
    buffer_add(out, STR("{\"model\":"));
    dumps_string(out, str_of(reply->model));
    buffer_add(out, STR(",\"answers\":"));
    answers_write(out, reply);
    buffer_printf(out, ",\"usage\":{\"input_tokens\":%zu,\"output_tokens\":0}",
                  reply->input_tokens);
    buffer_add(out, STR(",\"x_umpire\":{\"fingerprint\":"));
    dumps_string(out, str_of(reply->fingerprint));
    if (reply->id)
        buffer_printf(out, ",\"id\":\"%s\"", reply->id);
    if (reply->not_stored)
        buffer_printf(out, ",\"not_stored\":\"%s\"", reply->not_stored);
    buffer_add(out, STR("}}"));
}

size_t reply_footprint(const struct request *request)
{
    const size_t answer_bytes = 896, option_bytes = 64, views = 3; /* a pair's, and their pool */
    size_t bytes = 0;

    for (size_t i = 0; i < request->question_count; i++) {
        const struct question *q = &request->questions[i];

        bytes += answer_bytes + q->id.length;
        for (size_t j = 0; j < q->option_count; j++)
            bytes += option_bytes + views * q->options[j].name.length +
                     (q->type == QUESTION_SCORE ? q->options[j].description.text.length : 0);
    }
    return bytes;
}
