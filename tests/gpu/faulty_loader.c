/* Stands in for Vulkan's loader, passes calls on to $REAL_LOADER, and has the fault in $GPU_FAULT:
 *
 *     small-limits      few workgroups and small buffers; it aborts if they are exceeded
 *     small-memory      the device has 110 MB
 *     no-memory         the device refuses allocations while the file $GPU_FAULT_FILE exists
 *     lost              the device is lost while that file exists
 *     lost-silently     likewise, but it says that the commands ran
 *     watchdog          it is lost if one submission has over 100 workgroups of attention
 *     dirty-memory      new memory is full of NaNs
 *     wrong-attention   that kernel does nothing
 *     wrong-matrices    nor does the cooperative product
 *     no-barriers       commands do not wait for each other
 *
 * With any of them or none, the device is said to be a discrete GPU. */
#include "ops/vulkan/device.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FEW_GROUPS = 25, SMALL_RANGE = 1 << 19, WATCHED_GROUPS = 100 };

static PFN_vkGetInstanceProcAddr find;
static VkInstance instance;
static VkPipeline pipelines[KERNEL_COUNT], bound; /* of the first device */
static size_t attention_groups;

#define REAL(name) ((PFN_##name)find(instance, #name))

static bool has_fault(const char *name)
{
    const char *fault = getenv("GPU_FAULT"), *file = getenv("GPU_FAULT_FILE");

    return fault && strcmp(fault, name) == 0 && (!file || access(file, F_OK) == 0);
}

static void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties *out)
{
    REAL(vkGetPhysicalDeviceProperties)(device, out);
    out->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static void get_limits(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *out)
{
    REAL(vkGetPhysicalDeviceProperties2)(device, out);
    if (has_fault("small-limits")) {
        out->properties.limits.maxComputeWorkGroupCount[0] = FEW_GROUPS;
        out->properties.limits.maxStorageBufferRange = SMALL_RANGE;
    }
}

static void get_memory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties *out)
{
    REAL(vkGetPhysicalDeviceMemoryProperties)(device, out);
    if (has_fault("small-memory"))
        out->memoryHeaps[0].size = 110000000;
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                         const VkAllocationCallbacks *callbacks, VkDeviceMemory *out)
{
    VkResult result = has_fault("no-memory") ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                                             : REAL(vkAllocateMemory)(device, info, callbacks, out);
    void *bytes;

    if (result == VK_SUCCESS && has_fault("dirty-memory")) {
        if (REAL(vkMapMemory)(device, *out, 0, VK_WHOLE_SIZE, 0, &bytes) != VK_SUCCESS)
            abort();
        memset(bytes, 0xff, info->allocationSize);
        REAL(vkUnmapMemory)(device, *out);
    }
    return result;
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *info, VkFence fence)
{
    if (has_fault("no-memory"))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (has_fault("lost") || (has_fault("watchdog") && attention_groups > WATCHED_GROUPS))
        return VK_ERROR_DEVICE_LOST;
    attention_groups = 0;
    return REAL(vkQueueSubmit)(queue, has_fault("lost-silently") ? 0 : count, info, fence);
}

static VkResult create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                 const VkComputePipelineCreateInfo *info,
                                 const VkAllocationCallbacks *callbacks, VkPipeline *out)
{
    static int made;
    VkResult result = REAL(vkCreateComputePipelines)(device, cache, count, info, callbacks, out);

    if (made < KERNEL_COUNT)
        pipelines[made++] = *out;
    return result;
}

static void bind_pipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline)
{
    bound = pipeline;
    REAL(vkCmdBindPipeline)(commands, point, pipeline);
}

static void push_descriptors(VkCommandBuffer commands, VkPipelineBindPoint point,
                             VkPipelineLayout layout, uint32_t set, uint32_t count,
                             const VkWriteDescriptorSet *writes)
{
    for (uint32_t i = 0; i < count; i++)
        if (writes[i].pBufferInfo->range > SMALL_RANGE && has_fault("small-limits"))
            abort();
    REAL(vkCmdPushDescriptorSetKHR)(commands, point, layout, set, count, writes);
}

static void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z)
{
    if (x > FEW_GROUPS && has_fault("small-limits"))
        abort();
    attention_groups += bound == pipelines[KERNEL_ATTENTION] ? x : 0;
    if (!(bound == pipelines[KERNEL_ATTENTION] && has_fault("wrong-attention")) &&
        !(bound == pipelines[KERNEL_COOPERATIVE_PRODUCT] && has_fault("wrong-matrices")))
        REAL(vkCmdDispatch)(commands, x, y, z);
}

static void do_nothing(void)
{
}

static const struct {
    const char *name;
    PFN_vkVoidFunction function;
} replaced[] = {
    {"vkGetPhysicalDeviceProperties", (PFN_vkVoidFunction)get_properties},
    {"vkGetPhysicalDeviceProperties2", (PFN_vkVoidFunction)get_limits},
    {"vkGetPhysicalDeviceMemoryProperties", (PFN_vkVoidFunction)get_memory},
    {"vkAllocateMemory", (PFN_vkVoidFunction)allocate},
    {"vkQueueSubmit", (PFN_vkVoidFunction)submit},
    {"vkCreateComputePipelines", (PFN_vkVoidFunction)create_pipelines},
    {"vkCmdBindPipeline", (PFN_vkVoidFunction)bind_pipeline},
    {"vkCmdPushDescriptorSetKHR", (PFN_vkVoidFunction)push_descriptors},
    {"vkCmdDispatch", (PFN_vkVoidFunction)dispatch},
};

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance of, const char *name);

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance of, const char *name)
{
    if (!find)
        find = (PFN_vkGetInstanceProcAddr)dlsym(dlopen(getenv("REAL_LOADER"), RTLD_NOW),
                                                "vkGetInstanceProcAddr");
    instance = of ? of : instance;
    if (strcmp(name, "vkCmdPipelineBarrier") == 0 && has_fault("no-barriers"))
        return do_nothing;
    for (size_t i = 0; i < sizeof replaced / sizeof *replaced; i++)
        if (strcmp(replaced[i].name, name) == 0)
            return replaced[i].function;
    return find(of, name);
}
