#pragma once

#include <functional>
#include <memory>

#include "engine/core/tensor.h"

namespace ds {

// Ops that run again and again in inference, on the same tensors with new values in them. On a stream that has graphs,
// the first call runs them, the second captures them, and from then on a call is one launch. Elsewhere, or if the
// capture fails, every call runs them. The bits are the same either way.
class RepeatedStep {
 public:
  // With `verifies`, a call that launches the graph also runs the ops, and throws if their bits differ.
  explicit RepeatedStep(Stream& stream, bool verifies = false)
      : stream_(stream), graph_(stream.make_graph()), verifies_(verifies) {}

  // `step` must ask for the same work each time, and may be called any number of times. The tensors and weights that it
  // reads must stay where they are. The next call may overwrite the result.
  Tensor operator()(const std::function<Tensor()>& step);

 private:
  Tensor rehearse(const std::function<Tensor()>& step);
  void verify(const std::function<Tensor()>& step);
  void capture(const std::function<Tensor()>& step);

  Stream& stream_;
  std::unique_ptr<kernels::Graph> graph_;
  bool verifies_, rehearsed_ = false;
  Tensor result_;  // defined once it is captured
};

}  // namespace ds
