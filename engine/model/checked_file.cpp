#include "engine/model/checked_file.h"

#include <xxhash.h>

#include <algorithm>

#include "common/outputs.h"
#include "engine/io/element_type.h"
#include "engine/io/file_kind.h"
#include "engine/io/json.h"
#include "engine/model/migration.h"

namespace ds {
namespace {

constexpr const char* kFormatKey = "dsengine_format";
constexpr const char* kFormat = "2";
constexpr const char* kChecksumKey = "checksum";
constexpr const char* kTensorChecksumsKey = "tensor_checksums";
constexpr const char* kBaseKey = "base";

uint64_t hash_of(const std::string& name, std::span<const std::byte> bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), XXH3_64bits(name.data(), name.size()));
}

uint64_t hash_in(const SafetensorsFile& file, const std::string& name) {
  uint64_t hash = 0;
  file.with_bytes(name, [&](std::span<const std::byte> bytes) { hash = hash_of(name, bytes); });
  return hash;
}

std::string hex_of(uint64_t hash) { return fmt::format("{:016x}", hash); }

// A sum, so that order does not matter.
std::string whole_checksum(const Metadata& metadata, const TensorChecksums& tensors) {
  uint64_t sum = 0;
  for (const auto& [key, text] : metadata) {
    if (key != kChecksumKey && key != kTensorChecksumsKey) sum += hash_of(key, std::as_bytes(std::span(text)));
  }
  for (const auto& [name, hash] : tensors) sum += hash;
  return hex_of(sum);
}

// Of its values, and of its scales if it has any.
TensorChecksums checksums_of(const std::string& name, const HostTensor& values) {
  TensorChecksums hashes = {{name, hash_of(name, values.bytes())}};
  if (values.dtype() == DType::i8)
    hashes[name + kScalesSuffix] = hash_of(name + kScalesSuffix, std::as_bytes(values.scales()));
  values.release_pages();
  return hashes;
}

bool holds_scales(const SafetensorsFile& file, std::string_view name) {
  if (!name.ends_with(kScalesSuffix) && !name.ends_with(kPlainScalesSuffix)) return false;
  const auto scaled = file.entries().find(std::string(name.substr(0, name.rfind('.'))));
  return scaled != file.entries().end() && scaled->second.dtype == element_type_of(DType::i8);
}

}  // namespace

CheckedFile::CheckedFile(const std::filesystem::path& path) : file_(path), metadata_(file_.metadata()) {
  const auto format = metadata_.find(kFormatKey);
  if (format == metadata_.end())
    fail("{} is a safetensors file but not a dsengine model: its metadata has no {}", path.string(), kFormatKey);
  if (format->second != kFormat && format->second != "1") {
    fail<LaterFormat>("{} has model format {:.20}, but this dsengine reads up to format {}. Use a later release.",
                      path.string(), format->second, kFormat);
  }
  try {
    if (format->second == "1") migrate_from_format_1(metadata_);
    checksum_ = metadata_[kChecksumKey];
    const nlohmann::json table = parse_shallow_json(metadata_[kTensorChecksumsKey], 1);
    for (const auto& [name, hash] : table.items())
      tensor_checksums_[name] = std::stoull(hash.get<std::string>(), nullptr, 16);
  } catch (const std::exception& error) {
    fail("{} has metadata that this dsengine cannot use: {:.300}", path.string(), error.what());
  }
}

StoredTensors CheckedFile::tensors() const {
  StoredTensors tensors = safetensors_tensors(file_);
  std::erase_if(tensors, [this](const auto& tensor) { return holds_scales(file_, tensor.first); });
  return tensors;
}

void CheckedFile::verify() const {
  TensorChecksums found = tensor_checksums_;
  for (const auto& [name, entry] : file_.entries()) {
    const uint64_t hash = hash_in(file_, name);
    if (found.emplace(name, hash).first->second != hash)
      fail("{} is damaged: tensor {:.100} does not match its checksum", path().string(), name);
  }
  if (whole_checksum(file_.metadata(), found) != checksum_)
    fail("{} is damaged: its contents do not match its checksum", path().string());
}

StoredTensors CheckedFile::borrowed_tensors() const {
  if (!metadata_.contains(kBaseKey)) return {};
  const std::filesystem::path base_path =
      outputs::link_target(path()).parent_path() / std::filesystem::path(metadata_.at(kBaseKey)).filename();
  if (std::error_code absent; !std::filesystem::exists(base_path, absent)) {
    fail(
        "{} holds only what training has changed, and the rest is missing with {}. Keep the two together, or make "
        "one whole file of them with dsengine-convert.",
        path().string(), base_path.string());
  }
  const CheckedFile base(base_path);
  for (const auto& [name, hash] : tensor_checksums_) {
    if (!file_.entries().contains(name) && hash_in(base.file_, name) != hash)
      fail("{} needs tensor {:.100} of {}, which is damaged or of another model", path().string(), name,
           base_path.string());
  }
  StoredTensors tensors = base.tensors();
  std::erase_if(tensors, [this](const auto& tensor) {
    return file_.entries().contains(tensor.first) || !tensor_checksums_.contains(tensor.first);
  });
  return tensors;
}

bool is_model_file(const std::filesystem::path& path) {
  std::error_code unreachable;
  return std::filesystem::is_regular_file(path, unreachable) && file_kind(File::open(path)) == FileKind::safetensors &&
         SafetensorsFile(path).metadata().contains(kFormatKey);
}

// The header comes first and has the checksums, so each tensor is fetched twice.
void write_checked_file(const std::filesystem::path& path, Metadata metadata, std::vector<NamedTensor> tensors,
                        const CheckedFile* base, const std::function<bool(const std::string&)>& may_borrow) {
  TensorChecksums all;
  std::vector<NamedTensor> own;
  for (NamedTensor& tensor : tensors) {
    const HostTensor values = tensor.values.fetch().as(tensor.dtype);
    if (!values.is_finite()) {
      fail("{} was not written, because {} is {}", path.string(), tensor.name,
           tensor.values.fetch().is_finite() ? "too large for fp16. Use bf16."
                                             : "no longer finite. Lower --lr or --max-norm.");
    }
    const TensorChecksums hashes = checksums_of(tensor.name, values);
    all.insert(hashes.begin(), hashes.end());
    if (base != nullptr && may_borrow(tensor.name) &&
        std::includes(base->tensor_checksums().begin(), base->tensor_checksums().end(), hashes.begin(), hashes.end())) {
      metadata[kBaseKey] = base->path().filename();
    } else {
      own.push_back(std::move(tensor));
    }
  }
  nlohmann::json table = nlohmann::json::object();
  for (const auto& [name, hash] : all) table[name] = hex_of(hash);
  metadata[kFormatKey] = kFormat;
  metadata[kTensorChecksumsKey] = table.dump();
  metadata[kChecksumKey] = whole_checksum(metadata, all);
  write_safetensors(path, metadata, std::move(own));
}

std::string checksum_of(Metadata metadata, const std::vector<NamedTensor>& tensors) {
  TensorChecksums all;
  for (const NamedTensor& tensor : tensors)
    all.merge(checksums_of(tensor.name, tensor.values.fetch().as(tensor.dtype)));
  metadata[kFormatKey] = kFormat;
  return whole_checksum(metadata, all);
}

}  // namespace ds
