/* Which rows a calibration was fitted on, so that `eval` can warn of them.
 *
 * A list of their marks would let anyone who has the calibration test a text against it. So the
 * file holds only one digest of the whole list, and the list stays in the cache of the user who
 * ran `calibrate`, under that digest. */
#pragma once

#include "base/sha256.h"
#include "calibration/calibration.h"
#include "roster/options.h"
#include "rows/dataset.h"

struct fitted_rows {
    const uint64_t *marks; /* ascending */
    size_t count;
    struct digest digest;
};

/* Lists the examples that were not refused. */
bool fitted_rows_list(struct fitted_rows *out, const struct dataset *dataset, const bool *refused,
                      struct arena *arena, struct error *err);

/* Only the user can read what it writes. A cache that cannot be written gives a warning. */
bool fitted_rows_save(const struct fitted_rows *rows, const struct roster_options *options,
                      struct error *err);

/* A calibration's rows: those that a version 1 file lists, `asked` if they are the very same, those
 * in the cache, or else none. */
bool fitted_rows_find(struct fitted_rows *out, const struct calibration *calibration,
                      const struct fitted_rows *asked, const struct roster_options *options,
                      struct arena *arena, struct error *err);

bool fitted_rows_contain(const struct fitted_rows *rows, uint64_t mark);
