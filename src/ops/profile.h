/* Where a pass's time goes, for `umpire bench`. */
#pragma once

#include "ops/pass.h"

enum stage {
    STAGE_PRODUCTS,
    STAGE_NARROWING,
    STAGE_ATTENTION,
    STAGE_NORMS,
    STAGE_ELEMENTWISE,
    STAGE_COUNT,
};

struct profile {
    double seconds[STAGE_COUNT];
    double operations; /* in the linears, a multiply-add counting two */
};

/* From now on passes add to `profile`; NULL stops that. */
void pass_profile(struct pass *p, struct profile *profile);

/* Measures operations a second with all operands in the nearest cache, on all threads: the most
 * that this CPU gives these kernels. */
double engine_peak(struct engine *engine, enum precision precision);
