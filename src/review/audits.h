/* What the labels of randomly drawn, confident answers say about the target. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    AUDITS_TESTED = 5000, /* the latest */
    AUDITS_SHOWN = 500,
};

enum audit_finding { AUDITS_FINE, AUDITS_SUSPECT, AUDITS_MISSED };

/* `wrong` is in the order of the decisions. Whether the error rate is above `max_error` by now. */
enum audit_finding audits_test(const bool *wrong, size_t count, double max_error);
