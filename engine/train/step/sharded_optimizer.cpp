// A reduce-scatter of the gradient, an update of the rank's own parts, and an all-gather of what passes read. Parts of
// blocks, and not one stretch for each rank, keep all links busy with whatever the backward pass has just finished.
#include <algorithm>
#include <numeric>

#include "engine/runner/message.h"
#include "engine/train/step/shared_optimizer.h"

namespace ds {
namespace {

// Returns how many masters the store must keep, which come first in its buffers.
int64_t settle_read_masters(Communicator& ranks, ParameterStore& parameters) {
  parameters.enable_gradients(ranks.stream());
  const bool reads_all = on_any_rank(ranks, !parameters.rounded_weights().defined());
  return reads_all ? parameters.weights().size() : parameters.set_unread_masters_apart(ranks.stream());
}

// From the end of the buffers to their start, as the backward pass goes. None reaches across `border`.
std::vector<FlatRange> cut_into_blocks(int64_t size, int64_t border, int64_t block_size, int ranks) {
  const int64_t divisible = std::max<int64_t>(block_size / ranks, 1) * ranks;
  std::vector<FlatRange> blocks;
  for (int64_t end = size; end > 0; end = blocks.back().first) {
    const int64_t first = std::max(end - divisible, end > border ? border : 0);
    blocks.push_back({first, end - first});
  }
  return blocks;
}

class ShardedOptimizer final : public SharedOptimizer {
 public:
  ShardedOptimizer(Communicator& ranks, ParameterStore& parameters, const OptimizerOptions& options, int64_t block_size)
      : ranks_(ranks),
        stream_(ranks.stream()),
        parameters_(parameters),
        read_masters_(settle_read_masters(ranks, parameters)),
        blocks_(cut_into_blocks(parameters.gradients().size(), read_masters_, block_size, ranks.size())),
        local_(stream_, parameters, options, make_shards()) {
    divide_masters();
  }

  Optimizer& local() override { return local_; }

  size_t bytes() const override {
    size_t sum = parameters_.weights().bytes();
    for (const Tensor& moment : local_.moments()) sum += moment.bytes();
    for (const OptimizerShard& shard : local_.shards()) sum += shard.masters.defined() ? shard.masters.bytes() : 0;
    return sum;
  }

  int64_t start_sum(FlatRange ready) override {
    int64_t reached = ready.end();
    for (const FlatRange block : blocks_) {
      if (block.end() != reached || block.first < ready.first) continue;
      ranks_.start_reduce_scatter(block.of(parameters_.gradients()));
      reached = block.first;
    }
    return reached;
  }

  double squared_norm(std::span<const double> of_each_rank) const override {
    return std::accumulate(of_each_rank.begin(), of_each_rank.end(), 0.0);
  }

  void update(double lr, double gradient_norm, double loss_scale) override {
    local_.update(lr, gradient_norm, loss_scale);
    for (const FlatRange block : blocks_)
      ranks_.all_gather_parts(block.of(is_read(block) ? parameters_.weights() : parameters_.rounded_weights()));
    parameters_.weights_changed(stream_);
  }

  void with_whole_model(const std::function<void()>& work) override {
    gather_masters();
    ranks_.wait();  // only this wait notices a transfer that failed
    work();
    divide_masters();
  }

  // The file's writer decides what it wants when, so the first rank asks and the others answer until it has done.
  void save(const std::function<void(const StoredMoments&)>& write) override {
    const auto moment_of = [this](size_t moment, const Parameter& parameter) {
      return StoredTensor{parameter.shape(), [this, moment, &parameter] { return collect(moment, parameter); }};
    };
    with_whole_model([&] {
      if (ranks_.rank() == 0) write({local_.moments().size(), moment_of});
      while (true) {
        const Request request = from_first_rank(ranks_, Request());
        if (request.wanted.count == 0) return;
        answer(request);
      }
    });
  }

  void load(const StoredMoments& moments) override {
    const Tensor& idle = parameters_.gradients();
    for (size_t moment = 0; moment < local_.moments().size(); ++moment) {
      broadcast_moment(ranks_, parameters_, moments, moment, idle);
      for (size_t i = 0; i < local_.shards().size(); ++i)
        local_.moment_of_shard(moment, i).copy_from(stream_, local_.shards()[i].range.of(idle));
    }
  }

 private:
  // For values of one block. One for none ends a save.
  struct Request {
    size_t moment = 0;
    FlatRange wanted;
  };

  bool is_read(FlatRange range) const { return range.first < read_masters_; }

  std::vector<OptimizerShard> make_shards() const {
    std::vector<OptimizerShard> shards;
    for (const FlatRange block : blocks_) {
      const FlatRange part = part_of_rank(block.count, ranks_.rank(), ranks_.size());
      if (part.count == 0) continue;
      shards.push_back({.range = {block.first + part.first, part.count},
                        .masters = is_read(block) ? Tensor() : Tensor::empty(stream_, {part.count})});
    }
    return shards;
  }

  void divide_masters() {
    if (!parameters_.has_masters_apart()) return;
    for (const auto& [range, masters] : local_.shards()) {
      if (masters.defined()) masters.copy_from(stream_, range.of(parameters_.weights()));
    }
    parameters_.drop_unread_masters(stream_);
  }

  void gather_masters() {
    if (!parameters_.has_masters_apart()) return;
    parameters_.hold_all_masters(stream_);
    for (const auto& [range, masters] : local_.shards()) {
      if (masters.defined()) range.of(parameters_.weights()).copy_from(stream_, masters);
    }
    for (const FlatRange block : blocks_) {
      if (!is_read(block)) ranks_.all_gather_parts(block.of(parameters_.weights()));
    }
  }

  // Returns what each rank has of it. Within a block the ranks' parts are in order.
  std::vector<std::string> answer(const Request& request) {
    std::vector<float> values;
    for (size_t i = 0; i < local_.shards().size(); ++i) {
      const FlatRange own = local_.shards()[i].range, shared = own.overlap(request.wanted);
      if (shared.count == 0) continue;
      values =
          local_.moment_of_shard(request.moment, i).slice(shared.first - own.first, {shared.count}).to_host(stream_);
    }
    return ranks_.all_gather({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
  }

  HostTensor collect(size_t moment, const Parameter& parameter) {
    const FlatRange whole = parameter.range();
    return HostTensor::filled(parameter.shape(), DType::f32, [&](std::byte* values) {
      for (const FlatRange block : blocks_) {
        const FlatRange wanted = block.overlap(whole);
        if (wanted.count == 0) continue;
        char* next = reinterpret_cast<char*>(values) + (wanted.first - whole.first) * sizeof(float);
        for (const std::string& part : answer(from_first_rank(ranks_, Request{moment, wanted})))
          next = std::copy(part.begin(), part.end(), next);
      }
    });
  }

  Communicator& ranks_;
  Stream& stream_;
  ParameterStore& parameters_;
  const int64_t read_masters_;
  const std::vector<FlatRange> blocks_;
  Optimizer local_;
};

}  // namespace

std::unique_ptr<SharedOptimizer> shard_optimizer(Communicator& ranks, ParameterStore& parameters,
                                                 const OptimizerOptions& options, int64_t block_size) {
  return std::make_unique<ShardedOptimizer>(ranks, parameters, options, block_size);
}

}  // namespace ds
