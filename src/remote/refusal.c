#include "remote/refusal.h"

#include "base/mem.h"
#include "base/numbers.h"

enum { MAX_QUOTED_BYTES = 300, REPEATED_BYTES = 12 };

/* OpenAI's bodies have an `error` and Jev's a `detail`. Each may be an object or just the text, and
 * FastAPI's is a list of objects. */
static const json_t *problem_of(const json_t *reply)
{
    const json_t *detail = json_object_get(reply, "detail");
    const json_t *error = json_object_get(reply, "error");

    if (json_is_array(detail))
        return json_array_get(detail, 0);
    return detail ? detail : error ? error : reply;
}

static struct str message_of(const json_t *problem)
{
    const json_t *message = json_object_get(problem, "message");

    if (json_is_string(problem))
        return json_str(problem);
    return json_str(message ? message : json_object_get(problem, "msg"));
}

static bool has_code(const json_t *problem, const char *key, const char *code)
{
    return str_is(json_str(json_object_get(problem, key)), code);
}

/* Jev, llama-server and OpenAI have a code for it. vLLM and Ollama say so only in words. */
static bool says_too_long(const json_t *problem)
{
    static const char *const phrases[] = {"context length", "context size", "context window",
                                          "maximum model length"};

    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (strstr(message_of(problem).data, phrases[i]))
            return true;
    return has_code(problem, "error_type", "max_tokens_exceeded") ||
           has_code(problem, "type", "exceed_context_size_error") ||
           has_code(problem, "code", "context_length_exceeded");
}

bool refusal_is_passing(long status, const json_t *reply)
{
    /* OpenAI also answers 429 to an account that is out of credit. */
    return (status == 429 || status == 503 || status == 529) &&
           !has_code(problem_of(reply), "code", "insufficient_quota");
}

static enum error_kind kind_of(long status, const json_t *reply)
{
    const json_t *problem = problem_of(reply);
    bool is_bad_request = status == 400 || status == 422;

    if (refusal_is_passing(status, reply))
        return ERR_BUSY;
    if (status == 413 || ((is_bad_request || status == 500) && says_too_long(problem)))
        return ERR_TOO_LONG;
    if (is_bad_request)
        return has_code(problem, "error_type", "answer_refused") ? ERR_REFUSED : ERR_REQUEST;
    return ERR_REMOTE;
}

static const char *advice(long status)
{
    if (status >= 300 && status < 400)
        return "; redirects are not followed, so set \"url\" to the final address";
    if (status == 401 || status == 403)
        return "; check \"api_key_file\" or \"api_key_env\"";
    if (status == 404)
        return "; check \"url\", \"api\" and \"model\"";
    return "";
}

static bool repeats_secret(struct str message, struct refusal_secrets secrets)
{
    size_t run = min_size(secrets.state.length, REPEATED_BYTES);
    size_t shown = min_size(message.length, MAX_QUOTED_BYTES + run);

    if (secrets.key && strstr(message.data, secrets.key))
        return true;
    for (size_t at = 0; run > 0 && at + run <= shown; at++)
        if (message.data[at] == '\\' || /* an escaped copy would not be found */
            memmem(secrets.state.data, secrets.state.length, message.data + at, run))
            return true;
    return false;
}

bool refusal_explain(long status, const json_t *reply, bool is_trial,
                     struct refusal_secrets secrets, struct error *err)
{
    enum error_kind kind = kind_of(status, reply);
    struct str message = message_of(problem_of(reply));
    const char *cause = kind == ERR_TOO_LONG ? "; the request is too long for it"
                        : kind == ERR_BUSY   ? "; it is overloaded or not ready"
                                             : advice(status);

    if (is_trial)
        kind = ERR_REMOTE;
    /* Servers answer a wrong key by repeating part of it. */
    if (message.length == 0 || status == 401 || status == 403 || repeats_secret(message, secrets))
        return fail(err, kind, "the server answered %ld%s", status, cause);
    error_set(err, kind, "the server answered %ld (%.*s)%s", status, MAX_QUOTED_BYTES, message.data,
              cause);
    for (char *c = err->message; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = ' ';
    return false;
}
