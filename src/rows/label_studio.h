/* A task in Label Studio's JSON export, whose text and labels are nested:
 *
 *     {"data": {"text": "..."},
 *      "annotations": [{"result": [{"from_name": "desk", "value": {"choices": ["billing"]}}]}]} */
#pragma once

#include "base/json.h"

/* The task's "data", or NULL if the row is no task. */
json_t *label_studio_data(const json_t *record);

/* The choices made under a name, as a list for the caller to release, or NULL if there are none. */
bool label_studio_choices(json_t **out, const json_t *record, struct str name, struct error *err);
