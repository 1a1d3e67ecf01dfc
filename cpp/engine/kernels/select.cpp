#include "kernels/kernels.h"

#ifdef VEVO2_AVX_VNNI_KERNELS
#include <cpuid.h>
#endif

namespace vevo2 {

extern const Kernels avx2, avx_vnni, avx512_vnni, avx512_bf16;

std::vector<const Kernels*> supported_kernels() {
    std::vector<const Kernels*> sets;
#ifdef VEVO2_X86_KERNELS
    // Every processor with AVX2 and FMA also has F16C.
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
        if (__builtin_cpu_supports("avx512bf16")) sets.push_back(&avx512_bf16);
        sets.push_back(&avx512_vnni);
    }
#ifdef VEVO2_AVX_VNNI_KERNELS
    // Clang before 18 has no name for this feature.
    unsigned features = 0, unused = 0;
    __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
    if (features & bit_AVXVNNI) sets.push_back(&avx_vnni);
#endif
    sets.push_back(&avx2);
#endif
    return sets;
}

}  // namespace vevo2
