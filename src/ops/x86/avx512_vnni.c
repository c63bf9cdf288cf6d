#include "ops/x86/zmm_vnni.h"

#include "ops/vector/table.h"

const struct kernels kernels_avx512_vnni = {VECTOR_KERNELS, .name = "avx512-vnni",
                                            .int16_is_faster = true};
