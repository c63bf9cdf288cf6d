#include "weights/direct_read.h"

#include "base/host.h"
#include "base/mem.h"

#include <errno.h>
#include <unistd.h>

struct direct_file {
    const struct mapping *mapping;
    int fd; /* -1 if its file system has no such reads */
};

bool direct_files_add(struct direct_files *files, const struct mapping *file, struct error *err)
{
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].mapping == file)
            return true;
    if (!mem_reserve(&files->items, &files->capacity, files->count + 1, sizeof *files->items, err))
        return false;
    files->items[files->count++] = (struct direct_file){file, host_reopen_uncached(file->fd)};
    return true;
}

void direct_files_cleanup(struct direct_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].fd >= 0)
            close(files->items[i].fd);
    mem_free(files->items);
}

int direct_read(const struct direct_files *files, struct file_range range, void *out)
{
    const struct direct_file *file = files->items;
    size_t lead = direct_read_lead(range), room = direct_read_room(range);

    while (file->mapping != range.file)
        file++;
    for (size_t done = 0; done < lead + range.size;) {
        ssize_t got = pread(file->fd >= 0 ? file->fd : range.file->fd, (char *)out + done,
                            room - done, (off_t)(range.offset - lead + done));

        if (got == 0)
            return ENODATA;
        if (got < 0 && errno != EINTR)
            return errno;
        done += got > 0 ? (size_t)got : 0;
    }
    return 0;
}
