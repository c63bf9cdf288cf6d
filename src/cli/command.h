/* What the commands share: their table row, their flags and their exit codes. */
#pragma once

#include "decide/decide.h"

enum exit_code { EXIT_DONE, EXIT_ERROR, EXIT_USAGE, EXIT_RULE_HOLDS, EXIT_NEEDS_REVIEW };

/* A flag, for both the parser and --help. A list of them ends in {0}. */
struct flag {
    const char *name;  /* without the dashes */
    char letter;       /* or 0 */
    const char *value; /* as --help names it, such as "FILE"; NULL for a switch */
    const char *help;
    int words; /* the values that it takes, if more than one */
};

/* For the flags of `pull`, `plan` and `rm`. */
#define FLAG_CONFIG                                                                       \
    {                                                                                     \
        "config", 0, "FILE", "a config file, whose models and profiles may then be named" \
    }

/* Sets of flags that several commands take. */
enum flag_set {
    FLAGS_HUB = 1,    /* --models-dir, --offline */
    FLAGS_ENGINE = 2, /* --device, --precision, --threads, --kernels, --no-cache */
    FLAGS_DECIDE = 4, /* --config, --calibration, --min-confidence, --long-state, ... */
    FLAGS_MODEL = 8,  /* -m MODEL, repeatable */
};

/* One use of a flag. */
struct given {
    const char *name;
    const char *const *values;
};

/* A parsed command line. */
struct arguments {
    const struct given *flags; /* in order */
    size_t flag_count;
    const char *const *words; /* all that is not a flag */
    size_t word_count;
    struct roster_options decider; /* from the flag sets, with a progress bar for downloads */
};

struct command {
    const char *name;
    const char *usage;   /* what follows "umpire NAME" */
    const char *summary; /* one line */
    const char *example; /* whole command lines */
    const struct flag *flags;
    unsigned flag_sets;

    /* If it sets `err`, main() prints that, and ERR_USAGE makes the exit code EXIT_USAGE. */
    enum exit_code (*run)(const struct arguments *arguments, struct error *err);
};

bool flag_given(const struct arguments *arguments, const char *name);

/* The last value given, or NULL. */
const char *flag_value(const struct arguments *arguments, const char *name);

/* These leave `out` as it is if the flag was not given. */
bool flag_size(const struct arguments *arguments, const char *name, size_t least, size_t most,
               size_t *out, struct error *err);
bool flag_number(const struct arguments *arguments, const char *name, double least, double most,
                 double *out, struct error *err);

/* The index of the value in a NULL-terminated list of names. */
bool flag_choice(const struct arguments *arguments, const char *name, const char *const *names,
                 int *out, struct error *err);

/* Every value of a flag that may be repeated, in order. */
const char *const *flag_values(const struct arguments *arguments, const char *name, size_t *count,
                               struct arena *arena, struct error *err);

/* Fails if -m was given more than once. */
bool flag_check_one_model(const struct arguments *arguments, struct error *err);

extern const struct command command_serve, command_ask, command_batch, command_eval, command_check,
    command_calibrate, command_tune, command_store, command_learn, command_models, command_pull,
    command_rm, command_plan, command_bench;
