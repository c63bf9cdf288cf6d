/* Writes the files of a tuned model into the workspace's staged folder. */
#pragma once

#include "rows/dataset.h"
#include "train/base_model.h"
#include "train/network.h"
#include "train/workspace.h"

/* All but the weights and the calibrations. `notes` are for people. */
bool tuned_folder_describe(const struct workspace *w, const struct base_model *base,
                           const struct encoder *body, const struct dataset *dataset,
                           const json_t *notes, struct error *err);

/* The weights as they are now, under the names that transformers gives a bare encoder. The
 * heads are multiplied by `sharpnesses`, [outputs]. */
bool tuned_folder_write_weights(const struct workspace *w, const struct network *net,
                                const float *sharpnesses, struct error *err);

/* The bytes of those. */
size_t tuned_folder_size(const struct network *net);
