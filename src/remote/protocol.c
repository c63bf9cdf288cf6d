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

size_t protocol_note_reply(struct protocol_call *x, const json_t *reply, const char *tokens_key)
{
    const json_t *usage = json_object_get(reply, "usage");
    const json_t *fingerprint = json_object_get(json_object_get(reply, "x_umpire"), "fingerprint");
    json_int_t given = json_integer_value(json_object_get(usage, tokens_key));
    size_t tokens = given > 0 && given <= INT32_MAX ? (size_t)given : 0;

    if (json_is_string(fingerprint))
        x->server = SERVER_UMPIRE;
    else if (json_object_get(usage, "state_tokens_dropped") ||
             str_starts_with(json_str(json_object_get(reply, "model")), STR("laya")))
        x->server = SERVER_LAYA;
    else if (str_is(json_str(json_object_get(reply, "system_fingerprint")), "fp_ollama"))
        x->server = SERVER_OLLAMA;
    x->input_tokens += tokens;

    struct str model = json_str(json_object_get(reply, "model")), mark = json_str(fingerprint);
    struct str first = buffer_str(&x->phrasing->served);

    if (x->served && x->served->length == 0) {
        buffer_add(x->served, model);
        buffer_add(x->served, mark);
    }
    x->model_changed |=
        first.length > 0 && (first.length != model.length + mark.length ||
                             !str_starts_with(first, model) || !str_ends_with(first, mark));
    return tokens;
}
