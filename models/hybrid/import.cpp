#include "models/hybrid/import.h"

#include "common/file.h"
#include "common/text_file.h"
#include "data/text/label_layout.h"
#include "engine/io/json.h"
#include "models/hybrid/import_features.h"

namespace ds {
namespace {

// [idim, odim, options], as JSON or, up to release 0.1.5, as a pickle.
struct EspnetConf {
  int64_t width = 0;
  Settings options;
  std::vector<std::string> symbols;
};

constexpr size_t kLargestEspnetConf = size_t{16} << 20;

EspnetConf conf_from_json(const std::string& text) {
  const nlohmann::json root = parse_shallow_json(text, 8);
  if (!root.is_array() || root.size() != 3) fail("it is not a list of idim, odim and the options");
  if (root[0].is_array()) fail("it has several encoders, which is not supported");
  EspnetConf conf{.width = root[0].get<int64_t>()};
  for (const auto& item : root[2].items()) {
    const nlohmann::json& value = item.value();
    if (value.is_primitive() && !value.is_null())
      conf.options[dashed(item.key())] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  if (root[2].contains("char_list")) conf.symbols = root[2]["char_list"].get<std::vector<std::string>>();
  return conf;
}

EspnetConf conf_from_pickle(std::string_view bytes) {
  const Pickle pickle(bytes);
  const Pickled options = pickle.root().item(2), list = options["char_list"];
  std::vector<Pickled> symbols(list.size());
  for (size_t i = 0; i < symbols.size(); ++i) symbols[i] = list.item(i);
  return {pickle.root().item(0).integer().value_or(0), scalars_of(options), label_texts(symbols)};
}

EspnetConf read_espnet_conf(const std::filesystem::path& path) {
  const std::string bytes = read_small_file(path, kLargestEspnetConf);
  try {
    const bool is_pickle = bytes.starts_with('(') || bytes.starts_with('\x80');
    EspnetConf conf = is_pickle ? conf_from_pickle(bytes) : conf_from_json(read_text_file(path));
    if (conf.width < 1 || conf.symbols.empty()) fail("it has no idim or no char_list");
    return conf;
  } catch (const std::exception& error) {
    fail("{} cannot be read as ESPnet's model.json: {:.200}", path.string(), error.what());
  }
}

void require_supported(const Settings& options) {
  const Settings supported = {
      {"backend", "pytorch"}, {"dtype", "lstm"},  {"model-module", "espnet.nets.pytorch_backend.e2e_asr:E2E"},
      {"num-encs", "1"},      {"num-spkrs", "1"}, {"use-frontend", "false"}};
  for (const auto& [name, only] : supported) {
    if (const std::string value = setting_or(options, name, only); value != only)
      fail("it was trained with --{} {:.80}, but only {} can be imported", name, value, only);
  }
}

Settings hybrid_settings(const Settings& options) {
  Settings settings;
  copy_settings(
      options,
      {"etype", "elayers", "eunits", "eprojs", "subsample", "dropout-rate", "atype", "adim", "dlayers", "dunits",
       "context-residual", "dropout-rate-decoder", "sampling-probability", "mtlalpha", "lsm-weight"},
      settings);
  if (setting_or(options, "atype", "") == "location") copy_settings(options, {"aconv-chans", "aconv-filts"}, settings);
  if (!setting_or(options, "lsm-type", "").empty()) copy_settings(options, {"lsm-type"}, settings);
  return settings;
}

// Gives the tensors of early releases their later names. Returns whether it was such a release.
bool modernise_espnet_names(PeerCheckpoint& checkpoint) {
  StoredTensors& tensors = checkpoint.tensors;
  const bool has_predictor = checkpoint.has_prefix("predictor.");
  rename_prefix(tensors, "predictor.", "");
  const bool is_early = has_predictor || checkpoint.has_prefix("enc.enc1.");
  rename_prefix(tensors, "enc.enc1.", "enc.enc.0.");
  rename_prefix(tensors, "enc.enc2.", "enc.enc.1.");
  for (const std::string stack : {"enc.enc.0.", "enc.enc.1."}) {
    rename_prefix(tensors, stack + "bilstm", stack + "birnn");
    rename_prefix(tensors, stack + "nblstm", stack + "nbrnn");
  }
  if (!checkpoint.has_prefix("att.0.")) rename_prefix(tensors, "att.", "att.0.");
  drop_prefix(tensors, "dec.att.");  // the attention, listed a second time
  return is_early;
}

}  // namespace

bool is_hybrid_checkpoint(const PeerCheckpoint& checkpoint) {
  return checkpoint.has_prefix("enc.enc") || checkpoint.has_prefix("predictor.enc.enc");
}

ForeignModel import_hybrid(PeerCheckpoint checkpoint) {
  const auto path = checkpoint.side_file("model-conf", {"model.json", "model.conf"});
  if (!path) fail("it is ESPnet's, and needs its model.json beside it; or give dsengine-convert --model-conf");
  EspnetConf conf = read_espnet_conf(*path);
  require_supported(conf.options);
  ForeignModel model{
      .system = "ESPnet",
      .architecture = "hybrid",
      .architecture_settings = hybrid_settings(conf.options),
      .labels = data::laid_out(std::move(conf.symbols), LabelScheme::blank_unknown_end, data::Units::dictionary),
      .side_files = {path->string()}};
  if (modernise_espnet_names(checkpoint)) {
    model.architecture_settings["last-tanh"] = "true";
  } else if (setting_or(conf.options, "etype", "").ends_with('p')) {
    model.assumed["last-tanh"] = "ESPnet records no version; a model from release 0.5.4 or earlier needs --last-tanh";
  }
  import_kaldi_front_end(checkpoint, conf.options, conf.width, model);
  model.tensors = std::move(checkpoint.tensors);
  return model;
}

}  // namespace ds
