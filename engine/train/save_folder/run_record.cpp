#include "engine/train/save_folder/run_record.h"

#include <nlohmann/json.hpp>

#include "engine/model/model_file.h"
#include "engine/train/migration/migrate_record.h"

namespace ds {
namespace {

using nlohmann::json;

constexpr int kRecordFormat = 3;

Fingerprints read_fingerprints(const json& stored) {
  Fingerprints all;
  for (const auto& [name, parts] : stored.get<json::object_t>()) {
    std::vector<Fingerprint>& found = all[name];
    for (const json& part : parts)
      found.push_back({part.at("hash").get<std::string>(), part.value("count", int64_t{0})});
  }
  return all;
}

json fingerprints_as_json(const Fingerprints& all) {
  json stored = json::object();
  for (const auto& [name, parts] : all) {
    json& list = stored[name] = json::array();
    for (const Fingerprint& part : parts) {
      list.push_back({{"hash", part.hash}});
      if (part.count > 0) list.back()["count"] = part.count;
    }
  }
  return stored;
}

Settings without(Settings settings, const std::set<std::string>& names) {
  for (const std::string& name : names) settings.erase(name);
  return settings;
}

}  // namespace

RunRecord RunRecord::parse(const std::string& text, const std::filesystem::path& folder, const RunInputs& inputs) {
  json stored = json::parse(text);
  migrate_record(stored, inputs);
  if (stored.at("format").get<int>() > kRecordFormat)
    fail<LaterFormat>("{} holds a run of a later release. Use that release.", folder.string());
  RunRecord record{.identity = {.settings = stored.at("settings").get<Settings>(),
                                .scoring = stored.at("scoring").get<Settings>(),
                                .model = read_fingerprints(stored.at("model")),
                                .data = read_fingerprints(stored.at("data"))},
                   .given = stored.at("given").get<std::set<std::string>>(),
                   .has_checkpointed = stored.at("checkpointed").get<bool>(),
                   .earlier_models = stored.value("earlier_models", std::set<std::string>())};
  if (const auto found = stored.find("split"); found != stored.end()) {
    record.split = {.rows = found->at("rows").get<std::vector<int64_t>>(),
                    .speakers = found->at("speakers").get<std::vector<int64_t>>()};
  }
  if (!stored.at("model_step").is_null()) record.model_step = stored.at("model_step").get<int64_t>();
  for (const json& result : stored.value("results", json::array())) {
    record.results.push_back({folder / result.at("file").get<std::string>(), result.at("origin"),
                              result.at("validation").get<std::vector<std::string>>()});
  }
  return record;
}

std::string RunRecord::text() const {
  json stored = {{"format", kRecordFormat},
                 {"settings", identity.settings},
                 {"scoring", identity.scoring},
                 {"model", fingerprints_as_json(identity.model)},
                 {"data", fingerprints_as_json(identity.data)},
                 {"given", given},
                 {"checkpointed", has_checkpointed},
                 {"model_step", model_step ? json(*model_step) : json()},
                 {"finished", !results.empty()}};
  if (split) stored["split"] = {{"rows", split->rows}, {"speakers", split->speakers}};
  if (!earlier_models.empty()) stored["earlier_models"] = earlier_models;
  for (const SavedModel& result : results) {
    stored["results"].push_back(
        {{"file", result.path.filename()}, {"origin", result.origin}, {"validation", result.validation}});
  }
  return stored.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
}

Settings RunRecord::own_defaults() const {
  // The first two are settled before a record is read, and no file may choose the last three.
  return without(without(identity.settings, given), {"arch", "precision", "model-path", "save-folder", "allow-pipes"});
}

Settings RunRecord::own_scoring() const { return without(identity.scoring, given); }

}  // namespace ds
