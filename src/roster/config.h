/* The --config file, read and checked. docs/configuration.md describes it. */
#pragma once

#include "calibration/evidence.h"
#include "roster/options.h"

#include <stdatomic.h>

enum pair_mode { MODE_CROSS_CHECK, MODE_CASCADE };

/* How a profile's models are asked, and their answers judged. */
struct policy {
    enum pair_mode mode;
    unsigned unchecked_types; /* 1 << type, for questions that the second model skips */
    bool sorts_options;       /* so that their order cannot move a choice */
    struct thresholds thresholds;
    enum long_state long_state;
    enum text_format text_format;
    unsigned allowed_reasons, refused_reasons;
};

struct model_spec {
    const char *name, *description;
    const char *source;     /* for hub_locate(); NULL for a remote */
    const json_t *settings; /* the family's or the remote's; or NULL */
    const char *precision;  /* or NULL, as the next */
    const char *device;
    const json_t *languages; /* or NULL, as the next: the catalogue's */
    const json_t *temperatures;
};

#define EVEN_WEIGHT 0.5

/* One model, or one and the model that checks it. */
struct pair_spec {
    const char *models[MAX_VIEWS];
    size_t model_count;
    size_t shortlist;  /* the second model's best options, which alone the first reads; 0: all */
    double weight;     /* the first model's share of the pooled answer */
    const json_t *ids; /* for a type: the only questions that it answers; NULL: all */
};

struct profile_spec {
    const char *name, *description, *release_date;
    struct pair_spec own;
    struct pair_spec by_type[QUESTION_TYPES]; /* with no models where it uses its own */
    const char **calibrations;
    size_t calibration_count;
    struct policy policy;
};

struct config {
    atomic_size_t users;
    const json_t *server; /* the daemon's own section, unchecked; or NULL */
    const char *default_name;
    struct roster_options options; /* those that a file can set */
    struct model_spec *models;
    size_t model_count;
    struct profile_spec *profiles; /* the file's, then the built-in ones */
    size_t profile_count, own_profile_count;

    const char *path;
    json_t *root;
    json_t *remotes; /* owns their settings */
    struct arena arena;
};

/* With no path, the config holds only the built-in profiles. */
struct config *config_load(const char *path, struct error *err);

/* Each load or retain needs a destroy. */
struct config *config_retain(struct config *config);
void config_destroy(struct config *config);
DEFINE_CLEANUP(config)

/* A path that the file gives, which if relative starts at the file's folder. */
const char *config_path(const struct config *config, const char *path, struct arena *arena,
                        struct error *err);

/* NULL if there is none of that name. */
const struct model_spec *config_model(const struct config *config, const char *name);
const struct profile_spec *config_profile(const struct config *config, const char *name);

/* The file's model of that name, else one with the name as its source; with its precision and its
 * device settled.
 */
struct model_spec config_resolve_model(const struct config *config, const char *name,
                                       const struct roster_options *forced);

/* The command line's options over the file's. */
struct roster_options config_merge_options(const struct config *config,
                                           const struct roster_options *given);
