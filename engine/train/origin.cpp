#include "engine/train/origin.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/strings.h"

namespace ds {
namespace {

// A label is known by its role and by the text that it writes, so that a dictionary's <space> is an alphabet's " ".
std::pair<int, std::string> meaning_of(const data::Labels& labels, int id) {
  const int role = id == labels.blank() ? 1 : id == labels.end() ? 2 : id == labels.start() ? 3 : 0;
  return {role, labels.decode({&id, 1})};
}

// For each label of `model`, its id in `origin`, or -1. A diarizer has none.
std::vector<int> former_ids(const Model& model, const Model& origin) {
  if (model.job() != Job::recognition) return {};
  std::map<std::pair<int, std::string>, int> known;
  for (int id = 0; id < origin.labels().size(); ++id) known.emplace(meaning_of(origin.labels(), id), id);
  std::vector<int> ids(model.labels().size(), -1);
  for (int id = 0; id < model.labels().size(); ++id) {
    if (const auto found = known.find(meaning_of(model.labels(), id)); found != known.end()) ids[id] = found->second;
  }
  return ids;
}

}  // namespace

Origin::Origin(const std::string& path, const ArchitectureFactory& make_architecture)
    : path_(path),
      stream_(kernels::open_stream(Device::cpu(), {})),
      model_(load_model(path, *stream_, make_architecture)),
      checksum_(model_checksum(path)) {
  for (const Parameter& parameter : model_->parameters().all())
    tensors_[parameter.name()] = {parameter.shape(), parameter.var().value().to_host(*stream_)};
}

auto Origin::match(const Parameter& parameter) const -> const Stored* {
  const auto found = tensors_.find(parameter.name());
  if (found == tensors_.end()) return nullptr;
  Shape stored = found->second.shape;
  if (parameter.rows_are_labels()) stored.at(0) = parameter.shape().at(0);
  return stored == parameter.shape() ? &found->second : nullptr;
}

void Origin::transfer(Stream& stream, Model& model, RandomKey seed) const {
  const std::vector<int> former = former_ids(model, *model_);
  model.parameters().load(stream, [&](const Parameter& parameter) -> std::vector<float> {
    const Stored* stored = match(parameter);
    if (stored == nullptr) return parameter.initial_values(seed);
    if (!parameter.rows_are_labels()) return stored->values;
    std::vector<float> values = parameter.initial_values(seed);
    const int64_t width = std::ssize(values) / std::ssize(former);
    for (int64_t id = 0; id < std::ssize(former); ++id) {
      if (former[id] >= 0) std::copy_n(stored->values.begin() + former[id] * width, width, values.begin() + id * width);
    }
    return values;
  });
}

std::string Origin::describe_transfer(const Model& model) const {
  const ParameterStore& parameters = model.parameters();
  std::vector<std::string> fresh;
  for (const Parameter& parameter : parameters.all()) {
    if (match(parameter) == nullptr) fresh.push_back(parameter.name());
  }
  const int64_t kept = std::ssize(parameters.all()) - std::ssize(fresh);
  std::string text = fmt::format("starting from {}: {} kept", path_, counted(kept, "tensor"));
  if (const int64_t unused = std::ssize(tensors_) - kept; unused > 0) text += fmt::format(", {} not used", unused);
  if (!fresh.empty()) text += fmt::format("; new are {}", fmt::join(fresh, ", "));
  if (model.job() == Job::recognition && model.labels().symbols() != model_->labels().symbols()) {
    const std::vector<int> former = former_ids(model, *model_);
    text += fmt::format("; the labels differ, and {} of {} keep their weights",
                        std::ssize(former) - std::count(former.begin(), former.end(), -1), former.size());
  }
  return text;
}

}  // namespace ds
