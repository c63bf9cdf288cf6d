#include "learn/label_check.h"

#include "learn/binomial.h"
#include "learn/train.h"

/* Counts each state once for each of its labels. */
static bool count_labels(size_t all[MAX_OPTIONS], size_t random[MAX_OPTIONS],
                         const struct dataset *dataset, const struct topic *topic,
                         struct error *err)
{
    CLEANUP(mem) struct observation *rows = mem_alloc(topic->count, sizeof *rows, err);

    if (!rows)
        return false;
    for (size_t s = 0; s < topic->count; s++) {
        const struct example *example = &dataset->examples[topic->samples[s].example];

        rows[s] = (struct observation){s, topic->samples[s].label, example->mark,
                                       .train_only = example->train_only};
    }
    for (size_t i = observations_sort(rows, topic->count); i-- > 0;) {
        all[rows[i].label]++;
        random[rows[i].label] += !rows[i].train_only;
    }
    return true;
}

bool label_check_topic(const struct dataset *dataset, const struct topic *topic,
                       const struct targets *targets, struct error *err)
{
    const struct question *question = &topic->question;
    size_t all[MAX_OPTIONS] = {0}, random[MAX_OPTIONS] = {0}, rows = 0, judged = 0, commonest = 0;

    if (!count_labels(all, random, dataset, topic, err))
        return false;
    for (size_t k = 0; k < question->option_count; k++) {
        rows += all[k];
        judged += random[k];
        commonest = all[k] > all[commonest] ? k : commonest;
    }

    struct str name = question->options[commonest].name;
    size_t others = rows - all[commonest];
    if (rows < FEWEST_ROWS) /* the fit will leave it out */
        return true;
    if (others == 0)
        return fail(err, ERR_INPUT,
                    "all %zu of its rows have one class, \"%.*s\", so a fit would give that answer "
                    "to everything; add rows of another",
                    rows, STR_BRIEF(name));
    if (others < FEWEST_ROWS && (double)others < targets->max_error * (double)rows)
        return fail(
            err, ERR_INPUT,
            "only %zu of its %zu rows are not \"%.*s\", so giving that answer to everything "
            "would meet an error of %g%%; it takes at least %d of the other classes",
            others, rows, STR_BRIEF(name), 100 * targets->max_error, FEWEST_ROWS);
    if (judged == 0)
        return fail(err, ERR_INPUT,
                    "none of its rows was drawn at random, and only those can set a threshold");

    size_t needed = question->type == QUESTION_NOUL && targets->max_miss > 0
                        ? binomial_trials_needed(0, targets->max_miss, targets->confidence)
                        : 0;
    if (random[NOUL_YES] < needed)
        return fail(
            err, ERR_INPUT,
            "showing a miss rate of %g%% takes at least %zu true cases%s, and there are %zu; "
            "add true cases, or raise --max-miss",
            100 * targets->max_miss, needed, judged < rows ? " drawn at random" : "",
            random[NOUL_YES]);
    return true;
}
