/* Whether a new calibration should take the place of one in use. */
#pragma once

#include "learn/calibrator.h"

/* Fails with ERR_REFUSED and the cause if, for some question, the new one has no threshold where
 * the old one had, or is clearly worse on the new one's rows. */
bool replacement_check(const struct calibrator *c, struct calibration *old, struct error *err);
