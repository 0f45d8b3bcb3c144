#include "engine/train/step/shared_optimizer.h"

namespace ds {
namespace {

class ReplicatedOptimizer final : public SharedOptimizer {
 public:
  ReplicatedOptimizer(Communicator& ranks, ParameterStore& parameters, const OptimizerOptions& options)
      : ranks_(ranks), parameters_(parameters), local_(ranks.stream(), parameters, options) {}

  Optimizer& local() override { return local_; }
  size_t bytes() const override { return (local_.moments().size() + 1) * parameters_.weights().bytes(); }

  int64_t start_sum(FlatRange ready) override {
    ranks_.start_all_reduce(ready.of(parameters_.gradients()));
    return ready.first;
  }
  // All take the first rank's: another kind of processor could round it differently, and would then drift away.
  double squared_norm(std::span<const double> of_each_rank) const override { return of_each_rank.front(); }
  void update(double lr, double gradient_norm, double loss_scale) override {
    local_.update(lr, gradient_norm, loss_scale);
  }

  void with_whole_model(const std::function<void()>& work) override { work(); }

  void save(const std::function<void(const StoredMoments&)>& write) override {
    const auto moment_of = [this](size_t moment, const Parameter& parameter) {
      const Tensor values = parameter.part_of(local_.moments()[moment]);
      return StoredTensor{values.shape(), [this, values] { return values.on_host(ranks_.stream()); }};
    };
    if (ranks_.rank() == 0) write({local_.moments().size(), moment_of});
  }

  void load(const StoredMoments& moments) override {
    for (size_t moment = 0; moment < local_.moments().size(); ++moment)
      broadcast_moment(ranks_, parameters_, moments, moment, local_.moments()[moment]);
  }

 private:
  Communicator& ranks_;
  ParameterStore& parameters_;
  Optimizer local_;
};

}  // namespace

std::unique_ptr<SharedOptimizer> replicate_optimizer(Communicator& ranks, ParameterStore& parameters,
                                                     const OptimizerOptions& options) {
  return std::make_unique<ReplicatedOptimizer>(ranks, parameters, options);
}

void broadcast_moment(Communicator& ranks, const ParameterStore& parameters, const StoredMoments& moments,
                      size_t moment, const Tensor& flat) {
  if (ranks.rank() == 0) {
    flat.zero(ranks.stream());
    for (const Parameter& parameter : parameters.all()) {
      if (parameter.is_trained()) parameter.part_of(flat).upload(ranks.stream(), moments.of(moment, parameter).fetch());
    }
  }
  ranks.broadcast(flat);
  ranks.wait();  // only this wait notices a transfer that failed
}

}  // namespace ds
