#include "calibration/familiarity.h"

#include <math.h>

const char *const familiarity_measure_names[] = {"length", "unknown_words", "distance", NULL};

void familiarity_measure(double measures[MEASURE_COUNT], const struct familiarity *familiarity,
                         const struct words *words, const bool *disowned,
                         const struct evidence *evidence)
{
    const struct view *view = &evidence->views[familiarity->view];
    struct word_count count = words_count(words, disowned, evidence->state);
    bool has_features = familiarity->centre && view->status == VIEW_PRESENT && view->features;

    measures[MEASURE_LENGTH] = words->count > 0 ? log1p((double)count.distinct) : NAN;
    measures[MEASURE_UNKNOWN_WORDS] =
        count.distinct > 0 ? (double)count.unknown / (double)count.distinct : NAN;
    measures[MEASURE_DISTANCE] = has_features ? 0 : NAN;
    for (size_t i = 0; has_features && i < familiarity->feature_count; i++)
        measures[MEASURE_DISTANCE] += pow(view->features[i] - familiarity->centre[i], 2);
}

double familiarity_score(const struct familiarity *familiarity,
                         const double measures[MEASURE_COUNT])
{
    double score = 0;

    for (size_t m = 0; m < MEASURE_COUNT; m++) {
        if (familiarity->spreads[m] == 0 || isnan(measures[m]))
            continue;

        double standard = (measures[m] - familiarity->means[m]) / familiarity->spreads[m];
        score += m == MEASURE_LENGTH ? fabs(standard) : standard;
    }
    return score;
}
