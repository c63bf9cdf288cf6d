#include "review/promotion.h"

#include "api/dumps.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The least sure one answer in so many is what a drift alarm counts. */
enum { ANSWERS_PER_UNSURE = 5 };

/* Real traffic has clusters of odd texts, which a small sample does not show. */
static const double LEAST_UNFAMILIAR = 0.03;

/* How sure it must be that the version in force keeps the target, for its share to be defended. */
static const double STILL_KEEPS = 0.7;

struct unseen_answer {
    int64_t seq;
    size_t option;
    bool confident;
};

static int by_seq(const void *a, const void *b)
{
    int64_t x = ((const struct unseen_answer *)a)->seq, y = ((const struct unseen_answer *)b)->seq;

    return (x > y) - (x < y);
}

static struct unseen_answer *read_sample(size_t *count, struct str text, struct error *err)
{
    CLEANUP(json) json_t *list = store_parse(text.length > 0 ? text : STR("[]"), err);
    struct unseen_answer *answers =
        list ? mem_alloc(*count = json_array_size(list), sizeof *answers, err) : NULL;

    for (size_t i = 0; answers && i < *count; i++) {
        const json_t *each = json_array_get(list, i);

        answers[i] = (struct unseen_answer){json_integer_value(json_array_get(each, 0)),
                                            (size_t)json_integer_value(json_array_get(each, 1)),
                                            json_integer_value(json_array_get(each, 2))};
    }
    return answers;
}

/* Both versions on the same requests, each by an answer that it gave without having seen the text.
 */
struct paired {
    size_t rows, mended, broken;
    size_t confident, old_confident, old_confident_wrong;
};

static bool pair_up(struct paired *out, const struct candidate_version *candidate,
                    const struct stored_version *in_force, struct error *err)
{
    const struct judged_question *judged = candidate->judged;
    size_t count;
    CLEANUP(mem) struct unseen_answer *sample = read_sample(&count, in_force->sample, err);

    for (size_t i = 0; sample && i < judged->metrics.count; i++) {
        const struct judged_answer *answer = &judged->answers[i];
        const struct sampled_request *request =
            labelled_rows_find(candidate->rows, answer->mark, answer->label);
        struct unseen_answer served = {request->seq, request->option, request->confident};
        const struct unseen_answer *old = bsearch(&served, sample, count, sizeof *sample, by_seq);

        if (!old && request->version != in_force->number)
            continue;
        if (old) { /* a served answer may be a second model's, which is not being replaced */
            out->mended += old->option != answer->label && !answer->wrong;
            out->broken += old->option == answer->label && answer->wrong;
        } else {
            old = &served;
        }
        out->rows++;
        out->confident += answer->reasons == 0;
        out->old_confident += old->confident;
        out->old_confident_wrong += old->confident && old->option != answer->label;
    }
    return sample;
}

/* Each figure may fall short by one standard error, or no two fits could ever follow each other. */
bool promotion_check(const struct candidate_version *candidate,
                     const struct stored_version *in_force, struct error *err)
{
    const struct metrics *metrics = &candidate->judged->metrics;
    struct paired p = {0};

    if (metrics->confident == 0)
        return fail(err, ERR_REFUSED,
                    "%zu random labels show no threshold that keeps an error of %g%%",
                    metrics->count, 100 * candidate->max_error);
    if (!in_force)
        return true;
    if (!pair_up(&p, candidate, in_force, err))
        return false;
    if ((double)p.broken > (double)p.mended + sqrt((double)(p.broken + p.mended)))
        return fail(
            err, ERR_REFUSED,
            "the new fit is worse on the random sample: it mends %zu answers and breaks %zu",
            p.mended, p.broken);

    double share = metrics_share(p.old_confident, p.rows);
    if (in_force->max_error <= candidate->max_error && p.old_confident > 0 &&
        binomial_is_below(p.old_confident_wrong, p.old_confident, candidate->max_error,
                          STILL_KEEPS) &&
        (double)p.confident < (double)p.old_confident - sqrt((double)p.rows * share * (1 - share)))
        return fail(err, ERR_REFUSED,
                    "the new fit is worse on the random sample: it is confident on %.0f%%, against "
                    "%.0f%%",
                    100 * metrics_share(p.confident, p.rows), 100 * share);
    return true;
}

static bool write_sample(struct buffer *out, const struct candidate_version *candidate,
                         struct error *err)
{
    size_t count = candidate->judged->metrics.count;
    CLEANUP(mem) struct unseen_answer *sample = mem_alloc(count, sizeof *sample, err);

    if (!sample)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct judged_answer *answer = &candidate->judged->answers[i];

        sample[i] = (struct unseen_answer){
            labelled_rows_find(candidate->rows, answer->mark, answer->label)->seq, answer->option,
            answer->reasons == 0};
    }
    qsort(sample, count, sizeof *sample, by_seq);
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%c[%" PRId64 ",%zu,%d]", i == 0 ? '[' : ',', sample[i].seq,
                      sample[i].option, sample[i].confident);
    buffer_add_char(out, ']');
    return buffer_check(out, err);
}

static bool write_summary(struct buffer *out, const struct candidate_version *candidate,
                          struct error *err)
{
    const struct metrics *m = &candidate->judged->metrics;
    CLEANUP(mem) double *tops = mem_alloc(m->count, sizeof *tops, err);
    size_t unsure = m->count / ANSWERS_PER_UNSURE;

    if (!tops)
        return false;
    for (size_t i = 0; i < m->count; i++)
        tops[i] = candidate->judged->answers[i].probability;

    CLEANUP(json)
    json_t *summary = json_pack(
        "{sssssIsIsfsfsfs{sfsfsf}}", "kind", candidate->is_tuned ? "tuned" : "fit", "model",
        candidate->model, "labels", (json_int_t)candidate->rows->dataset.example_count, "random",
        (json_int_t)m->count, "accuracy", m->accuracy, "automated",
        metrics_share(m->confident, m->count), "error",
        metrics_share(m->confident_wrong, m->confident), "drift", "unsure_below",
        metrics_nth_smallest(tops, m->count, unsure), "unsure",
        binomial_interval(unsure, m->count).high, "unfamiliar",
        fmax(LEAST_UNFAMILIAR, binomial_interval(m->reasons[REASON_UNFAMILIAR], m->count).high));
    if (!summary)
        return fail(err, ERR_MEMORY, "out of memory");
    dumps_value(out, summary);
    return buffer_check(out, err);
}

bool promotion_describe(struct stored_version *out, const struct candidate_version *candidate,
                        struct arena *arena, struct error *err)
{
    CLEANUP(buffer) struct buffer summary = {0}, sample = {0};

    if (!write_summary(&summary, candidate, err) || !write_sample(&sample, candidate, err))
        return false;
    out->max_error = candidate->max_error;
    out->summary = (struct str){arena_str(arena, buffer_str(&summary), err), summary.length};
    out->sample = (struct str){arena_str(arena, buffer_str(&sample), err), sample.length};
    return out->summary.data && out->sample.data;
}
