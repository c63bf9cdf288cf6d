#include "ops/vulkan/recorder.h"

#include "base/size_text.h"

static bool create_commands(struct recorder *r, struct error *err)
{
    struct device *d = r->device;
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                    .queueFamilyIndex = d->queue_family};
    VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkQueryPoolCreateInfo queries = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = MAX_TIMED + 1};
    VkResult result = d->vk.CreateCommandPool(d->handle, &pool, NULL, &r->pool);
    VkCommandBufferAllocateInfo one = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                       .commandPool = r->pool, .commandBufferCount = 1};

    if (result == VK_SUCCESS)
        result = d->vk.AllocateCommandBuffers(d->handle, &one, &r->sending);
    if (result == VK_SUCCESS)
        result = d->vk.AllocateCommandBuffers(d->handle, &one, &r->commands);
    if (result == VK_SUCCESS)
        result = d->vk.CreateFence(d->handle, &fence, NULL, &r->fence);
    if (result == VK_SUCCESS)
        result = d->vk.CreateQueryPool(d->handle, &queries, NULL, &r->timestamps);
    return device_check(d, result, "preparing a pass", err);
}

bool recorder_open(struct pass *p, struct gpu *gpu, struct error *err)
{
    struct device *d = (struct device *)gpu;
    struct recorder *r = p->recorder = mem_alloc(1, sizeof *r, err);
    size_t inbox = gpu_inbox_size(&p->limits);

    if (!r)
        return false;
    r->device = d;
    return memory_allocate(&r->mats, d, p->mats_size, ON_DEVICE, err) &&
           memory_allocate(&r->scratch, d, GPU_SCRATCH_SIZE, ON_DEVICE, err) &&
           memory_allocate(&r->inbox, d, inbox, ON_DEVICE, err) &&
           memory_allocate(&r->staging, d, inbox, ON_HOST, err) &&
           memory_allocate(&r->results, d, GPU_RESULTS_SIZE, ON_HOST, err) &&
           memory_allocate(&r->finished, d, sizeof(uint32_t), ON_HOST, err) &&
           create_commands(r, err);
}

void recorder_close(struct pass *p)
{
    struct recorder *r = p->recorder;

    if (!r)
        return;

    struct device *d = r->device;
    struct memory *all[] = {&r->mats,    &r->scratch, &r->inbox,
                            &r->staging, &r->results, &r->finished};

    d->vk.DestroyCommandPool(d->handle, r->pool, NULL);
    d->vk.DestroyFence(d->handle, r->fence, NULL);
    d->vk.DestroyQueryPool(d->handle, r->timestamps, NULL);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        memory_free(all[i], d);
    for (struct constants *c = r->constants, *next; c; c = next) {
        next = c->next;
        memory_free(&c->memory, d);
        mem_free(c);
    }
    mem_free(r->linears);
    mem_free(r);
}

void recorder_fail(struct pass *p, const struct error *problem)
{
    if (!p->recorder->has_failed) {
        p->recorder->problem = *problem;
        p->recorder->has_failed = true;
    }
}

bool recorder_check(const struct pass *p, struct error *err)
{
    const struct recorder *r = p->recorder;

    if (r->has_failed) {
        *err = r->problem;
        return false;
    }
    return !r->device->gpu.is_lost || fail(err, ERR_DEVICE, "%s was lost", r->device->gpu.name);
}

static bool succeeded(struct pass *p, VkResult result)
{
    struct error problem;

    if (!device_check(p->recorder->device, result, "running a pass", &problem))
        recorder_fail(p, &problem);
    return result >= 0;
}

bool recorder_fits(struct pass *p, size_t size, size_t room, const char *what)
{
    struct error problem;

    if (size <= room)
        return true;
    error_set(&problem, ERR_DEVICE, "%s has room for %s of %s, and the model needs %s",
              p->recorder->device->gpu.name, size_text(room).text, what, size_text(size).text);
    recorder_fail(p, &problem);
    return false;
}

/* Makes all that follows in these stages wait for all before, and see what it wrote. */
static void add_barrier(const struct recorder *r, VkCommandBuffer commands,
                        VkPipelineStageFlags stages, VkAccessFlags access)
{
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL,
                               VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT, access};

    r->device->vk.CmdPipelineBarrier(
        commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT, stages, 0,
        1, &barrier, 0, NULL, 0, NULL);
}

static void add_transfer_barrier(const struct recorder *r, VkCommandBuffer commands)
{
    add_barrier(r, commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT);
}

static bool begin_buffer(struct pass *p, VkCommandBuffer commands)
{
    VkCommandBufferBeginInfo once = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                     .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};

    return succeeded(p, p->recorder->device->vk.BeginCommandBuffer(commands, &once));
}

static bool is_timed(const struct pass *p)
{
    return p->timing && p->recorder->device->timestamp_bits > 0;
}

static void add_timestamp(const struct recorder *r)
{
    r->device->vk.CmdWriteTimestamp(r->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                    r->timestamps, (uint32_t)r->timed_count);
}

/* Whether commands can be recorded. */
static bool begin(struct pass *p)
{
    struct recorder *r = p->recorder;

    if (!r->has_failed && !r->is_recording && begin_buffer(p, r->commands)) {
        r->is_recording = true;
        if (is_timed(p)) {
            r->device->vk.CmdResetQueryPool(r->commands, r->timestamps, 0, MAX_TIMED + 1);
            add_timestamp(r);
        }
    }
    return !r->has_failed;
}

static bool submit(struct pass *p)
{
    struct recorder *r = p->recorder;
    struct device *d = r->device;
    VkSubmitInfo both = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 2,
                         .pCommandBuffers = (VkCommandBuffer[]){r->sending, r->commands}};
    uint32_t *finished = (uint32_t *)r->finished.mapped;

    if (!begin_buffer(p, r->sending))
        return false;
    add_transfer_barrier(r, r->sending);
    if (r->staged > 0)
        d->vk.CmdCopyBuffer(r->sending, r->staging.buffer, r->inbox.buffer, 1,
                            &(VkBufferCopy){.size = r->staged});
    *finished = false;
    add_transfer_barrier(r, r->commands);
    d->vk.CmdFillBuffer(r->commands, r->finished.buffer, 0, sizeof *finished, true);
    add_barrier(r, r->commands, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    if (!succeeded(p, d->vk.EndCommandBuffer(r->sending)) ||
        !succeeded(p, d->vk.EndCommandBuffer(r->commands)))
        return false;
    pthread_mutex_lock(&d->queue_lock);

    VkResult result = d->vk.QueueSubmit(d->queue, 1, &both, r->fence);

    pthread_mutex_unlock(&d->queue_lock);
    return succeeded(p, result) &&
           succeeded(p, d->vk.WaitForFences(d->handle, 1, &r->fence, VK_TRUE, UINT64_MAX)) &&
           succeeded(p, *finished ? VK_SUCCESS : VK_ERROR_DEVICE_LOST) &&
           succeeded(p, d->vk.ResetFences(d->handle, 1, &r->fence));
}

static void add_times(struct pass *p)
{
    const struct recorder *r = p->recorder;
    const struct device *d = r->device;
    uint64_t ticks[MAX_TIMED + 1], mask = UINT64_MAX >> (64 - d->timestamp_bits);

    if (!succeeded(p, d->vk.GetQueryPoolResults(
                          d->handle, r->timestamps, 0, (uint32_t)r->timed_count + 1, sizeof ticks,
                          ticks, sizeof *ticks, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT)))
        return;
    for (size_t i = 0; i < r->timed_count; i++)
        p->timing->seconds[r->timed[i]] +=
            (double)((ticks[i + 1] - ticks[i]) & mask) * d->limits.timestampPeriod * 1e-9;
}

/* What was staged stays, since an operation may be only partly recorded. */
static void run_commands(struct pass *p)
{
    struct recorder *r = p->recorder;

    if (r->is_recording && !r->has_failed && submit(p)) {
        for (size_t i = 0; i < r->fetch_count; i++) {
            struct mat to = r->fetches[i].to;

            cpu_fetch(p, to, mat_of((float *)r->fetches[i].from, to.rows, to.cols));
        }
        if (r->timed_count > 0)
            add_times(p);
        succeeded(p, r->device->vk.ResetCommandPool(r->device->handle, r->pool, 0));
    }
    r->is_recording = r->only_fetched_since_barrier = false;
    r->results_used = r->fetch_count = r->timed_count = 0;
    r->work = 0;
}

/* The limit is tried on the largest pass, so that a model fails at load and not on a long text. */
void recorder_wait(struct pass *p)
{
    recorder_fits(p, p->limits.tokens * p->widest_stride * sizeof(float),
                  device_largest_operand(p->recorder->device), "one operand");
    run_commands(p);
    p->recorder->staged = 0;
}

static void make_room(struct pass *p)
{
    struct recorder *r = p->recorder;

    if (r->staged > r->inbox.size / 2 || r->results_used > GPU_RESULTS_SIZE / 2 ||
        r->fetch_count == MAX_FETCHES || r->timed_count > MAX_TIMED / 2) {
        run_commands(p);
        r->staged = 0;
    }
}

/* Each operand is bound by itself, from the aligned place before it. */
static void bind(const struct recorder *r, const struct dispatch *dispatch, size_t first_group)
{
    const struct device *d = r->device;
    struct push_constants constants = {.first_group = (uint32_t)first_group};
    VkDescriptorBufferInfo ranges[KERNEL_OPERANDS];
    VkWriteDescriptorSet writes[KERNEL_OPERANDS];

    for (uint32_t i = 0; i < KERNEL_OPERANDS; i++) {
        struct operand o = dispatch->operands[i];
        size_t lead = o.offset % GPU_ALIGNMENT;
        bool is_absent = o.size == 0;

        ranges[i] = is_absent ? (VkDescriptorBufferInfo){r->inbox.buffer, 0, GPU_ALIGNMENT}
                              : (VkDescriptorBufferInfo){o.buffer, o.offset - lead, lead + o.size};
        writes[i] = (VkWriteDescriptorSet){
            VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .dstBinding = i, .descriptorCount = 1,
            .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .pBufferInfo = &ranges[i]};
        constants.places[i].first = is_absent ? UINT32_MAX : (uint32_t)lead / 4;
        constants.places[i].stride = (uint32_t)o.stride;
    }
    memcpy(constants.arguments, dispatch->arguments, sizeof constants.arguments);
    d->vk.CmdBindPipeline(r->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                          d->pipelines[dispatch->kernel]);
    d->vk.CmdPushDescriptorSetKHR(r->commands, VK_PIPELINE_BIND_POINT_COMPUTE, d->layout, 0,
                                  KERNEL_OPERANDS, writes);
    d->vk.CmdPushConstants(r->commands, d->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constants,
                           &constants);
}

static void record_groups(struct pass *p, const struct dispatch *dispatch, size_t first,
                          size_t count)
{
    struct recorder *r = p->recorder;
    bool fetches = dispatch->operands[0].buffer == r->results.buffer;

    /* Nearly all but a fetch reads the last result. */
    if (!fetches || !r->only_fetched_since_barrier || first > 0)
        add_barrier(r, r->commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                    VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
    r->only_fetched_since_barrier = fetches;
    bind(r, dispatch, first);
    r->device->vk.CmdDispatch(r->commands, (uint32_t)count, 1, 1);
    if (is_timed(p) && r->timed_count < MAX_TIMED) {
        r->timed[r->timed_count++] = dispatch->operation;
        add_timestamp(r);
    }
}

/* In parts, if it has more workgroups than the device can count, or more work than it may take. */
void recorder_dispatch(struct pass *p, const struct dispatch *dispatch)
{
    struct recorder *r = p->recorder;
    const struct device *d = r->device;
    size_t groups = dispatch->groups, parts = (size_t)(dispatch->work / d->gpu.most_work) + 1;
    size_t at_once = min_size(divide_up(groups, parts), d->limits.maxComputeWorkGroupCount[0]);

    assert(dispatch->operands[0].buffer != r->inbox.buffer); /* an output on the host */
    for (size_t i = 0; i < KERNEL_OPERANDS; i++)
        recorder_fits(p, dispatch->operands[i].size, device_largest_operand(d), "one operand");
    for (size_t first = 0; first < groups; first += at_once) {
        size_t count = min_size(at_once, groups - first);
        double work = dispatch->work * (double)count / (double)groups;

        if (work > 0 && r->work + work > d->gpu.most_work)
            run_commands(p);
        if (begin(p))
            record_groups(p, dispatch, first, count);
        r->work += work;
    }
    make_room(p);
}

void recorder_copy(struct pass *p, VkBuffer to, size_t offset, struct operand staged)
{
    struct recorder *r = p->recorder;

    if (begin(p)) {
        add_transfer_barrier(r, r->commands);
        r->device->vk.CmdCopyBuffer(r->commands, staged.buffer, to, 1,
                                    &(VkBufferCopy){staged.offset, offset, staged.size});
        r->only_fetched_since_barrier = false;
    }
    make_room(p);
}
