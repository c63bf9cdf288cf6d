/* The inside of a decider, for this folder only. */
#pragma once

#include "roster/profile.h"

struct loaded_calibration {
    struct calibration *calibration;
    const char *path;
    bool shared; /* from the command line, and so offered to every profile */
    struct loaded_calibration *next;
};

struct decider {
    struct roster_options options; /* over the file's; its pointers serve only while loading */
    struct config *config;
    struct scheduler *scheduler;
    struct member *members;
    struct loaded_calibration *calibrations;
    struct profile *profiles;
    struct served *served; /* [profile_count] */
    size_t profile_count;
    struct arena arena;
};

/* Loads the members and the calibrations, and makes the profiles. */
bool roster_load(struct decider *d, const struct decider *previous, struct error *err);

/* The profile that a request names. A pair that is not served by name is made in the arena. */
const struct profile *roster_find(const struct decider *d, struct str name, struct arena *arena,
                                  struct error *err);
