#include "engine/core/repeated_step.h"

#include <utility>

namespace ds {

Tensor RepeatedStep::operator()(const std::function<Tensor()>& step) {
  if (graph_ && !rehearsed_) return rehearse(step);
  if (graph_ && !result_.defined()) capture(step);
  if (!graph_) return step();
  graph_->launch();
  return result_;
}

// The caller gets a copy, since the graph sets aside only buffers that its rehearsal gave back.
Tensor RepeatedStep::rehearse(const std::function<Tensor()>& step) {
  Tensor copy;
  graph_->rehearse([&] {
    const Tensor result = step();
    copy = Tensor::empty(stream_, result.shape(), result.dtype());
    copy.copy_from(stream_, result);
  });
  rehearsed_ = true;
  return copy;
}

void RepeatedStep::capture(const std::function<Tensor()>& step) {
  Tensor result;
  if (graph_->capture([&] { result = step(); })) {
    result_ = std::move(result);
  } else {
    graph_.reset();
  }
}

}  // namespace ds
