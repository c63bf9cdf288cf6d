/* Files that scripts/embed compiled in. */
#pragma once

#include "base/str.h"

struct embedded {
    const char *name;
    struct str content; /* also NUL-terminated */
};

/* Each list ends in {0}. */
extern const struct embedded embedded_models[]; /* the files of models/ */
extern const struct embedded embedded_report[]; /* the style of eval's page */
extern const struct embedded embedded_web[]; /* the pages, the schemas and the OpenAPI document */

static inline const struct embedded *embedded_find(const struct embedded *files, const char *name)
{
    for (; files->name; files++)
        if (strcmp(files->name, name) == 0)
            return files;
    return NULL;
}
