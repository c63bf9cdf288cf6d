/* Private to server/: what its threads share. */
#pragma once

#include "server/address.h"
#include "server/service.h"

#include <pthread.h>

struct server {
    struct server_options options;
    struct address address;
    struct http *http;
    struct server_metrics *metrics;

    /* All NULL without a store. */
    struct store_pool *store;
    struct store_writer *writer;
    struct store_upkeep *upkeep;
    struct store_metrics *store_metrics;
    struct review_loop *_Atomic loop; /* from the first load on */

    pthread_mutex_t lock;    /* guards `service` */
    struct service *service; /* the one that new requests get */

    atomic_size_t buffered; /* bytes that requests hold, against max_buffered_bytes */
    atomic_size_t connections, working;
    atomic_bool draining;
    atomic_bool out_of_time; /* drain_timeout has passed, so drop all work */
};

/* The current service, which the caller must release. */
static inline struct service *server_service(struct server *server)
{
    pthread_mutex_lock(&server->lock);
    struct service *service = server->service;
    service->users++;
    pthread_mutex_unlock(&server->lock);
    return service;
}
