/* What the environment says of the hub and its cache, read as huggingface_hub reads it. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

#include <stdint.h>

struct hub_options {
    const char *models_dir; /* NULL: the Hugging Face cache */
    bool offline;
    /* Optional: told of a download's progress; done == total ends it. */
    void (*progress)(const char *label, uint64_t done, uint64_t total);
    /* Optional: the settings that the model will be loaded with, which can make it supported. */
    const json_t *settings;
    bool allows_bare_encoder; /* which can only be tuned */
};

char *hub_path(struct arena *arena, struct error *err, const char *format, ...) PRINTF_LIKE(3, 4);

/* A variable's value; NULL if it is unset or empty. */
const char *hub_getenv(const char *name);

const char *hub_models_dir(const struct hub_options *options, struct arena *arena,
                           struct error *err);

/* The folder for prepared weights. It may not exist yet. */
const char *hub_prepared_dir(const struct hub_options *options, struct arena *arena,
                             struct error *err);

/* Without a final slash. */
const char *hub_endpoint(struct arena *arena, struct error *err);

/* Empty if there is none, or if it is not to be sent. */
const char *hub_token(struct arena *arena, struct error *err);

/* The switch that forbids downloads, as the user would write it; NULL if none does. */
const char *hub_offline_switch(const struct hub_options *options);

/* The free bytes of the disk that holds a path, or would. */
uint64_t places_disk_free(const char *path);
