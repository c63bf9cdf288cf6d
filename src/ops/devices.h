/* Where a model runs, by the names that users give: "cpu", "gpu" or "gpu:N". */
#pragma once

#include "ops/engine.h"
#include "ops/gpu.h"

#define DEVICE_NAMES "cpu, gpu or gpu:N"

bool device_name_is_valid(const char *name);

/* Sets `*out` to NULL for "cpu" or no name. A GPU is opened and checked at its first use, and again
 * once it has been lost. It lasts as long as the engine. */
bool device_find(struct gpu **out, struct engine *engine, const char *name, struct error *err);

/* Such as "gpu:0 (AMD Radeon RX 7600)", or "cpu" for NULL. */
const char *device_name(const struct gpu *gpu);

/* Refuses a precision that the device does not compute in. */
bool device_check_precision(const struct gpu *gpu, enum precision precision, struct error *err);
