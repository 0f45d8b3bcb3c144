#include "engine/core/repeated_step.h"

#include <algorithm>
#include <utility>

#include "common/error.h"

namespace ds {

Tensor RepeatedStep::operator()(const std::function<Tensor()>& step) {
  if (graph_ && !rehearsed_) return rehearse(step);
  if (graph_ && !result_.defined()) capture(step);
  if (!graph_) return step();
  graph_->launch();
  if (verifies_) verify(step);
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

void RepeatedStep::verify(const std::function<Tensor()>& step) {
  const HostTensor of_graph = result_.on_host(stream_), of_ops = step().on_host(stream_);
  if (!std::ranges::equal(of_graph.bytes(), of_ops.bytes()))
    fail("a CUDA graph: its result differs from that of its kernels, launched one by one");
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
