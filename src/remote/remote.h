/* Another server as a model. A call waits on its caller's thread, never on the engine, and may
 * come from many threads at once. */
#pragma once

#include "base/arena.h"
#include "base/mem.h"
#include "family/wording.h"
#include "remote/call.h"

/* From a model's entry in the config file, which has a "url". Checks that the server answers. */
struct remote *remote_create(const char *name, const json_t *settings, struct error *err);
void remote_destroy(struct remote *remote);
DEFINE_CLEANUP(remote)

/* A digest of the protocol, the remote's model and the settings that move probabilities. */
const char *remote_identity(const struct remote *remote);

/* The wordings that it can be asked in, with their names and the default. A systemone server words
 * its own prompts, and has only "1". */
const struct wordings *remote_wordings(const struct remote *remote);

/* The most options in one question; more go in rounds. */
size_t remote_max_options(const struct remote *remote);

/* Fills in an answer for each question, in the arena. It fails with ERR_REQUEST, ERR_TOO_LONG or
 * ERR_REFUSED if the server refuses the request; with ERR_BUSY if it stays busy through the
 * retries; with the call's own ERR_DEADLINE or ERR_CANCELLED; or else with ERR_REMOTE. */
bool remote_ask(struct remote *remote, const struct content *state,
                const struct question *questions, size_t count, struct remote_call *call,
                struct remote_answer *answers, struct arena *arena, struct error *err);
