/* A buffer with memory of its own. */
#pragma once

#include "ops/vulkan/device.h"

enum memory_place { ON_DEVICE, ON_HOST };

struct memory {
    VkBuffer buffer;
    VkDeviceMemory allocation;
    size_t size;
    char *mapped;   /* if it is on the host */
    size_t counted; /* in the device's `allocated` */
};

/* Free it either way; a zeroed one may be freed too. */
bool memory_allocate(struct memory *m, struct device *d, size_t size, enum memory_place place,
                     struct error *err);
void memory_free(struct memory *m, struct device *d);

/* Fails unless so many more bytes would fit on the device. Some drivers would instead put them in
 * the host's memory, and be very slow. */
bool memory_check_room(const struct device *d, size_t size, struct error *err);
