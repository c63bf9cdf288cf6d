/* Vulkan's loader, opened at run time so that umpire starts without it. */
#pragma once

#include "base/error.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

#include "ops/vulkan/cooperative_matrix.h"

/* clang-format off */
#define VULKAN_FUNCTIONS(F)                                                                        \
    F(AllocateCommandBuffers) F(AllocateMemory) F(BeginCommandBuffer) F(BindBufferMemory)          \
    F(CmdBindPipeline) F(CmdCopyBuffer) F(CmdDispatch) F(CmdFillBuffer) F(CmdPipelineBarrier)      \
    F(CmdPushConstants) F(CmdPushDescriptorSetKHR) F(CmdResetQueryPool) F(CmdWriteTimestamp)       \
    F(CreateBuffer) F(CreateCommandPool) F(CreateComputePipelines) F(CreateDescriptorSetLayout)    \
    F(CreateDevice) F(CreateFence) F(CreatePipelineLayout) F(CreateQueryPool)                      \
    F(CreateShaderModule) F(DestroyBuffer) F(DestroyCommandPool) F(DestroyDescriptorSetLayout)     \
    F(DestroyDevice) F(DestroyFence) F(DestroyInstance) F(DestroyPipeline)                         \
    F(DestroyPipelineLayout) F(DestroyQueryPool) F(DestroyShaderModule) F(EndCommandBuffer)        \
    F(EnumerateDeviceExtensionProperties) F(EnumeratePhysicalDevices) F(FreeMemory)                \
    F(GetBufferMemoryRequirements) F(GetDeviceQueue)                                               \
    F(GetPhysicalDeviceCooperativeMatrixPropertiesKHR) F(GetPhysicalDeviceFeatures2)               \
    F(GetPhysicalDeviceMemoryProperties) F(GetPhysicalDeviceProperties)                            \
    F(GetPhysicalDeviceProperties2) F(GetPhysicalDeviceQueueFamilyProperties)                      \
    F(GetQueryPoolResults) F(MapMemory) F(QueueSubmit) F(ResetCommandPool) F(ResetFences)          \
    F(WaitForFences)
/* clang-format on */

struct vulkan {
    VkInstance instance;
#define DECLARE(name) PFN_vk##name name;
    VULKAN_FUNCTIONS(DECLARE)
#undef DECLARE
};

bool vulkan_open(struct vulkan *vk, struct error *err);
void vulkan_close(struct vulkan *vk);

/* Such as "the device was lost". */
const char *vulkan_result_text(VkResult result);

/* More than any system lists. */
enum { MAX_EXTENSIONS = 1024 };

bool vulkan_lists_extension(const VkExtensionProperties *list, uint32_t count, const char *name);
