#include "engine/train/save_folder/event_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/outputs.h"
#include "engine/train/report/tensorboard_events.h"

namespace ds {

namespace fs = std::filesystem;
namespace {

constexpr std::string_view kEventsPrefix = "events.out.tfevents.";

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

fs::path events_path(const fs::path& folder, int64_t stamp) {
  return folder / fmt::format("{}{:010}.dsengine", kEventsPrefix, stamp);
}

// 0 if it has no name of ours.
int64_t stamp_of(const fs::path& file) {
  const std::string name = file.filename();
  if (!name.starts_with(kEventsPrefix)) return 0;
  uint32_t stamp = 0;
  std::from_chars(name.data() + kEventsPrefix.size(), name.data() + name.size(), stamp);
  return events_path(file.parent_path(), stamp) == file ? stamp : 0;
}

// A TensorBoard that is watching goes on only to a file whose name sorts later. Its Python reader never does if the one
// that it was reading is gone, so an empty file keeps that name.
File replace_event_files(const fs::path& folder) {
  auto stamp = static_cast<int64_t>(seconds_since_1970());
  if (const std::vector<fs::path> earlier = own_event_files(folder); !earlier.empty()) {
    for (const fs::path& file : earlier) fs::remove(file);
    File::create(earlier.back());
    stamp = std::max(stamp, stamp_of(earlier.back()) + 1);
  }
  while (fs::exists(fs::symlink_status(events_path(folder, stamp)))) ++stamp;
  return File::create(events_path(folder, stamp));
}

std::string turns_as_text(const std::vector<data::Turn>& turns) {
  std::string text;
  for (const data::Turn& turn : turns)
    text += fmt::format("{}{} {:.2f} to {:.2f} s", text.empty() ? "" : "; ", turn.speaker, turn.start, turn.end);
  return text;
}

}  // namespace

std::vector<fs::path> own_event_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (stamp_of(entry) > 0 && entry.is_regular_file(absent) && outputs::is_marked(entry, report::kEventWriter))
      files.push_back(entry);
  }
  std::sort(files.begin(), files.end());
  return files;
}

EventLog::EventLog(const fs::path& folder)
    : folder_(folder), unwritten_(report::opening_records(seconds_since_1970())) {
  if (const std::vector<fs::path> files = own_event_files(folder); !files.empty()) {
    // File::open() would make it an input of the command, which may not be replaced.
    report::visit_event_times(File::append(files.back()), [this](int64_t step, double time) {
      if (earlier_times_.empty() || step > earlier_times_.back().first) earlier_times_.emplace_back(step, time);
    });
  }
}

void EventLog::end_replay() {
  replays_ = false;
  earlier_times_ = {};
  flush();
}

void EventLog::add_metrics(const StepLines::Line& line) {
  const bool validates = line.contains("val_loss");
  const auto set = line.find("set");
  std::string group = validates ? "val" : "train";
  if (set != line.end() && set->is_string()) group += " " + set->get<std::string>();
  report::EventValues values;
  for (const auto& [key, value] : line.items()) {
    if (key == "step" || (validates && key == "epoch") || !(value.is_number() || value.is_null())) continue;
    values.add_scalar(fmt::format("{}/{}", group, key.starts_with("val_") ? key.substr(4) : key),
                      value.is_null() ? NAN : value.get<double>());
  }
  const int64_t step = line.at("step");
  write(values.as_record(step, time_of(step)));
}

void EventLog::add_scalars(int64_t step, std::initializer_list<std::pair<const char*, double>> values) {
  report::EventValues event;
  for (const auto& [tag, value] : values) event.add_scalar(tag, value);
  write(event.as_record(step, time_of(step)));
}

void EventLog::add_sample(int64_t step, const Sample& sample) {
  const std::optional<Timelines>& turns = sample.timelines;
  report::EventValues values;
  values.add_markdown("sample",
                      fmt::format("**Reference:** {}\n\n**Hypothesis:** {}",
                                  report::as_markdown(turns ? turns_as_text(turns->reference) : sample.reference),
                                  report::as_markdown(turns ? turns_as_text(turns->hypothesis) : sample.hypothesis)));
  write(values.as_record(step, time_of(step)));
}

double EventLog::time_of(int64_t step) const {
  const auto found = std::ranges::lower_bound(earlier_times_, step, {}, &std::pair<int64_t, double>::first);
  return found != earlier_times_.end() ? found->second : seconds_since_1970();
}

void EventLog::write(const std::string& record) {
  constexpr size_t kReplayedAtOnce = 1 << 20;
  unwritten_ += record;
  if (!replays_ || unwritten_.size() >= kReplayedAtOnce) flush();
}

void EventLog::flush() {
  if (!file_) file_.emplace(replace_event_files(folder_));
  file_->write(std::exchange(unwritten_, {}));
}

}  // namespace ds
