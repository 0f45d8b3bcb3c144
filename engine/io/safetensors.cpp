#include "engine/io/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "common/error.h"
#include "engine/io/element_type.h"
#include "engine/io/file_kind.h"
#include "engine/io/json.h"

namespace ds {
namespace {

using nlohmann::json;
static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kLargestHeader = uint64_t{16} << 20;
constexpr int kDeepestNesting = 4;
constexpr const char* kMetadataKey = "__metadata__";

uint64_t read_header_size(const File& file) {
  const std::string name = file.path().string();
  if (file_kind(file) != FileKind::safetensors) fail("{} is not a safetensors file: {}", name, describe_file(file));
  uint64_t size = 0;
  file.read_at(0, &size, sizeof size);
  if (size > kLargestHeader) fail("{} has a header of {} bytes, over the limit of 16 MiB", name, size);
  return size;
}

SafetensorsFile::Entry parse_entry(const std::string& name, const json& item, uint64_t data_start) {
  SafetensorsFile::Entry entry{.dtype = item.at("dtype").get<std::string>(), .shape = item.at("shape").get<Shape>()};
  if (entry.shape.size() > kMostDimensions) fail("tensor {} has more than {} dimensions", name, kMostDimensions);
  const auto [begin, end] = item.at("data_offsets").get<std::array<int64_t, 2>>();
  entry.bytes = static_cast<uint64_t>(element_count(entry.shape)) * element_bytes(entry.dtype);
  if (begin < 0 || end < begin || static_cast<uint64_t>(end - begin) != entry.bytes) {
    fail("tensor {} of {} cannot lie at bytes {} to {}", name, to_string(entry.shape), begin, end);
  }
  entry.offset = data_start + static_cast<uint64_t>(begin);
  return entry;
}

constexpr uint64_t kDataAlignment = 64;

uint64_t scale_bytes(const NamedTensor& tensor) {
  return tensor.dtype == DType::i8 ? element_count(HostTensor::scales_shape(tensor.values.shape)) * sizeof(float) : 0;
}

uint64_t value_bytes(const NamedTensor& tensor) { return element_count(tensor.values.shape) * size_of(tensor.dtype); }

}  // namespace

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path) {
  File file = File::open(path);
  const uint64_t header_size = read_header_size(file);
  file_ = std::make_shared<const MappedFile>(std::move(file));
  const uint64_t file_size = file_->bytes().size();
  const auto require_bytes = [&](uint64_t needed) {
    if (needed > file_size) fail("{} is cut short: it has {} bytes but needs {}", path.string(), file_size, needed);
  };
  const uint64_t data_start = sizeof header_size + header_size;
  require_bytes(data_start);
  std::string text(header_size, ' ');
  file_->file().read_at(sizeof header_size, text.data(), text.size());

  uint64_t data_end = data_start, data_bytes = 0;
  try {
    const json header = parse_shallow_json(text, kDeepestNesting);
    for (const auto& [name, item] : header.items()) {
      if (name == kMetadataKey) {
        metadata_ = item.get<Metadata>();
      } else {
        const Entry& added = entries_[name] = parse_entry(name, item, data_start);
        data_end = std::max(data_end, added.offset + added.bytes);
        data_bytes += added.bytes;
        if (data_bytes > data_end - data_start) fail("tensor {} shares its bytes with another", name);
      }
    }
  } catch (const std::exception& error) {
    fail("{} has a damaged header: {:.200}", path.string(), error.what());
  }
  require_bytes(data_end);
}

const SafetensorsFile::Entry& SafetensorsFile::entry(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail("{} has no tensor named {}", path().string(), name);
  return found->second;
}

HostTensor SafetensorsFile::tensor(const std::string& name) const {
  const Entry& stored = entry(name);
  if (stored.dtype == "F64") {
    std::optional<HostTensor> rounded;
    with_bytes(name, [&](auto bytes) { rounded = tensor_from_bytes(stored.shape, stored.dtype, bytes); });
    return *rounded;
  }
  const auto has_scales = [&](const char* suffix) {
    const auto scales = entries_.find(name + suffix);
    return stored.dtype == "I8" && scales != entries_.end() && scales->second.dtype == "F32";
  };
  const auto integers = [&](const char* suffix) {
    return HostTensor::in_file(stored.shape, DType::i8, file_, stored.offset, read(name + suffix));
  };
  if (has_scales(kScalesSuffix)) return integers(kScalesSuffix);
  if (has_scales(kPlainScalesSuffix)) return integers(kPlainScalesSuffix).scaled_without_rotation();
  return HostTensor::in_file(stored.shape, floating_type(stored.dtype), file_, stored.offset);
}

void SafetensorsFile::with_bytes(const std::string& name,
                                 const std::function<void(std::span<const std::byte>)>& use) const {
  const Entry& stored = entry(name);
  file_->require_unchanged();
  const auto bytes = file_->bytes().subspan(stored.offset, stored.bytes);
  use(bytes);
  file_->release(bytes);
}

void write_safetensors(const std::filesystem::path& path, const Metadata& metadata, std::vector<NamedTensor> tensors) {
  // The format allows no gaps, so tensors of awkward sizes go last, where they misalign no other.
  const auto keeps_aligned = [](const NamedTensor& tensor) {
    return std::countr_zero((scale_bytes(tensor) + value_bytes(tensor)) | kDataAlignment);
  };
  std::stable_sort(tensors.begin(), tensors.end(),
                   [&](const auto& a, const auto& b) { return keeps_aligned(a) > keeps_aligned(b); });

  json header = {{kMetadataKey, metadata}};
  uint64_t offset = 0;
  const auto list = [&](const std::string& name, DType dtype, const Shape& shape, uint64_t bytes) {
    header[name] = {{"dtype", element_type_of(dtype)}, {"shape", shape}, {"data_offsets", {offset, offset + bytes}}};
    offset += bytes;
  };
  for (const NamedTensor& tensor : tensors) {
    if (tensor.dtype == DType::i8)
      list(tensor.name + kScalesSuffix, DType::f32, HostTensor::scales_shape(tensor.values.shape), scale_bytes(tensor));
    list(tensor.name, tensor.dtype, tensor.values.shape, value_bytes(tensor));
  }
  std::string text = header.dump();
  text.append(-(sizeof(uint64_t) + text.size()) % kDataAlignment, ' ');
  const uint64_t size = text.size();

  AtomicFile file(path);
  const auto write = [&](auto items) { file.write({reinterpret_cast<const char*>(items.data()), items.size_bytes()}); };
  write(std::span(&size, 1));
  file.write(text);
  for (const NamedTensor& tensor : tensors) {
    const HostTensor values = tensor.values.fetch().as(tensor.dtype);
    write(values.scales());
    write(values.bytes());
    values.release_pages();
  }
  file.commit();
}

}  // namespace ds
