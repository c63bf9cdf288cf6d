/* Private to http.c and connection.c: the clients' connections, and the life of a request. */
#pragma once

#include "server/exchange.h"
#include "server/workers.h"

#include <microhttpd.h>

struct connections {
    struct server *server;
    struct workers *workers;
    int finished[2]; /* a pipe, down which request threads hand back their connections */
    size_t limit;
    uint64_t random[2]; /* for request ids */
    struct connection *first;
};

/* libmicrohttpd's callbacks. Each takes the `struct connections` first. */
void connection_notify(void *all, struct MHD_Connection *mhd, void **slot,
                       enum MHD_ConnectionNotificationCode code);
enum MHD_Result connection_handle(void *all, struct MHD_Connection *mhd, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **slot);
void connection_complete(void *all, struct MHD_Connection *mhd, void **slot,
                         enum MHD_RequestTerminationCode code);

/* For other threads. With NULL it only wakes the HTTP thread. */
void connections_hand_back(const struct connections *all, struct connection *connection);

/* Resumes those that request threads have handed back. Call when the pipe is readable. */
void connections_resume(struct connections *all);

/* Ends those that are past their deadline; libmicrohttpd's own timeout counts only silence. */
void connections_expire(struct connections *all);

/* Whether any has a request under way, or is too new to have sent its first. */
bool connections_busy(const struct connections *all);
