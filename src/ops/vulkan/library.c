#include "ops/vulkan/library.h"

#include "base/mem.h"

#include <dlfcn.h>

#ifdef __APPLE__
#define LOADER "libvulkan.1.dylib"
#else
#define LOADER "libvulkan.so.1"
#endif

const char *vulkan_result_text(VkResult result)
{
    switch (result) {
    case VK_ERROR_DEVICE_LOST:
        return "the device was lost";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
        return "the device is out of memory";
    case VK_ERROR_OUT_OF_HOST_MEMORY:
        return "the host is out of memory";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
        return "no driver is installed";
    default:
        return "the driver failed";
    }
}

bool vulkan_lists_extension(const VkExtensionProperties *list, uint32_t count, const char *name)
{
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(list[i].extensionName, name) == 0)
            return true;
    return false;
}

static bool create_instance(VkInstance *out, PFN_vkGetInstanceProcAddr find, struct error *err)
{
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
    PFN_vkEnumerateInstanceExtensionProperties list =
        (PFN_vkEnumerateInstanceExtensionProperties)find(NULL,
                                                         "vkEnumerateInstanceExtensionProperties");
    uint32_t count = MAX_EXTENSIONS;
    CLEANUP(mem) VkExtensionProperties *extensions = mem_alloc(count, sizeof *extensions, err);

    if (!extensions)
        return false;

    /* Without this, the loader hides MoltenVK. */
    const char *portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    bool is_portable = list(NULL, &count, extensions) >= 0 &&
                       vulkan_lists_extension(extensions, count, portability);
    VkInstanceCreateInfo info = {
        VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .flags = is_portable ? VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR : 0,
        .pApplicationInfo =
            &(VkApplicationInfo){VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "umpire",
                                 .apiVersion = VK_API_VERSION_1_3},
        .enabledExtensionCount = is_portable,
        .ppEnabledExtensionNames = &portability,
    };
    VkResult result = create(&info, NULL, out);

    return result == VK_SUCCESS ||
           fail(err, ERR_DEVICE, "a GPU needs Vulkan, which did not start: %s (VkResult %d)",
                vulkan_result_text(result), result);
}

bool vulkan_open(struct vulkan *vk, struct error *err)
{
    void *loader = dlopen(LOADER, RTLD_NOW | RTLD_LOCAL); /* never closed: drivers leave threads */
    PFN_vkGetInstanceProcAddr find =
        loader ? (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr") : NULL;
    VkInstance instance;

    if (!find)
        return fail(err, ERR_DEVICE, "a GPU needs Vulkan's loader and a driver: %s", dlerror());
    if (!create_instance(&instance, find, err))
        return false;
    vk->instance = instance;
#define FIND(name) vk->name = (PFN_vk##name)find(instance, "vk" #name);
    VULKAN_FUNCTIONS(FIND)
#undef FIND
    return true;
}

void vulkan_close(struct vulkan *vk)
{
    if (vk->instance)
        vk->DestroyInstance(vk->instance, NULL);
}
