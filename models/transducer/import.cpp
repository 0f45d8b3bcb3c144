#include "models/transducer/import.h"

#include <nlohmann/json.hpp>

#include "data/text/tokenizer_json.h"
#include "models/conformer/import.h"
#include "models/conformer/import_nemo.h"
#include "models/transducer/architecture.h"

namespace ds {
namespace {

constexpr const char* kBlankToken = "<blank>";

Settings head_settings(Transducer options) {
  OptionList list;
  options.describe_head(list);
  return list.settings();
}

}  // namespace

ForeignModel import_transducer(const HuggingFaceFolder& folder) {
  const JsonSettings& config = folder.config();
  config.require("hidden_act", "relu");
  ForeignModel foreign = import_parakeet_encoder(folder);

  Transducer options;
  options.decoder_hidden_size = 640;
  options.num_decoder_layers = 2;
  OptionList list;
  options.describe_head(list);
  apply_config(config, list);
  options.type = config.text("model_type") == "parakeet_tdt" ? Transducer::Type::tdt : Transducer::Type::rnnt;
  foreign.architecture_settings.merge(list.settings());

  const int64_t classes = extent_of(foreign.tensors, "decoder.embedding.weight", 0);
  foreign.labels = read_parakeet_labels(folder, classes, config.integer("blank_token_id").value_or(classes - 1));
  return foreign;
}

// Settings that transformers has no use for, such as the loss's, keep their names. It passes over them.
HuggingFaceFiles transducer_side_files(const Model& model) {
  using Json = nlohmann::ordered_json;
  const auto options = overlay<Transducer>(model.architecture_settings(), {});
  if (options.joint_width() != options.decoder_hidden_size && !options.encoder.chunking.given())
    fail("transformers' Parakeet needs --joint-hidden-size to be --decoder-hidden-size");
  const data::Labels& labels = model.labels();
  const auto own_pad = std::ranges::find(labels.symbols(), data::kPadToken);
  const int64_t pad = own_pad != labels.symbols().end() ? own_pad - labels.symbols().begin() : labels.blank();
  const bool is_tdt = options.type == Transducer::Type::tdt;

  Json config = {{"model_type", is_tdt ? "parakeet_tdt" : "parakeet_rnnt"},
                 {"architectures", {is_tdt ? "ParakeetForTDT" : "ParakeetForRNNT"}},
                 {"blank_token_id", labels.blank()},
                 {"pad_token_id", pad}};
  for (const auto& [name, text] : head_settings(options))
    config[config_key(name)] = Json::accept(text) ? Json::parse(text) : Json(text);
  config["durations"] = options.durations;
  if (!is_tdt) config.erase("durations");
  Json generation = {{"decoder_start_token_id", labels.blank()}, {"pad_token_id", pad}};
  for (size_t i = 0; is_tdt && i < options.durations.size(); ++i)
    generation["suppress_tokens"].push_back(labels.size() + i);

  HuggingFaceFiles files = parakeet_files(model, std::move(config), kBlankToken);
  const Json processor = {{"processor_class", "ParakeetProcessor"},
                          {"blank_token", kBlankToken},
                          {"decoder_type", is_tdt ? "tdt" : "rnnt"}};
  files["processor_config.json"] = processor.dump(2) + '\n';
  files["generation_config.json"] = generation.dump(2) + '\n';
  return files;
}

bool is_nemo_transducer(const NemoArchive& archive) { return archive.config.has_section("joint"); }

ForeignModel import_nemo_transducer(NemoArchive archive) {
  const JsonSettings config = archive.config, decoder = config.section("decoder"), loss = config.section("loss");
  const JsonSettings prediction = decoder.section("prednet"), joint = config.section("joint").section("jointnet");
  require_nemo_class(decoder, "RNNTDecoder");
  require_nemo_class(config.section("joint"), "RNNTJoint");
  decoder.require("normalization_mode", "");
  decoder.require("blank_as_pad", "true");
  joint.require("activation", "relu");
  const bool is_tdt = loss.text("loss_name") == "tdt";
  if (!is_tdt) config.section("joint").require("num_extra_outputs", "0");

  ForeignModel foreign = import_nemo_encoder(std::move(archive));
  for (const auto& [from, to] : {std::pair{"decoder.prediction.embed.", "decoder.embedding."},
                                 {"decoder.prediction.dec_rnn.lstm.", "decoder.lstm."},
                                 {"joint.enc.", "encoder_projector."},
                                 {"joint.pred.", "decoder.decoder_projector."},
                                 {"joint.joint_net.1.", "joint.head."},
                                 {"joint.joint_net.2.", "joint.head."},
                                 {"ctc_decoder.decoder_layers.0.", "ctc_head."}})
    rename_prefix(foreign.tensors, from, to);

  Settings& settings = foreign.architecture_settings;
  settings["transducer-type"] = is_tdt ? "tdt" : "rnnt";
  copy_nemo_settings(prediction,
                     {{"pred_hidden", "decoder-hidden-size"},
                      {"pred_rnn_layers", "num-decoder-layers"},
                      {"dropout", "decoder-dropout"}},
                     settings);
  copy_nemo_settings(joint, {{"joint_hidden", "joint-hidden-size"}}, settings);
  copy_nemo_settings(
      loss.section(is_tdt ? "tdt_kwargs" : "warprnnt_numba_kwargs"),
      {{"durations", "durations"}, {"sigma", "sigma"}, {"omega", "omega"}, {"fastemit_lambda", "fastemit-lambda"}},
      settings);
  copy_nemo_settings(config.section("decoding").section("greedy"), {{"max_symbols", "max-symbols-per-step"}}, settings);
  if (foreign.tensors.contains("ctc_head.weight")) {
    constexpr double kUsualWeight = 0.3;  // also where it is 0, since that would leave the head out
    const double weight = config.section("aux_ctc").number("ctc_loss_weight").value_or(0);
    settings["ctc-loss-weight"] = fmt::format("{}", weight > 0 && weight < 1 ? weight : kUsualWeight);
  }
  return foreign;
}

}  // namespace ds
