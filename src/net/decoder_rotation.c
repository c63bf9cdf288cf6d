#include "net/decoder_rotation.h"

#include <math.h>

struct decoder_rotation decoder_rotation_of(size_t pairs, double base, double slowdown)
{
    struct decoder_rotation r = {pairs, base, .gain = 1};

    for (size_t i = 0; i < pairs; i++)
        r.frequencies[i] = (float)(pow(base, -(double)i / (double)pairs) / slowdown);
    return r;
}

/* 0 up to `low`, and 1 from `high`. */
static double ramp(double x, double low, double high)
{
    return fmin(fmax((x - low) / (high == low ? 0.001 : high - low), 0), 1);
}

void decoder_rotation_llama3(struct decoder_rotation *r, struct stretch s)
{
    for (size_t i = 0; i < r->pairs; i++) {
        double kept = ramp(s.context * r->frequencies[i] / (2 * M_PI), s.few_turns, s.many_turns);

        r->frequencies[i] *= (float)(kept + (1 - kept) / s.factor);
    }
}

static double pair_that_turns(const struct decoder_rotation *r, double turns, double context)
{
    return (double)r->pairs * log(context / (turns * 2 * M_PI)) / log(r->base);
}

void decoder_rotation_yarn(struct decoder_rotation *r, struct stretch s, bool truncate)
{
    double first = pair_that_turns(r, s.many_turns, s.context);
    double last = pair_that_turns(r, s.few_turns, s.context);

    first = fmax(truncate ? floor(first) : first, 0);
    last = fmin(truncate ? ceil(last) : last, 2 * (double)r->pairs - 1);
    for (size_t i = 0; i < r->pairs; i++) {
        double slowed = ramp((double)i, first, last);

        r->frequencies[i] *= (float)(1 - slowed + slowed / s.factor);
    }
}

double decoder_rotation_yarn_gain(double factor, double weight)
{
    return factor > 1 ? 1 + 0.1 * weight * log(factor) : 1;
}
