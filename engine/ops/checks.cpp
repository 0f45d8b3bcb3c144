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

void require_targets(std::string_view op, const Targets& targets, int32_t sequences, int64_t classes, int32_t blank) {
  if (blank < 0 || blank >= classes) fail("{}: the blank is {}, but there are {} classes", op, blank, classes);
  if (!targets.layout || targets.layout->total() != std::ssize(targets.labels))
    fail("{}: the targets' lengths do not add up to their {} labels", op, targets.labels.size());
  if (targets.layout->count() != sequences)
    fail("{}: {} sequences were given {} targets", op, sequences, targets.layout->count());
  for (const int32_t label : targets.labels) {
    if (label < 0 || label >= classes || label == blank)
      fail("{}: a target holds label {}, but there are {} classes and {} is the blank", op, label, classes, blank);
  }
}

void require_inference(std::string_view op, const Context& ctx) {
  if (ctx.training()) fail("{}: it has no gradient, so it is for inference only", op);
}

}  // namespace ds
