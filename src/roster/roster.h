/* The models that are loaded, their calibrations, and the names that they are served by. Immutable
 * once it is made. */
#pragma once

#include "roster/profile.h"

struct loaded_calibration {
    struct calibration *calibration;
    bool shared; /* from the command line, and so offered to every profile */
    struct loaded_calibration *next;
};

struct roster {
    struct roster_options options; /* over the file's; its pointers serve only while loading */
    struct config *config;
    struct member *members;
    struct loaded_calibration *calibrations;
    struct profile *profiles;
    struct served *served; /* [profile_count] */
    size_t profile_count;
    struct arena arena;
};

/* Reads the config file, which says among other things how many threads the engine has. */
struct roster *roster_create(const struct roster_options *options, struct error *err);
void roster_destroy(struct roster *roster);

/* Loads the models and calibrations. Unchanged models are shared with `previous`, if there is one.
 */
bool roster_load(struct roster *roster, struct engine *engine, const struct roster *previous,
                 struct error *err);

/* The profile that a request names. A pair that is not served by name is made in the arena. */
const struct profile *roster_find(const struct roster *roster, struct str name, struct arena *arena,
                                  struct error *err);

/* The command line's, else the profile's. */
enum text_format roster_text_format(const struct roster *roster, const struct profile *profile);
