#include "kernels/base/dtype.h"

#include "common/error.h"

namespace ds {

void require_dtype(DType found, DType needed) {
  if (found != needed) fail("a tensor of {} was used as {}", name_of(found), name_of(needed));
}

}  // namespace ds
