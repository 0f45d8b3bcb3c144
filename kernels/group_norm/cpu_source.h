#pragma once

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/group_norm/group_norm.h"

namespace ds::kernels::cpu {

void normalize_source(CpuStream& stream, const GroupNormForward& a);

}  // namespace ds::kernels::cpu
