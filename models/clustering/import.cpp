#include "models/clustering/import.h"

#include <cmath>
#include <numbers>

#include "data/audio/folder.h"
#include "engine/model/clustering_network.h"
#include "kernels/powerset/powerset.h"
#include "models/clustering/architecture.h"

namespace ds {
namespace {

constexpr const char* kLowEdges = "sincnet.conv1d.0.filterbank.low_hz_";
constexpr const char* kBandwidths = "sincnet.conv1d.0.filterbank.band_hz_";
constexpr const char* kHowToJoin = "dsengine-convert SEGMENTER OUT.safetensors --embedder EMBEDDER";

// Each band gives an even filter and, in the second half, an odd one. Both have a Hamming window.
HostTensor sinc_filters(const std::vector<float>& low_edges, const std::vector<float>& bandwidths, int64_t taps) {
  constexpr double kLeastHertz = 50, kRate = ClusteringNetwork::kSampleRate;
  const int64_t bands = std::ssize(low_edges), reach = taps / 2;
  std::vector<float> filters(2 * bands * taps);
  for (int64_t band = 0; band < bands; ++band) {
    const double low = kLeastHertz + std::abs(low_edges[band]);
    const double high = std::min(low + kLeastHertz + std::abs(bandwidths[band]), kRate / 2);
    for (int64_t n = -reach; n <= reach; ++n) {
      const double angle = std::numbers::pi * static_cast<double>(n), t = 2 * angle / kRate;
      const double scale = (0.54 + 0.46 * std::cos(angle / static_cast<double>(reach))) / (t * (high - low));
      filters[band * taps + reach + n] =
          n == 0 ? 1 : static_cast<float>(scale * (std::sin(high * t) - std::sin(low * t)));
      filters[(bands + band) * taps + reach + n] =
          n == 0 ? 0 : static_cast<float>(scale * (std::cos(low * t) - std::cos(high * t)));
    }
  }
  return {{2 * bands, 1, taps}, std::move(filters)};
}

// ModelScope gives a folder with one checkpoint in it.
std::filesystem::path embedder_file(const std::filesystem::path& given) {
  if (std::error_code absent; !std::filesystem::is_directory(given, absent)) return given;
  std::vector<std::filesystem::path> files = data::files_under(given, "folder of --embedder");
  std::erase_if(files, [](const auto& file) { return file.extension() != ".pt" && file.extension() != ".bin"; });
  if (files.size() != 1)
    fail("--embedder {} holds {} files that end in .pt or .bin; name the checkpoint itself", given.string(),
         files.size());
  return files.front();
}

void add_given_embedder(const Settings& given, ForeignModel& model) {
  if (!given.contains("embedder"))
    fail("it is pyannote's segmenter, which is half of a diarizer. Join it with a CAM++ embedder: {}", kHowToJoin);
  const PeerCheckpoint embedder = read_peer_checkpoint(embedder_file(given.at("embedder")), {});
  if (!is_embedder(embedder))
    fail("--embedder {} is not a CAM++ model of 3D-Speaker, such as campplus_cn_en_common.pt", embedder.path.string());
  try {
    import_embedder(embedder, model);
  } catch (const Error& error) {
    fail("--embedder {}: {}", embedder.path.string(), error.what());
  }
  model.side_files.push_back(given.at("embedder"));
}

}  // namespace

bool is_segmenter_or_embedder(const PeerCheckpoint& checkpoint) {
  return (checkpoint.has_tensor(kLowEdges) && checkpoint.has_prefix("lstm.")) || is_embedder(checkpoint);
}

ForeignModel import_segmenter(PeerCheckpoint checkpoint) {
  if (is_embedder(checkpoint))
    fail("it is a CAM++ embedder, which is half of a diarizer. Join it with pyannote's segmenter: {}", kHowToJoin);
  StoredTensors& tensors = checkpoint.tensors;
  if (const int64_t classes = extent_of(tensors, "classifier.weight", 0); classes != kernels::kSpeakerSets) {
    fail("it is a pyannote model with {} classes. Only one with segmentation-3.0's {} sets of speakers can be imported",
         classes, kernels::kSpeakerSets);
  }
  const int64_t bands = extent_of(tensors, kLowEdges, 0);
  if (extent_of(tensors, kBandwidths, 0) != bands || element_count(tensors.at(kLowEdges).shape) != bands ||
      element_count(tensors.at(kBandwidths).shape) != bands)
    fail("its filters do not each have one low edge and one bandwidth");

  const Settings sincnet = scalars_of(checkpoint.root["hyper_parameters"]["sincnet"]);
  ForeignModel model{.system = "pyannote.audio", .architecture = "clustering"};
  model.architecture_settings = {{"sinc-filters", std::to_string(2 * bands)},
                                 {"sinc-stride", setting_or(sincnet, "stride", "10")},
                                 {"sinc-channels", checkpoint.extent("sincnet.conv1d.1.weight", 0)},
                                 {"hidden-size", checkpoint.extent("lstm.weight_hh_l0", 1)},
                                 {"num-lstm-layers", std::to_string(checkpoint.count_layers("lstm.weight_hh_l", ""))},
                                 {"linear-size", checkpoint.extent("linear.0.weight", 0)}};
  copy_settings(sincnet, {"sample-rate"}, model.features);
  model.decoding = Clustering().decoding({}, {});

  const HostTensor filters = sinc_filters(tensors.at(kLowEdges).fetch().floats(),
                                          tensors.at(kBandwidths).fetch().floats(), SegmenterOptions().taps);
  drop_prefix(tensors, "sincnet.conv1d.0.");
  tensors["sincnet.conv1d.0.weight"] = StoredTensor::of(filters);
  for (const char* cancelled_by_norm : {"sincnet.conv1d.1.bias", "sincnet.conv1d.2.bias"})
    tensors.erase(cancelled_by_norm);
  model.tensors = std::move(tensors);
  add_given_embedder(checkpoint.given, model);
  return model;
}

}  // namespace ds
