#include "engine/train/origin.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <set>

#include "common/strings.h"
#include "engine/train/step/freezing.h"

namespace ds {
namespace {

// A label is known by its role and by the text that it writes, so that a dictionary's <space> is an alphabet's " ".
std::pair<int, std::string> meaning_of(const data::Labels& labels, int id) {
  const int role = id == labels.blank() ? 1 : id == labels.end() ? 2 : id == labels.start() ? 3 : 0;
  return {role, labels.spec().stand_ins.contains(id) ? labels.symbols()[id] : labels.decode({&id, 1})};
}

// For each label of `model`, its id in `origin`, or -1. Empty unless both have labels.
std::vector<int> former_ids(const Model& model, const Model& origin) {
  if (!model.has_labels() || !origin.has_labels()) return {};
  std::map<std::pair<int, std::string>, int> known;
  for (int id = 0; id < origin.labels().size(); ++id) known.emplace(meaning_of(origin.labels(), id), id);
  std::vector<int> ids(model.labels().size(), -1);
  for (int id = 0; id < model.labels().size(); ++id) {
    if (const auto found = known.find(meaning_of(model.labels(), id)); found != known.end()) ids[id] = found->second;
  }
  return ids;
}

// `count` copies of the mean row. A label with that row never scores above all the others, so the model goes on saying
// what it said.
std::vector<float> mean_rows(const std::vector<float>& rows, int64_t width, int64_t count) {
  const int64_t height = std::ssize(rows) / width;
  std::vector<double> sums(width);
  for (int64_t i = 0; i < std::ssize(rows); ++i) sums[i % width] += rows[i];
  std::vector<float> copies(count * width);
  for (int64_t i = 0; i < std::ssize(copies); ++i)
    copies[i] = static_cast<float>(sums[i % width] / static_cast<double>(height));
  return copies;
}

}  // namespace

Origin::Origin(std::string name, std::string location, Open open)
    : name_(std::move(name)),
      location_(std::move(location)),
      open_(std::move(open)),
      stream_(kernels::open_stream(Device::cpu(), {})),
      model_(open_(*stream_)) {
  uint64_t hash = 0;
  const auto add = [&hash](const auto& items) {
    hash = XXH3_64bits_withSeed(items.data(), items.size() * sizeof(items[0]), hash);
  };
  for (const Parameter& parameter : model_->parameters().all()) by_name_[parameter.name()] = &parameter;
  for (const auto& [tensor_name, parameter] : by_name_) {
    add(tensor_name);
    add(values_of(*parameter).floats());
  }
  if (model_->has_labels()) std::for_each(model_->labels().symbols().begin(), model_->labels().symbols().end(), add);
  fingerprint_ = fmt::format("{:016x}", hash);
}

const Model& Origin::model() const {
  if (!model_) fail("the model of {} was used after its release", location_);
  return *model_;
}

const Parameter* Origin::match(const Parameter& parameter) const {
  const auto found = by_name_.find(parameter.name());
  if (found == by_name_.end()) return nullptr;
  Shape stored = found->second->shape();
  if (parameter.rows_are_labels()) {
    if (!model().has_labels()) return nullptr;
    stored.at(0) = parameter.shape().at(0);
  }
  return stored == parameter.shape() ? found->second : nullptr;
}

HostTensor Origin::values_of(const Parameter& own) const {
  const std::lock_guard lock(using_stream_);
  return own.stored(*stream_).fetch();
}

void Origin::transfer(Stream& stream, Model& model, RandomKey seed, Precision precision) const {
  if (!model_) {
    stream.release_idle_memory();
    const Origin again(name_, location_, open_);
    if (again.fingerprint_ != fingerprint_) fail("{} has changed since the run began", location_);
    return again.transfer(stream, model, seed, precision);
  }
  const std::vector<int> former = former_ids(model, *model_);
  const bool only_adds_labels =
      !former.empty() && std::ssize(former) - std::count(former.begin(), former.end(), -1) == model_->labels().size();
  const auto values_for = [&](const Parameter& parameter) -> HostTensor {
    const Parameter* own = match(parameter);
    if (own == nullptr) return {parameter.shape(), parameter.initial_values(seed)};
    if (!parameter.rows_are_labels()) return values_of(*own);
    const std::vector<float> stored = values_of(*own).floats();
    const int64_t width = element_count(parameter.shape()) / std::ssize(former);
    std::vector<float> values =
        only_adds_labels ? mean_rows(stored, width, std::ssize(former)) : parameter.initial_values(seed);
    for (int64_t id = 0; id < std::ssize(former); ++id) {
      if (former[id] >= 0) std::copy_n(stored.begin() + former[id] * width, width, values.begin() + id * width);
    }
    return {parameter.shape(), std::move(values)};
  };
  const auto source = [&](const Parameter& parameter) { return StoredTensor::of(values_for(parameter)); };
  if (model.parameters().is_loaded())
    return model.parameters().overwrite(stream, source);  // what is frozen is as it was
  model.parameters().load(stream, source, precision);
}

std::string Origin::describe_transfer(const Model& model) const {
  const ParameterStore& parameters = model.parameters();
  std::set<const Parameter*> kept;
  for (const Parameter& parameter : parameters.all()) kept.insert(match(parameter));
  kept.erase(nullptr);
  std::string text = fmt::format("starting from {}: {} kept", location_, counted(std::ssize(kept), "tensor"));
  const std::string unused =
      name_tensors(this->model().parameters(), [&](const Parameter& own) { return !kept.contains(&own); });
  if (!unused.empty()) text += fmt::format(", {} not used ({})", by_name_.size() - kept.size(), unused);
  const std::string fresh = name_tensors(parameters, [this](const Parameter& p) { return !provides(p); });
  if (!fresh.empty()) text += "; new are " + fresh;
  const std::vector<int> former = former_ids(model, *model_);
  if (!former.empty() && model.labels().symbols() != model_->labels().symbols()) {
    text += fmt::format("; the labels differ, and {} of {} keep their weights",
                        std::ssize(former) - std::count(former.begin(), former.end(), -1), former.size());
  }
  return text;
}

void Origin::release() {
  const std::lock_guard lock(using_stream_);
  by_name_.clear();
  model_.reset();
  stream_.reset();
}

}  // namespace ds
