// Weights on their way between a file and a device.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "common/mapped_file.h"
#include "engine/core/shape.h"
#include "kernels/base/dtype.h"

namespace ds {

// Read-only values of f32, bf16, f16 or i8, in a mapped file or in memory. Copies share them.
class HostTensor {
 public:
  HostTensor(Shape shape, std::vector<float> values);
  // `owner` keeps `bytes` valid. For i8 see kLongestScaledBlock; the first dimension counts the rows.
  HostTensor(Shape shape, DType dtype, std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
             std::vector<float> scales = {});
  // A view of the file, unless it is not aligned there.
  static HostTensor in_file(Shape shape, DType dtype, std::shared_ptr<const MappedFile> file, uint64_t offset,
                            std::vector<float> scales = {});
  // In new memory, which `fill` sets.
  static HostTensor filled(Shape shape, DType dtype, const std::function<void(std::byte*)>& fill,
                           std::vector<float> scales = {});
  // The shape of the scales of an i8 tensor.
  static Shape scales_shape(const Shape& shape);

  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::span<const float> scales() const { return *scales_; }
  // Null unless it is a view of one.
  const std::shared_ptr<const MappedFile>& file() const { return file_; }

  // Itself if it has that type. Otherwise a rounded copy, after which its own pages are released.
  HostTensor as(DType dtype) const;
  // For i8: each integer times its scale, in f32.
  HostTensor scaled_without_rotation() const;
  // With other dimensions after the first.
  HostTensor reshaped(Shape shape) const;
  // The same values, with no tie to a file.
  HostTensor in_memory() const;
  std::vector<float> floats() const;
  // Some of them, from element `first` on. Both release the pages that they have read.
  void read_floats(int64_t first, std::span<float> to) const;
  bool is_finite() const;
  // For when its values will not be read again soon.
  void release_pages() const;

 private:
  Shape shape_;
  DType dtype_ = DType::f32;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const std::vector<float>> scales_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<const MappedFile> file_;
};

// A tensor whose shape is known, and whose values are fetched on demand. It keeps its file open.
struct StoredTensor {
  Shape shape;
  // Throws if they are not floating-point numbers.
  std::function<HostTensor()> fetch;

  static StoredTensor of(const HostTensor& tensor) {
    return {tensor.shape(), [tensor] { return tensor; }};
  }
};

}  // namespace ds
