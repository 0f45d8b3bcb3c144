#include "engine/core/tensor.h"

#include <fmt/format.h>

#include "common/error.h"

namespace ds {

void require_on(Device device, std::string_view op, const Tensor& tensor) {
  if (tensor.defined() && tensor.device() != device) {
    fail("{} runs on {} but was given a tensor on {}. Tensors are never moved implicitly.", op, device.name(),
         tensor.device().name());
  }
}

Tensor Tensor::empty(Stream& stream, Shape shape, DType dtype) {
  Tensor tensor;
  tensor.shape_ = std::move(shape);
  tensor.dtype_ = dtype;
  tensor.storage_ = std::make_shared<const Storage>(Storage{stream.device(), stream.allocate(tensor.bytes())});
  return tensor;
}

Tensor Tensor::zeros(Stream& stream, Shape shape, DType dtype) {
  Tensor tensor = empty(stream, std::move(shape), dtype);
  tensor.zero(stream);
  return tensor;
}

Tensor Tensor::from_host(Stream& stream, Shape shape, std::span<const float> values) {
  Tensor tensor = empty(stream, std::move(shape));
  tensor.upload(stream, values);
  return tensor;
}

int64_t Tensor::cols() const {
  int64_t count = 1;
  for (size_t axis = 1; axis < shape_.size(); ++axis) count *= shape_[axis];
  return count;
}

Tensor Tensor::slice(int64_t first_element, Shape shape) const {
  if (first_element < 0 || first_element + element_count(shape) > size()) {
    fail("slice: {} from element {} does not fit in {}", to_string(shape), first_element, to_string(shape_));
  }
  Tensor part = *this;
  part.offset_ += static_cast<size_t>(first_element) * size_of(dtype_);
  part.shape_ = std::move(shape);
  return part;
}

Tensor Tensor::reshape(Shape shape) const {
  if (element_count(shape) != size()) fail("reshape: {} cannot become {}", to_string(shape_), to_string(shape));
  return slice(0, std::move(shape));
}

void Tensor::zero(Stream& stream) const { stream.zero(address_for(stream, "zero", dtype_, size()), bytes()); }

void Tensor::copy_from(Stream& stream, const Tensor& source) const {
  require_on(stream.device(), "copy", source);
  stream.copy(address_for(stream, "copy", source.dtype_, source.size()), source.address(), bytes());
}

void Tensor::upload(Stream& stream, std::span<const float> values) const {
  stream.upload(address_for(stream, "upload", DType::f32, values.size()), values.data(), bytes());
}

const Tensor::Storage& Tensor::storage() const {
  if (!defined()) fail("an undefined tensor was used");
  return *storage_;
}

void* Tensor::address_for(const Stream& stream, const char* action, DType dtype, size_t count) const {
  require_on(stream.device(), action, *this);
  require_dtype(dtype_, dtype);
  if (static_cast<int64_t>(count) != size()) fail("{}: {} values do not match {}", action, count, to_string(shape_));
  return address();
}

}  // namespace ds
