#include "remote/protocol.h"

#include "api/jev.h"

#include <stdint.h>

void protocol_close_body(const struct protocol_call *x, struct buffer *body)
{
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)x->phrasing->extra_body, key, value) {
        if (json_is_null(value))
            continue;
        buffer_add_char(body, ',');
        dumps_string(body, str_of(key));
        buffer_add_char(body, ':');
        dumps_value(body, value);
    }
    buffer_add_char(body, '}');
}

void protocol_note_reply(struct protocol_call *x, const json_t *reply, const char *tokens_key)
{
    json_int_t tokens =
        json_integer_value(json_object_get(json_object_get(reply, "usage"), tokens_key));
    const json_t *fingerprint = json_object_get(json_object_get(reply, "x_umpire"), "fingerprint");

    x->from_umpire = json_is_string(fingerprint);
    if (tokens > 0 && tokens <= INT32_MAX)
        x->input_tokens += (size_t)tokens;
    if (x->served && x->served->length == 0) {
        buffer_add(x->served, json_str(json_object_get(reply, "model")));
        buffer_add(x->served, json_str(fingerprint));
    }
}
