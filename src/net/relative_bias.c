#include "net/relative_bias.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>

/* Half of the buckets are for keys after the query. Of each half, the first half holds one
 * distance each, and the rest widen logarithmically up to `reach`. */
static uint16_t bucket_of(long distance, size_t buckets, size_t reach)
{
    size_t half = buckets / 2, exact = half / 2, bucket = (size_t)labs(distance);

    if (bucket >= exact) {
        double share = log2((double)bucket / (double)exact) / log2((double)reach / (double)exact);

        bucket = min_size(exact + (size_t)(share * (double)(half - exact)), half - 1);
    }
    return (uint16_t)(distance < 0 ? half + bucket : bucket);
}

struct relative relative_bias_load(struct parameters *list, size_t buckets, size_t reach,
                                   size_t heads)
{
    uint16_t *table = loader_alloc(list->loader, 2 * reach + 1, sizeof *table);

    for (size_t i = 0; table && i <= 2 * reach; i++)
        table[i] = bucket_of((long)i - (long)reach, buckets, reach);
    return (struct relative){
        table, reach, parameters_floats(list, "relative_attention_bias.weight", buckets * heads)};
}
