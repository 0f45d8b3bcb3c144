#include "engine/train/origin.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <set>

#include "common/strings.h"
#include "data/text/look_alikes.h"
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
std::vector<float> mean_rows(std::span<const float> rows, int64_t width, int64_t count) {
  const int64_t height = std::ssize(rows) / width;
  std::vector<double> sums(width);
  for (int64_t i = 0; i < std::ssize(rows); ++i) sums[i % width] += rows[i];
  std::vector<float> copies(count * width);
  for (int64_t i = 0; i < std::ssize(copies); ++i)
    copies[i] = static_cast<float>(sums[i % width] / static_cast<double>(height));
  return copies;
}

// How the labels of a model stand to those of its origin.
struct LabelMap {
  std::vector<int> former;  // as former_ids() gives them
  bool only_adds = false;
  std::vector<std::vector<int>> spellings;  // as data::spell_in_labels() gives them, if a tensor needs them
};

// A transducer whose new labels start at random stalls for long. One that starts near the labels that spell it keeps
// much of the model's sense of sound and of timing. A little of its own values tells apart those that are spelt alike.
void start_near_spellings(const LabelMap& labels, std::span<const float> stored, int64_t width,
                          std::span<float> values) {
  constexpr float kOwnShare = 0.1F;
  for (int64_t id = 0; id < std::ssize(labels.spellings); ++id) {
    const std::vector<int>& spelling = labels.spellings[id];
    for (int64_t i = 0; !spelling.empty() && i < width; ++i) {
      float sum = 0;
      for (const int old : spelling) sum += stored[old * width + i];
      values[id * width + i] = kOwnShare * values[id * width + i] + sum / static_cast<float>(spelling.size());
    }
  }
}

// `stored` has the values of `own`.
std::vector<float> rows_by_label(const Parameter& parameter, const Parameter& own, const std::vector<float>& stored,
                                 const LabelMap& labels, RandomKey seed) {
  const int64_t rows = parameter.shape()[0], width = element_count(parameter.shape()) / rows;
  const std::vector<int>& own_more = own.rows_after_labels();
  const int64_t own_labels = own.shape()[0] - std::ssize(own_more);
  std::vector<float> values = labels.only_adds ? mean_rows(std::span(stored).first(own_labels * width), width, rows)
                                               : parameter.initial_values(seed);
  if (!labels.only_adds && parameter.follows_labels()) start_near_spellings(labels, stored, width, values);
  std::vector<int> former = labels.former;
  for (const int key : parameter.rows_after_labels()) {
    const auto found = std::ranges::find(own_more, key);
    former.push_back(found == own_more.end() ? -1 : static_cast<int>(own_labels + (found - own_more.begin())));
  }
  for (int64_t row = 0; row < rows; ++row) {
    if (former[row] >= 0) std::copy_n(stored.begin() + former[row] * width, width, values.begin() + row * width);
  }
  return values;
}

}  // namespace

Origin::Origin(std::string name, std::string location, const Open& open)
    : name_(std::move(name)),
      location_(std::move(location)),
      stream_(kernels::open_stream(Device::cpu(), {})),
      model_(open(*stream_)) {
  for (const Parameter& parameter : model_->parameters().all()) by_name_[parameter.name()] = &parameter;
  fingerprint_ = compute_fingerprint();
  model_->parameters().unload();
}

std::string Origin::compute_fingerprint() const {
  uint64_t hash = 0;
  const auto add = [&hash](const auto& items) {
    hash = XXH3_64bits_withSeed(items.data(), items.size() * sizeof(items[0]), hash);
  };
  for (const auto& [name, parameter] : by_name_) {
    add(name);
    const HostTensor values = parameter->stored(*stream_).fetch().as(DType::f32);
    add(values.bytes());
    values.release_pages();
  }
  if (model_->has_labels()) std::for_each(model_->labels().symbols().begin(), model_->labels().symbols().end(), add);
  return fmt::format("{:016x}", hash);
}

bool Origin::stays_most_of(const ParameterStore& parameters) const {
  int64_t frozen = 0;
  for (const Parameter& parameter : parameters.all()) {
    if (parameter.role() == Parameter::Role::weight && parameter.frozen() && provides(parameter))
      frozen += element_count(parameter.shape());
  }
  return 2 * frozen > parameters.weight_count();
}

void Origin::read_from(const CheckedFile& copy) {
  const StoredTensors tensors = copy.tensors();
  model_->parameters().unload([&](const Parameter& parameter) { return tensors.at(parameter.name()); });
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

void Origin::transfer(Stream& stream, Model& model, RandomKey seed, Precision precision) const {
  LabelMap labels{.former = former_ids(model, *model_)};
  const int64_t kept = std::ssize(labels.former) - std::ranges::count(labels.former, -1);
  labels.only_adds = !labels.former.empty() && kept == model_->labels().size();
  if (!labels.former.empty() && !labels.only_adds &&
      std::ranges::any_of(model.parameters().all(), &Parameter::follows_labels))
    labels.spellings = data::spell_in_labels(model.labels(), model_->labels());
  const bool maps_frozen = stays_most_of(model.parameters());
  const auto source = [&](const Parameter& parameter) -> StoredTensor {
    const Parameter* own = match(parameter);
    if (own == nullptr)
      return {parameter.shape(),
              [&parameter, seed] { return HostTensor(parameter.shape(), parameter.initial_values(seed)); }};
    if (!parameter.rows_are_labels()) {
      const StoredTensor whole = own->stored(*stream_);
      return parameter.frozen() && !maps_frozen ? StoredTensor::of(whole.fetch().in_memory()) : whole;
    }
    return StoredTensor::of(
        {parameter.shape(), rows_by_label(parameter, *own, own->stored(*stream_).fetch().floats(), labels, seed)});
  };
  if (!model.parameters().is_loaded()) return model.parameters().load(stream, source, precision);
  if (compute_fingerprint() != fingerprint_) fail("{} has changed since the run began", location_);
  model.parameters().overwrite(stream, source);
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
  const std::string fresh =
      name_tensors(parameters, [this](const Parameter& p) { return !provides(p) && !is_adapter(p.name()); });
  if (!fresh.empty()) text += "; new are " + fresh;
  const std::vector<int> former = former_ids(model, *model_);
  if (!former.empty() && model.labels().symbols() != model_->labels().symbols()) {
    text += fmt::format("; the labels differ, and {} of {} keep their weights",
                        std::ssize(former) - std::count(former.begin(), former.end(), -1), former.size());
  }
  return text;
}

}  // namespace ds
