#include "train/kept_step.h"

#include "train/schedule.h"

#include <math.h>

enum { PATIENCE = 3 }; /* checks in a row, none of them kept, that may end a run */

/* The share of the best step's lead over guessing that a later one may lose, and still be kept. */
static const double LEAD_AT_RISK = 0.25;

struct stopping_labels kept_step_count_labels(const struct token_rows *rows)
{
    struct stopping_labels all = {0};

    for (size_t t = 0; t < rows->dataset->topic_count; t++) {
        size_t options = rows->dataset->topics[t].question.option_count;
        double counts[MAX_OPTIONS] = {0}, total = 0;

        for (size_t e = 0; e < rows->dataset->example_count; e++) {
            if (rows->uses[e] != USE_STOP || rows->each[e].targets[t].label == NO_LABEL)
                continue;
            for (size_t k = 0; k < options; k++)
                counts[k] += target_probability(rows->each[e].targets[t], k);
            total++;
        }
        for (size_t k = 0; k < options; k++)
            all.guessing_loss -= counts[k] > 0 ? counts[k] * log(counts[k] / total) : 0;
        all.count += total;
    }
    return all;
}

/* A later step may be worse than this loss by the noise in the labels. On very few, that would let
 * a ruined encoder through, so it must also keep most of the lead over guessing. */
static double loss_limit(double loss, struct stopping_labels labels)
{
    double noise = fmax(sqrt(loss / labels.count), 1 / labels.count);
    double lead = fmax(0, labels.guessing_loss / labels.count - loss);

    return loss + fmin(noise, LEAD_AT_RISK * lead);
}

bool kept_step_consider(struct run_position *at, double loss, struct stopping_labels labels)
{
    if (at->steps == 0) {
        at->first_loss = loss;
        at->loss_limit = INFINITY;
    }
    memmove(at->recent_losses + 1, at->recent_losses, sizeof at->recent_losses - sizeof loss);
    at->recent_losses[0] = loss;
    at->loss_limit = fmin(at->loss_limit, loss_limit(loss, labels));
    if (loss > at->loss_limit) {
        at->checks_since_kept++;
        return false;
    }
    at->checks_since_kept = 0;
    at->kept_loss = loss;
    at->kept_step = at->steps;
    return true;
}

/* A high rate often does harm that a lower one mends. So the first half always runs, and the rest
 * does while the loss falls fast enough for the last step to be kept. */
bool kept_step_ends_early(const struct run_position *at)
{
    double fall = (at->recent_losses[2] - at->recent_losses[0]) / 2;
    double last = at->recent_losses[0] - fall * (double)(CHECKS_IN_A_RUN - at->checks);

    return at->checks_since_kept >= PATIENCE && last > at->loss_limit &&
           at->checks > CHECKS_IN_A_RUN / 2 && at->checks < CHECKS_IN_A_RUN;
}
