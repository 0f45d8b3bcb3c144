#include "models/deepspeech2/import.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/strings.h"
#include "data/text/unicode.h"

namespace ds {
namespace {

// What an OmegaConf container, node or enumerator stands for. Anything else stands for itself.
Pickled unwrapped(Pickled value) {
  if (value.maker().starts_with("omegaconf.")) value = value["_content"] ? value["_content"] : value["_val"];
  const Pickled arguments = value.arguments();
  const bool is_enumerator =
      value.maker().starts_with("deepspeech_pytorch.enums.") || value.maker().ends_with(".getattr");
  return is_enumerator ? arguments.item(arguments.size() - 1) : value;
}

Settings audio_settings(const Pickled& audio) {
  Settings settings;
  for (const char* name : {"sample_rate", "window_size", "window_stride", "window"}) {
    if (const auto text = unwrapped(unwrapped(audio)[name]).setting()) settings[dashed(name)] = *text;
  }
  return settings;
}

// librosa began to pad with zeros when Lightning 1.6 came out.
bool is_from_zero_padding_era(std::string_view lightning_version) {
  std::array<int, 2> numbers{};
  const std::vector<std::string_view> parts = split(lightning_version.substr(0, 32), '.');
  for (size_t i = 0; i < std::min(parts.size(), numbers.size()); ++i)
    std::from_chars(parts[i].data(), parts[i].data() + parts[i].size(), numbers[i]);
  return numbers >= std::array{1, 6};
}

void read_spectrogram(const Pickled& root, ForeignModel& model) {
  const Pickled audio = root["audio_conf"] ? root["audio_conf"] : root["hyper_parameters"]["spect_cfg"];
  copy_spectrogram(audio_settings(audio), model);
  const bool is_periodic = audio.kind() == PickledKind::object;
  const bool pads_zeros = is_from_zero_padding_era(root["pytorch-lightning_version"].text());
  model.features["window-symmetry"] = is_periodic ? "periodic" : "symmetric";
  model.features["edge-padding"] = pads_zeros ? "zero" : "reflect";
  model.assumed["window-symmetry"] = model.assumed["edge-padding"] = fmt::format(
      "no checkpoint records them, and deepspeech.pytorch had these {}", pads_zeros    ? "from 2022 on"
                                                                         : is_periodic ? "from V2.1 until 2022"
                                                                                       : "up to v2.0");
}

data::LabelSpec labels_in(const Pickled& labels) {
  constexpr size_t kLongestAlphabet = size_t{1} << 20;
  if (labels.text().size() > kLongestAlphabet) fail("its labels are over the limit of 1 MiB");
  std::vector<Pickled> items(labels.size());
  for (size_t i = 0; i < items.size(); ++i) items[i] = unwrapped(labels.item(i));
  data::LabelSpec spec{.symbols = label_texts(items)};
  if (!data::is_utf8(labels.text())) fail("its labels are not UTF-8");
  for (const char32_t character : data::code_points(labels.text())) spec.symbols.push_back(data::to_utf8(character));
  const auto blank = std::find(spec.symbols.begin(), spec.symbols.end(), "_");
  if (blank != spec.symbols.end()) spec.roles.blank = static_cast<int>(blank - spec.symbols.begin());
  return spec;
}

// Until August 2019 the lookahead was a matrix of its own, not a convolution.
void modernise_lookahead(StoredTensors& tensors) {
  const auto old = tensors.find("lookahead.0.weight");
  if (old == tensors.end() || old->second.shape.size() != 2) return;
  const Shape shape = {old->second.shape[0], 1, old->second.shape[1]};
  old->second = {shape, [shape, fetch = old->second.fetch] { return fetch().reshaped(shape); }};
  rename_prefix(tensors, "lookahead.0.weight", "lookahead.0.conv.weight");
}

Settings network_in(const PeerCheckpoint& checkpoint) {
  const std::string recurrence = "rnns.0.rnn.weight_hh_l0";
  const int64_t hidden = extent_of(checkpoint.tensors, recurrence, 1);
  const int64_t gates = extent_of(checkpoint.tensors, recurrence, 0) / std::max<int64_t>(hidden, 1);
  const bool bidirectional = checkpoint.has_tensor(recurrence + "_reverse");
  Settings settings = {{"rnn-type", gates == 4   ? "lstm"
                                    : gates == 3 ? "gru"
                                                 : "rnn"},
                       {"hidden-size", std::to_string(hidden)},
                       {"hidden-layers", std::to_string(checkpoint.count_layers("rnns.", ".rnn.weight_hh_l0"))},
                       {"bidirectional", bidirectional ? "true" : "false"}};
  if (!bidirectional) settings["lookahead-context"] = checkpoint.extent("lookahead.0.conv.weight", 2);
  return settings;
}

}  // namespace

bool is_deepspeech2_checkpoint(const PeerCheckpoint& checkpoint) { return checkpoint.has_prefix("rnns.0.rnn."); }

ForeignModel import_deepspeech2(PeerCheckpoint checkpoint) {
  if (checkpoint.has_tensor("conv.0.weight"))
    fail(
        "it is from deepspeech.pytorch v1.2 or earlier, which is another network; files from July 2018 on can be read");
  modernise_lookahead(checkpoint.tensors);
  ForeignModel model{
      .system = "deepspeech.pytorch", .architecture = "deepspeech2", .architecture_settings = network_in(checkpoint)};
  const Pickled& root = checkpoint.root;
  read_spectrogram(root, model);
  const Pickled labels = unwrapped(root["labels"] ? root["labels"] : root["hyper_parameters"]["labels"]);
  if (labels && !checkpoint.given.contains("labels-path")) {
    model.labels = labels_in(labels);
  } else {
    read_labels_beside(checkpoint, LabelScheme::blank, model);
  }
  model.tensors = std::move(checkpoint.tensors);
  return model;
}

}  // namespace ds
