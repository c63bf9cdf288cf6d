#include "remote/remote.h"

#include "api/jev.h"
#include "base/file.h"
#include "base/numbers.h"
#include "base/sha256.h"
#include "remote/protocol.h"
#include "remote/transport.h"

#include <curl/curl.h>
#include <stdlib.h>

enum {
    MAX_KEY_BYTES = 8192,
    FIRST_TIMEOUTS = 5, /* a server may load its model on the first request */
};

struct remote {
    char *name;
    struct digest identity;
    json_t *settings; /* keeps the strings in `phrasing` alive */
    const struct protocol *protocol;
    struct phrasing phrasing;
    size_t max_options;
    double timeout;
    struct transport *transport;
};

static const char *const api_names[] = {"openai", "systemone", NULL};
static const struct protocol *const protocols[] = {&protocol_openai, &protocol_systemone};

/* Takes a server's address, its /v1 or the whole endpoint. Messages never quote it, in case a
 * secret was put there. */
static bool read_endpoint(struct remote *r, struct fields *f, struct buffer *out)
{
    struct str url = str_of(field_string(f, "url")),
               query = str_of(url.data + strcspn(url.data, "?"));
    const char *host = strstr(url.data, "://");

    if (!host || !(str_starts_with(url, STR("http://")) || str_starts_with(url, STR("https://"))))
        field_reject(f, "url", "must start with http:// or https://");
    else if (memchr(host, '@', 3 + strcspn(host + 3, "/?")))
        field_reject(f, "url", "must not hold a password; use \"api_key_file\" or \"api_key_env\"");
    url.length -= query.length;
    while (str_ends_with(url, STR("/")))
        url.length--;
    r->protocol = protocols[field_choice_or(f, "api", api_names,
                                            str_ends_with(url, str_of(protocol_systemone.path)))];
    buffer_add(out, url);
    if (!str_ends_with(url, str_of(r->protocol->path)))
        buffer_printf(out, "%s%s", str_ends_with(url, STR("/v1")) ? "" : "/v1", r->protocol->path);
    buffer_add(out, query);
    return f->ok && buffer_check(out, f->err);
}

/* Leaves `*key` NULL if none is set, or else pointing into `text`. */
static bool read_key(struct fields *f, struct buffer *text, const char **key)
{
    const char *path = field_string_or(f, "api_key_file", NULL);
    const char *variable = field_string_or(f, "api_key_env", NULL);
    const char *value = variable ? getenv(variable) : NULL, *blank = " \t\r\n";

    if (path && variable)
        field_reject(f, "api_key_env", "cannot be set beside \"api_key_file\"");
    if (variable && !value) /* not named, since it may be the key itself */
        field_reject(f, "api_key_env", "must name an environment variable that is set");
    if (!f->ok || (!path && !value))
        return f->ok;
    buffer_add(text, str_of(value ? value : ""));
    if ((path && !file_read(path, MAX_KEY_BYTES, text, f->err)) || !buffer_check(text, f->err))
        return false;

    char *start = text->data + text->length - str_without_bom(buffer_str(text)).length, *end;

    start += strspn(start, blank);
    for (end = start; *end > ' ' && *end <= '~';)
        end++;
    if (end == start || end + strspn(end, blank) != text->data + text->length)
        field_reject(f, path ? "api_key_file" : "api_key_env", "must hold one key, in plain ASCII");
    *end = '\0';
    *key = start;
    return f->ok;
}

static void read_phrasing(struct remote *r, struct fields *f)
{
    static const char *const ours[] = {"model",    "state",        "questions", "messages",
                                       "logprobs", "top_logprobs", "stream"};
    size_t most = r->protocol->max_options;

    r->phrasing = (struct phrasing){
        .model = field_string_or(f, "model", NULL),
        .extra_body = field_object(f, "extra_body"),
        .top_logprobs = field_size_or(f, "top_logprobs", 2, 1000, 20),
        .both_orders = field_bool_or(f, "both_orders", true),
    };
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (json_object_get(r->phrasing.extra_body, ours[i]))
            field_reject(f, "extra_body", "must not set \"%s\"", ours[i]);
    r->max_options = field_size_or(
        f, "max_options", 2, most,
        r->protocol == &protocol_openai ? min_size(most, r->phrasing.top_logprobs) : most);
}

static bool configure(struct remote *r, struct error *err)
{
    struct fields f = fields_of(r->settings, "its settings", ERR_INPUT, err);
    CLEANUP(buffer) struct buffer url = {0}, key = {0};
    struct transport_options options = {0};

    fields_allow(&f, (const char *const[]){"url", "api", "model", "api_key_file", "api_key_env",
                                           "ca_file", "timeout", "max_in_flight", "max_options",
                                           "top_logprobs", "both_orders", "extra_body", NULL});
    if (!read_endpoint(r, &f, &url))
        return false;
    read_phrasing(r, &f);
    r->timeout = field_number_or(&f, "timeout", 0.01, 3600, 8);
    options.url = url.data;
    options.ca_file = field_string_or(&f, "ca_file", NULL);
    options.max_in_flight = field_size_or(&f, "max_in_flight", 1, 256, 8);
    if (read_key(&f, &key, &options.key) &&
        wordings_load(&r->phrasing.wordings,
                      r->protocol == &protocol_openai ? "remote" : "systemone", NULL, err))
        r->transport = transport_create(options, err);
    return r->transport;
}

/* `x->served` is set only for the trial question. */
static bool run(struct remote *r, struct protocol_call *x, struct arena *arena, struct error *err)
{
    struct posts posts = {
        .write = r->protocol->write,
        .read = r->protocol->read,
        .context = x,
        .timeout = x->served ? FIRST_TIMEOUTS * r->timeout : r->timeout,
        .is_trial = x->served,
        .state = x->served ? STR("") : x->state->text,
    };

    for (size_t i = 0; i < x->count; i++) {
        size_t options = x->questions[i].option_count;

        if (options > r->protocol->max_options)
            return fail(err, ERR_REQUEST, "\"%.*s\" has more than %zu options",
                        STR_BRIEF(x->questions[i].id), r->protocol->max_options);
        x->answers[i] = (struct remote_answer){arena_alloc(arena, options, sizeof(double), err)};
        if (!x->answers[i].probabilities)
            return false;
    }
    if (!r->protocol->plan(x, arena, err))
        return false;
    posts.count = x->post_count;
    if (!transport_post(r->transport, &posts, x->call, err))
        return false;
    if (!r->protocol->plan_follow_up)
        return true;
    r->protocol->plan_follow_up(x);
    posts.count = x->post_count;
    return transport_post(r->transport, &posts, x->call, err);
}

/* Asks a real question, which tries the address, the key, the model and the reply's form. */
static bool check(struct remote *r, struct buffer *served, struct error *err)
{
    const struct question_option options[] = {{STR("animal")}, {STR("vehicle")}};
    const struct question question = {
        .id = STR("a trial question"),
        .type = QUESTION_CHOICE,
        .instructions.text = STR("What is the text about?"),
        .options = options,
        .option_count = COUNT_OF(options),
    };
    const struct content state = {.text = STR("The cat sleeps.")};
    struct remote_answer answer;
    const struct remote_call call = {0};
    struct protocol_call x = {&r->phrasing, &state, &question, 1, &answer, &call, .served = served};
    CLEANUP(arena) struct arena arena = {0};

    if (!run(r, &x, &arena, err))
        return false;
    r->phrasing.server = x.server;
    buffer_add(&r->phrasing.served, buffer_str(served));
    return buffer_check(&r->phrasing.served, err);
}

static bool identify(struct remote *r, struct error *err)
{
    const struct phrasing *p = &r->phrasing;
    CLEANUP(buffer) struct buffer facts = {0};

    if (!check(r, &facts, err))
        return false;
    buffer_printf(&facts, "\n%s %d %zu %zu %d ", r->protocol->path, r->protocol->version,
                  r->max_options, p->top_logprobs, p->both_orders);
    if (p->extra_body)
        dumps_value(&facts, p->extra_body);
    if (!buffer_check(&facts, err))
        return false;

    struct sha256 hash = sha256_begin();

    sha256_add(&hash, facts.data, facts.length);
    return sha256_end(&hash, &r->identity, err);
}

struct remote *remote_create(const char *name, const json_t *settings, struct error *err)
{
    CLEANUP(remote) struct remote *r = mem_alloc(1, sizeof *r, err);

    if (!r)
        return NULL;
    curl_global_init(CURL_GLOBAL_DEFAULT); /* a failure shows in the first handle */
    r->settings = json_incref((json_t *)settings);
    r->name = mem_strdup(name, err);
    if (r->name && configure(r, err) && identify(r, err))
        return TAKE(r);
    return fail_within(err, "remote model \"%s\"", name);
}

void remote_destroy(struct remote *remote)
{
    if (!remote)
        return;
    transport_destroy(remote->transport);
    curl_global_cleanup();
    buffer_cleanup(&remote->phrasing.served);
    wordings_cleanup(&remote->phrasing.wordings);
    json_decref(remote->settings);
    mem_free(remote->name);
    mem_free(remote);
}

const char *remote_identity(const struct remote *remote)
{
    return remote->identity.hex;
}

const struct wordings *remote_wordings(const struct remote *remote)
{
    return &remote->phrasing.wordings;
}

size_t remote_max_options(const struct remote *remote)
{
    return remote->max_options;
}

/* Another umpire has refused already, unless `extra_body` told it otherwise. */
static bool check_cut(const struct protocol_call *x, struct error *err)
{
    if (x->call->long_state != LONG_STATE_REFUSE || x->phrasing->server == SERVER_UMPIRE)
        return true;
    for (size_t i = 0; i < x->count; i++)
        if (x->answers[i].reasons & REASON_BIT(REASON_TRUNCATED))
            return fail(err, ERR_TOO_LONG, "the state is too long for the server, which cut it");
    return true;
}

bool remote_ask(struct remote *remote, const struct content *state,
                const struct question *questions, size_t count, struct remote_call *call,
                struct remote_answer *answers, struct arena *arena, struct error *err)
{
    struct protocol_call x = {&remote->phrasing, state, questions, count, answers, call};

    if (!run(remote, &x, arena, err) || !check_cut(&x, err))
        return fail_within(err, "remote model \"%s\"", remote->name);
    call->input_tokens = x.input_tokens;
    call->model_changed = x.model_changed;
    return true;
}
