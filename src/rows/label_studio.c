#include "rows/label_studio.h"

#include "base/mem.h"
#include "rows/labels.h"

json_t *label_studio_data(const json_t *record)
{
    json_t *data = json_object_get(record, "data");

    return json_is_object(data) && json_is_array(json_object_get(record, "annotations")) ? data
                                                                                         : NULL;
}

static bool add_choices(json_t *all, const json_t *results, struct str name)
{
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        json_t *choices = json_object_get(json_object_get(result, "value"), "choices");

        if (json_is_array(choices) &&
            label_names_alike(json_str(json_object_get(result, "from_name")), name) &&
            json_array_extend(all, choices) != 0)
            return false;
    }
    return true;
}

bool label_studio_choices(json_t **out, const json_t *record, struct str name, struct error *err)
{
    const json_t *annotations = json_object_get(record, "annotations");
    CLEANUP(json) json_t *all = json_array();
    bool ok = all;

    for (size_t i = 0; ok && i < json_array_size(annotations); i++) {
        const json_t *annotation = json_array_get(annotations, i);

        if (!json_is_true(json_object_get(annotation, "was_cancelled")))
            ok = add_choices(all, json_object_get(annotation, "result"), name);
    }
    *out = json_array_size(all) > 0 && ok ? TAKE(all) : NULL;
    return ok || fail(err, ERR_MEMORY, "out of memory");
}
