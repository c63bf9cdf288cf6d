#include "review/audits.h"

#include "base/mem.h"
#include "review/cusum.h"

/* A slight miss shows only over many audits, and a gross one must show in a few. */
static const double RISES[] = {1.6, 3.5, 15};

static const double SUSPECT = 2.5, MISSED = 7;

enum audit_finding audits_test(const bool *wrong, size_t count, double max_error)
{
    double highest = 0;

    for (size_t r = 0; r < COUNT_OF(RISES); r++) {
        double sum = 0;

        for (size_t i = 0; i < count; i++)
            sum = cusum_add(sum, wrong[i], max_error, RISES[r]);
        highest = fmax(highest, sum);
    }
    return highest >= MISSED ? AUDITS_MISSED : highest >= SUSPECT ? AUDITS_SUSPECT : AUDITS_FINE;
}
