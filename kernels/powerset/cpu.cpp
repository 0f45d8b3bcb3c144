#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/powerset/powerset.h"

namespace ds::kernels {

using namespace cpu;

void run(CpuStream& stream, const PowersetForward& a) {
  stream.parallel_ranges(a.x.rows, int64_t{kSpeakerSets} * kSetSpeakers, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) powerset_row(matrix_of(a.x).row(r), matrix_of(a.y).row(r));
  });
}

void run(CpuStream& stream, const PowersetBackward& a) {
  stream.parallel_ranges(a.x.rows, int64_t{kSpeakerSets} * kSetSpeakers, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r)
      powerset_gradient_row(matrix_of(a.x).row(r), matrix_of(a.dy).row(r), matrix_of(a.dx).row(r));
  });
}

}  // namespace ds::kernels
