/* In place of this folder, in a build without Vulkan. */
#include "ops/gpu.h"

struct gpu *gpu_open(int index, struct error *err)
{
    (void)index;
    return fail(err, ERR_DEVICE,
                "this umpire was built without Vulkan, so it cannot use a GPU; install Vulkan's "
                "headers and glslang, and build it again");
}
