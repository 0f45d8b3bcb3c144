// 3D-Speaker's CAM++ checkpoint as the tensors of Embedder.
#include <fmt/format.h>

#include <cmath>

#include "models/clustering/import.h"

namespace ds {
namespace {

// [outputs, inputs, taps...], and a bias if a BatchNorm has been folded in.
struct Filter {
  Shape shape;
  std::vector<float> weight, bias;
};

class EmbedderImport {
 public:
  EmbedderImport(const StoredTensors& from, StoredTensors& to) : from_(from), to_(to) {}

  Filter filter(const std::string& layer, size_t rank) const {
    const std::string name = layer + ".weight";
    if (extent_of(from_, name, rank - 1) == 0 || from_.at(name).shape.size() != rank || from_.at(name).shape[0] == 0)
      fail("{} has the shape {}", name, to_string(from_.at(name).shape));
    Filter filter{from_.at(name).shape, from_.at(name).fetch().floats()};
    if (from_.contains(layer + ".bias")) filter.bias = per_channel(layer + ".bias", filter.shape[0]);
    return filter;
  }

  // The layer and the BatchNorm after it as one.
  Filter folded(const std::string& layer, size_t rank, const std::string& norm) const {
    constexpr double kEpsilon = 1e-5;
    Filter result = filter(layer, rank);
    const int64_t outputs = result.shape[0], row = std::ssize(result.weight) / outputs;
    const bool is_affine = from_.contains(norm + ".weight");
    const std::vector<float> mean = per_channel(norm + ".running_mean", outputs),
                             variance = per_channel(norm + ".running_var", outputs),
                             gain = is_affine ? per_channel(norm + ".weight", outputs) : std::vector(outputs, 1.0F),
                             shift = is_affine ? per_channel(norm + ".bias", outputs) : std::vector(outputs, 0.0F);
    result.bias.resize(outputs);
    for (int64_t o = 0; o < outputs; ++o) {
      const double scale = gain[o] / std::sqrt(variance[o] + kEpsilon);
      for (float& value : std::span(result.weight).subspan(o * row, row)) value = static_cast<float>(value * scale);
      result.bias[o] = static_cast<float>((result.bias[o] - mean[o]) * scale + shift[o]);
    }
    return result;
  }

  void put(const std::string& layer, Filter filter) const {
    const std::string name = "embedder." + layer;
    if (!filter.bias.empty()) to_[name + ".bias"] = StoredTensor::of({{filter.shape[0]}, std::move(filter.bias)});
    to_[name + ".weight"] = StoredTensor::of({filter.shape, std::move(filter.weight)});
  }

  // A convolution of one tap, as a linear layer.
  void put_matrix(const std::string& layer, Filter filter) const {
    filter.shape = {filter.shape[0], std::ssize(filter.weight) / filter.shape[0]};
    put(layer, std::move(filter));
  }

  void copy_norm(const std::string& norm, const std::string& layer) const {
    for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"}) {
      extent_of(from_, norm + part, 0);
      to_["embedder." + layer + part] = from_.at(norm + part);
    }
  }

 private:
  std::vector<float> per_channel(const std::string& name, int64_t channels) const {
    if (extent_of(from_, name, 0) != channels || from_.at(name).shape.size() != 1)
      fail("{} is {} instead of [{}]", name, to_string(from_.at(name).shape), channels);
    return from_.at(name).fetch().floats();
  }

  const StoredTensors& from_;
  StoredTensors& to_;
};

// With a zero between each two taps.
Filter dilated(const Filter& filter) {
  const int64_t taps = filter.shape[2], spread = 2 * taps - 1;
  Filter result{{filter.shape[0], filter.shape[1], spread}};
  result.weight.resize(element_count(result.shape));
  for (int64_t i = 0; i < std::ssize(filter.weight); ++i)
    result.weight[i / taps * spread + i % taps * 2] = filter.weight[i];
  return result;
}

// PyTorch flattens a frame as [channels, bins], and ours are [bins, channels].
Filter for_bins_first(const Filter& filter, int64_t channels) {
  const int64_t inputs = filter.shape[1], taps = filter.shape[2], bins = inputs / channels;
  if (bins * channels != inputs) fail("its first 1-D layer has {} inputs for {} channels", inputs, channels);
  Filter result = filter;
  for (int64_t i = 0; i < std::ssize(filter.weight); ++i) {
    const int64_t input = i / taps % inputs;
    result.weight[i + (input % bins * channels + input / bins - input) * taps] = filter.weight[i];
  }
  return result;
}

void import_head(const EmbedderImport& import) {
  import.put("head.first", import.folded("head.conv1", 4, "head.bn1"));
  for (int block = 0; block < 4; ++block) {
    const std::string from = fmt::format("head.layer{}.{}.", block / 2 + 1, block % 2);
    const std::string to = fmt::format("head.{}.", block);
    import.put(to + "first", import.folded(from + "conv1", 4, from + "bn1"));
    import.put(to + "second", import.folded(from + "conv2", 4, from + "bn2"));
    if (block % 2 == 0) import.put(to + "shortcut", import.folded(from + "shortcut.0", 4, from + "shortcut.1"));
  }
  import.put("head.last", import.folded("head.conv2", 4, "head.bn2"));
}

void import_dense_layer(const EmbedderImport& import, int block, int layer) {
  const std::string from = fmt::format("xvector.block{}.tdnnd{}.", block + 1, layer + 1);
  const std::string to = fmt::format("blocks.{}.{}.", block, layer);
  import.copy_norm(from + "nonlinear1.batchnorm", to + "norm");
  import.put_matrix(to + "bottleneck", import.folded(from + "linear1", 3, from + "nonlinear2.batchnorm"));
  const Filter local = import.filter(from + "cam_layer.linear_local", 3);
  import.put(to + "local", block == 0 ? local : dilated(local));
  import.put_matrix(to + "squeeze", import.filter(from + "cam_layer.linear1", 3));
  import.put_matrix(to + "gate", import.filter(from + "cam_layer.linear2", 3));
}

int dense_layers_in(const PeerCheckpoint& checkpoint, int block) {
  int layers = 0;
  while (checkpoint.has_tensor(fmt::format("xvector.block{}.tdnnd{}.linear1.weight", block + 1, layers + 1))) ++layers;
  return layers;
}

}  // namespace

bool is_embedder(const PeerCheckpoint& checkpoint) {
  return checkpoint.has_tensor("xvector.block1.tdnnd1.cam_layer.linear_local.weight");
}

void import_embedder(const PeerCheckpoint& checkpoint, ForeignModel& model) {
  const EmbedderImport import(checkpoint.tensors, model.tensors);
  import_head(import);
  const int64_t channels = extent_of(checkpoint.tensors, "head.conv2.weight", 0);
  import.put("tdnn",
             for_bins_first(import.folded("xvector.tdnn.linear", 3, "xvector.tdnn.nonlinear.batchnorm"), channels));
  std::vector<int> blocks;
  for (int block = 0; dense_layers_in(checkpoint, block) > 0; ++block) {
    blocks.push_back(dense_layers_in(checkpoint, block));
    for (int layer = 0; layer < blocks.back(); ++layer) import_dense_layer(import, block, layer);
    const std::string from = fmt::format("xvector.transit{}.", block + 1), to = fmt::format("blocks.{}.", block);
    import.copy_norm(from + "nonlinear.batchnorm", to + "norm");
    import.put_matrix(to + "transit", dense_layers_in(checkpoint, block + 1) > 0
                                          ? import.filter(from + "linear", 3)
                                          : import.folded(from + "linear", 3, "xvector.out_nonlinear.batchnorm"));
  }
  import.put_matrix("output", import.folded("xvector.dense.linear", 3, "xvector.dense.nonlinear.batchnorm"));
  model.architecture_settings.insert(
      {{"embedder-channels", std::to_string(channels)},
       {"embedder-width", checkpoint.extent("xvector.tdnn.linear.weight", 0)},
       {"embedder-growth", checkpoint.extent("xvector.block1.tdnnd1.cam_layer.linear_local.weight", 0)},
       {"embedder-blocks", fmt::format("{}", fmt::join(blocks, ","))},
       {"embedding-size", checkpoint.extent("xvector.dense.linear.weight", 0)}});
}

}  // namespace ds
