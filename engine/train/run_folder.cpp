#include "engine/train/run_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/infer/model_file.h"

namespace ds {

namespace fs = std::filesystem;
namespace {

using nlohmann::json;

constexpr size_t kLargestRecord = size_t{16} << 20;
constexpr const char* kAdvice = "Choose another --save-folder, or move that one away.";

File claim(const fs::path& folder, const Warn& warn) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot create the save folder {}: {}", folder.string(), error.message());
  File file = File::append(folder / ".lock");
  const File::Lock lock = file.try_lock();
  if (lock == File::Lock::held_by_another)
    fail("another run is using {}. Choose another --save-folder.", folder.string());
  if (lock == File::Lock::unsupported)
    warn(fmt::format("the file system of {} has no locks, so make sure that no other run uses it", folder.string()));
  return file;
}

// A setting that the record lacks was added by a later release, and does not count.
std::vector<std::string> differences(const Settings& before, const Settings& now) {
  std::vector<std::string> found;
  const auto shown = [](const std::string& value) { return value.empty() ? "not given" : value; };
  for (const auto& [name, value] : now) {
    const auto old = before.find(name);
    if (old != before.end() && old->second != value)
      found.push_back(fmt::format("{} was {:.60} and is now {:.60}", name, shown(old->second), shown(value)));
  }
  return found;
}

}  // namespace

RunFolder::RunFolder(fs::path path, Settings identity, const Warn& warn, const Settings& former_wordings)
    : path_(std::move(path)), identity_(std::move(identity)), lock_(claim(path_, warn)), checkpoints_(path_, warn) {
  const auto holds = [this](const char* name) { return fs::exists(path_ / name); };
  const bool has_weights = fs::exists(model_path()) || fs::exists(averaged_path()) || !checkpoints_.steps().empty();
  if (has_weights || holds("run.json") || holds("metrics.jsonl") || holds("progress.jsonl") || holds("report.html"))
    read_record(has_weights, former_wordings);
  if (!has_weights) {
    model_step_ = 0;
    results_.clear();
    write_record();
  }
  checkpoints_.remove_unfinished();
}

// A run that saved no weights leaves nothing worth keeping, so any other may follow it.
void RunFolder::read_record(bool must_be_this_run, const Settings& former_wordings) {
  Settings before;
  try {
    const json record = json::parse(read_small_file(record_path(), kLargestRecord));
    before = record.at("settings").get<Settings>();
    model_step_ = record.at("model_step").get<int64_t>();
    for (const json& result : record.value("results", json::array())) {
      results_.push_back({path_ / result.at("file").get<std::string>(), result.at("origin"),
                          result.at("validation").get<std::vector<std::string>>()});
    }
  } catch (const std::exception&) {
    fail("{} holds a model or logs, and no readable run.json says that this run made them. {}", path_.string(),
         kAdvice);
  }
  // What a release that did not record these did.
  before.emplace("freeze", "");
  before.emplace("precision", "fp32");
  for (const auto& [name, value] : former_wordings) {
    if (before.contains(name) && before.at(name) == value) before.erase(name);
  }
  const std::vector<std::string> changed = differences(before, identity_);
  if (changed.empty() || !must_be_this_run) return;
  const bool only_data = std::all_of(changed.begin(), changed.end(), [](const std::string& text) {
    return text.find(" set was ") != std::string::npos;
  });
  fail("{} holds the model of a different run: {}. {}{}", path_.string(), fmt::join(changed, "; "),
       only_data ? "To resume that run, restore its manifests and any audio that has gone missing. " : "", kAdvice);
}

void RunFolder::check_models(Model& model, Stream& stream) {
  const auto is_sound = [&](const fs::path& file) {
    return fs::exists(file) &&
           checkpoints_.unless_damaged(file, [&] { load_weights(SafetensorsFile(file), model, stream); });
  };
  if (!is_sound(model_path())) model_step_ = 0;
  if (model_step_ == 0 || (results_.size() > 1 && !is_sound(averaged_path()))) results_.clear();
}

void RunFolder::write_record() const {
  json record = {{"settings", identity_}, {"model_step", model_step_}, {"finished", !results_.empty()}};
  for (const SavedModel& result : results_) {
    record["results"].push_back(
        {{"file", result.path.filename()}, {"origin", result.origin}, {"validation", result.validation}});
  }
  AtomicFile file(record_path());
  file.write(record.dump(2, ' ', false, json::error_handler_t::replace) + '\n');
  file.commit();
}

void RunFolder::save_model(const Model& model, Stream& stream, int64_t step) {
  ds::save_model(model_path(), model, stream);
  model_step_ = step;
  write_record();
}

void RunFolder::finish(std::vector<SavedModel> results) {
  results_ = std::move(results);
  write_record();
}

}  // namespace ds
