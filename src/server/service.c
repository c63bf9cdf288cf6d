#include "server/service.h"

struct service *service_create(const struct server_options *options, struct error *err)
{
    CLEANUP(service) struct service *s = mem_alloc(1, sizeof *s, err);

    if (!s)
        return NULL;
    s->users = 1;
    s->config = config_load(options->decider.config_path, err);
    if (!s->config || !settings_read(&s->settings, s->config, options->flags, err))
        return NULL;
    if (options->api_key &&
        !keys_add(&s->keys, str_of(options->api_key), SCOPE_BIT(SCOPE_ASK), "UMPIRE_API_KEY", err))
        return NULL;
    if (s->settings.api_key_file && !keys_add_file(&s->keys, s->settings.api_key_file, err))
        return NULL;
    return TAKE(s);
}

void service_release(struct service *service)
{
    if (!service || --service->users > 0)
        return;
    decider_destroy(service->decider);
    keys_cleanup(&service->keys);
    config_destroy(service->config);
    mem_free(service);
}
