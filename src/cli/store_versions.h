/* `umpire store versions` and `umpire store rollback`. */
#pragma once

#include "cli/command.h"
#include "store/db.h"

bool store_versions_list(struct db *db, const struct arguments *arguments, struct error *err);
bool store_versions_roll_back(struct db *db, const struct arguments *arguments, struct error *err);
