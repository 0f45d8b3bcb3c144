#include "tools/train/model_copy.h"

#include "common/file_blocks.h"
#include "common/outputs.h"
#include "engine/model/model_file.h"
#include "engine/train/save_folder/run_folder.h"
#include "tools/cli/console.h"

namespace ds::cli {

namespace fs = std::filesystem;
namespace {

constexpr const char* kRunsModel = "model.safetensors";

bool is_model_of_run(const fs::path& file, const fs::path& save_folder) try {
  const std::optional<RunRecord> run = RunFolder::peek(save_folder);
  if (!run || !is_model_file(file)) return false;
  const std::string checksum = CheckedFile(file).checksum();
  return run->earlier_models.contains(checksum) || checksum == CheckedFile(save_folder / kRunsModel).checksum();
} catch (const Error&) {
  return false;  // one of the two is missing or damaged
}

}  // namespace

ModelCopy::ModelCopy(fs::path path, const fs::path& save_folder, bool has_no_steps_left)
    : path_(std::move(path)), source_(save_folder / kRunsModel) {
  if (fs::weakly_canonical(fs::absolute(outputs::link_target(path_))) == fs::weakly_canonical(fs::absolute(source_))) {
    path_.clear();
    return;
  }
  outputs::add({.name = "--model-path",
                .path = path_,
                .is_own = [save_folder](const fs::path& file) { return is_model_of_run(file, save_folder); },
                .advice = "To start from that model, give it as --finetune-from."});
  keeps_another_ = has_no_steps_left && outputs::needs_overwrite(path_);
  if (keeps_another_) outputs::add({.name = "--model-path", .path = path_, .kind = outputs::Kind::updated});
}

void ModelCopy::update() const {
  if (std::error_code absent; path_.empty() || !fs::exists(source_, absent)) return;
  if (keeps_another_) {
    if (is_model_of_run(path_, source_.parent_path())) return;  // the folder's model was damaged, and is mended now
    return warn(fmt::format("{} is not this run's model, so it is left as it is; --overwrite would replace it with {}",
                            path_.string(), source_.string()));
  }
  outputs::check(path_);
  const File source = File::open(source_);
  AtomicFile copy(path_);
  for_each_block(source, [&](std::string_view block) { copy.write(block); });
  copy.commit();
  note(fmt::format("copied the model to {}, in safetensors format", path_.string()));
}

}  // namespace ds::cli
