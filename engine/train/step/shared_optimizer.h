#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/comm/communicator.h"
#include "engine/optim/moments.h"
#include "engine/optim/optimizer.h"

namespace ds {

// One rank's part in the optimiser of a run. All ranks make the same calls, but for those that only ask something.
class SharedOptimizer {
 public:
  virtual ~SharedOptimizer() = default;

  virtual Optimizer& local() = 0;
  // Of the moments and the masters that this rank holds.
  virtual size_t bytes() const = 0;

  // Starts to sum the gradient over the ranks, from the end of `ready` towards its start. Returns how far that got,
  // which is all the way if it starts at 0.
  virtual int64_t start_sum(FlatRange ready) = 0;
  // From the sum of each rank's squared_norm_parts().
  virtual double squared_norm(std::span<const double> of_each_rank) const = 0;
  // As Optimizer::update(). All ranks then compute with the same weights.
  virtual void update(double lr, double gradient_norm, double loss_scale) = 0;

  // The model may be saved or given new weights only inside `work`, which must take no step. The gradient is lost.
  virtual void with_whole_model(const std::function<void()>& work) = 0;
  // Calls `write` on the first rank alone, and there the model is whole too.
  virtual void save(const std::function<void(const StoredMoments&)>& write) = 0;
  // Only the first rank's are read. The gradient is lost.
  virtual void load(const StoredMoments& moments) = 0;
};

// Every rank holds all of the state, and makes the whole update.
std::unique_ptr<SharedOptimizer> replicate_optimizer(Communicator& ranks, ParameterStore& parameters,
                                                     const OptimizerOptions& options);

// The flat buffers are cut into blocks of at most `block_size` values, and each rank keeps and updates its part of
// each. The model's kernels must have been settled.
std::unique_ptr<SharedOptimizer> shard_optimizer(Communicator& ranks, ParameterStore& parameters,
                                                 const OptimizerOptions& options, int64_t block_size);

// Gives every rank the first one's values of a moment, in a buffer that is laid out as the gradient is.
void broadcast_moment(Communicator& ranks, const ParameterStore& parameters, const StoredMoments& moments,
                      size_t moment, const Tensor& flat);

}  // namespace ds
