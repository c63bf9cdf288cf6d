#include "learn/fitted_rows.h"

#include "base/file.h"
#include "base/log.h"

#include <stdlib.h>

enum { MAX_LIST_BYTES = 1 << 30 };

/* As they lie in memory, which is little-endian on every CPU that umpire runs on. */
static struct str bytes_of(const struct fitted_rows *rows)
{
    return (struct str){(const char *)rows->marks, rows->count * sizeof *rows->marks};
}

static bool compute_digest(struct fitted_rows *rows, struct error *err)
{
    struct sha256 hash = sha256_begin();

    sha256_add(&hash, rows->marks, bytes_of(rows).length);
    return sha256_end(&hash, &rows->digest, err);
}

bool fitted_rows_list(struct fitted_rows *out, const struct dataset *dataset, const bool *refused,
                      struct arena *arena, struct error *err)
{
    uint64_t *marks = arena_alloc(arena, dataset->example_count, sizeof *marks, err);
    size_t count = 0;

    if (!marks)
        return false;
    for (size_t e = 0; e < dataset->example_count; e++)
        if (!refused[e])
            marks[count++] = dataset->examples[e].mark;
    qsort(marks, count, sizeof *marks, calibration_compare_marks);
    *out = (struct fitted_rows){.marks = marks};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || marks[i] != marks[i - 1])
            marks[out->count++] = marks[i];
    return compute_digest(out, err);
}

static char *lists_folder(const struct roster_options *options, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    const char *cache = hub_prepared_dir(&options->hub, &arena, err);

    return cache ? mem_printf(err, "%s/fitted-rows", cache) : NULL;
}

/* The cache is optional, so only a lack of memory is a failure. */
static bool is_tolerable(const struct error *problem, struct error *err)
{
    if (problem->kind == ERR_MEMORY)
        *err = *problem;
    return problem->kind != ERR_MEMORY;
}

bool fitted_rows_save(const struct fitted_rows *rows, const struct roster_options *options,
                      struct error *err)
{
    if (options->no_cache)
        return true;

    struct error problem = {0};
    CLEANUP(mem) char *folder = lists_folder(options, &problem);
    CLEANUP(mem)
    char *path = folder ? mem_printf(&problem, "%s/%s", folder, rows->digest.hex) : NULL;

    if (path && folder_create(folder, &problem) &&
        file_write_private(path, bytes_of(rows), "-", &problem))
        return true;
    log_warning("eval will know these rows only if it is given exactly the same: %s",
                problem.message);
    return is_tolerable(&problem, err);
}

static bool load(struct fitted_rows *out, const char *digest, const struct roster_options *options,
                 struct arena *arena, struct error *err)
{
    CLEANUP(mem) char *folder = lists_folder(options, err);
    CLEANUP(mem) char *path = folder ? mem_printf(err, "%s/%s", folder, digest) : NULL;
    CLEANUP(buffer) struct buffer bytes = {0};

    if (!path || !file_read(path, MAX_LIST_BYTES, &bytes, err))
        return false;
    out->count = bytes.length / sizeof *out->marks;
    out->marks = arena_copy(arena, buffer_str(&bytes).data, out->count, sizeof *out->marks, err);
    return out->marks && compute_digest(out, err) && strcmp(out->digest.hex, digest) == 0;
}

bool fitted_rows_find(struct fitted_rows *out, const struct calibration *calibration,
                      const struct fitted_rows *asked, const struct roster_options *options,
                      struct arena *arena, struct error *err)
{
    const char *digest = calibration_rows_digest(calibration);
    struct error problem = {0};

    if (digest && strcmp(digest, asked->digest.hex) == 0)
        *out = *asked;
    else if (!digest || !load(out, digest, options, arena, &problem))
        out->marks = calibration_marks(calibration, &out->count);
    return is_tolerable(&problem, err);
}

bool fitted_rows_contain(const struct fitted_rows *rows, uint64_t mark)
{
    return bsearch(&mark, rows->marks, rows->count, sizeof mark, calibration_compare_marks);
}
