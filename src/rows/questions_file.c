#include "rows/questions_file.h"

#include "base/file.h"
#include "hub/catalogue.h"
#include "rows/text_input.h"

json_t *questions_file_read(const char *name, struct error *err)
{
    const struct catalogue *catalogue = catalogue_get(err);

    if (!catalogue)
        return NULL;

    json_t *built_in = json_object_get(json_object_get(catalogue->root, "questions"), name);
    if (!built_in || file_exists(name))
        return text_file_read_json(name, err);

    json_t *copy = json_deep_copy(built_in);
    return copy ? copy : fail(err, ERR_MEMORY, "out of memory");
}
