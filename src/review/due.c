#include "review/due.h"

#include "base/numbers.h"

enum { FEWEST_NEW = 10, LABELS_PER_NEW = 5, FEWEST_TO_TUNE = 100 };

/* While nothing is automated, a pause in the labels is worth a try with fewer. */
enum { PAUSE_SECONDS = 5, LABELS_PER_NEW_IN_PAUSE = 50 };

enum { DAY = 24 * 3600, LABELS_PER_POLL_SECOND = 200000 };

static size_t step_from(size_t labels)
{
    return max_size(FEWEST_NEW, labels / LABELS_PER_NEW);
}

bool due_for_refit(const struct question_state *q, double now)
{
    size_t removed = q->tried_labels - min_size(q->tried_labels, q->labels);
    size_t changed = max_size(q->new_labels + removed, q->labels + removed - q->tried_labels);
    size_t current = q->fell_at > 0 ? q->labels_since_fall : q->labels;
    size_t before = current - min_size(current, q->new_labels);

    if (changed == 0 || q->labels < max_size(FEWEST_NEW, q->held_labels))
        return false;
    if (changed >= step_from(before) || now > q->tried_at + DAY)
        return true;
    return (q->version == 0 || q->stale) && now > q->labelled_at + PAUSE_SECONDS &&
           changed >= before / LABELS_PER_NEW_IN_PAUSE;
}

bool due_for_tuning(const struct question_state *q)
{
    size_t before_fall = q->fell_at > 0 ? q->labels - q->labels_since_fall : 0;
    size_t tuned_since = q->tuned_labels - min_size(q->tuned_labels, before_fall);

    return q->labels - before_fall >= max_size(FEWEST_TO_TUNE, 2 * tuned_since);
}

double due_poll_seconds(size_t labels)
{
    return 0.5 + (double)labels / LABELS_PER_POLL_SECOND;
}

size_t due_after_rollback(size_t labels)
{
    return labels + step_from(labels);
}
