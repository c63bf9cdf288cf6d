/* Two signs are counted, each by a cumulative sum: answers that are `unfamiliar`, and those that
 * are less sure than four fifths of the version's sample. */
#include "review/drift.h"

#include "review/cusum.h"

/* By chance, less than once in 160,000 requests for each sign. */
static const double ALARM = 12;

static const double UNSURE_RISE = 4, UNFAMILIAR_RISE = 8;

void drift_observe(struct drift *drift, const struct drift_reference *reference,
                   uint64_t state_hash, const struct answer *answer)
{
    uint32_t *recent = &drift->recent[state_hash % DRIFT_RECENT_STATES];
    const double *p = answer->probabilities;

    if (*recent == state_hash >> 32)
        return;
    *recent = (uint32_t)(state_hash >> 32);

    bool unsure = p[answer_top_option(p, answer->question->option_count)] < reference->unsure_below;
    bool unfamiliar = answer->reasons & REASON_BIT(REASON_UNFAMILIAR);

    /* Held down, so that an alarm ends soon after its cause. */
    drift->unsure =
        fmin(2 * ALARM, cusum_add(drift->unsure, unsure, reference->unsure, UNSURE_RISE));
    drift->unfamiliar = fmin(2 * ALARM, cusum_add(drift->unfamiliar, unfamiliar,
                                                  reference->unfamiliar, UNFAMILIAR_RISE));
    drift->alarm = drift_score(drift) >= (drift->alarm ? 0.5 : 1);
}

double drift_score(const struct drift *drift)
{
    return fmax(drift->unsure, drift->unfamiliar) / ALARM;
}
