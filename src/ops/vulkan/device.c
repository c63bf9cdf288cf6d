#include "ops/vulkan/device.h"

#include "base/buffer.h"

#include <stdio.h>

enum { MAX_DEVICES = 64, MAX_QUEUE_FAMILIES = 32, MAX_MATRIX_SHAPES = 256 };

/* Of the largest kernels. */
enum { SHARED_BYTES = 28 << 10, WORKGROUP_THREADS = 256 };

bool device_check(struct device *d, VkResult result, const char *doing, struct error *err)
{
    if (result == VK_ERROR_DEVICE_LOST)
        d->gpu.is_lost = true;
    return result >= 0 || fail(err, ERR_DEVICE, "%s failed while %s: %s (VkResult %d)", d->gpu.name,
                               doing, vulkan_result_text(result), result);
}

/* Higher is better. lavapipe, which is far slower than the CPU's kernels, gets 0. */
static int rank_of(VkPhysicalDeviceType type)
{
    return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 2 : type != VK_PHYSICAL_DEVICE_TYPE_CPU;
}

static bool choose(struct device *d, int index, struct error *err)
{
    CLEANUP(buffer) struct buffer names = {0};
    VkPhysicalDevice all[MAX_DEVICES];
    VkPhysicalDeviceProperties about;
    uint32_t count = MAX_DEVICES;
    int best = GPU_BEST, best_rank = 0;

    if (d->vk.EnumeratePhysicalDevices(d->vk.instance, &count, all) < 0 || count == 0)
        return fail(err, ERR_DEVICE, "Vulkan's drivers find no GPU that this user may open");
    for (int i = 0; i < (int)count; i++) {
        d->vk.GetPhysicalDeviceProperties(all[i], &about);
        buffer_printf(&names, "%sgpu:%d (%s)%s", i ? ", " : "", i, about.deviceName,
                      rank_of(about.deviceType) ? "" : ", which runs on the CPU");
        if (rank_of(about.deviceType) > best_rank) {
            best = i;
            best_rank = rank_of(about.deviceType);
        }
    }
    index = index == GPU_BEST ? best : index;
    if (index == GPU_BEST)
        return fail(err, ERR_DEVICE, "there is no GPU; Vulkan has only %s",
                    buffer_str(&names).data);
    if (index >= (int)count)
        return fail(err, ERR_DEVICE, "there is no gpu:%d; Vulkan has %s", index,
                    buffer_str(&names).data);
    d->physical = all[index];
    d->gpu.index = index;
    d->gpu.is_best = index == best;
    d->vk.GetPhysicalDeviceProperties(d->physical, &about);
    snprintf(d->gpu.name, sizeof d->gpu.name, "gpu:%d (%s)", index, about.deviceName);
    return true;
}

/* One for compute alone is preferred, since it does not wait for the display's work. */
static bool choose_queue_family(struct device *d)
{
    VkQueueFamilyProperties families[MAX_QUEUE_FAMILIES];
    uint32_t count = MAX_QUEUE_FAMILIES;
    bool found = false;

    d->vk.GetPhysicalDeviceQueueFamilyProperties(d->physical, &count, families);
    for (uint32_t i = 0; i < count; i++) {
        VkQueueFlags flags = families[i].queueFlags;

        if (flags & VK_QUEUE_COMPUTE_BIT && !(found && flags & VK_QUEUE_GRAPHICS_BIT)) {
            d->queue_family = i;
            d->timestamp_bits = families[i].timestampValidBits;
            found = true;
        }
    }
    return found;
}

static void read_limits(struct device *d)
{
    VkPhysicalDeviceSubgroupProperties subgroups = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    VkPhysicalDeviceMaintenance3Properties sizes = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES, &subgroups};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &sizes};

    d->vk.GetPhysicalDeviceProperties2(d->physical, &all);
    d->vk.GetPhysicalDeviceMemoryProperties(d->physical, &d->memory);
    d->limits = all.properties.limits;
    d->largest_allocation = sizes.maxMemoryAllocationSize;
    d->subgroup_size = subgroups.subgroupSize;
    for (uint32_t i = 0; i < d->memory.memoryHeapCount; i++)
        if (d->memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
            d->gpu.memory = max_size(d->gpu.memory, d->memory.memoryHeaps[i].size);
}

/* What the cooperative product needs. */
struct features {
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices;
    VkPhysicalDeviceVulkan12Features v12;
    VkPhysicalDeviceVulkan13Features v13;
};

static void *chain_features(struct features *f)
{
    f->matrices.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR;
    f->matrices.pNext = &f->v12;
    f->v12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
    f->v12.pNext = &f->v13;
    f->v13.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES;
    return &f->matrices;
}

static bool suits_product(const VkCooperativeMatrixPropertiesKHR *m)
{
    return m->AType == VK_COMPONENT_TYPE_FLOAT16_KHR && m->BType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
           m->CType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
           m->ResultType == VK_COMPONENT_TYPE_FLOAT32_KHR && m->scope == VK_SCOPE_SUBGROUP_KHR &&
           32 % m->MSize == 0 && 32 % m->NSize == 0 && 32 % m->KSize == 0 && m->NSize >= 4 &&
           m->KSize >= 8;
}

/* Takes the largest shape that suits the kernel, if there is one. */
static bool choose_matrix_shape(struct device *d)
{
    struct features has = {0};
    VkPhysicalDeviceFeatures2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                     chain_features(&has)};
    VkCooperativeMatrixPropertiesKHR shapes[MAX_MATRIX_SHAPES] = {0};
    uint32_t count = MAX_MATRIX_SHAPES, largest = 0;

    d->vk.GetPhysicalDeviceFeatures2(d->physical, &all);
    for (uint32_t i = 0; i < count; i++)
        shapes[i].sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR;
    if (!has.matrices.cooperativeMatrix || !has.v12.shaderFloat16 || !has.v12.vulkanMemoryModel ||
        !has.v13.computeFullSubgroups || 4 * d->subgroup_size > WORKGROUP_THREADS ||
        d->vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(d->physical, &count, shapes) < 0)
        return false;
    for (const VkCooperativeMatrixPropertiesKHR *m = shapes; m < shapes + count; m++)
        if (suits_product(m) && m->MSize * m->NSize * m->KSize > largest) {
            largest = m->MSize * m->NSize * m->KSize;
            memcpy(d->matrix_shape, (uint32_t[]){m->MSize, m->NSize, m->KSize},
                   sizeof d->matrix_shape);
        }
    return largest > 0;
}

static bool create(struct device *d, bool is_portability_subset, struct error *err)
{
    const char *extensions[3] = {VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME};
    struct features wanted = {
        .matrices = {.cooperativeMatrix = VK_TRUE},
        .v12 = {.shaderFloat16 = VK_TRUE, .vulkanMemoryModel = VK_TRUE},
        .v13 = {.computeFullSubgroups = VK_TRUE},
    };
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = d->queue_family, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue, .enabledExtensionCount = 1,
                               .ppEnabledExtensionNames = extensions};

    if (is_portability_subset)
        extensions[info.enabledExtensionCount++] = "VK_KHR_portability_subset";
    if (d->gpu.has_cooperative_matrices) {
        extensions[info.enabledExtensionCount++] = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
        info.pNext = chain_features(&wanted);
    }

    VkDevice handle;

    if (!device_check(d, d->vk.CreateDevice(d->physical, &info, NULL, &handle), "starting", err))
        return false;
    d->handle = handle;
    d->vk.GetDeviceQueue(handle, d->queue_family, 0, &d->queue);
    return true;
}

static bool lacks(const struct device *d, const char *what, struct error *err)
{
    return fail(err, ERR_DEVICE, "%s cannot be used, since it lacks %s", d->gpu.name, what);
}

bool device_init(struct device *d, int index, bool may_cooperate, struct error *err)
{
    uint32_t count = MAX_EXTENSIONS;
    CLEANUP(mem) VkExtensionProperties *extensions = mem_alloc(count, sizeof *extensions, err);
    VkPhysicalDeviceProperties about;

    pthread_mutex_init(&d->queue_lock, NULL);
    if (!extensions || !vulkan_open(&d->vk, err) || !choose(d, index, err) ||
        !device_check(
            d, d->vk.EnumerateDeviceExtensionProperties(d->physical, NULL, &count, extensions),
            "starting", err))
        return false;
    d->vk.GetPhysicalDeviceProperties(d->physical, &about);
    if (about.apiVersion < VK_API_VERSION_1_1)
        return lacks(d, "Vulkan 1.1", err);
    if (!vulkan_lists_extension(extensions, count, VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME))
        return lacks(d, VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME, err);
    read_limits(d);
    if (!choose_queue_family(d) || d->limits.maxComputeSharedMemorySize < SHARED_BYTES ||
        d->limits.maxComputeWorkGroupSize[0] < WORKGROUP_THREADS ||
        d->limits.maxComputeWorkGroupInvocations < WORKGROUP_THREADS ||
        d->limits.maxPerStageDescriptorStorageBuffers < KERNEL_OPERANDS)
        return lacks(d, "workgroups of 256 threads, with 28 KiB of shared memory and 12 buffers",
                     err);
    d->gpu.has_cooperative_matrices =
        may_cooperate && about.apiVersion >= VK_API_VERSION_1_3 &&
        vulkan_lists_extension(extensions, count, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME) &&
        choose_matrix_shape(d);
    return create(d, vulkan_lists_extension(extensions, count, "VK_KHR_portability_subset"), err);
}

void device_finish(struct device *d)
{
    if (d->handle)
        d->vk.DestroyDevice(d->handle, NULL);
    vulkan_close(&d->vk);
    pthread_mutex_destroy(&d->queue_lock);
}
