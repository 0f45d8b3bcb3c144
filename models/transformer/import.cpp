#include "models/transformer/import.h"

#include "data/text/label_layout.h"
#include "models/transformer/architecture.h"

namespace ds {
namespace {

data::LabelSpec vocabulary_in(const Pickled& id2label) {
  const auto entries = id2label.entries();
  std::vector<Pickled> symbols(entries.size());
  for (const auto& [key, symbol] : entries) {
    const int64_t id = key.integer().value_or(-1);
    if (id < 0 || id >= std::ssize(symbols)) fail("its id2label does not number the labels from 0");
    symbols[id] = symbol;
  }
  return data::laid_out(label_texts(symbols), LabelScheme::pad_start_end);
}

// The tensors have the last word: a run that was resumed saves the arguments of its second command line.
void read_transformer_sizes(const PeerCheckpoint& checkpoint, const Settings& arguments, ForeignModel& model) {
  Settings& settings = model.architecture_settings;
  copy_settings(arguments, {"num-heads", "dropout", "label-smoothing"}, settings);
  copy_settings(checkpoint.given, {"num-heads"}, settings);
  if (!settings.contains("num-heads"))
    fail("it does not record its attention heads; give dsengine-convert --num-heads");
  const int heads = overlay<Transformer>({{"num-heads", settings.at("num-heads")}}, {}).num_heads;
  const auto width_of_head = [&](const char* projection) {
    const std::string name = fmt::format("encoder.layers.0.self_attn.{}.weight", projection);
    return std::to_string(extent_of(checkpoint.tensors, name, 0) / heads);
  };
  settings["dim-key"] = width_of_head("key_linear");
  settings["dim-value"] = width_of_head("value_linear");
  if (!checkpoint.given.contains("num-heads") && setting_or(arguments, "dim-key", "") != settings.at("dim-key"))
    fail("its arguments do not describe its attention tensors; give dsengine-convert the --num-heads of its training");
  settings["dim-model"] = checkpoint.extent("encoder.input_linear.weight", 0);
  settings["dim-inner"] = checkpoint.extent("encoder.layers.0.pos_ffn.conv_1.weight", 0);
  settings["num-layers"] = std::to_string(checkpoint.count_layers("encoder.layers.", ".pos_ffn.conv_1.weight"));
  settings["feat_extractor"] = checkpoint.has_tensor("conv.7.weight")   ? "vgg_cnn"
                               : checkpoint.has_tensor("conv.0.weight") ? "emb_cnn"
                                                                        : "none";
}

// The embedding is then listed a second time, as the output weights.
bool shares_embedding(const StoredTensors& tensors) {
  const auto embedding = tensors.find("decoder.trg_embedding.weight"),
             output = tensors.find("decoder.output_linear.weight");
  return embedding != tensors.end() &&
         (output == tensors.end() || output->second.fetch().floats() == embedding->second.fetch().floats());
}

}  // namespace

bool is_transformer_checkpoint(const PeerCheckpoint& checkpoint) {
  return checkpoint.has_tensor("encoder.input_linear.weight");
}

ForeignModel import_transformer(PeerCheckpoint checkpoint) {
  ForeignModel model{.system = "end2end-asr-pytorch", .architecture = "transformer"};
  Settings arguments = scalars_of(checkpoint.root["args"]);
  read_transformer_sizes(checkpoint, arguments, model);
  if (shares_embedding(checkpoint.tensors)) {
    model.architecture_settings["emb_trg_sharing"] = "true";
    checkpoint.tensors.erase("decoder.output_linear.weight");
  }

  // The peer takes any other name for hamming.
  const std::string window = setting_or(arguments, "window", "");
  if (!window.empty() && window != "hann" && window != "blackman" && window != "bartlett")
    arguments["window"] = "hamming";
  copy_spectrogram(arguments, model);
  model.assumed["edge-padding"] = "no checkpoint records it; a training with librosa 0.9 or later had zero";
  copy_settings(arguments, {"beam-width", "c-weight"}, model.decoding);

  if (checkpoint.root["id2label"] && !checkpoint.given.contains("labels-path")) {
    model.labels = vocabulary_in(checkpoint.root["id2label"]);
  } else {
    read_labels_beside(checkpoint, LabelScheme::pad_start_end, model);
  }
  model.labels->text.letter_case = data::TextCase::lower;

  drop_suffix(checkpoint.tensors, ".positional_encoding.pe");
  model.tensors = std::move(checkpoint.tensors);
  return model;
}

}  // namespace ds
