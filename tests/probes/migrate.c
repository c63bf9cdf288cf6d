/* usage: migrate STORE SCRIPT...
 * Brings a store up to date as a later umpire would, whose schema has these scripts. */
#include "store/schema.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    struct error err = {0};
    CLEANUP(db) struct db *db = argc > 2 ? db_create(argv[1], true, &err) : NULL;

    if (db && store_migrate(db, (const char *const *)argv + 2, (size_t)argc - 2, &err))
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
