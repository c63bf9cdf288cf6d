/* The local models that the words of `pull`, `plan` and `rm` stand for. */
#pragma once

#include "roster/config.h"

struct selection {
    struct model_spec *models; /* each once, with its precision settled; no remotes */
    size_t count, capacity;

    struct roster_options options; /* the flags', over the config file's */
    struct hub_options hub;
    struct config *config;
    struct arena arena;
};

/* A profile or a pair stands for its models. With no words, that is what `serve` would load. */
bool selection_read(struct selection *selection, const struct roster_options *given,
                    const char *const *names, size_t count, struct error *err);
void selection_cleanup(struct selection *selection);
