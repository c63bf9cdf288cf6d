/* AMD's cores have twice as many vector pipes that add as pipes that multiply. */
#define CROSSED_INT16

#include "ops/x86/zmm_vnni.h"

#include "ops/vector/table.h"

const struct kernels kernels_avx512_zen = {VECTOR_KERNELS, .name = "avx512-zen",
                                           .int16_is_faster = true, .cross_sum = cross_sum};
