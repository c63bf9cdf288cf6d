/* Opens a device, and has its driver compile the kernels. */
#include "base/embedded.h"
#include "ops/vulkan/operations.h"

extern const struct embedded embedded_shaders[];

static const char *const shader_names[KERNEL_COUNT] = {
    [KERNEL_PRODUCT] = "product.spv",
    [KERNEL_NORMALIZE] = "normalize.spv",
    [KERNEL_ELEMENTWISE] = "elementwise.spv",
    [KERNEL_ROTATE] = "rotate.spv",
    [KERNEL_ATTENTION] = "attention.spv",
    [KERNEL_DISENTANGLED_ATTENTION] = "attention.spv",
    [KERNEL_DELTA_RULE] = "delta_rule.spv",
    [KERNEL_NARROW] = "narrow.spv",
    [KERNEL_COOPERATIVE_PRODUCT] = "product_cooperative.spv", /* only from glslang 13 on */
};

/* Drivers take commands that run for two seconds as hung, and an integrated GPU may do no more
 * than this in one. */
#define MOST_WORK 1e11

static const char compiling[] = "compiling its kernels";

static bool create_layout(struct device *d, struct error *err)
{
    VkDescriptorSetLayoutBinding bindings[KERNEL_OPERANDS];
    VkDescriptorSetLayoutCreateInfo set = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR,
        .bindingCount = KERNEL_OPERANDS, .pBindings = bindings};
    VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(struct push_constants)};
    VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = 1, .pSetLayouts = &d->set_layout,
                                         .pushConstantRangeCount = 1,
                                         .pPushConstantRanges = &constants};

    for (uint32_t i = 0; i < KERNEL_OPERANDS; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT};
    return device_check(d, d->vk.CreateDescriptorSetLayout(d->handle, &set, NULL, &d->set_layout),
                        compiling, err) &&
           device_check(d, d->vk.CreatePipelineLayout(d->handle, &layout, NULL, &d->layout),
                        compiling, err);
}

static bool create_module(VkShaderModule *out, struct device *d, enum kernel kernel,
                          struct error *err)
{
    struct str bytes = embedded_find(embedded_shaders, shader_names[kernel])->content;
    CLEANUP(mem) uint32_t *aligned = mem_alloc(bytes.length, 1, err);
    VkShaderModuleCreateInfo info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = bytes.length, .pCode = aligned};

    if (!aligned)
        return false;
    memcpy(aligned, bytes.data, bytes.length);
    return device_check(d, d->vk.CreateShaderModule(d->handle, &info, NULL, out), compiling, err);
}

static bool create_pipeline(struct device *d, enum kernel kernel, struct error *err)
{
    static const VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 4, 4}, {2, 8, 4}, {3, 12, 4}};
    uint32_t constants[] = {kernel == KERNEL_DISENTANGLED_ATTENTION, d->matrix_shape[0],
                            d->matrix_shape[1], d->matrix_shape[2]};
    VkSpecializationInfo specialization = {COUNT_OF(entries), entries, sizeof constants, constants};
    VkComputePipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main",
                  .pSpecializationInfo = &specialization},
        .layout = d->layout,
    };

    if (kernel == KERNEL_COOPERATIVE_PRODUCT) {
        constants[0] = 4 * d->subgroup_size;
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
    if (!create_module(&info.stage.module, d, kernel, err))
        return false;

    VkResult result = d->vk.CreateComputePipelines(d->handle, VK_NULL_HANDLE, 1, &info, NULL,
                                                   &d->pipelines[kernel]);

    d->vk.DestroyShaderModule(d->handle, info.stage.module, NULL);
    return device_check(d, result, compiling, err);
}

static void close_device(struct gpu *gpu)
{
    struct device *d = (struct device *)gpu;

    if (d->handle) {
        for (size_t i = 0; i < KERNEL_COUNT; i++)
            d->vk.DestroyPipeline(d->handle, d->pipelines[i], NULL);
        d->vk.DestroyPipelineLayout(d->handle, d->layout, NULL);
        d->vk.DestroyDescriptorSetLayout(d->handle, d->set_layout, NULL);
    }
    device_finish(d);
    mem_free(d);
}

struct gpu *gpu_open(int index, struct error *err)
{
    struct device *d = mem_alloc(1, sizeof *d, err);
    bool may_cooperate = embedded_find(embedded_shaders, shader_names[KERNEL_COOPERATIVE_PRODUCT]);

    if (!d)
        return NULL;
    d->gpu.backend = &vulkan_backend;
    d->gpu.close = close_device;
    d->gpu.most_work = MOST_WORK;

    bool ok = device_init(d, index, may_cooperate, err) && create_layout(d, err);
    int count = d->gpu.has_cooperative_matrices ? KERNEL_COUNT : KERNEL_NARROW;

    for (int kernel = 0; ok && kernel < count; kernel++)
        ok = create_pipeline(d, (enum kernel)kernel, err);
    if (ok)
        return &d->gpu;
    close_device(&d->gpu);
    return NULL;
}
