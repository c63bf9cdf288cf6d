#include "fuzz.h"

#include "weights/safetensors.h"

void fuzz(struct str input)
{
    CLEANUP(arena) struct arena arena = {0};
    struct tensor_list tensors;
    struct error err = {0};

    if (safetensors_parse(input, "input", &tensors, &arena, &err))
        expect_inside(tensors, input);
    else
        expect_explained(&err);
}
