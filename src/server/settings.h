/* The "server" section of the config file. schemas/server.schema.json describes each key. */
#pragma once

#include "base/log.h"
#include "roster/config.h"

struct settings {
    const char *listen;
    const char *api_key_file; /* or NULL */
    bool allow_no_key;
    const json_t *allow_origin, *allow_host; /* arrays of strings, or NULL */

    const char *store; /* a path or a URL, which may hold a password; or NULL */
    double audit_rate, retention_days;
    bool is_audit_rate_given;
    double max_error;    /* 0: it does not refit */
    const char *teacher; /* or NULL */
    bool tune;

    enum log_format log_format;
    bool log_states;

    double timeout, upload_timeout, idle_timeout, drain_delay, drain_timeout; /* seconds */

    size_t max_body_bytes, max_buffered_bytes;
    size_t max_connections, max_requests, max_queue_tokens;
    size_t max_questions, max_states;
};

/* The defaults, then the config, then the flags. The result borrows from both. */
bool settings_read(struct settings *out, struct config *config, const json_t *flags,
                   struct error *err);
