/* From evidence to an answer: calibration, pooling, thresholds and reasons. */
#pragma once

#include "roster/profile.h"

/* How a profile treats one question, whatever the state. */
struct route {
    const struct question *question;
    struct fit_match matches[MAX_VIEWS]; /* each view's fit, if it has one */
    bool joint;                          /* they are one fit, made for the two together */
    bool asked[MAX_VIEWS];
    const char *calibrations[MAX_VIEWS]; /* the id of each match's file, or NULL */
    bool needs_fit;                      /* the profile has calibrations */
};

/* Matches the question to the profile's calibrations. */
bool route_find(struct route *out, const struct profile *profile, const struct question *question,
                struct arena *arena, struct error *err);

/* The same if `fit`, which may be NULL, were all that the profile had. */
struct route route_with_fit(const struct profile *profile, const struct question *question,
                            const struct fit *fit);

/* A view's index in its match, where a model that was fitted alone is the first. */
static inline size_t route_slot(const struct route *route, size_t view)
{
    return route->joint ? view : 0;
}

struct rules {
    const struct profile *profile;
    struct thresholds thresholds; /* the request's, the profile's and the server's */
};

/* In a cascade, whether the first view alone settles the question. */
bool cascade_settles(const struct rules *rules, const struct route *route,
                     const struct evidence *evidence);

/* Views that the route does not ask, or that a cascade would not, are left out. */
bool verdict_reach(struct answer *out, const struct rules *rules, const struct route *route,
                   const struct evidence *evidence, struct arena *arena, struct error *err);
