#include "kernels/kernels.h"

namespace vevo2 {

extern const Kernels avx2, avx512_vnni, avx512_bf16;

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
    sets.push_back(&avx2);
#endif
    return sets;
}

}  // namespace vevo2
