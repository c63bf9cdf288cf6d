/* Where a pass's time goes, for `umpire bench`. */
#pragma once

#include "ops/ops.h"

enum operation {
    OPERATION_PRODUCTS,
    OPERATION_NARROWING,
    OPERATION_ATTENTION,
    OPERATION_NORMS,
    OPERATION_ELEMENTWISE,
    OPERATION_COUNT,
};

struct timing {
    double seconds[OPERATION_COUNT];
    double operations; /* in the linears, a multiply-add counting two */
};

/* From now on passes add to `timing`; NULL stops that. */
void pass_time_operations(struct pass *p, struct timing *timing);

/* Measures operations a second with all operands in the nearest cache, on all threads: the most
 * that this CPU gives these kernels. */
double engine_peak(struct engine *engine, enum precision precision);
