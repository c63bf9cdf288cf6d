#include "ops/kernels.h"

#include "base/host.h"

#if defined(__x86_64__)
#include <cpuid.h>

/* __builtin_cpu_supports also checks that the system saves the registers, but not every compiler
 * that we build with knows this name. */
static bool has_avx_vnni(void)
{
    unsigned eax, ebx, ecx, edx;

    return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && eax & 1u << 4;
}
#endif

size_t kernels_available(const struct kernels *levels[MAX_KERNEL_LEVELS])
{
    size_t count = 0;

    levels[count++] = &kernels_plain;
#if defined(__x86_64__)
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");

    if (avx2)
        levels[count++] = &kernels_avx2;
    if (avx2 && has_avx_vnni())
        levels[count++] = &kernels_avx_vnni;
    if (avx512)
        levels[count++] = &kernels_avx512;
    if (avx512 && __builtin_cpu_supports("avx512vnni")) {
        bool amd = __builtin_cpu_is("amd"); /* either runs on both makes; the faster goes last */

        levels[count++] = amd ? &kernels_avx512_vnni : &kernels_avx512_zen;
        levels[count++] = amd ? &kernels_avx512_zen : &kernels_avx512_vnni;
    }
#elif defined(__aarch64__)
    levels[count++] = &kernels_neon;
    if (host_has_arm_dot_product())
        levels[count++] = &kernels_neon_dot;
#endif
    return count;
}
