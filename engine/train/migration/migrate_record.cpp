#include "engine/train/migration/migrate_record.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "common/strings.h"
#include "data/batching/windows.h"
#include "engine/model/model_file.h"
#include "engine/train/migration/format1_rows.h"
#include "engine/train/migration/format1_split.h"

namespace ds {
namespace {

using nlohmann::json;

std::optional<std::string> take_setting(json& record, const char* name) {
  json& settings = record.at("settings");
  if (!settings.contains(name)) return std::nullopt;
  auto value = settings.at(name).get<std::string>();
  settings.erase(name);
  return value;
}

// Format 1 has no number. It does not say what was given, nor what it did where there was no choice.
void from_format_1_to_2(json& record) {
  json& settings = record.at("settings");
  const Settings without_a_choice = {
      {"freeze", ""},        {"precision", "fp32"},        {"freeze-statistics", "false"},
      {"allow-unk", "true"}, {"remove-hyphens", "false"},  {"spell-numbers", ""},
      {"max-skipped", "1"},  {"allow-empty-text", "true"}, {"begun in format", "1"}};
  for (const auto& [name, value] : without_a_choice) settings.emplace(name, value);
  record["given"] = settings.at("max-steps") == "0" ? json::array() : json::array({"epochs", "max-steps"});
  record["checkpointed"] = record.at("model_step") != 0;
  if (record.at("model_step") == 0) record["model_step"] = nullptr;
  record["format"] = 2;
}

// Of words such as "1,024 utterances with hash 9f0c and 8 utterances with hash 5e11", "hash 9f0c", "9f0c" or "none".
json fingerprints_in(std::string words) {
  json parts = json::array();
  if (words == "none" || words == "random") return parts;
  std::erase(words, ',');
  const std::vector<std::string_view> all = split(words, ' ');
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find(first, all.end(), "and");
    if (end == first) fail("no fingerprint");
    parts.push_back({{"hash", *(end - 1)}});
    if (end - first > 1 && first->find_first_not_of("0123456789") == std::string_view::npos)
      parts.back()["count"] = std::stoll(std::string(*first));
    first = end == all.end() ? end : end + 1;
  }
  return parts;
}

void move_fingerprints(json& record, const char* group, std::initializer_list<const char*> names) {
  record[group] = json::object();
  for (const char* name : names) {
    if (const std::optional<std::string> words = take_setting(record, name))
      record[group][name] = fingerprints_in(*words);
  }
}

// Of words such as "NFC, lower case with Turkish i, punctuation removed with hyphens, numbers spelt in tr". They leave
// out an option that another makes idle.
Settings scoring_in(std::string_view words) {
  const auto says = [words](std::string_view part) { return words.find(part) != std::string_view::npos; };
  const auto flag = [](bool is_set) { return is_set ? "true" : "false"; };
  constexpr std::string_view kNumbers = "numbers spelt in ";
  Settings scoring = {{"unicode-form", ascii_lower(words.substr(0, words.find(',')))},
                      {"text-case", "keep"},
                      {"remove-punctuation", flag(says("punctuation removed"))},
                      {"spell-numbers", ""}};
  for (const char* change : {"lower", "upper", "fold"}) {
    if (!says(change)) continue;
    scoring["text-case"] = change;
    scoring["turkish-i"] = flag(says("Turkish i"));
  }
  if (says("punctuation removed")) scoring["remove-hyphens"] = flag(says("with hyphens"));
  if (says(kNumbers)) scoring["spell-numbers"] = words.substr(words.find(kNumbers) + kNumbers.size());
  return scoring;
}

// Format 1 scored texts in the form that it trained on, whatever the labels could write.
Settings scoring_of_format_1(const json& settings) {
  if (!settings.contains("labels")) return {};
  Settings scoring = {{"unicode-form", "nfc"},         {"text-case", "keep"},       {"turkish-i", "false"},
                      {"remove-punctuation", "false"}, {"remove-hyphens", "false"}, {"spell-numbers", ""}};
  for (auto& [name, value] : scoring) value = settings.value(name, value);
  return scoring;
}

// Of words such as "width 20, --normalize none".
void add_ready_features(std::string words, json& settings) {
  std::erase(words, ',');
  const std::vector<std::string_view> all = split(words, ' ');
  settings["ready feature width"] = all.at(1);
  settings["ready feature normalization"] = all.at(3);
}

// Early runs knew the model that they fine-tuned by the checksum of its file.
void update_first_weights(json& parts, const RunInputs& inputs) {
  if (parts.empty() || inputs.origin_path.empty() || !is_model_file(inputs.origin_path)) return;
  json& hash = parts.front().at("hash");
  if (hash == CheckedFile(inputs.origin_path).checksum()) hash = inputs.origin_fingerprint;
}

void update_rows_of_format_1(json& parts, const std::vector<const data::Corpus*>& sets) {
  for (size_t i = 0; i < std::min(parts.size(), sets.size()); ++i) {
    json& hash = parts[i].at("hash");
    if (hash == Fingerprint::of(rows_of_format_1(*sets[i]).fingerprint()).hash)
      hash = Fingerprint::of(sets[i]->fingerprint()).hash;
  }
}

json split_of_format_1(const json& record, const data::Corpus& rows) {
  const json& settings = record.at("settings");
  const auto number = [&settings](const char* name) { return json::parse(settings.at(name).get<std::string>()); };
  const RandomKey key = RandomKey(number("seed").get<int64_t>()) / "hold out";
  json chosen = {{"rows", json::array()}, {"speakers", json::array()}};
  if (const json voices = record.at("data").value("voices", json::array()); !voices.empty()) {
    const int64_t speakers = std::clamp<int64_t>(voices.front().at("count").get<int64_t>(), 0, rows.size());
    chosen["speakers"] = speaker_order_of_format_1(speakers, key);
  } else {
    chosen["rows"] = rows_held_out_in_format_1(rows, number("val-fraction").get<double>(), key);
  }
  return chosen;
}

// Format 2 keeps all among its settings, in words. A run that was begun in format 1 keeps that release's way to hold
// rows out and to score them, since its validations must stay comparable.
void from_format_2_to_3(json& record, const RunInputs& inputs) {
  const bool began_in_format_1 = take_setting(record, "begun in format") == "1";
  move_fingerprints(record, "model", {"first weights", "tokenizer", "CMVN statistics"});
  move_fingerprints(record, "data",
                    {"training set", "training audio", "validation set", "validation audio", "noise audio", "turns",
                     "voices", "noises and rooms", "mixed audio"});
  if (const auto words = take_setting(record, "ready features")) add_ready_features(*words, record.at("settings"));
  const std::optional<std::string> scored_as = take_setting(record, "scored as");
  record["scoring"] = began_in_format_1 ? scoring_of_format_1(record.at("settings"))
                      : scored_as       ? scoring_in(*scored_as)
                                        : Settings();
  record["format"] = 3;
  if (!began_in_format_1) return;

  if (record.at("model").contains("first weights")) update_first_weights(record["model"]["first weights"], inputs);
  if (inputs.training_set != nullptr) {
    update_rows_of_format_1(record["data"].at("training set"), {inputs.training_set});
    update_rows_of_format_1(record["data"].at("validation set"), inputs.validation_sets);
  }
  if (inputs.rows_to_split != nullptr) record["split"] = split_of_format_1(record, *inputs.rows_to_split);
}

// A record need not have these. Without them, a run sorts all its rows together, however many they are.
void add_order_of_rows(json& record) {
  json& settings = record.at("settings");
  const json sets = record.at("data").value("training set", json::array());
  const bool is_large = !sets.empty() && sets.front().value("count", int64_t{0}) > data::kMostRowsInOneWindow;
  settings.emplace("shuffle-window", std::to_string(is_large ? UINT32_MAX : 0));
  for (const char* name : {"train-weights", "train-languages", "val-languages"}) settings.emplace(name, "");
}

}  // namespace

void migrate_record(json& record, const RunInputs& inputs) {
  if (!record.contains("format")) from_format_1_to_2(record);
  if (record.at("format") == 2) from_format_2_to_3(record, inputs);
  if (record.at("format") == 3) add_order_of_rows(record);
}

}  // namespace ds
