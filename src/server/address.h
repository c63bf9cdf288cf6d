/* Where the daemon listens. */
#pragma once

#include "base/error.h"

#include <sys/socket.h>

struct address {
    struct sockaddr_storage socket;
    socklen_t length;
    bool is_loopback;
    char url[96];
};

/* Reads "HOST:PORT", "[IPV6]:PORT", or a port alone, which is on 127.0.0.1. */
bool address_parse(struct address *out, const char *text, struct error *err);

/* A listening socket, or -1. A port of 0 in `address` becomes the one that was bound. */
int address_listen(struct address *address, struct error *err);

/* A peer's numeric host. */
struct host_text {
    char text[64];
};

struct host_text address_host(const struct sockaddr *peer);
