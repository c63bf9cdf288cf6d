#include "server/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct host_text address_host(const struct sockaddr *peer)
{
    const void *host = peer->sa_family == AF_INET6
                           ? (const void *)&((const struct sockaddr_in6 *)peer)->sin6_addr
                           : (const void *)&((const struct sockaddr_in *)peer)->sin_addr;
    struct host_text out = {""};

    inet_ntop(peer->sa_family, host, out.text, sizeof out.text);
    return out;
}

static void describe(struct address *address)
{
    const struct sockaddr_in *v4 = (const void *)&address->socket;
    const struct sockaddr_in6 *v6 = (const void *)&address->socket;
    struct host_text host = address_host((const void *)&address->socket);

    if (address->socket.ss_family == AF_INET6) {
        address->is_loopback = IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
        snprintf(address->url, sizeof address->url, "http://[%s]:%u", host.text,
                 ntohs(v6->sin6_port));
    } else {
        address->is_loopback = ntohl(v4->sin_addr.s_addr) >> 24 == 127;
        snprintf(address->url, sizeof address->url, "http://%s:%u", host.text, ntohs(v4->sin_port));
    }
}

static bool is_port(const char *text)
{
    return text[0] && !text[strspn(text, "0123456789")] && strtoul(text, NULL, 10) <= 65535;
}

bool address_parse(struct address *out, const char *text, struct error *err)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    char host[256] = "127.0.0.1";
    struct addrinfo *found;

    if (colon == text || !is_port(port))
        return fail(err, ERR_USAGE,
                    "cannot listen on \"%s\": write HOST:PORT, such as 127.0.0.1:8080, "
                    "0.0.0.0:8080 or [::1]:8080",
                    text);
    if (colon) {
        int brackets = text[0] == '[' && colon[-1] == ']';

        snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);
    }

    int problem = getaddrinfo(host, port, &hints, &found);
    if (problem)
        return fail(err, ERR_IO, "cannot listen on %s: %s", text, gai_strerror(problem));
    out->length = found->ai_addrlen;
    memcpy(&out->socket, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    describe(out);
    return true;
}

int address_listen(struct address *address, struct error *err)
{
    struct sockaddr *name = (void *)&address->socket;
    int fd = socket(name->sa_family, SOCK_STREAM, 0);

    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, name, address->length) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, name, &address->length) == 0) {
        describe(address);
        return fd;
    }
    error_set(err, ERR_IO, "cannot listen on %s: %s%s", address->url, strerror(errno),
              errno == EADDRINUSE ? "; choose another port with --listen" : "");
    if (fd >= 0)
        close(fd);
    return -1;
}
