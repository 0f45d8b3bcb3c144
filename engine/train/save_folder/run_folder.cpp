#include "engine/train/save_folder/run_folder.h"

#include <fmt/format.h>

#include "common/strings.h"
#include "engine/model/model_file.h"
#include "engine/train/save_folder/event_log.h"
#include "engine/train/save_folder/starting_model.h"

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

struct StoredRecord {
  std::string text;
  RunRecord record;
};

// Nothing if there is none that can be read.
std::optional<StoredRecord> read_record(const fs::path& folder, const RunInputs& inputs) {
  try {
    const std::string text = read_small_file(folder / kRecordName, kLargestRecord);
    return StoredRecord{text, RunRecord::parse(text, folder, inputs)};
  } catch (const LaterFormat&) {
    throw;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

bool has_saved(const std::optional<StoredRecord>& stored, const fs::path& folder) {
  return stored && (stored->record.has_checkpointed || holds_weights(folder));
}

}  // namespace

std::string RunFolder::peek_text(const fs::path& path) {
  const std::optional<StoredRecord> stored = read_record(path, {});
  return has_saved(stored, path) ? stored->text : "";
}

std::optional<RunRecord> RunFolder::peek(const fs::path& path) {
  const std::optional<StoredRecord> stored = read_record(path, {});
  return has_saved(stored, path) ? std::optional(stored->record) : std::nullopt;
}

// A run that never saved weights leaves nothing worth keeping, so any other may follow it.
RunFolder::RunFolder(fs::path path, const RunDescription& run, const Warn& warn)
    : path_(std::move(path)), lock_(claim(path_, warn)), checkpoints_(path_, warn) {
  const auto holds = [this](const char* name) { return fs::exists(path_ / name); };
  const bool has_logs = holds(kRecordName) || holds("metrics.jsonl") || holds("progress.jsonl") ||
                        holds("report.html") || holds("train-text.txt") || holds("held-out-ids.txt") ||
                        !own_event_files(path_).empty();
  const std::optional<StoredRecord> stored = read_record(path_, run.inputs);
  if ((has_logs || holds_weights(path_)) && !stored) {
    fail("{} holds a model or logs, and no readable run.json says that this run made them. {}", path_.string(),
         kAdvice);
  }
  const bool goes_on = has_saved(stored, path_);
  if (goes_on) {
    record_ = stored->record;
    require_same_run(run);
    change_length(run);
  }
  record_.identity = run.identity;
  record_.given = run.given;
  record_.split = run.split;
  if (!goes_on) write_record();
  checkpoints_.remove_unfinished();
}

void RunFolder::require_same_run(const RunDescription& run) const {
  RunIdentity before = record_.identity;
  for (const char* changes_no_step : {"max-skipped", "allow-empty-text", "epochs", "max-steps"})
    before.settings.erase(changes_no_step);
  const IdentityChanges changes = changes_between(before, run.identity);
  if (changes.texts.empty()) return;
  std::string remedy;
  if (changes.only_of_data) {
    remedy = "To resume that run, restore its manifests and any audio that has changed or gone missing. ";
  } else if (before.model != run.identity.model && fs::exists(starting_model_path(path_))) {
    remedy = fmt::format("That run's starting model is kept as {}, which --finetune-from takes. ",
                         starting_model_path(path_).string());
  }
  fail("{} holds a different run: {}. {}{}", path_.string(), fmt::join(changes.texts, "; "), remedy, kAdvice);
}

void RunFolder::change_length(const RunDescription& run) {
  const Settings& before = record_.identity.settings;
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

void RunFolder::check_files(const Model& model) {
  const auto is_sound = [&](const fs::path& file) {
    return fs::exists(file) && checkpoints_.unless_damaged(file, [&] { verify_file_of(model, CheckedFile(file)); });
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
  if (record_.model_step) record_.earlier_models.insert(CheckedFile(model_path()).checksum());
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
