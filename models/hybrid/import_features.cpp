#include "models/hybrid/import_features.h"

#include <algorithm>
#include <charconv>

#include "common/strings.h"
#include "common/text_file.h"
#include "data/batching/front_end.h"
#include "data/kaldi/archive.h"

namespace ds {
namespace {

namespace fs = std::filesystem;

constexpr int kPitchColumns = 3;

// A recipe trains on dump/SET/deltafalse/data.json, which it made with data/SET/cmvn.ark.
std::optional<fs::path> find_cmvn(const PeerCheckpoint& checkpoint, const Settings& training) {
  if (auto path = checkpoint.side_file("cmvn-path", {"cmvn.ark"})) return path;
  const fs::path dump = setting_or(training, "train-json", setting_or(training, "train-label", ""));
  const fs::path set = dump.parent_path().parent_path().filename();
  return set.empty() ? std::nullopt : checkpoint.in_recipe("data" / set / "cmvn.ark");
}

// Lines of --name=value, with # comments.
Settings read_kaldi_conf(const fs::path& path) {
  const std::string text = read_text_file(path);
  Settings settings;
  int64_t number = 0;
  for (const std::string_view written : split(text, '\n')) {
    ++number;
    const std::string_view line = trim(written.substr(0, written.find('#')));
    if (line.empty()) continue;
    if (!line.starts_with("--")) fail("{} line {} is not of the form --name=value", path.string(), number);
    const size_t equals = std::min(line.find('='), line.size());
    settings[ascii_lower(dashed(trim(line.substr(2, equals - 2))))] =
        equals < line.size() ? trim(line.substr(equals + 1)) : "true";
  }
  return settings;
}

double kaldi_number(const std::string& name, const std::string& text) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end) fail("--{} needs a number, not \"{:.40}\"", name, text);
  return value;
}

// compute-fbank-feats' options as ours.
Settings fbank_settings(const Settings& conf) {
  Settings settings = {{"mel-bands", "23"}};
  for (const auto& [name, text] : conf) {
    if (name == "sample-frequency") {
      settings["sample-rate"] = fmt::format("{:.0f}", kaldi_number(name, text));
    } else if (name == "num-mel-bins") {
      settings["mel-bands"] = text;
    } else if (name == "frame-length" || name == "frame-shift") {
      settings[name == "frame-length" ? "window-size" : "window-stride"] =
          fmt::format("{}", kaldi_number(name, text) / 1000);
    } else if (name == "low-freq" || name == "high-freq" || name == "preemphasis-coefficient" ||
               name == "remove-dc-offset" || name == "snip-edges" || name == "window-type" || name == "use-energy") {
      settings[name] = text;
    } else {
      const bool is_harmless = name == "dither" || name == "allow-downsample" || name == "allow-upsample";
      const bool is_always_on =
          name == "use-power" || name == "use-log-fbank" || name == "raw-energy" || name == "round-to-power-of-two";
      const bool is_always_off = name == "htk-compat" || name == "subtract-mean";
      if (!is_harmless && !(is_always_on && text == "true") && !(is_always_off && text == "false"))
        fail("--{:.40}={:.40} is not supported", name, text);
    }
  }
  return settings;
}

void read_fbank_conf(const fs::path& path, int columns, ForeignModel& model) {
  const Settings conf = read_kaldi_conf(path);
  try {
    model.features = fbank_settings(conf);
    const auto options = overlay<data::FeatureOptions>(model.features, {});
    const int bands = options.mel_bands + (options.kaldi.use_energy ? 1 : 0);
    if (columns != bands && columns != bands + kPitchColumns)
      fail("it gives {} columns, or {} with pitch, but the CMVN statistics have {}", bands, bands + kPitchColumns,
           columns);
    model.features["pitch"] = columns > bands ? "true" : "false";
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
  model.side_files.push_back(path.string());
}

// The recipes have 40 or 80 bands, and Kaldi's default is 23.
void assume_fbank(int columns, ForeignModel& model) {
  const bool has_pitch = columns == 26 || (columns != 23 && columns % 10 == kPitchColumns);
  model.features = {{"mel-bands", std::to_string(has_pitch ? columns - kPitchColumns : columns)},
                    {"pitch", has_pitch ? "true" : "false"}};
  for (const char* name : {"sample-rate", "mel-bands", "pitch"})
    model.assumed[name] = "no fbank.conf was found, and ESPnet's recipes have these for features of this width";
}

void check_pitch_conf(const PeerCheckpoint& checkpoint) {
  std::optional<fs::path> path = checkpoint.beside({"pitch.conf"});
  if (!path) path = checkpoint.in_recipe("conf/pitch.conf");
  if (!path) return;
  for (const auto& [name, text] : read_kaldi_conf(*path)) {
    if (name != "sample-frequency") fail("{}: --{:.40} is not supported", path->string(), name);
  }
}

void add_audio_front_end(const PeerCheckpoint& checkpoint, const fs::path& cmvn, int64_t width, ForeignModel& model) {
  const int columns = data::probe_matrix(data::MatrixPlace::parse(cmvn.string())).columns - 1;
  if (columns != width && int64_t{3} * columns != width)
    fail("{} is for features of width {}, but the model takes {}", cmvn.string(), columns, width);
  model.cmvn = data::read_cmvn(cmvn.string(), columns);
  model.side_files.push_back(cmvn.string());

  std::optional<fs::path> conf = checkpoint.side_file("fbank-conf", {"fbank.conf"});
  if (!conf) conf = checkpoint.in_recipe("conf/fbank.conf");
  if (conf) {
    read_fbank_conf(*conf, columns, model);
  } else {
    assume_fbank(columns, model);
  }
  if (model.features.at("pitch") == "true") check_pitch_conf(checkpoint);
  model.features["deltas"] = columns != width ? "true" : "false";
}

}  // namespace

void import_kaldi_front_end(const PeerCheckpoint& checkpoint, const Settings& training, int64_t width,
                            ForeignModel& model) {
  if (setting_or(checkpoint.given, "features", "") != "ready") {
    try {
      const std::optional<fs::path> cmvn = find_cmvn(checkpoint, training);
      if (!cmvn) fail("no cmvn.ark was found; put it beside the model, or give dsengine-convert --cmvn-path");
      ForeignModel with_audio = model;
      add_audio_front_end(checkpoint, *cmvn, width, with_audio);
      model = std::move(with_audio);
      return;
    } catch (const Error& error) {
      const Settings& given = checkpoint.given;
      if (given.contains("cmvn-path") || given.contains("fbank-conf") || given.contains("features")) throw;
      model.warnings.push_back(fmt::format("the model takes ready features, but not audio: {}", error.what()));
    }
  }
  model.features = {{"features", "ready"}, {"feature-width", std::to_string(width)}, {"normalize", "none"}};
}

}  // namespace ds
