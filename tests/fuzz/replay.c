/* Runs a target on the files named, in a build that has no libFuzzer. */
#include "fuzz.h"

#include "base/file.h"

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        CLEANUP(buffer) struct buffer file = {0};
        CLEANUP(mem) uint8_t *exact = NULL; /* so that a sanitizer sees a read past the end */
        struct error err;

        if (file_read(argv[i], 1 << 24, &file, &err))
            exact = mem_alloc(file.length, 1, &err);
        fprintf(stderr, "Running: %s\n", exact ? argv[i] : err.message);
        if (!exact)
            return 1;
        LLVMFuzzerTestOneInput(memcpy(exact, buffer_str(&file).data, file.length), file.length);
    }
    return 0;
}
