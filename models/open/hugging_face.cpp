#include "models/open/hugging_face.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "common/file.h"
#include "engine/io/safetensors.h"
#include "hub/hub.h"
#include "models/family.h"
#include "models/registry.h"

namespace ds {
namespace {

namespace fs = std::filesystem;

// A file left from another model, such as its added tokens, would be read as part of this one.
void prepare_export_folder(const fs::path& folder, const HuggingFaceFiles& files, const char* weights) {
  std::error_code problem;
  fs::create_directories(folder, problem);
  if (problem) fail("cannot make the folder {}: {}", folder.string(), problem.message());
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, problem)) {
    const std::string name = entry.path().filename().string();
    if (!files.contains(name) && name != weights && !name.starts_with('.'))
      fail("{} already holds {}; give a new or empty folder", folder.string(), name);
  }
}

// What transformers has no key for goes into a section of config.json, which it keeps and passes over.
constexpr const char* kOwnSection = "dsengine";

std::string with_own_section(const std::string& config_text, const Model& model) {
  nlohmann::ordered_json config = nlohmann::ordered_json::parse(config_text);
  config[kOwnSection] = {{"text_options", settings_of(model.labels().spec().text)},
                         {"scoring_options", model.scoring()},
                         {"decode_options", model.decoding()},
                         {"longest_clip", model.longest_clip_seconds()}};
  return config.dump(2) + '\n';
}

void read_own_section(const JsonSettings& own, ForeignModel& foreign) {
  const auto options = [&own](const char* key) {
    const JsonSettings section = own.section(key);
    Settings settings;
    for (const std::string& name : section.keys()) settings[name] = section.text(name).value_or("");
    return settings;
  };
  if (!foreign.labels) return;
  apply_settings(foreign.labels->text, options("text_options"));
  foreign.scoring = options("scoring_options");
  foreign.decoding = options("decode_options");
  foreign.longest_clip_seconds = own.number("longest_clip").value_or(0);
}

// As pyctcdecode saves one: its weights in attrs.json, beside an ARPA file or KenLM's binary. They mean what ours do.
void read_language_model(const HuggingFaceFolder& folder, ForeignModel& foreign) {
  if (!foreign.labels || !folder.has("language_model")) return;
  const fs::path place = folder.path() / "language_model";
  std::vector<std::string> readable;
  std::string others;
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(place, no_folder)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with('.') || name == "attrs.json" || name == "unigrams.txt") continue;
    if (hub::names_arpa_file(name)) readable.push_back(entry.path().string());
    others += fmt::format("{}{}", others.empty() ? ", but " : ", ", name);
  }
  const JsonSettings weights = folder.optional_json("language_model/attrs.json");
  for (const char* name : {"alpha", "beta"}) {
    if (const std::optional<double> weight = weights.number(name))
      foreign.decoding.emplace(name, fmt::format("{}", *weight));
  }
  if (readable.size() == 1) {
    foreign.lm_path = readable.front();
    foreign.decoding.emplace("beam-width", "100");  // pyctcdecode's, which the weights were chosen with
    return;
  }
  foreign.warnings.push_back(fmt::format(
      "{} is not used, so there may be more errors than its makers report: it has no single ARPA file{:.200}. "
      "Give --lm-path an ARPA file; dsengine-data lm builds one",
      place.string(), others));
}

}  // namespace

ForeignModel import_hugging_face(const fs::path& location) {
  const HuggingFaceFolder folder(location);
  const std::string model_type = folder.config().text("model_type").value_or("");
  std::vector<std::string_view> known;
  for (const Family& family : all_families()) {
    if (!family.hugging_face) continue;
    std::ranges::copy(family.hugging_face->model_types, std::back_inserter(known));
    if (std::ranges::count(known, model_type) == 0) continue;
    ForeignModel foreign = family.hugging_face->read(folder);
    read_own_section(folder.config().section(kOwnSection), foreign);
    read_language_model(folder, foreign);
    foreign.system = "Hugging Face transformers";
    foreign.architecture = family.make()->name();
    return foreign;
  }
  fail("{}: \"model_type\" is {:.60}, which is not supported; these are: {}", folder.config().place(), model_type,
       fmt::join(known, ", "));
}

void export_hugging_face(const Model& model, Stream& stream, const fs::path& folder, DType type) {
  if (type == DType::i8) fail<UsageError>("a Hugging Face folder cannot hold int8; write OUT.safetensors");
  const std::optional<HuggingFaceType>& known = family_named(model.architecture_name()).hugging_face;
  if (!known) fail("a model of --arch {} cannot be written as a Hugging Face folder", model.architecture_name());
  HuggingFaceFiles files = known->side_files(model);
  files.at(kHuggingFaceConfig) = with_own_section(files.at(kHuggingFaceConfig), model);

  std::vector<NamedTensor> tensors;
  for (const Parameter& parameter : model.parameters().all()) {
    tensors.push_back({parameter.name(), parameter.stored(stream), type});
    if (type == DType::f16 && !tensors.back().values.fetch().as(type).is_finite())
      fail("{} was not written, because {} is too large for fp16. Use bf16.", folder.string(), parameter.name());
  }
  write_hugging_face_folder(folder, files, kHuggingFaceWeights[0], std::move(tensors));
}

void write_hugging_face_folder(const fs::path& folder, const HuggingFaceFiles& files, const char* weights,
                               std::vector<NamedTensor> tensors) {
  prepare_export_folder(folder, files, weights);
  // The weights are the file that a full disk would stop, and until they are in place nothing has changed.
  write_safetensors(folder / weights, {{"format", "pt"}}, std::move(tensors));
  for (const auto& [name, text] : files) {
    AtomicFile file(folder / name);
    file.write(text);
    file.commit();
  }
}

}  // namespace ds
