#include "engine/train/run_folder.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/infer/model_file.h"

namespace ds {

namespace fs = std::filesystem;
namespace {

using nlohmann::json;

constexpr size_t kLargestRecord = size_t{16} << 20;
constexpr const char* kAdvice = "Choose another --save-folder, or move that one away.";

File claim(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot create the save folder {}: {}", folder.string(), error.message());
  File lock = File::open(folder);
  if (!lock.try_lock()) fail("another run is using {}. Choose another --save-folder.", folder.string());
  return lock;
}

// A setting that the record lacks was added by a later release, and does not count.
std::vector<std::string> differences(const Settings& before, const Settings& now) {
  std::vector<std::string> found;
  for (const auto& [name, value] : now) {
    const auto old = before.find(name);
    if (old != before.end() && old->second != value)
      found.push_back(fmt::format("{} was {:.60} and is now {:.60}", name, old->second, value));
  }
  return found;
}

}  // namespace

RunFolder::RunFolder(fs::path path, Settings identity, const Warn& warn)
    : path_(std::move(path)), identity_(std::move(identity)), lock_(claim(path_)), checkpoints_(path_, warn) {
  const bool has_model = fs::exists(model_path());
  if (has_model || fs::exists(averaged_path()) || !checkpoints_.steps().empty()) {
    read_record();
  } else {
    write_record();
  }
  if (!has_model) {
    model_step_ = 0;
    finished_ = false;
  }
  // What a save leaves behind when the process is killed in the middle of it.
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    if (entry.path().string().ends_with(".safetensors.partial")) fs::remove(entry);
  }
}

void RunFolder::read_record() {
  Settings before;
  try {
    const json record = json::parse(read_small_file(record_path(), kLargestRecord));
    before = record.at("settings").get<Settings>();
    model_step_ = record.at("model_step").get<int64_t>();
    finished_ = record.at("finished").get<bool>();
  } catch (const std::exception&) {
    fail("{} holds a model, and no readable run.json says that this run made it. {}", path_.string(), kAdvice);
  }
  const std::vector<std::string> changed = differences(before, identity_);
  if (!changed.empty())
    fail("{} holds the model of a different run: {}. {}", path_.string(), fmt::join(changed, "; "), kAdvice);
}

void RunFolder::write_record() const {
  const json record = {{"settings", identity_}, {"model_step", model_step_}, {"finished", finished_}};
  AtomicFile file(record_path());
  file.write(record.dump(2, ' ', false, json::error_handler_t::replace) + '\n');
  file.commit();
}

void RunFolder::save_model(const Model& model, Stream& stream, int64_t step) {
  ds::save_model(model_path(), model, stream);
  model_step_ = step;
  write_record();
}

void RunFolder::finish() {
  finished_ = true;
  write_record();
}

}  // namespace ds
