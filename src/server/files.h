/* The files that are compiled in: the pages, the JSON Schemas and the OpenAPI document. */
#pragma once

#include "server/exchange.h"

bool files_have(const char *path);
void files_answer(struct http_exchange *x);
