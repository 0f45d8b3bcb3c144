#include "engine/core/host_tensor.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "common/error.h"
#include "kernels/base/cpu/convert.h"

namespace ds {
namespace {

// How a tensor divides into rows, and these into the blocks that i8 scales.
struct ScaledBlocks {
  explicit ScaledBlocks(const Shape& shape)
      : rows(shape.empty() ? 1 : shape[0]),
        cols(rows == 0 ? 0 : element_count(shape) / rows),
        in_row(scaled_blocks(cols)),
        length(cols == 0 ? 0 : scaled_block_length(cols)) {}

  int64_t count() const { return rows * in_row; }
  int64_t holding(int64_t element) const { return element / cols * in_row + element % cols / length; }
  int64_t first(int64_t block) const { return block / in_row * cols + block % in_row * length; }
  int64_t size(int64_t block) const { return std::min(length, cols - block % in_row * length); }

  int64_t rows, cols, in_row, length;
};

void widen_scaled_block(const HostTensor& tensor, const ScaledBlocks& blocks, int64_t block, float* to) {
  kernels::cpu::widen(tensor.bytes().data() + blocks.first(block) * size_of(tensor.dtype()), tensor.dtype(),
                      tensor.scales().empty() ? 1 : tensor.scales()[block], blocks.size(block), to);
}

}  // namespace

HostTensor::HostTensor(Shape shape, std::vector<float> values) {
  const auto owned = std::make_shared<const std::vector<float>>(std::move(values));
  *this = HostTensor(std::move(shape), DType::f32, std::as_bytes(std::span(*owned)), owned);
}

HostTensor::HostTensor(Shape shape, DType dtype, std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                       std::vector<float> scales)
    : shape_(std::move(shape)),
      dtype_(dtype),
      bytes_(bytes),
      scales_(std::make_shared<const std::vector<float>>(std::move(scales))),
      owner_(std::move(owner)) {
  if (bytes.size() != element_count(shape_) * size_of(dtype))
    fail("{} values do not match {}", bytes.size() / size_of(dtype), to_string(shape_));
  if (std::ssize(*scales_) != (dtype == DType::i8 ? ScaledBlocks(shape_).count() : 0))
    fail("{} scales do not match {} of {}", scales_->size(), to_string(shape_), name_of(dtype));
}

HostTensor HostTensor::in_file(Shape shape, DType dtype, std::shared_ptr<const MappedFile> file, uint64_t offset,
                               std::vector<float> scales) {
  file->require_unchanged();
  const auto bytes = file->bytes().subspan(offset, element_count(shape) * size_of(dtype));
  HostTensor view(std::move(shape), dtype, bytes, nullptr, std::move(scales));
  view.file_ = std::move(file);
  return offset % size_of(dtype) == 0 ? view : view.in_memory();
}

HostTensor HostTensor::filled(Shape shape, DType dtype, const std::function<void(std::byte*)>& fill,
                              std::vector<float> scales) {
  static constexpr std::align_val_t kCacheLine{64};
  const size_t size = element_count(shape) * size_of(dtype);
  const std::shared_ptr<std::byte> memory(static_cast<std::byte*>(::operator new(size, kCacheLine)),
                                          [](std::byte* bytes) { ::operator delete(bytes, kCacheLine); });
  if (size > 0) fill(memory.get());
  return {std::move(shape), dtype, {memory.get(), size}, memory, std::move(scales)};
}

Shape HostTensor::scales_shape(const Shape& shape) {
  const ScaledBlocks blocks(shape);
  return {blocks.rows, blocks.in_row};
}

HostTensor HostTensor::as(DType dtype) const {
  if (dtype == dtype_) return *this;
  const ScaledBlocks blocks(shape_);
  std::vector<float> scales(dtype == DType::i8 ? blocks.count() : 0);
  const auto convert = [&](std::byte* to) {
    std::array<float, kLongestScaledBlock> wide;
    for (int64_t block = 0; block < blocks.count(); ++block) {
      widen_scaled_block(*this, blocks, block, wide.data());
      const float scale =
          kernels::cpu::narrow(wide.data(), blocks.size(block), dtype, to + blocks.first(block) * size_of(dtype));
      if (dtype == DType::i8) scales[block] = scale;
    }
  };
  HostTensor converted = filled(shape_, dtype, convert, scales);
  converted.scales_ = std::make_shared<const std::vector<float>>(std::move(scales));
  release_pages();
  return converted;
}

HostTensor HostTensor::scaled_without_rotation() const {
  const ScaledBlocks blocks(shape_);
  std::vector<float> values(bytes_.size());
  for (int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = static_cast<float>(static_cast<int8_t>(bytes_[i])) * scales()[blocks.holding(i)];
  return {shape_, std::move(values)};
}

HostTensor HostTensor::reshaped(Shape shape) const {
  HostTensor same(std::move(shape), dtype_, bytes_, owner_, *scales_);
  same.file_ = file_;
  return same;
}

HostTensor HostTensor::in_memory() const {
  if (!file_) return *this;
  HostTensor copy = filled(
      shape_, dtype_, [this](std::byte* to) { std::memcpy(to, bytes_.data(), bytes_.size()); }, *scales_);
  release_pages();
  return copy;
}

std::vector<float> HostTensor::floats() const {
  std::vector<float> values(element_count(shape_));
  read_floats(0, values);
  return values;
}

void HostTensor::read_floats(int64_t first, std::span<float> to) const {
  const ScaledBlocks blocks(shape_);
  const int64_t end = first + std::ssize(to);
  for (int64_t at = first, count = 0; at < end; at += count) {
    const int64_t block = blocks.holding(at);
    count = std::min(blocks.first(block) + blocks.size(block), end) - at;
    std::array<float, kLongestScaledBlock> wide;
    widen_scaled_block(*this, blocks, block, wide.data());
    std::copy_n(wide.begin() + (at - blocks.first(block)), count, &to[at - first]);
  }
  if (file_) file_->release(bytes_.subspan(first * size_of(dtype_), to.size() * size_of(dtype_)));
}

bool HostTensor::is_finite() const {
  if (dtype_ == DType::i8) return kernels::cpu::all_finite(scales_->data(), DType::f32, std::ssize(*scales_));
  return kernels::cpu::all_finite(bytes_.data(), dtype_, element_count(shape_));
}

void HostTensor::release_pages() const {
  if (file_) file_->release(bytes_);
}

}  // namespace ds
