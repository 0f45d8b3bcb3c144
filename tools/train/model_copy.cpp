#include "tools/train/model_copy.h"

#include "common/file_blocks.h"
#include "engine/infer/model_file.h"
#include "tools/cli/console.h"

namespace ds::cli {

namespace fs = std::filesystem;

ModelCopy::ModelCopy(fs::path path, const fs::path& save_folder)
    : path_(std::move(path)), source_(save_folder / "model.safetensors") {
  std::error_code error;
  if (fs::exists(path_, error) && !(fs::exists(source_, error) && is_model_file(path_))) {
    fail<UsageError>(
        "--model-path says where to write the model, and {} exists. Choose another name, or to start from that model "
        "give it as --finetune-from",
        path_.string());
  }
  if (path_.has_parent_path()) fs::create_directories(path_.parent_path(), error);
  if (error) fail("cannot create the folder of {}: {}", path_.string(), error.message());
}

void ModelCopy::update() const {
  if (std::error_code absent; !fs::exists(source_, absent) || fs::equivalent(source_, path_, absent)) return;
  const File source = File::open(source_);
  AtomicFile copy(path_);
  for_each_block(source, [&](std::string_view block) { copy.write(block); });
  copy.commit();
  note(fmt::format("copied the model to {}, in safetensors format", path_.string()));
}

}  // namespace ds::cli
