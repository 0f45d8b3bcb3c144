#include "engine/train/run_folder.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/infer/model_file.h"

namespace ds {

namespace fs = std::filesystem;
namespace {

using nlohmann::json;

constexpr size_t kLargestRecord = size_t{16} << 20;
constexpr const char* kAdvice = "Choose another --save-folder, or move that model away.";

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

RunFolder::RunFolder(fs::path path, Settings identity)
    : path_(std::move(path)), identity_(std::move(identity)), lock_(claim(path_)) {
  if (fs::exists(model_path())) {
    read_record();
  } else {
    write_record();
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
    fail("{} exists, and no readable run.json says that this run made it. {}", model_path().string(), kAdvice);
  }
  const std::vector<std::string> changed = differences(before, identity_);
  if (!changed.empty())
    fail("{} comes from a different run: {}. {}", model_path().string(), fmt::join(changed, "; "), kAdvice);
}

void RunFolder::write_record() const {
  const json record = {{"settings", identity_}, {"model_step", model_step_}, {"finished", finished_}};
  AtomicFile file(record_path());
  file.write(record.dump(2, ' ', false, json::error_handler_t::replace) + '\n');
  file.commit();
}

bool RunFolder::save(const Model& model, Stream& stream, int64_t step) {
  if (step < model_step_) return false;
  save_model(model_path(), model, stream);
  model_step_ = step;
  write_record();
  return true;
}

void RunFolder::finish() {
  finished_ = true;
  write_record();
}

}  // namespace ds
