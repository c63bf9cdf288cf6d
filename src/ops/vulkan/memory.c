#include "ops/vulkan/memory.h"

#include "base/size_text.h"

static const char allocating[] = "allocating memory";

bool memory_check_room(const struct device *d, size_t size, struct error *err)
{
    size_t allocated = d->allocated;

    return allocated + size <= d->gpu.memory ||
           fail(err, ERR_DEVICE,
                "%s has too little memory: %s more is needed, and umpire holds %s of its %s",
                d->gpu.name, size_text(size).text, size_text(allocated).text,
                size_text(d->gpu.memory).text);
}

/* Drivers list the better types first. -1 if none has the flags. */
static int find_type(const struct device *d, uint32_t allowed, VkMemoryPropertyFlags flags)
{
    for (int i = 0; i < (int)d->memory.memoryTypeCount; i++)
        if (allowed >> i & 1 && (d->memory.memoryTypes[i].propertyFlags & flags) == flags)
            return i;
    return -1;
}

/* Vulkan promises a buffer a type for each place. */
static uint32_t choose_type(const struct device *d, uint32_t allowed, enum memory_place place)
{
    VkMemoryPropertyFlags flags = place == ON_DEVICE ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
                                                     : VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                                           VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    int cached =
        place == ON_HOST ? find_type(d, allowed, flags | VK_MEMORY_PROPERTY_HOST_CACHED_BIT) : -1;

    return (uint32_t)(cached >= 0 ? cached : find_type(d, allowed, flags));
}

bool memory_allocate(struct memory *m, struct device *d, size_t size, enum memory_place place,
                     struct error *err)
{
    const struct vulkan *vk = &d->vk;
    VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size,
                                 .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                          VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                          VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkMemoryRequirements needs;

    if (place == ON_DEVICE && !memory_check_room(d, size, err))
        return false;
    if (size > d->largest_allocation)
        return fail(err, ERR_DEVICE, "%s allocates at most %s at once, and the model needs %s",
                    d->gpu.name, size_text(d->largest_allocation).text, size_text(size).text);
    if (!device_check(d, vk->CreateBuffer(d->handle, &buffer, NULL, &m->buffer), allocating, err))
        return false;
    vk->GetBufferMemoryRequirements(d->handle, m->buffer, &needs);

    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                 choose_type(d, needs.memoryTypeBits, place)};
    VkDeviceMemory allocation;

    if (!device_check(d, vk->AllocateMemory(d->handle, &info, NULL, &allocation), allocating, err))
        return false;
    m->allocation = allocation;
    m->size = size;
    m->counted = place == ON_DEVICE ? size : 0;
    d->allocated += m->counted;

    VkResult result = vk->BindBufferMemory(d->handle, m->buffer, allocation, 0);

    if (result == VK_SUCCESS && place == ON_HOST)
        result = vk->MapMemory(d->handle, allocation, 0, VK_WHOLE_SIZE, 0, (void **)&m->mapped);
    return device_check(d, result, allocating, err);
}

void memory_free(struct memory *m, struct device *d)
{
    d->vk.DestroyBuffer(d->handle, m->buffer, NULL);
    d->vk.FreeMemory(d->handle, m->allocation, NULL);
    d->allocated -= m->counted;
}
