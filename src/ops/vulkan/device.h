/* A Vulkan device, which all passes on it share. */
#pragma once

#include "ops/gpu.h"
#include "ops/vulkan/library.h"

#include <pthread.h>

enum kernel {
    KERNEL_PRODUCT,
    KERNEL_NORMALIZE,
    KERNEL_ELEMENTWISE,
    KERNEL_ROTATE,
    KERNEL_ATTENTION,
    KERNEL_DISENTANGLED_ATTENTION,
    KERNEL_DELTA_RULE,
    KERNEL_NARROW, /* this and the next only with cooperative matrices */
    KERNEL_COOPERATIVE_PRODUCT,
    KERNEL_COUNT,
};

/* Every kernel has the same layout; see shaders/common.glsl. */
enum { KERNEL_OPERANDS = 12, KERNEL_ARGUMENTS = 7 };

struct push_constants {
    struct {
        uint32_t first, stride;
    } places[KERNEL_OPERANDS];
    uint32_t first_group;
    uint32_t arguments[KERNEL_ARGUMENTS];
};
_Static_assert(sizeof(struct push_constants) <= 128, "more than every device has");

struct device {
    struct gpu gpu; /* first, so that one pointer is both */
    struct vulkan vk;
    VkPhysicalDevice physical;
    VkDevice handle;

    VkPhysicalDeviceLimits limits;
    VkPhysicalDeviceMemoryProperties memory;
    uint64_t largest_allocation;
    atomic_size_t allocated; /* of gpu.memory */
    uint32_t subgroup_size;
    uint32_t matrix_shape[3]; /* M, N and K of a cooperative product */

    uint32_t queue_family, timestamp_bits;
    VkQueue queue;
    pthread_mutex_t queue_lock; /* a model can load during another's pass */

    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipelines[KERNEL_COUNT];
};

/* Starts Vulkan, chooses the device as gpu_open() says and makes its queue. Clean up either way. */
bool device_init(struct device *d, int index, bool may_cooperate, struct error *err);
void device_finish(struct device *d);

/* Whether a call succeeded. `doing` is such as "running a pass". */
bool device_check(struct device *d, VkResult result, const char *doing, struct error *err);

/* The most bytes of an operand, whose start need not be aligned. */
static inline size_t device_largest_operand(const struct device *d)
{
    return d->limits.maxStorageBufferRange - GPU_ALIGNMENT;
}
