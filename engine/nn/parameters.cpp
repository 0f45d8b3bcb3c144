#include "engine/nn/parameters.h"

#include <cmath>

#include "common/error.h"

namespace ds {
namespace {

constexpr int64_t kAlignment = kernels::MemoryPool::kAlignment / sizeof(float);

}  // namespace

Init Init::uniform_for(int64_t fan_in) { return {0, static_cast<float>(1 / std::sqrt(static_cast<double>(fan_in)))}; }

Init Init::glorot_for(const Shape& shape) {
  const int64_t area = element_count(shape) / (shape.at(0) * shape.at(1));
  return {0, static_cast<float>(std::sqrt(6 / static_cast<double>((shape[0] + shape[1]) * area)))};
}

std::vector<float> Parameter::initial_values(RandomKey seed) const {
  Random random(seed / (init_.draw.empty() ? name_ : init_.draw));
  std::vector<float> values(element_count(shape_));
  for (float& value : values)
    value = init_.centre + init_.spread * static_cast<float>(init_.normal ? random.normal() : random.uniform(-1, 1));
  if (init_.adjust) init_.adjust(values);
  return values;
}

Parameter& ParameterStore::declare(std::string name, Shape shape, Parameter::Role role, Init init) {
  if (weights_.defined()) fail("parameter {} was declared after the model was loaded", name);
  for (const Parameter& other : parameters_) {
    if (other.name() == name) fail("parameter {} is declared twice", name);
  }
  return parameters_.emplace_back(std::move(name), std::move(shape), role, std::move(init));
}

int64_t ParameterStore::weight_count() const {
  int64_t count = 0;
  for (const Parameter& parameter : parameters_) {
    if (parameter.role() == Parameter::Role::weight) count += element_count(parameter.shape());
  }
  return count;
}

void ParameterStore::freeze(const std::function<bool(const Parameter&)>& chosen) {
  if (weights_.defined()) fail("parameters cannot be frozen after the model was loaded");
  for (Parameter& parameter : parameters_) parameter.frozen_ = chosen(parameter) || parameter.frozen_;
}

Tensor& ParameterStore::home_of(const Parameter& parameter) {
  if (parameter.role() == Parameter::Role::statistic) return statistics_;
  return parameter.frozen() ? frozen_weights_ : weights_;
}

void ParameterStore::allocate(Stream& stream) {
  for (Tensor* flat : {&frozen_weights_, &statistics_, &weights_}) {  // weights_ last: it tells that all are there
    int64_t size = 0;
    for (Parameter& parameter : parameters_) {
      if (&home_of(parameter) != flat) continue;
      parameter.offset_ = size;
      size += (element_count(parameter.shape()) + kAlignment - 1) / kAlignment * kAlignment;
    }
    *flat = Tensor::zeros(stream, {size});
  }
  bind_views();
}

void ParameterStore::load(Stream& stream, const Source& values_of) {
  if (!weights_.defined()) allocate(stream);
  for (const Parameter& parameter : parameters_) parameter.var().value().upload(stream, values_of(parameter));
  weights_changed();
}

void ParameterStore::initialise(Stream& stream, RandomKey seed) {
  load(stream, [seed](const Parameter& parameter) { return parameter.initial_values(seed); });
}

void ParameterStore::enable_gradients(Stream& stream) {
  if (!weights_.defined()) fail("a model must be loaded or initialised before it is trained");
  require_on(stream.device(), "training", weights_);
  gradients_ = Tensor::zeros(stream, weights_.shape());
  bind_views();
}

void ParameterStore::weights_changed() {
  for (Parameter& parameter : parameters_) parameter.cache_.clear();
}

void ParameterStore::bind_views() {
  for (Parameter& p : parameters_) {
    Gradient gradient;
    if (p.role() == Parameter::Role::weight && gradients_.defined()) {
      gradient = p.frozen() ? Gradient::discarded(p.shape())
                            : Gradient::into(p.part_of(gradients_), p.offset_ + element_count(p.shape()));
    }
    p.var_ = Var(p.part_of(home_of(p)), nullptr, gradient, &p.cache_);
  }
}

Scope Scope::operator/(const std::string& name) const {
  Scope child = *this;
  child.path_ += path_.empty() ? name : "." + name;
  return child;
}

Scope Scope::with_init(InitRule rule) const {
  Scope same = *this;
  same.init_rule_ = std::move(rule);
  return same;
}

Scope Scope::per_label() const {
  Scope same = *this;
  same.per_label_ = true;
  return same;
}

Scope Scope::frozen(bool freeze) const {
  Scope same = *this;
  same.frozen_ = frozen_ || freeze;
  return same;
}

const Parameter& Scope::weight(const std::string& name, Shape shape, Init init) const {
  std::string whole_name = (*this / name).path_;
  if (init_rule_) init = init_rule_(whole_name, shape, std::move(init));
  Parameter& parameter =
      store_->declare(std::move(whole_name), std::move(shape), Parameter::Role::weight, std::move(init));
  parameter.rows_are_labels_ = per_label_;
  parameter.frozen_ = frozen_;
  return parameter;
}

const Parameter& Scope::statistic(const std::string& name, Shape shape, Init init) const {
  Parameter& parameter =
      store_->declare((*this / name).path_, std::move(shape), Parameter::Role::statistic, std::move(init));
  parameter.frozen_ = frozen_;
  return parameter;
}

}  // namespace ds
