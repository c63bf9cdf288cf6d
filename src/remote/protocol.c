#include "remote/protocol.h"

#include "api/jev.h"

#include <stdint.h>

void exchange_close_body(const struct exchange *exchange, struct buffer *body)
{
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)exchange->phrasing->extra_body, key, value) {
        if (json_is_null(value))
            continue;
        buffer_add_char(body, ',');
        dumps_string(body, str_of(key));
        buffer_add_char(body, ':');
        dumps_value(body, value);
    }
    buffer_add_char(body, '}');
}

void exchange_note_reply(struct exchange *exchange, const json_t *reply, const char *tokens_key)
{
    json_int_t tokens =
        json_integer_value(json_object_get(json_object_get(reply, "usage"), tokens_key));
    const json_t *fingerprint = json_object_get(json_object_get(reply, "x_umpire"), "fingerprint");

    exchange->from_umpire = json_is_string(fingerprint);
    if (tokens > 0 && tokens <= INT32_MAX)
        exchange->input_tokens += (size_t)tokens;
    if (exchange->served && exchange->served->length == 0) {
        buffer_add(exchange->served, json_str(json_object_get(reply, "model")));
        buffer_add(exchange->served, json_str(fingerprint));
    }
}
