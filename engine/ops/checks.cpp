#include "engine/ops/checks.h"

#include "common/error.h"

namespace ds {

void require_shape(std::string_view op, std::string_view what, const Tensor& tensor, const Shape& shape) {
  if (tensor.shape() != shape)
    fail("{}: {} is {} but must be {}", op, what, to_string(tensor.shape()), to_string(shape));
}

void require_rank(std::string_view op, std::string_view what, const Tensor& tensor, size_t rank) {
  if (tensor.shape().size() != rank || tensor.cols() == 0) {
    fail("{}: {} is {} but must have {} dimensions, of which only the first may be 0", op, what,
         to_string(tensor.shape()), rank);
  }
}

void require_sequences(std::string_view op, const Var& x) {
  require_rank(op, "the input", x.value(), 2);
  if (!x.layout()) fail("{}: the input must be a batch of sequences, but it has no layout", op);
}

void require_inference(std::string_view op, const Context& ctx) {
  if (ctx.training()) fail("{}: it has no gradient, so it is for inference only", op);
}

}  // namespace ds
