#include "ops/vulkan/recorder.h"

#include "base/size_text.h"

/* A driver takes commands that run for seconds as hung. A weak GPU does this much in about one. */
#define MOST_WORK 5e11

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
           create_commands(r, err);
}

void recorder_close(struct pass *p)
{
    struct recorder *r = p->recorder;

    if (!r)
        return;

    struct device *d = r->device;
    struct memory *all[] = {&r->mats, &r->scratch, &r->inbox, &r->staging, &r->results};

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

static bool fits(struct pass *p, size_t size, size_t room, const char *what)
{
    struct error problem;

    if (size <= room)
        return true;
    error_set(&problem, ERR_DEVICE, "%s has room for %s of %s, and the model needs %s",
              p->recorder->device->gpu.name, size_text(room).text, what, size_text(size).text);
    recorder_fail(p, &problem);
    return false;
}

void *recorder_stage(struct pass *p, struct operand *out, size_t rows, size_t words)
{
    struct recorder *r = p->recorder;
    size_t size = rows * words * 4;

    *out = (struct operand){r->inbox.buffer, r->staged, size, words};
    if (r->has_failed || !fits(p, size, r->inbox.size - r->staged, "one operation's inputs"))
        return NULL;
    r->staged = min_size(r->inbox.size, round_up(r->staged + size, GPU_ALIGNMENT));
    return r->staging.mapped + out->offset;
}

struct operand recorder_scratch(struct pass *p, size_t rows, size_t words)
{
    fits(p, rows * words * 4, GPU_SCRATCH_SIZE, "scratch");
    return (struct operand){p->recorder->scratch.buffer, 0, rows * words * 4, words};
}

static bool lies_within(const float *data, const void *start, size_t size)
{
    return (uintptr_t)data - (uintptr_t)start < size;
}

bool recorder_holds(const struct pass *p, const float *data)
{
    return lies_within(data, p->mats, p->mats_size);
}

static struct operand view(const struct memory *copy, const void *original, struct mat m)
{
    return (struct operand){copy->buffer, (uintptr_t)m.data - (uintptr_t)original,
                            mat_extent(m) * sizeof(float), m.stride};
}

struct operand recorder_operand(struct pass *p, struct mat m)
{
    struct operand staged = {0};

    if (!m.data || m.rows == 0)
        return staged;
    if (recorder_holds(p, m.data))
        return view(&p->recorder->mats, p->mats, m);
    for (const struct constants *c = p->recorder->constants; c; c = c->next)
        if (lies_within(m.data, c->kept.data, mat_extent(c->kept) * sizeof(float)))
            return view(&c->memory, c->kept.data, m);

    float *room = recorder_stage(p, &staged, m.rows, m.cols);

    if (room)
        cpu_fetch(p, mat_of(room, m.rows, m.cols), m);
    return staged;
}

struct operand recorder_result(struct pass *p, struct mat to)
{
    struct recorder *r = p->recorder;
    struct operand result = {r->results.buffer, r->results_used, to.rows * to.cols * sizeof(float),
                             to.cols};

    if (fits(p, result.size, GPU_RESULTS_SIZE - r->results_used, "one operation's results")) {
        r->fetches[r->fetch_count].to = to;
        r->fetches[r->fetch_count++].from = (const float *)(r->results.mapped + result.offset);
        r->results_used = round_up(r->results_used + result.size, GPU_ALIGNMENT);
    }
    return result;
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

    if (!begin_buffer(p, r->sending))
        return false;
    add_transfer_barrier(r, r->sending);
    if (r->staged > 0)
        d->vk.CmdCopyBuffer(r->sending, r->staging.buffer, r->inbox.buffer, 1,
                            &(VkBufferCopy){.size = r->staged});
    add_barrier(r, r->commands, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    if (!succeeded(p, d->vk.EndCommandBuffer(r->sending)) ||
        !succeeded(p, d->vk.EndCommandBuffer(r->commands)))
        return false;
    pthread_mutex_lock(&d->queue_lock);

    VkResult result = d->vk.QueueSubmit(d->queue, 1, &both, r->fence);

    pthread_mutex_unlock(&d->queue_lock);
    return succeeded(p, result) &&
           succeeded(p, d->vk.WaitForFences(d->handle, 1, &r->fence, VK_TRUE, UINT64_MAX)) &&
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
    r->staged = r->results_used = r->fetch_count = r->timed_count = 0;
    r->work = 0;
}

/* The limit is tried on the largest pass, so that a model fails at load and not on a long text. */
void recorder_wait(struct pass *p)
{
    fits(p, p->limits.tokens * p->widest_stride * sizeof(float),
         device_largest_operand(p->recorder->device), "one operand");
    run_commands(p);
}

static void make_room(struct pass *p)
{
    const struct recorder *r = p->recorder;

    if (r->staged > r->inbox.size / 2 || r->results_used > GPU_RESULTS_SIZE / 2 ||
        r->fetch_count == MAX_FETCHES || r->timed_count == MAX_TIMED || r->work > MOST_WORK)
        run_commands(p);
}

/* Each operand is bound by itself, from the aligned place before it. */
static void bind(const struct recorder *r, const struct dispatch *dispatch)
{
    const struct device *d = r->device;
    struct push_constants constants = {.groups = (uint32_t)dispatch->groups};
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

void recorder_dispatch(struct pass *p, const struct dispatch *dispatch)
{
    struct recorder *r = p->recorder;
    const struct device *d = r->device;

    for (size_t i = 0; i < KERNEL_OPERANDS; i++)
        fits(p, dispatch->operands[i].size, device_largest_operand(d), "one operand");
    if (dispatch->groups > 0 && begin(p)) {
        size_t down = divide_up(dispatch->groups, d->limits.maxComputeWorkGroupCount[0]);
        bool fetches = dispatch->operands[0].buffer == r->results.buffer;

        assert(dispatch->operands[0].buffer != r->inbox.buffer); /* an output on the host */
        if (!fetches || !r->only_fetched_since_barrier) /* nearly all else reads the last result */
            add_barrier(r, r->commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                        VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
        r->only_fetched_since_barrier = fetches;
        bind(r, dispatch);
        d->vk.CmdDispatch(r->commands, (uint32_t)divide_up(dispatch->groups, down), (uint32_t)down,
                          1);
        r->work += dispatch->work;
        if (is_timed(p)) {
            r->timed[r->timed_count++] = dispatch->operation;
            add_timestamp(r);
        }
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
