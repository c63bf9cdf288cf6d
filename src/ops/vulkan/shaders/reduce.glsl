// For kernels that give a row to a workgroup. They define COMBINE(a, b) before including this.

const uint THREADS = 64;
layout(local_size_x = THREADS) in;

shared float partials[THREADS];

// Gives every thread the combination of all their values.
float reduce(float value)
{
    uint thread = gl_LocalInvocationIndex;

    partials[thread] = value;
    barrier();
    for (uint step = THREADS / 2; step > 0; step /= 2) {
        if (thread < step)
            partials[thread] = COMBINE(partials[thread], partials[thread + step]);
        barrier();
    }
    value = partials[0];
    barrier();
    return value;
}
