/* Page's cumulative sum (1954), for a rate of events that may rise at any time.
 *
 * It is the log of the likelihood ratio, since the likeliest time of a change, of a rate whose odds
 * are `rise` times the usual against the usual. While the rate stays at or below the usual, it
 * takes on average more than exp(h) trials to reach h, however often one looks. */
#pragma once

#include <math.h>
#include <stdbool.h>

static inline double cusum_add(double sum, bool event, double usual, double rise)
{
    return fmax(0, sum + (event ? log(rise) : 0) - log1p(usual * (rise - 1)));
}
