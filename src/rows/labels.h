/* Labels and column names, as people write them. */
#pragma once

#include "api/question.h"

#include <stdint.h>

#define NO_LABEL SIZE_MAX

/* Equal but for case, Unicode form, outer spaces, and a space, _ or - between words. */
bool label_names_alike(struct str a, struct str b);

/* --map-label BEFORE=NOW */
struct label_map {
    struct str before, now;
};

/* The option that a cell or a JSON value names, or NO_LABEL if it is empty or says "unknown".
 * A list may hold other tags beside the one that names an option. */
bool label_read(size_t *option, const json_t *value, const struct question *question,
                const struct label_map *maps, size_t map_count, struct error *err);

/* An option as reports name it: a level by its description, and a noul's as "no" and "yes". */
struct str labels_option_title(const struct question *question, size_t option);
