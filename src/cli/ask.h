/* The parts of `umpire ask`. */
#pragma once

#include "api/jev.h"
#include "cli/command.h"

#include <stdio.h>

/* The request that a command line describes, whether as a file or as a text and questions. */
bool ask_read_request(struct parsed *out, const struct arguments *arguments, struct error *err);

/* A --fail-if rule, such as "risk>=0.7" or "desk=legal". */
struct ask_rule {
    const char *text;
    size_t question;
    enum { RULE_ON_VALUE, RULE_ON_PROBABILITY, RULE_ON_WINNER } subject;
    size_t option;
    bool below, equal, above; /* how the subject may compare with the operand */
    double number;
};

bool ask_rule_parse(struct ask_rule *out, const char *text, const struct request *request,
                    struct error *err);
bool ask_rule_holds(const struct ask_rule *rule, const struct reply *reply);

/* The reply as bars, for people. */
void ask_print_bars(FILE *stream, const struct reply *reply, double seconds);
