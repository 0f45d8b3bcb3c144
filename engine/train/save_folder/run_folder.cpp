#include "engine/train/save_folder/run_folder.h"

#include <fmt/format.h>

#include "common/strings.h"
#include "engine/model/model_file.h"

namespace ds {

namespace fs = std::filesystem;
namespace {

constexpr size_t kLargestRecord = size_t{16} << 20;
constexpr const char* kRecordName = "run.json";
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

bool holds_weights(const fs::path& folder) {
  return fs::exists(folder / "model.safetensors") || fs::exists(folder / "averaged.safetensors") ||
         !Checkpoints(folder, nullptr).steps().empty();
}

// Nothing if there is none that can be read.
std::optional<RunRecord> read_record(const fs::path& folder) {
  try {
    return RunRecord::parse(read_small_file(folder / kRecordName, kLargestRecord), folder);
  } catch (const LaterFormat&) {
    throw;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

bool is_about_data(const std::string& setting) { return setting.ends_with(" set") || setting.ends_with(" audio"); }

}  // namespace

std::optional<RunRecord> RunFolder::peek(const fs::path& path) {
  std::optional<RunRecord> record = read_record(path);
  return record && (record->has_checkpointed || holds_weights(path)) ? record : std::nullopt;
}

// A run that never saved weights leaves nothing worth keeping, so any other may follow it.
RunFolder::RunFolder(fs::path path, const RunDescription& run, const Warn& warn)
    : path_(std::move(path)), lock_(claim(path_, warn)), checkpoints_(path_, warn) {
  const auto holds = [this](const char* name) { return fs::exists(path_ / name); };
  const bool has_logs = holds(kRecordName) || holds("metrics.jsonl") || holds("progress.jsonl") ||
                        holds("report.html") || holds("train-text.txt") || holds("held-out-ids.txt");
  if ((has_logs || holds_weights(path_)) && !read_record(path_)) {
    fail("{} holds a model or logs, and no readable run.json says that this run made them. {}", path_.string(),
         kAdvice);
  }
  const std::optional<RunRecord> stored = peek(path_);
  if (stored) {
    record_ = *stored;
    require_same_run(run);
    change_length(run);
  }
  record_.settings = run.settings;
  record_.given = run.given;
  if (!stored) write_record();
  checkpoints_.remove_unfinished();
}

// A setting that the record lacks was added by a later release, and does not count.
void RunFolder::require_same_run(const RunDescription& run) const {
  Settings before = record_.settings;
  for (const auto& [name, value] : run.former_wordings) {
    if (before.contains(name) && before.at(name) == value) before.erase(name);
  }
  for (const char* changes_no_step : {"max-skipped", "allow-empty-text", "epochs", "max-steps"})
    before.erase(changes_no_step);

  std::vector<std::string> changes;
  bool only_data = true;
  const auto shown = [](const std::string& value) { return value.empty() ? "not given" : value; };
  for (const auto& [name, value] : run.settings) {
    if (!before.contains(name) || before.at(name) == value) continue;
    changes.push_back(fmt::format("{} was {:.60} and is now {:.60}", name, shown(before.at(name)), shown(value)));
    only_data = only_data && is_about_data(name);
  }
  if (!changes.empty()) {
    fail("{} holds a different run: {}. {}{}", path_.string(), fmt::join(changes, "; "),
         only_data ? "To resume that run, restore its manifests and any audio that has changed or gone missing. " : "",
         kAdvice);
  }
}

void RunFolder::change_length(const RunDescription& run) {
  const Settings& before = record_.settings;
  const int64_t planned =
      planned_steps(run.size.steps_per_epoch, std::stoll(before.at("epochs")), std::stoll(before.at("max-steps")));
  if (planned == run.size.steps) return;
  if (!run.given.contains("epochs") && !run.given.contains("max-steps")) {
    fail(
        "{} holds a run of {}, and the defaults would make it {}. To change its length, give --epochs or --max-steps. "
        "Or else: {}",
        path_.string(), counted(planned, "step"), run.size.steps, kAdvice);
  }
  const std::vector<int64_t> steps = checkpoints_.steps();
  const int64_t taken = steps.empty() ? 0 : steps.front();
  if (run.size.steps < taken || (run.size.steps == taken && record_.model_step != taken)) {
    fail("{} holds a run that has taken {}, so it cannot end at step {}. {}", path_.string(), counted(taken, "step"),
         run.size.steps, kAdvice);
  }
  steps_planned_before_ = planned;
  record_.results.clear();
}

void RunFolder::check_files(Model& model, Stream& stream) {
  const auto is_sound = [&](const fs::path& file) {
    return fs::exists(file) &&
           checkpoints_.unless_damaged(file, [&] { load_weights(SafetensorsFile(file), model, stream); });
  };
  if (!is_sound(model_path())) record_.model_step.reset();
  if (!record_.model_step || (record_.results.size() > 1 && !is_sound(averaged_path()))) record_.results.clear();
  if (record_.results.empty() && record_.has_checkpointed && checkpoints_.steps().empty()) {
    fail(
        "the checkpoints of the run in {} are gone, so it cannot go on, and starting again would replace its logs. "
        "Restore a checkpoint. Or else: {}",
        path_.string(), kAdvice);
  }
  if (!steps_planned_before_) return;
  if (record_.model_step) record_.earlier_models.insert(model_checksum(model_path()));
  write_record();
}

void RunFolder::write_record() const {
  AtomicFile file(path_ / kRecordName);
  file.write(record_.text());
  file.commit();
}

void RunFolder::set_checkpointed(bool has_checkpointed) {
  record_.has_checkpointed = has_checkpointed;
  write_record();
}

void RunFolder::save_model(const Model& model, Stream& stream, int64_t step) {
  ds::save_model(model_path(), model, stream);
  record_.model_step = step;
  write_record();
}

void RunFolder::finish(std::vector<SavedModel> results) {
  record_.results = std::move(results);
  write_record();
}

}  // namespace ds
