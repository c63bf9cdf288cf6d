#include "api/fault.h"

#include "api/dumps.h"
#include "base/mem.h"

#include <assert.h>
#include <stdio.h>

static struct place add_step(struct place place, struct place_step step)
{
    assert(place.depth < COUNT_OF(place.steps));
    place.steps[place.depth++] = step;
    return place;
}

struct place place_key(struct place parent, struct str key)
{
    return add_step(parent, (struct place_step){.key = key});
}

struct place place_index(struct place parent, size_t index)
{
    return add_step(parent, (struct place_step){.index = index});
}

struct place place_tag(struct place parent, const char *tag)
{
    return add_step(parent, (struct place_step){.key = str_of(tag), .is_tag = true});
}

struct place_text place_text(const struct place *place)
{
    struct place_text out = {"the request"};
    size_t used = 0;

    for (size_t i = 0; i < place->depth && used < sizeof out.text; i++) {
        const struct place_step *step = &place->steps[i];
        size_t room = sizeof out.text - used;

        if (!step->key.data)
            used += (size_t)snprintf(out.text + used, room, "[%zu]", step->index);
        else if (!step->is_tag)
            used += (size_t)snprintf(out.text + used, room, "%s%.*s", i ? "." : "",
                                     STR_BRIEF(step->key));
    }
    return out;
}

static void write_field_fault(struct buffer *out, const struct fault *fault)
{
    buffer_printf(out, "[{\"type\":\"%s\",\"loc\":[\"body\"", fault->type);
    for (size_t i = 0; i < fault->place.depth; i++) {
        const struct place_step *step = &fault->place.steps[i];

        buffer_add_char(out, ',');
        if (step->key.data)
            dumps_string(out, step->key);
        else
            buffer_printf(out, "%zu", step->index);
    }
    buffer_add(out, STR("],\"msg\":"));
    dumps_string(out, str_of(fault->text));
    buffer_add(out, STR("}]"));
}

void fault_write(struct buffer *out, const struct fault *fault, unsigned status,
                 const struct error *err)
{
    buffer_add(out, STR("{\"detail\":"));
    if (fault->shape == FAULT_FIELD) {
        write_field_fault(out, fault);
    } else if (fault->shape == FAULT_TEXT) {
        dumps_string(out, str_of(fault->text[0] ? fault->text : err->message));
    } else {
        buffer_printf(out, "{\"error_type\":\"%s\",\"message\":", fault->type);
        dumps_string(out, str_of(err->message));
        buffer_add_char(out, '}');
    }

    /* SDKs show this message in place of `detail`, and callers look in it for this one type. */
    struct error shown = *err;
    if (err->kind == ERR_TOO_LONG)
        error_prefix(&shown, "%s", fault->type);
    buffer_printf(out, ",\"error\":{\"code\":%u,\"message\":", status);
    dumps_string(out, str_of(shown.message));
    buffer_add(out, STR("}}"));
}
