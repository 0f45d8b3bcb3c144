#include "engine/core/tensor.h"

#include <algorithm>

#include <fmt/format.h>

#include "common/error.h"
#include "engine/core/host_tensor.h"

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

Tensor Tensor::constant(Stream& stream, const HostTensor& values) {
  if (!stream.device().is_cuda()) {
    Tensor tensor;
    tensor.shape_ = values.shape();
    tensor.dtype_ = values.dtype();
    tensor.storage_ =
        std::make_shared<const Storage>(Storage{stream.device(), {}, std::make_shared<const HostTensor>(values)});
    return tensor;
  }
  Tensor tensor = empty(stream, values.shape(), values.dtype());
  stream.upload(tensor.address(), values.bytes().data(), tensor.bytes());
  values.release_pages();
  return tensor;
}

HostTensor Tensor::on_host(Stream& stream) const {
  require_on(stream.device(), "download", *this);
  if (const auto& whole = storage().constant; whole && whole->shape() == shape_) return *whole;
  if (!device().is_cuda()) return {shape_, dtype_, {static_cast<const std::byte*>(address()), bytes()}, storage_};
  return HostTensor::filled(shape_, dtype_, [&](std::byte* to) {
    stream.download(to, address(), bytes());
    stream.wait();
  });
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
  if (dtype_ == DType::i8) fail("slice: the scales of an i8 tensor belong to its whole rows");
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

void Tensor::upload_integers(Stream& stream, std::span<const int32_t> values) const {
  stream.upload(address_for(stream, "upload", DType::i32, values.size()), values.data(), bytes());
}

void Tensor::upload_in_pieces(Stream& stream, const std::function<void(int64_t, std::span<float>)>& read) const {
  constexpr int64_t kPiece = int64_t{1} << 19;
  std::vector<float> piece;
  for (int64_t first = 0; first < size(); first += kPiece) {
    piece.resize(std::min(kPiece, size() - first));
    read(first, piece);
    slice(first, {std::ssize(piece)}).upload(stream, piece);
    stream.wait();  // or a GPU's staging memory would grow to hold them all
  }
}

void Tensor::upload(Stream& stream, const HostTensor& values) const {
  if (values.shape() != shape_) fail("upload: {} does not match {}", to_string(values.shape()), to_string(shape_));
  upload_in_pieces(stream, [&](int64_t first, std::span<float> to) { values.read_floats(first, to); });
}

const Tensor::Storage& Tensor::storage() const {
  if (!defined()) fail("an undefined tensor was used");
  return *storage_;
}

void* Tensor::address() const {
  const Storage& home = storage();
  return (home.constant ? const_cast<std::byte*>(home.constant->bytes().data()) : home.buffer.as<std::byte>()) +
         offset_;
}

const float* Tensor::scales() const { return dtype_ == DType::i8 ? storage().constant->scales().data() : nullptr; }

void* Tensor::address_for(const Stream& stream, const char* action, DType dtype, size_t count) const {
  require_on(stream.device(), action, *this);
  require_dtype(dtype_, dtype);
  if (static_cast<int64_t>(count) != size()) fail("{}: {} values do not match {}", action, count, to_string(shape_));
  return address();
}

}  // namespace ds
