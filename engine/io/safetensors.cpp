#include "engine/io/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>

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

}  // namespace

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path) : file_(File::open(path)) {
  const uint64_t file_size = file_.size();
  const auto require_bytes = [&](uint64_t needed) {
    if (needed > file_size) fail("{} is cut short: it has {} bytes but needs {}", path.string(), file_size, needed);
  };
  const uint64_t header_size = read_header_size(file_);
  const uint64_t data_start = sizeof header_size + header_size;
  require_bytes(data_start);
  std::string text(header_size, ' ');
  file_.read_at(sizeof header_size, text.data(), text.size());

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

template <class T>
std::vector<T> SafetensorsFile::read(const std::string& name) const {
  const std::string wanted = fmt::format("{}{}", std::is_integral_v<T> ? 'I' : 'F', 8 * sizeof(T));
  const Entry& stored = entry(name);
  if (stored.dtype != wanted) fail("{}: tensor {} is {}, not {}", path().string(), name, stored.dtype, wanted);
  std::vector<T> values(stored.bytes / sizeof(T));
  file_.read_at(stored.offset, values.data(), stored.bytes);
  return values;
}

template std::vector<float> SafetensorsFile::read(const std::string&) const;
template std::vector<int16_t> SafetensorsFile::read(const std::string&) const;
template std::vector<int32_t> SafetensorsFile::read(const std::string&) const;

std::vector<float> SafetensorsFile::read_as_float(const std::string& name) const {
  const Entry& stored = entry(name);
  if (stored.dtype == "F32") return read(name);
  std::string bytes(stored.bytes, '\0');
  file_.read_at(stored.offset, bytes.data(), bytes.size());
  return to_floats(stored.dtype, bytes);
}

void write_safetensors(const std::filesystem::path& path, const Metadata& metadata,
                       std::span<const NamedTensor> tensors) {
  json header = {{kMetadataKey, metadata}};
  uint64_t offset = 0;
  for (const NamedTensor& tensor : tensors) {
    const uint64_t end = offset + tensor.values.size_bytes();
    header[tensor.name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  text.append(-text.size() % 8, ' ');  // readers that map the file want aligned data
  const uint64_t size = text.size();

  AtomicFile file(path);
  file.write({reinterpret_cast<const char*>(&size), sizeof size});
  file.write(text);
  for (const NamedTensor& tensor : tensors)
    file.write({reinterpret_cast<const char*>(tensor.values.data()), tensor.values.size_bytes()});
  file.commit();
}

}  // namespace ds
