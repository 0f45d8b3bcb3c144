#include "data/index/memos.h"

namespace ds::data {

Blob Memos::get(std::string_view kind, RandomKey key, const Compute& compute, bool renews) const {
  const std::string of_rows = fmt::format("{:016x}", rows_.bits());
  const std::string name = fmt::format("{}-{:016x}.memo", of_rows, (key / kind).bits());
  const auto earlier = [&] { return renews ? IndexFolder::Loaded() : folder_.load(name); };
  if (std::optional<Blob> blob = earlier().blob) return *blob;
  if (!can_save_) return in_memory(compute);
  try {
    const File lock = folder_.lock(fmt::format("{:016x}", (RandomKey(0) / kind).bits()));
    const IndexFolder::Loaded found = earlier();
    if (found.blob) return *found.blob;
    if (found.is_damaged && !has_named_damage_.exchange(true))
      warn_(fmt::format("the saved index {} is damaged, so parts of it are made again", folder_.path().string()));
    folder_.remove_if([&](const std::string& other) { return other.find(of_rows) == other.npos; });
    folder_.save(name, compute);
    if (std::optional<Blob> blob = folder_.load(name).blob) return *blob;
  } catch (const SystemError& error) {
    if (can_save_.exchange(false)) warn_(IndexFolder::not_saved(error));
  }
  return in_memory(compute);
}

Blob Memos::in_memory(const Compute& compute) {
  std::string all;
  compute([&all](std::string_view bytes) { all += bytes; });
  return Blob(std::move(all));
}

}  // namespace ds::data
