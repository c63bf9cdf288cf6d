/* Which models to serve and how, as the command line and the config file say. */
#pragma once

#include "api/question.h"
#include "hub/hub.h"
#include "ops/engine.h"

enum { MAX_THREADS = 1024, MAX_BUDGET = 1 << 24, MAX_EXPERT_CACHE_MB = 1 << 24 };

/* For max_request_tokens: count and limit tokens as hosted Jev does, whatever they cost here. */
#define BUDGET_JEV SIZE_MAX

/* For max_queue_tokens: as many as the models compute in a few seconds. */
#define QUEUE_AUTO SIZE_MAX

/* The command line's part. It overrides the config file. Zeroed, all is default. */
struct roster_options {
    const char *config_path;
    struct config *config;     /* optional: that file, if the caller has loaded it already */
    const char *const *models; /* each "[NAME=]MODEL"; with none, the config's or "starter" */
    size_t model_count;
    struct str sole_name; /* if it has data, the one that requests will give, so load no more */
    const char *const *calibrations;
    size_t calibration_count;
    const char *const *renamed_labels; /* each "OLD=NEW", for the calibrations */
    size_t renamed_label_count;
    bool ignores_own_calibrations; /* those in tuned models' folders */
    const char *precision, *device;
    struct engine_options engine;
    struct hub_options hub;
    bool no_cache;          /* of prepared weights */
    size_t expert_cache_mb; /* for each model; 0: as the memory plan allows */
    struct thresholds thresholds;
    enum long_state long_state;
    enum text_format text_format;
    size_t max_request_tokens;
    size_t default_request_tokens; /* if no budget is set; 0: by the model's speed */
    size_t max_queue_tokens;       /* beyond it, ERR_BUSY; 0: no bound */
    bool check_memory; /* refuse a model that would run out of memory, and warn of paging */
};

/* As `GET /v1/models` lists a name. */
struct served {
    const char *name, *description, *release_date;
};
