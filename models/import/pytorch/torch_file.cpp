#include "models/import/pytorch/torch_file.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "common/error.h"
#include "engine/io/element_type.h"
#include "engine/io/file_kind.h"
#include "engine/io/safetensors.h"
#include "models/import/pytorch/container.h"

namespace ds {
namespace {

constexpr size_t kMostTensors = 100'000, kLongestTensorName = 512;
// Tied weights are listed under each of their names.
constexpr int64_t kMostUsesOfStorage = 4;

// A tensor as PyTorch has it. The offset and the strides count elements of the storage.
struct TensorView {
  StorageId storage;
  int64_t offset = 0;
  Shape shape, strides;
};

// The call that rebuilds a tensor, or an absent value for anything else.
Pickled rebuilding_call(Pickled value) {
  if (value.maker().starts_with("torch._utils._rebuild_parameter")) value = value.arguments().item(0);
  const bool is_tensor =
      value.maker() == "torch._utils._rebuild_tensor" || value.maker() == "torch._utils._rebuild_tensor_v2";
  return is_tensor ? value : Pickled();
}

int64_t count_in(const Pickled& value) {
  const int64_t count = value.integer().value_or(-1);
  if (count < 0) fail("its offset, shape or strides are not counts");
  return count;
}

Shape counts_in(const Pickled& tuple) {
  if (tuple.size() > kMostDimensions) fail("it has more than {} dimensions", kMostDimensions);
  Shape counts(tuple.size());
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = count_in(tuple.item(i));
  return counts;
}

// One past the last element of the storage that it uses.
int64_t end_of(const TensorView& view) {
  int64_t last = view.offset;
  for (size_t d = 0; d < view.shape.size(); ++d) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(view.shape[d] - 1, view.strides[d], &reach) ||
        __builtin_add_overflow(last, reach, &last))
      fail("it reaches outside its storage");
  }
  if (last >= view.storage.elements) fail("it reaches outside its storage");
  return last + 1;
}

TensorView view_of(const Pickled& arguments) {
  const Pickled id = arguments.item(0).arguments();
  TensorView view{.storage = StorageId::of(id),
                  .offset = count_in(arguments.item(1)),
                  .shape = counts_in(arguments.item(2)),
                  .strides = counts_in(arguments.item(3))};
  if (view.strides.size() != view.shape.size()) fail("its strides do not match its shape");
  // Before PyTorch 0.4, a storage could itself be a view: (key, offset, size).
  if (id.item(5) && __builtin_add_overflow(view.offset, count_in(id.item(5).item(1)), &view.offset))
    fail("it reaches outside its storage");
  const int64_t count = element_count(view.shape);
  if (count > 0 && count > end_of(view) - view.offset)
    fail("it is {}, which is more values than the file stores for it", to_string(view.shape));
  return view;
}

HostTensor gather(const TensorView& view, std::string_view storage) {
  const int64_t count = element_count(view.shape);
  if (count == 0) return {view.shape, {}};
  const uint64_t width = element_bytes(view.storage.type);
  const auto bytes =
      std::as_bytes(std::span(storage)).subspan(view.offset * width, (end_of(view) - view.offset) * width);

  bool is_row_major = true;
  int64_t stride = 1;
  for (size_t d = view.shape.size(); d-- > 0; stride *= view.shape[d])
    is_row_major = is_row_major && (view.shape[d] == 1 || view.strides[d] == stride);
  if (is_row_major) return tensor_from_bytes(view.shape, view.storage.type, bytes.first(count * width));

  std::vector<std::byte> in_order(count * width);
  for (int64_t i = 0; i < count; ++i) {
    int64_t rest = i, at = 0;
    for (size_t d = view.shape.size(); d-- > 0; rest /= view.shape[d]) at += rest % view.shape[d] * view.strides[d];
    std::copy_n(&bytes[at * width], width, &in_order[i * width]);
  }
  return tensor_from_bytes(view.shape, view.storage.type, in_order);
}

}  // namespace

// Keeps the storage that was read last, since the tensors that share one are neighbours.
class TorchFile::Storages {
 public:
  explicit Storages(std::unique_ptr<TorchContainer> container) : container_(std::move(container)) {}

  const TorchContainer& container() const { return *container_; }

  HostTensor read(const TensorView& view) {
    const std::lock_guard lock(mutex_);
    if (view.storage.key != key_) {
      bytes_ = container_->read(view.storage);
      key_ = view.storage.key;
    }
    return gather(view, bytes_);
  }

 private:
  std::unique_ptr<TorchContainer> container_;
  std::mutex mutex_;
  std::string key_, bytes_;
};

TorchFile::TorchFile(const std::filesystem::path& path) : path_(path) {
  const File file = File::open(path);
  const FileKind kind = file_kind(file);
  if (kind != FileKind::zip && kind != FileKind::legacy_pytorch)
    fail("{} is not a PyTorch checkpoint: {}", path.string(), describe_file(file));
  try {
    storages_ = std::make_shared<Storages>(
        kind == FileKind::zip ? open_zip_container({.path = path, .size = file.size()}) : open_legacy_container(path));
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

TorchFile::TorchFile(const std::filesystem::path& name, ZipBytes bytes) : path_(name) {
  try {
    storages_ = std::make_shared<Storages>(open_zip_container(std::move(bytes)));
  } catch (const Error& error) {
    fail("{}: {}", name.string(), error.what());
  }
}

Pickled TorchFile::root() const { return storages_->container().pickle().root(); }

StoredTensors TorchFile::tensors(const Pickled& dict) const {
  StoredTensors tensors;
  std::set<std::string> keys;
  size_t count = 0;
  double listed = 0, stored = 0;
  for (const auto& [key, value] : dict.entries()) {
    const Pickled call = rebuilding_call(value);
    if (!call) continue;
    try {
      if (++count > kMostTensors) fail("it is over the limit of {} tensors", kMostTensors);
      if (key.text().size() > kLongestTensorName) fail("its name is over the limit of {} bytes", kLongestTensorName);
      const TensorView view = view_of(call.arguments());
      storages_->container().require(view.storage);
      listed += static_cast<double>(element_count(view.shape));
      if (keys.insert(view.storage.key).second) stored += static_cast<double>(view.storage.elements);
      tensors[std::string(key.text())] = {view.shape, [storages = storages_, view] { return storages->read(view); }};
    } catch (const Error& error) {
      fail("{}: tensor {:.100}: {}", path_.string(), key.text(), error.what());
    }
  }
  if (listed > kMostUsesOfStorage * stored)
    fail("{}: its tensors have over {} times the values that it stores, which is the limit", path_.string(),
         kMostUsesOfStorage);
  return tensors;
}

StoredTensors read_tensors(const std::filesystem::path& path) {
  if (file_kind(File::open(path)) == FileKind::safetensors) return safetensors_tensors(SafetensorsFile(path));
  const TorchFile file(path);
  return file.tensors(file.root());
}

}  // namespace ds
