#include "base/size_text.h"

#include <stdio.h>

struct size_text size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    struct size_text out;
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 999.5; unit++)
        value /= 1000;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0 && value < 9.95, value, units[unit]);
    return out;
}
