#include "remote/refusal.h"

/* OpenAI's bodies have an `error` and Jev's a `detail`; each may be an object or just the text. */
static const json_t *problem_of(const json_t *reply)
{
    const json_t *detail = json_object_get(reply, "detail");
    const json_t *error = json_object_get(reply, "error");

    return detail ? detail : error ? error : reply;
}

static bool says_too_long(const json_t *problem)
{
    return str_is(json_str(json_object_get(problem, "error_type")), "max_tokens_exceeded") ||
           str_is(json_str(json_object_get(problem, "type")), "exceed_context_size_error") ||
           str_is(json_str(json_object_get(problem, "code")), "context_length_exceeded");
}

static const char *advice(long status)
{
    if (status >= 300 && status < 400)
        return "; redirects are not followed, so set \"url\" to the final address";
    if (status == 401 || status == 403)
        return "; check \"api_key_file\" or \"api_key_env\"";
    if (status == 404)
        return "; check \"url\", \"api\" and \"model\"";
    if (status == 429 || status == 503 || status == 529)
        return "; it is overloaded or not ready";
    return "";
}

bool refusal_explain(long status, const json_t *reply, bool quote, const char *key,
                     struct error *err)
{
    const json_t *problem = problem_of(reply);
    struct str message =
        json_str(json_is_string(problem) ? problem : json_object_get(problem, "message"));

    if (status == 413 || says_too_long(problem))
        return fail(err, ERR_TOO_LONG, "the server says that the request is too long for it");
    /* Servers answer a wrong key by repeating part of it. */
    if (!quote || message.length == 0 || status == 401 || status == 403 ||
        (key && strstr(message.data, key)))
        return fail(err, ERR_REMOTE, "the server answered %ld%s", status, advice(status));
    error_set(err, ERR_REMOTE, "the server answered %ld (%.300s)%s", status, message.data,
              advice(status));
    for (char *c = err->message; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = ' ';
    return false;
}
