/* The tables that the IQ types' codes index. A point is four or eight values, a byte each. */
#pragma once

#include <stdint.h>

struct codebooks {
    uint64_t iq1[2048]; /* 8 * (value + 1) */
    uint64_t iq2_xxs[256], iq2_xs[512], iq2_s[1024];
    uint32_t iq3_xxs[256], iq3_s[512];
    uint16_t iq4_pairs[256]; /* the levels of a byte's low and high nibble */

    uint64_t signs[256];      /* byte i is 0xff if bit i is set */
    uint64_t even_signs[128]; /* the same, with an eighth bit that makes their number even */
};

const struct codebooks *codebooks_get(void);
