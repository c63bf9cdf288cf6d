/* The model that tuning starts from: where its encoder is, and how that likes to read a text. */
#pragma once

#include "family/tuned_file.h"
#include "roster/config.h"
#include "rows/dataset.h"
#include "weights/checkpoint.h"

struct base_model {
    const char *name; /* a path's last part */
    const char *folder, *tokenizer_folder;
    json_t *config;     /* the encoder's, as transformers has it, with the layers that are kept */
    const char *prefix; /* of the encoder's tensors; NULL where the config's type tells it */
    struct tuned_reading reading;
    bool embeds;  /* so an option's own text makes a first head */
    bool is_bare; /* so it answers nothing as it is, and cannot be compared with */
    json_t *languages;
    struct digest weights, files;
};

/* Downloads it if need be. Refuses, by name, whatever has no encoder to train. `options` have their
 * config loaded and merged. */
bool base_model_find(struct base_model *out, const char *name, const struct dataset *dataset,
                     const struct roster_options *options, struct engine *engine,
                     struct arena *arena, struct error *err);
void base_model_cleanup(struct base_model *base);
