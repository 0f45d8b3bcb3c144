#pragma once

namespace ds {

// Whether an op may put its result where its input is, which it then does if no backward pass needs that input. The
// caller must have no further use for the input.
enum class Overwrite { no, allowed };

}  // namespace ds
