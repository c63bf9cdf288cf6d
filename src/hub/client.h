/* Requests to the hub about one repository. */
#pragma once

#include "base/mem.h"
#include "hub/listing.h"
#include "hub/source.h"

#include <curl/curl.h>

/* A brief client waits a few seconds at most, and does not wait to try again. */
enum client_patience { CLIENT_PATIENT, CLIENT_BRIEF };

struct client *client_create(const struct hub_source *source, enum client_patience patience,
                             struct error *err);
void client_destroy(struct client *client);
DEFINE_CLEANUP(client)

/* The commit that a branch or tag points to. */
const char *client_commit(struct client *client, const char *revision, struct arena *arena,
                          struct error *err);

/* Leaves out files whose paths are not safe to create. */
bool client_list(struct client *client, const char *commit, struct listing *out,
                 struct arena *arena, struct error *err);

const char *client_file_url(const struct client *client, const char *commit, const char *path,
                            struct arena *arena, struct error *err);

/* A GET that is ready but for where its body goes. Free it with curl_easy_cleanup(). */
CURL *client_request(const struct client *client, const char *url, struct error *err);

enum client_outcome { CLIENT_DONE, CLIENT_BROKEN /* worth another try */, CLIENT_FAILED };

/* Judges a request that has ended. Unless it is done, `err` says what to do next. */
enum client_outcome client_outcome(struct client *client, CURL *request, CURLcode code,
                                   struct error *err);

/* Waits before the next try, after that many failures in a row, for as long as the hub asked. False
 * if it is time to give up. A token that was refused is left out from then on. */
bool client_back_off(struct client *client, int failures, struct error *err);
