#pragma once

#include "rows/dataset.h"

/* As dataset_read(), but keeps the rows and the questions that have no label, for a teacher. */
bool unlabelled_read(struct dataset *dataset, const struct request *questions, struct rows *rows,
                     const struct dataset_options *options, struct error *err);

bool unlabelled_add_label(struct topic *topic, struct sample sample, struct error *err);
