#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "common/random.h"
#include "engine/core/var.h"
#include "kernels/base/kernel.h"

namespace ds {

class OpChecker;

enum class Mode { inference, training };

// One pass of one batch on one device: the stream that it runs on and, in training, the tape of backward passes.
class Context {
 public:
  using Backward = std::function<void(Context&, const Tensor& dy)>;
  using Block = std::function<Var(Context&, const Var& x)>;
  using Reduce = std::function<void(const Tensor&)>;
  // Told that the flat gradient buffer is final from this element on.
  using GradientsFinal = std::function<void(int64_t from)>;

  // `sequence_keys` names each sequence of the batch for random ops. Keys that depend on the utterance, and not on its
  // place in the batch, make those ops independent of how a batch is divided.
  Context(Stream& stream, Mode mode, std::vector<RandomKey> sequence_keys = {}, Precision precision = Precision::fp32)
      : stream_(stream), mode_(mode), precision_(precision), sequence_keys_(std::move(sequence_keys)) {}
  // Makes this one rank's share of a batch. Every rank must run the same ops, also one whose share is empty.
  void join_ranks(Reduce sum_over_ranks) { sum_over_ranks_ = std::move(sum_over_ranks); }

  Stream& stream() const { return stream_; }
  bool training() const { return mode_ == Mode::training; }
  // What ops ask of their matrix products.
  Precision precision() const { return precision_; }
  const std::vector<RandomKey>& sequence_keys() const { return sequence_keys_; }

  Tensor empty(Shape shape, DType dtype = DType::f32) const { return Tensor::empty(stream_, std::move(shape), dtype); }
  // The type of a result with rows of that width.
  DType type_for(Storage storage, int64_t width) const;
  // Memory for such a result, and for Var::with_narrow_copy(). The second is undefined if no copy is called for.
  Tensor empty(Shape shape, Storage storage) const;
  Tensor empty_narrow_copy(const Tensor& result, Storage storage) const;

  template <class Args>
  void launch(const Args& args) const {
    kernels::launch(stream_, args);
  }

  // Adds a product of `a` and `b` to Stream::operations(), with one as large for each gradient that it will give. This
  // is the textbook's arithmetic: what a kernel or a second run of a block does again is not counted.
  void count_product(int64_t multiply_adds, const Var& a, const Var& b) const;

  // Turns sums over this rank's frames into sums over the global batch.
  void sum_over_ranks(const Tensor& sums) const;

  // A tensor on another device is an error, never a copy.
  template <class... Vars>
  void require_local(std::string_view op, const Vars&... vars) const {
    (require_on(stream_.device(), op, vars.value()), ...);
  }

  // Where to keep the weight's packed form. Null for one that changes in every step, or that needs none.
  kernels::WeightCache* cache_for(const Var& weight) const;

  // True if an op on these inputs will get a backward pass.
  bool tracks(const std::vector<Var>& inputs) const;

  // An op's result. If its inputs are tracked, `backward` will be called with its gradient; otherwise it is dropped.
  Var record(Tensor value, LayoutPtr layout, const std::vector<Var>& inputs, Backward backward);

  // block(*this, x), for a stretch of ops such as one layer. Under recompute_blocks() the tape keeps only x and
  // `block`, and the backward pass runs the block again to get what its ops need. The results have the same bits either
  // way. So `block` must capture local variables by value, and must leave x as it is.
  Var recomputable(const Var& x, const Block& block);
  void recompute_blocks(bool on) { recomputes_ = on; }
  // True in a block's second run, in which an op must not update its statistics again.
  bool replaying() const { return replaying_; }
  // The same pass with an empty tape of its own, for an op that is made of others and keeps none of their results.
  Context aside(bool replaying) const;
  // For a pass that shows the most memory that a step can take: layer drop then leaves nothing out.
  void keep_all_layers() { drops_layers_ = false; }
  bool drops_layers() const { return drops_layers_; }
  // For a pass that only shows `checker` the ops of a network. It leaves out no layer, and changes no statistic or
  // cache.
  void offer_ops_to(OpChecker& checker);
  OpChecker* checker() const { return checker_; }

  // Runs the tape from `output`, last op first, and frees what each op kept as soon as it has run.
  void backward(const Var& output, Tensor doutput, const GradientsFinal& on_final = nullptr);
  // The same for the objective sum(weights[i] * sum of outputs[i]).
  void backward(const std::vector<Var>& outputs, const std::vector<double>& weights,
                const GradientsFinal& on_final = nullptr);
  void backward(const Var& output, float weight) { backward(std::vector{output}, std::vector<double>{weight}); }

 private:
  struct Entry {
    Gradient gradient;
    Backward backward;
    int64_t flat_end;  // of the parameters that this op and all before it use
  };

  void seed(const Var& output, Tensor doutput);
  void run_tape(const GradientsFinal& on_final);
  int64_t flat_end() const { return tape_.empty() ? 0 : tape_.back().flat_end; }

  Stream& stream_;
  Reduce sum_over_ranks_;
  Mode mode_;
  Precision precision_;
  std::vector<RandomKey> sequence_keys_;
  std::vector<Entry> tape_;
  OpChecker* checker_ = nullptr;
  bool recomputes_ = false, replaying_ = false, drops_layers_ = true;
  bool in_first_run_ = false;  // of a block that will be run again
};

}  // namespace ds
