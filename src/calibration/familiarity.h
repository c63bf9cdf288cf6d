/* Whether a state is like those that a fit was made on. No one measure tells: a foreign text is
 * a little short or long, has some unknown words, and lies a little far out. So their standard
 * scores are added up. */
#pragma once

#include "calibration/evidence.h"
#include "calibration/words.h"

enum familiar_measure {
    MEASURE_LENGTH,        /* log(1 + distinct words); either direction counts */
    MEASURE_UNKNOWN_WORDS, /* the share of those that the fit does not list */
    MEASURE_DISTANCE,      /* of one model's features from their centre, squared */
    MEASURE_COUNT,
};

extern const char *const familiarity_measure_names[];

struct familiarity {
    bool set;
    double limit;
    double means[MEASURE_COUNT], spreads[MEASURE_COUNT]; /* a spread of 0 leaves a measure out */
    size_t view, feature_count;
    const float *centre; /* or NULL */
};

/* A measure that cannot be taken is NaN. `disowned` is as for words_count(). */
void familiarity_measure(double measures[MEASURE_COUNT], const struct familiarity *familiarity,
                         const struct words *words, const bool *disowned,
                         const struct evidence *evidence);

/* A state is unfamiliar if this is above the limit. */
double familiarity_score(const struct familiarity *familiarity,
                         const double measures[MEASURE_COUNT]);
