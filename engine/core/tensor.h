#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/core/shape.h"
#include "kernels/base/stream.h"
#include "kernels/base/view.h"

namespace ds {

using kernels::Stream;
class HostTensor;

// A dense array on one device. Copies share the memory; nothing moves between devices unless asked to.
class Tensor {
 public:
  // No tensor at all, such as a bias that a layer lacks.
  Tensor() = default;

  static Tensor empty(Stream& stream, Shape shape, DType dtype = DType::f32);
  static Tensor zeros(Stream& stream, Shape shape, DType dtype = DType::f32);
  static Tensor from_host(Stream& stream, Shape shape, std::span<const float> values);
  // Not to be written to. A CPU uses the values where they lie, and a GPU gets a copy.
  static Tensor constant(Stream& stream, const HostTensor& values);

  bool defined() const { return storage_ != nullptr; }
  Device device() const { return storage().device; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return element_count(shape_); }
  size_t bytes() const { return static_cast<size_t>(size()) * size_of(dtype_); }
  int64_t rows() const { return shape_.empty() ? 1 : shape_[0]; }
  // The product of all dimensions but the first.
  int64_t cols() const;

  // Views of the same memory.
  Tensor slice(int64_t first_element, Shape shape) const;
  Tensor reshape(Shape shape) const;

  // These queue their work on `stream`, which must be of this tensor's device.
  void zero(Stream& stream) const;
  void copy_from(Stream& stream, const Tensor& source) const;
  void upload(Stream& stream, std::span<const float> values) const;
  void upload_integers(Stream& stream, std::span<const int32_t> values) const;
  // Sets f32 a few MiB at a time, to what `read` gives from each first element on. It waits for each piece.
  void upload_in_pieces(Stream& stream, const std::function<void(int64_t first, std::span<float> to)>& read) const;
  // The same from values of any type.
  void upload(Stream& stream, const HostTensor& values) const;
  // `values` is filled when the stream's next wait() returns, so that several downloads can share one wait.
  template <class T>
  void download(Stream& stream, std::span<T> values) const {
    stream.download(values.data(), address_for(stream, "download", dtype_of<T>(), values.size()), bytes());
  }
  // Downloads and waits.
  template <class T = float>
  std::vector<T> to_host(Stream& stream) const {
    std::vector<T> values(size());
    download<T>(stream, values);
    stream.wait();
    return values;
  }
  // Of a weight. On a CPU it is a view, which changes along with this tensor.
  HostTensor on_host(Stream& stream) const;

  // An undefined tensor becomes an argument that was left out.
  operator kernels::In() const { return view<const void>(); }
  operator kernels::Out() const { return view<void>(); }

 private:
  struct Storage {
    Device device;
    kernels::Buffer buffer;
    std::shared_ptr<const HostTensor> constant;  // in place of the buffer
  };

  const Storage& storage() const;
  void* address() const;
  const float* scales() const;
  void* address_for(const Stream& stream, const char* action, DType dtype, size_t count) const;
  template <class Void>
  kernels::View<Void> view() const {
    return defined() ? kernels::View<Void>{address(), dtype_, rows(), cols(), scales()} : kernels::View<Void>{};
  }

  std::shared_ptr<const Storage> storage_;
  size_t offset_ = 0;  // in bytes
  Shape shape_;
  DType dtype_ = DType::f32;
};

// Throws, naming `op` and both devices, if the tensor is defined and lives elsewhere.
void require_on(Device device, std::string_view op, const Tensor& tensor);

}  // namespace ds
