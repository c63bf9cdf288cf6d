#include "server/access.h"

#include <strings.h>

static bool equal_ignoring_case(struct str a, struct str b)
{
    return a.length == b.length && strncasecmp(a.data, b.data, a.length) == 0;
}

static bool is_listed(const json_t *list, struct str name)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct str item = json_str(json_array_get(list, i));

        if (str_is(item, "*") || equal_ignoring_case(item, name))
            return true;
    }
    return false;
}

/* DNS rebinding needs a name that the attacker controls, so an IP address is safe. */
static bool host_is_trusted(const char *host, const json_t *allowed)
{
    struct str name = {host, strcspn(host, ":")};

    return host[0] == '[' || strspn(host, "0123456789.") == name.length ||
           equal_ignoring_case(name, STR("localhost")) || str_ends_with(name, STR(".localhost")) ||
           is_listed(allowed, name);
}

static bool is_same_origin(const struct http_head *head)
{
    const char *authority = strstr(head->origin, "://");

    return authority && head->host && strcasecmp(authority + strlen("://"), head->host) == 0;
}

bool access_check_site(struct http_exchange *x)
{
    const struct settings *settings = &x->service->settings;
    const struct http_head *head = &x->head;
    bool reads_texts = x->route && x->route->needs_store && strcmp(x->route->method, "GET") == 0;

    x->shares_with_origin = head->origin && is_listed(settings->allow_origin, str_of(head->origin));
    if (x->service->keys.count > 0) /* a browser never adds a key to another site's request */
        return true;
    if (head->origin && !x->shares_with_origin && !is_same_origin(head))
        return exchange_refuse(x, STATUS_FORBIDDEN, "permission_error",
                               "Pages from %.200s may not call this server. Start it with "
                               "--allow-origin to let them.",
                               head->origin);

    /* An image or a link sends no Origin and cannot read the reply, but it would lease items. */
    if (reads_texts && !head->origin && head->fetch_site &&
        strcmp(head->fetch_site, "same-origin") != 0 && strcmp(head->fetch_site, "none") != 0)
        return exchange_refuse(x, STATUS_FORBIDDEN, "permission_error",
                               "Other sites' pages may not call this route.");

    /* Beyond loopback, other services call by names of their own, and only browsers send Origin.
     * But a rebound page's GET sends none, and must not get stored texts. */
    if (head->host && (head->origin || reads_texts || x->server->address.is_loopback) &&
        !host_is_trusted(head->host, settings->allow_host))
        return exchange_refuse(x, STATUS_FORBIDDEN, "permission_error",
                               "This server has no API key, so it does not answer to the name "
                               "%.200s. Start it with a key, or with --allow-host.",
                               head->host);
    return true;
}

/* NULL if the request has none. */
static const char *key_of(const struct http_head *head)
{
    const struct str scheme = STR("Bearer ");
    const char *header = head->authorization;

    return header && strncasecmp(header, scheme.data, scheme.length) == 0 ? header + scheme.length
                                                                          : NULL;
}

bool access_has_key(const struct http_exchange *x)
{
    const char *key = key_of(&x->head);
    unsigned scopes;

    return x->service->keys.count == 0 ||
           (key && keys_find(&x->service->keys, str_of(key), &scopes, &(struct error){0}) &&
            scopes);
}

bool access_check_key(struct http_exchange *x)
{
    const char *key = key_of(&x->head);
    struct error err;
    unsigned scopes;

    if (x->service->keys.count == 0)
        return true;
    if (!key)
        return exchange_refuse(x, STATUS_FORBIDDEN, "authentication_error",
                               "Must supply an API key! Check your request and try again.");
    if (!keys_find(&x->service->keys, str_of(key), &scopes, &err))
        return exchange_fail(x, NULL, &err);
    if (!scopes)
        return exchange_refuse(x, STATUS_UNAUTHORIZED, "authentication_error",
                               "Cannot authenticate with the server. Please check your API "
                               "key and try again.");
    return scopes & (SCOPE_BIT(x->route->scope) | SCOPE_BIT(SCOPE_ADMIN)) ||
           exchange_refuse(x, STATUS_FORBIDDEN, "permission_error",
                           "This route needs a key with the scope \"%s\". A key's scopes follow "
                           "it in the server's key file.",
                           scope_names[x->route->scope]);
}
