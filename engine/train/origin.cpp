#include "engine/train/origin.h"

#include <fmt/format.h>

#include "common/strings.h"

namespace ds {

Origin::Origin(const std::string& path, const ArchitectureFactory& make_architecture)
    : path_(path),
      stream_(kernels::open_stream(Device::cpu(), {})),
      model_(load_model(path, *stream_, make_architecture)),
      checksum_(model_checksum(path)) {
  for (const Parameter& parameter : model_->parameters().all())
    tensors_[parameter.name()] = {parameter.shape(), parameter.var().value().to_host(*stream_)};
}

const std::vector<float>* Origin::values_for(const Parameter& parameter) const {
  const auto found = tensors_.find(parameter.name());
  return found != tensors_.end() && found->second.shape == parameter.shape() ? &found->second.values : nullptr;
}

std::string Origin::describe_transfer(const ParameterStore& parameters) const {
  std::vector<std::string> fresh;
  for (const Parameter& parameter : parameters.all()) {
    if (values_for(parameter) == nullptr) fresh.push_back(parameter.name());
  }
  const int64_t kept = std::ssize(parameters.all()) - std::ssize(fresh);
  std::string text = fmt::format("starting from {}: {} kept", path_, counted(kept, "tensor"));
  if (const int64_t unused = std::ssize(tensors_) - kept; unused > 0) text += fmt::format(", {} not used", unused);
  if (!fresh.empty()) text += fmt::format("; new are {}", fmt::join(fresh, ", "));
  return text;
}

}  // namespace ds
