#include "engine/train/save_folder/run_record.h"

#include <nlohmann/json.hpp>

#include "engine/model/model_file.h"

namespace ds {
namespace {

using nlohmann::json;

// Format 1 has no number. It does not say what was given, nor what it did where there was no choice.
void migrate_record_from_format_1(json& record) {
  json& settings = record.at("settings");
  const Settings without_a_choice = {
      {"freeze", ""},        {"precision", "fp32"},        {"freeze-statistics", "false"},
      {"allow-unk", "true"}, {"remove-hyphens", "false"},  {"spell-numbers", ""},
      {"max-skipped", "1"},  {"allow-empty-text", "true"}, {kBegunInFormat, "1"}};
  for (const auto& [name, value] : without_a_choice) settings.emplace(name, value);
  record["given"] = settings.at("max-steps") == "0" ? json::array() : json::array({"epochs", "max-steps"});
  record["checkpointed"] = record.at("model_step") != 0;
  if (record.at("model_step") == 0) record["model_step"] = nullptr;
}

}  // namespace

RunRecord RunRecord::parse(const std::string& text, const std::filesystem::path& folder) {
  json stored = json::parse(text);
  if (!stored.contains("format")) migrate_record_from_format_1(stored);
  if (stored.value("format", 1) > kRecordFormat)
    fail<LaterFormat>("{} holds a run of a later release. Use that release.", folder.string());
  RunRecord record{.settings = stored.at("settings").get<Settings>(),
                   .given = stored.at("given").get<std::set<std::string>>(),
                   .has_checkpointed = stored.at("checkpointed").get<bool>(),
                   .earlier_models = stored.value("earlier_models", std::set<std::string>())};
  if (!stored.at("model_step").is_null()) record.model_step = stored.at("model_step").get<int64_t>();
  for (const json& result : stored.value("results", json::array())) {
    record.results.push_back({folder / result.at("file").get<std::string>(), result.at("origin"),
                              result.at("validation").get<std::vector<std::string>>()});
  }
  return record;
}

std::string RunRecord::text() const {
  json stored = {{"format", kRecordFormat},
                 {"settings", settings},
                 {"given", given},
                 {"checkpointed", has_checkpointed},
                 {"model_step", model_step ? json(*model_step) : json()},
                 {"finished", !results.empty()}};
  if (!earlier_models.empty()) stored["earlier_models"] = earlier_models;
  for (const SavedModel& result : results) {
    stored["results"].push_back(
        {{"file", result.path.filename()}, {"origin", result.origin}, {"validation", result.validation}});
  }
  return stored.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
}

Settings RunRecord::own_defaults() const {
  Settings defaults = settings;
  // The first two are settled before a record is read, the third is a hash, and no file may choose the last three.
  for (const char* name : {"arch", "precision", "tokenizer", "model-path", "save-folder", "allow-pipes"})
    defaults.erase(name);
  for (const std::string& name : given) defaults.erase(name);
  return defaults;
}

}  // namespace ds
