/* How long a run is, and its learning rate along the way. */
#pragma once

#include <stddef.h>

/* The rows set aside for stopping are tried this often in a run. */
enum { CHECKS_IN_A_RUN = 8 };

struct schedule {
    size_t epochs, rows_per_step, steps_per_epoch;
    double peak_rate;
};

/* `epochs` and `rate` may be 0, for those that suit the rows and the encoder's width. */
struct schedule schedule_choose(size_t rows, size_t width, size_t epochs, double rate);

static inline size_t schedule_steps(const struct schedule *s)
{
    return s->epochs * s->steps_per_epoch;
}

/* A position counts steps from 0. The rate rises over the first tenth, and then falls to 0. */
double schedule_rate(const struct schedule *s, double position);

/* The position after a step. It moves by more than 1 if the rest would not fit in `seconds_left`,
 * so that a run that is cut short still ends at a low rate. */
double schedule_advance(const struct schedule *s, double position, double step_seconds,
                        double seconds_left);

/* How many checks lie at or before a position. */
size_t schedule_checks_due(const struct schedule *s, double position);
