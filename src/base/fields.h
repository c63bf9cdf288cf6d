/* Reads the keys of a JSON object, such as a config. The first problem is remembered and later
 * reads give harmless values, so check once, at the end.
 *
 *     struct fields f = fields_of(config, "config.json", ERR_MODEL, err);
 *     size_t width = field_size(&f, "hidden_size", 1, 65536);
 *     double epsilon = field_number_or(&f, "norm_eps", 0, 1, 1e-5);
 *     return f.ok;
 *
 * A null counts as absent. The _or forms give their last argument for an absent key. */
#pragma once

#include "base/json.h"

struct fields {
    const json_t *object; /* NULL reads as {} */
    const char *place;    /* opens each message */
    enum error_kind kind;
    struct error *err;
    bool ok;
};

struct fields fields_of(const json_t *object, const char *place, enum error_kind kind,
                        struct error *err);

/* Records `PLACE: "KEY" PROBLEM`. */
void field_reject(struct fields *f, const char *key, const char *problem, ...) PRINTF_LIKE(3, 4);

/* Rejects any key that is not in the NULL-terminated list. */
void fields_allow(struct fields *f, const char *const *keys);

/* The value, or NULL if it is absent. */
json_t *field_get(const struct fields *f, const char *key);

size_t field_size(struct fields *f, const char *key, size_t least, size_t most);
size_t field_size_or(struct fields *f, const char *key, size_t least, size_t most, size_t absent);
double field_number(struct fields *f, const char *key, double least, double most);
double field_number_or(struct fields *f, const char *key, double least, double most, double absent);
bool field_bool_or(struct fields *f, const char *key, bool absent);
const char *field_string(struct fields *f, const char *key);
const char *field_string_or(struct fields *f, const char *key, const char *absent);

/* The index of the value in a NULL-terminated list of names. */
int field_choice_or(struct fields *f, const char *key, const char *const *names, int absent);

/* An array of such names, as a mask of their indices. */
unsigned field_mask_or(struct fields *f, const char *key, const char *const *names,
                       unsigned absent);

/* These give NULL for an absent key. */
json_t *field_object(struct fields *f, const char *key);
json_t *field_array(struct fields *f, const char *key);
