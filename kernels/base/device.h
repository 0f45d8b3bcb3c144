#pragma once

#include <string>

namespace ds {

// There is no default device: whoever makes a tensor says where it lives.
class Device {
 public:
  static constexpr Device cpu(int index = 0) { return {false, index}; }
  static constexpr Device cuda(int index) { return {true, index}; }

  constexpr bool is_cuda() const { return is_cuda_; }
  constexpr int index() const { return index_; }
  // "cpu:0" or "cuda:2".
  std::string name() const { return (is_cuda_ ? "cuda:" : "cpu:") + std::to_string(index_); }

  friend constexpr bool operator==(Device, Device) = default;

 private:
  constexpr Device(bool is_cuda, int index) : is_cuda_(is_cuda), index_(index) {}

  bool is_cuda_;
  int index_;
};

}  // namespace ds
