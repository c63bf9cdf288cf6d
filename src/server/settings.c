#include "server/settings.h"

#include "base/fields.h"
#include "store/db.h"

#include <stdio.h>

static const struct settings DEFAULTS = {
    .listen = "127.0.0.1:8080",
    .audit_rate = 0.02,
    .retention_days = 30,
    .timeout = 60,
    .upload_timeout = 30,
    .idle_timeout = 75,  /* longer than the SDKs and most balancers keep a connection */
    .drain_timeout = 25, /* inside the 30 s that Kubernetes grants */
    .max_body_bytes = 32 << 20,
    .max_buffered_bytes = 256 << 20,
    .max_connections = 900, /* with some to spare, inside the usual 1,024 open files */
    .max_requests = 256,
    .max_queue_tokens = QUEUE_AUTO,
    .max_questions = 1024,
    .max_states = 1024,
};

static bool is_origin(const char *text)
{
    const char *authority = strstr(text, "://");

    return strcmp(text, "*") == 0 || (authority && authority[3] && !strpbrk(authority + 3, "/* "));
}

static bool is_host(const char *text)
{
    return strcmp(text, "*") == 0 || (text[0] && !strpbrk(text, ":/* "));
}

static const json_t *read_list(struct fields *f, const char *key, bool (*is_valid)(const char *),
                               const char *example, const json_t *absent)
{
    const json_t *list = field_array(f, key);

    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *item = json_string_value(json_array_get(list, i));

        if (!item || !is_valid(item))
            field_reject(f, key, "must list \"*\" or names such as \"%s\", with nothing after them",
                         example);
    }
    return list ? list : absent;
}

static void read_limits(struct settings *s, struct fields *f)
{
    const double day = 86400;
    const size_t gib = 1 << 30;

    s->timeout = field_number_or(f, "timeout", 0.001, day, s->timeout);
    s->upload_timeout = field_number_or(f, "upload_timeout", 0.1, day, s->upload_timeout);
    s->idle_timeout = field_number_or(f, "idle_timeout", 0.1, day, s->idle_timeout);
    s->drain_delay = field_number_or(f, "drain_delay", 0, day, s->drain_delay);
    s->drain_timeout = field_number_or(f, "drain_timeout", 0, day, s->drain_timeout);
    s->max_body_bytes = field_size_or(f, "max_body_bytes", 1, gib, s->max_body_bytes);
    s->max_buffered_bytes =
        field_size_or(f, "max_buffered_bytes", 1 << 20, 1024 * gib, s->max_buffered_bytes);
    s->max_connections = field_size_or(f, "max_connections", 1, 1000000, s->max_connections);
    s->max_requests = field_size_or(f, "max_requests", 1, 4096, s->max_requests);
    s->max_queue_tokens = field_size_or(f, "max_queue_tokens", 1, gib, s->max_queue_tokens);
    s->max_questions = field_size_or(f, "max_questions", 1, 65536, s->max_questions);
    s->max_states = field_size_or(f, "max_states", 1, 65536, s->max_states);
}

static bool read_over(struct settings *s, struct fields f)
{
    static const char *const keys[] = {
        "listen",
        "api_key_file",
        "allow_no_key",
        "allow_origin",
        "allow_host",
        "log_format",
        "log_states",
        "timeout",
        "upload_timeout",
        "idle_timeout",
        "drain_delay",
        "drain_timeout",
        "max_body_bytes",
        "max_buffered_bytes",
        "max_connections",
        "max_requests",
        "max_queue_tokens",
        "max_questions",
        "max_states",
        "store",
        "audit_rate",
        "retention_days",
        "max_error",
        "teacher",
        "tune",
        NULL,
    };
    static const char *const formats[] = {[LOG_TEXT] = "text", [LOG_JSON] = "json", NULL};

    fields_allow(&f, keys);
    s->listen = field_string_or(&f, "listen", s->listen);
    s->api_key_file = field_string_or(&f, "api_key_file", s->api_key_file);
    s->allow_no_key = field_bool_or(&f, "allow_no_key", s->allow_no_key);
    s->allow_origin =
        read_list(&f, "allow_origin", is_origin, "https://app.example.com", s->allow_origin);
    s->allow_host = read_list(&f, "allow_host", is_host, "umpire.example.com", s->allow_host);
    s->log_format = field_choice_or(&f, "log_format", formats, (int)s->log_format);
    s->log_states = field_bool_or(&f, "log_states", s->log_states);
    s->store = field_string_or(&f, "store", s->store);
    s->audit_rate = field_number_or(&f, "audit_rate", 0, 1, s->audit_rate);
    s->retention_days = field_number_or(&f, "retention_days", 0.001, 36500, s->retention_days);
    s->is_audit_rate_given |= field_get(&f, "audit_rate") != NULL;
    s->max_error = field_number_or(&f, "max_error", 0.0001, 0.9, s->max_error);
    s->teacher = field_string_or(&f, "teacher", s->teacher);
    s->tune = field_bool_or(&f, "tune", s->tune);
    read_limits(s, &f);
    return f.ok;
}

static bool check_learning(const struct settings *s, struct error *err)
{
    if (s->max_error > 0 && !s->store)
        return fail(err, ERR_USAGE,
                    "--max-error needs --store, which holds the labels to learn from");
    return s->max_error > 0 || (!s->teacher && !s->tune) ||
           fail(err, ERR_USAGE, "--teacher and --tune need --max-error");
}

bool settings_read(struct settings *out, struct config *config, const json_t *flags,
                   struct error *err)
{
    char place[512];

    *out = DEFAULTS;
    snprintf(place, sizeof place, "%s: server", config->path ? config->path : "");
    if (!read_over(out, fields_of(config->server, place, ERR_INPUT, err)))
        return false;
    if (out->api_key_file) {
        out->api_key_file = config_path(config, out->api_key_file, &config->arena, err);
        if (!out->api_key_file)
            return false;
    }
    if (out->store && db_is_path(out->store)) {
        out->store = config_path(config, out->store, &config->arena, err);
        if (!out->store)
            return false;
    }
    return read_over(out, fields_of(flags, "the command line", ERR_USAGE, err)) &&
           check_learning(out, err);
}
