#include "engine/nn/parameters.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "kernels/elementwise/elementwise.h"

namespace ds {
namespace {

constexpr int64_t kAlignment = kernels::MemoryPool::kAlignment / sizeof(float);

// A model with fewer weights is copied from its file and packed, which is quickest and costs little. A larger one is
// read where it lies.
constexpr int64_t kFewestWeightsToMap = 16'000'000;
// Reading a mapped page brings in its neighbours too.
constexpr size_t kFewestBytesToMap = size_t{1} << 20;

// A matrix has rows of zeros after its own in a flat buffer, so that tensor cores can take a vocabulary of any size.
Shape padded_shape(Shape shape) {
  if (shape.size() > 1) shape[0] = in_narrow_units(shape[0]);
  return shape;
}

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

StoredTensor Parameter::stored(Stream& stream) const {
  if (var_.gradient().wanted() && is_narrow(var_.value().dtype()))
    fail("parameter {} cannot be saved while its master is divided among the ranks", name_);
  if (!var_.defined() || var_.value().dtype() != stored_type_) {
    return {shape_, [fetch = original_.fetch] {
              HostTensor values = fetch();
              if (values.file()) values.file()->require_unchanged();
              return values;
            }};
  }
  return {shape_, [&stream, value = var_.value()] { return value.on_host(stream); }};
}

Var Parameter::derived(int64_t rows, const std::function<Var()>& make) const {
  if (!derived_) return make();
  const std::lock_guard lock(derived_->mutex);
  if (!derived_->value.defined() || derived_->value.rows() < rows) {
    derived_->value = {};
    derived_->cache.reset(nullptr);
    derived_->value = make().value();
  }
  return Var(derived_->value, nullptr, {}, &derived_->cache);
}

Parameter& ParameterStore::declare(std::string name, Shape shape, Parameter::Role role, Init init) {
  if (statistics_.defined() || weights_.defined()) fail("parameter {} was declared after the model was loaded", name);
  for (const Parameter& other : parameters_) {
    if (other.name() == name) fail("parameter {} is declared twice", name);
  }
  return parameters_.emplace_back(std::move(name), std::move(shape), role, std::move(init));
}

const Parameter& ParameterStore::join(const std::vector<const Parameter*>& parts) {
  Shape shape = parts.at(0)->shape();
  std::vector<Parameter*> members;
  for (const Parameter* part : parts) {
    if (part->shape() != shape || shape.at(0) % kNarrowUnit != 0) fail("parameter {} cannot be joined", part->name());
    members.push_back(&*std::ranges::find_if(parameters_, [&](const Parameter& own) { return &own == part; }));
  }
  shape[0] *= std::ssize(parts);
  Parameter& whole = joints_.emplace_back(std::move(shape), std::move(members)).whole;
  whole.is_linear_ = parts[0]->is_linear_;
  whole.is_stepwise_ = parts[0]->is_stepwise_;
  return whole;
}

int64_t ParameterStore::weight_count() const {
  int64_t count = 0;
  for (const Parameter& parameter : parameters_) {
    if (parameter.role() == Parameter::Role::weight) count += element_count(parameter.shape());
  }
  return count;
}

void ParameterStore::freeze(const std::function<bool(const Parameter&)>& chosen) {
  if (statistics_.defined() || weights_.defined()) fail("parameters cannot be frozen after the model was loaded");
  for (Parameter& parameter : parameters_) parameter.frozen_ = chosen(parameter) || parameter.frozen_;
}

int64_t ParameterStore::lay_out(const std::function<bool(const Parameter&)>& chosen, int64_t first) {
  std::map<const Parameter*, Joint*> joint_of;
  for (Joint& joint : joints_) {
    if (!std::ranges::all_of(joint.parts, [&](const Parameter* part) { return chosen(*part); })) continue;
    for (const Parameter* part : joint.parts) joint_of[part] = &joint;
  }
  int64_t end = first;
  const auto place = [&](Parameter& parameter) {
    parameter.offset_ = end;
    end += (element_count(padded_shape(parameter.shape())) + kAlignment - 1) / kAlignment * kAlignment;
  };
  for (Parameter& parameter : parameters_) {
    const auto found = joint_of.find(&parameter);
    if (found == joint_of.end()) {
      if (chosen(parameter)) place(parameter);
    } else if (auto& [whole, parts] = *found->second; &parameter == parts[0]) {
      place(whole);
      for (int64_t i = 0; i < std::ssize(parts); ++i)
        parts[i]->offset_ = whole.offset_ + i * element_count(parameter.shape());
    }
  }
  return end;
}

Tensor ParameterStore::trained_value(const Parameter& parameter) const {
  const bool is_dropped = parameter.range().end() > weights_.size();
  return parameter.part_of(is_dropped ? rounded_weights_ : weights_);
}

Tensor ParameterStore::flat_place_of(const Parameter& parameter) const {
  if (parameter.role() == Parameter::Role::statistic) return parameter.part_of(statistics_);
  return parameter.is_trained() && weights_.defined() ? trained_value(parameter) : Tensor();
}

Tensor ParameterStore::constant_of(Stream& stream, Parameter& parameter, const StoredTensor& stored) {
  const HostTensor fetched = stored.fetch();
  if (fetched.shape() != parameter.shape())
    fail("parameter {} is {}, but was given {}", parameter.name(), to_string(parameter.shape()),
         to_string(fetched.shape()));
  const int64_t rows = parameter.is_linear() ? parameter.shape().at(0) : 0;
  const DType type =
      rows > 0 ? stream.type_for_weight(precision_, fetched.dtype(), rows, element_count(parameter.shape()) / rows)
               : DType::f32;
  parameter.stored_type_ = fetched.dtype();
  const HostTensor values = fetched.as(type);
  if (stream.device().is_cuda() || !values.file()) return Tensor::constant(stream, values);
  if (!is_large_ || values.bytes().size() < kFewestBytesToMap) return Tensor::constant(stream, values.in_memory());
  values.release_pages();  // a model that is only read from need never be in memory whole
  mapped_.emplace(&parameter, values);
  files_.insert(values.file());
  return Tensor::constant(stream, values);
}

void ParameterStore::allocate_rounded_weights(Stream& stream) {
  const DType type = stream.narrow_type(precision_);
  rounded_weights_ = weights_.defined() && is_narrow(type) ? Tensor::empty(stream, weights_.shape(), type) : Tensor();
}

void ParameterStore::bind(Stream& stream, Parameter& p, const Tensor& value) {
  Gradient gradient;
  if (p.role() == Parameter::Role::weight && gradients_.defined()) {
    gradient = p.frozen() ? Gradient::discarded(p.shape())
                          : Gradient::into(p.part_of(gradients_), p.offset_ + element_count(p.shape()));
  }
  const bool read_in_place = is_large_ && p.is_linear_ && !p.is_stepwise_ && !stream.device().is_cuda();
  p.cache_.reset([this] { release_packed_pages(); });
  p.derived_ = weights_.defined() || stream.device().is_cuda() ? nullptr : std::make_unique<Parameter::Derived>();
  p.var_ = Var(value, nullptr, gradient, read_in_place ? nullptr : &p.cache_);
  if (p.is_trained() && rounded_weights_.defined())
    p.var_ = p.var_.with_narrow_copy(rounded_weights_.slice(p.offset_, padded_shape(p.shape())));
}

// On a GPU, parts that have memory of their own move into one tensor.
Tensor ParameterStore::joined_value(Stream& stream, const Joint& joint) {
  const auto in_flat =
      std::ranges::count_if(joint.parts, [&](const Parameter* p) { return flat_place_of(*p).defined(); });
  if (in_flat == std::ssize(joint.parts)) return trained_value(joint.whole);
  if (in_flat > 0 || !stream.device().is_cuda()) return {};
  if (joint.whole.var().defined()) return joint.whole.var().value();
  const Tensor value = Tensor::empty(stream, joint.whole.shape(), joint.parts[0]->var().value().dtype());
  int64_t first = 0;
  for (Parameter* part : joint.parts) {
    const Tensor own = value.slice(first, part->shape());
    own.copy_from(stream, part->var().value());
    bind(stream, *part, own);
    first += own.size();
  }
  return value;
}

void ParameterStore::bind_joints(Stream& stream) {
  for (Joint& joint : joints_) {
    const Tensor value = joint.parts[0]->var().defined() ? joined_value(stream, joint) : Tensor();
    joint.whole.frozen_ = joint.parts[0]->frozen_;
    joint.whole.var_ = {};
    if (value.defined()) bind(stream, joint.whole, value);
  }
}

// One cache may hold several of a layer's weights.
void ParameterStore::release_packed_pages() const {
  for (const auto& [parameter, values] : mapped_) {
    if (parameter->var().cache() != nullptr) values.release_pages();
  }
}

void ParameterStore::load(Stream& stream, const Source& source, Precision precision) {
  stream.require(precision);
  precision_ = precision;
  is_large_ = weight_count() >= kFewestWeightsToMap;
  mapped_.clear();
  files_.clear();
  if (!statistics_.defined())
    statistics_ =
        Tensor::zeros(stream, {lay_out([](const Parameter& p) { return p.role() == Parameter::Role::statistic; })});
  allocate_rounded_weights(stream);
  for (Parameter& parameter : parameters_) {
    const StoredTensor& stored = parameter.original_ = source(parameter);
    const Tensor place = flat_place_of(parameter);
    if (place.defined()) place.upload(stream, stored.fetch());
    bind(stream, parameter, place.defined() ? place : constant_of(stream, parameter, stored));
    stream.wait();  // or a GPU's staging memory would grow to the whole model
  }
  for (Joint& joint : joints_) joint.whole.var_ = {};
  bind_joints(stream);
  weights_changed(stream);
  stream.wait();  // other streams may read the model
}

void ParameterStore::initialise(Stream& stream, RandomKey seed, Precision precision) {
  const auto draw = [seed](const Parameter& p) {
    return StoredTensor{p.shape(), [&p, seed] { return HostTensor(p.shape(), p.initial_values(seed)); }};
  };
  load(stream, draw, precision);
}

void ParameterStore::unload(const Source& source) {
  for (Parameter& parameter : parameters_) {
    if (source) parameter.original_ = source(parameter);
    parameter.cache_.reset(nullptr);
    parameter.derived_.reset();
    parameter.var_ = {};
  }
  for (Joint& joint : joints_) {
    joint.whole.cache_.reset(nullptr);
    joint.whole.var_ = {};
  }
  weights_ = rounded_weights_ = gradients_ = statistics_ = read_masters_ = {};
  mapped_.clear();
  files_.clear();
}

void ParameterStore::keep_masters(Stream& stream) {
  if (weights_.defined()) return;
  weights_ = Tensor::zeros(stream, {lay_out(&Parameter::is_trained)});
  allocate_rounded_weights(stream);
  for (Parameter& parameter : parameters_) {
    parameter.derived_.reset();
    if (!parameter.is_trained() || !parameter.var().defined()) continue;
    require_on(stream.device(), "training", parameter.var().value());
    parameter.part_of(weights_).upload(stream, parameter.stored(stream).fetch());
    parameter.stored_type_ = DType::f32;
    mapped_.erase(&parameter);
    bind(stream, parameter, parameter.part_of(weights_));
  }
  bind_joints(stream);
  weights_changed(stream);
}

void ParameterStore::enable_gradients(Stream& stream) {
  if (!statistics_.defined()) fail("a model must be loaded or initialised before it is trained");
  require_on(stream.device(), "training", statistics_);
  keep_masters(stream);
  if (!gradients_.defined()) gradients_ = Tensor::empty(stream, weights_.shape());
  gradients_.zero(stream);
  for (Parameter& parameter : parameters_) bind(stream, parameter, parameter.var().value());
  bind_joints(stream);
}

void ParameterStore::overwrite(Stream& stream, const Source& source) {
  keep_masters(stream);
  for (const Parameter& parameter : parameters_) {
    const Tensor place = flat_place_of(parameter);
    if (place.defined()) place.upload(stream, source(parameter).fetch());
  }
  weights_changed(stream);
}

void ParameterStore::weights_changed(Stream& stream) {
  if (rounded_weights_.defined())
    kernels::launch(stream, kernels::Convert{.x = weights_, .y = rounded_weights_.slice(0, weights_.shape())});
  drop_packed_weights();
}

void ParameterStore::follow_kernels(Stream& stream) {
  allocate_rounded_weights(stream);
  for (Parameter& parameter : parameters_) bind(stream, parameter, parameter.var().value());
  bind_joints(stream);
  weights_changed(stream);
}

void ParameterStore::drop_packed_weights() {
  for (Parameter& parameter : parameters_) parameter.cache_.clear_unless_frozen();
  for (Joint& joint : joints_) joint.whole.cache_.clear_unless_frozen();
}

int64_t ParameterStore::set_unread_masters_apart(Stream& stream) {
  const auto is_unread = [&](const Parameter& p) {
    if (!p.is_trained() || !p.is_linear_ || p.is_looked_up_) return false;
    const int64_t rows = p.shape().at(0);
    return stream.type_for_weight(precision_, DType::f32, rows, element_count(p.shape()) / rows) ==
           rounded_weights_.dtype();
  };
  const int64_t read = lay_out([&](const Parameter& p) { return p.is_trained() && !is_unread(p); });
  lay_out(is_unread, read);
  gradients_.zero(stream);
  for (const Parameter& parameter : parameters_) {
    if (parameter.is_trained()) parameter.part_of(gradients_).copy_from(stream, parameter.var().value());
  }
  weights_ = gradients_;
  bind_trained(stream);
  weights_changed(stream);
  read_masters_ = Tensor::empty(stream, {read});
  return read;
}

void ParameterStore::drop_unread_masters(Stream& stream) {
  read_masters_.copy_from(stream, weights_.slice(0, read_masters_.shape()));
  weights_ = read_masters_;
  bind_trained(stream);
}

void ParameterStore::hold_all_masters(Stream& stream) {
  weights_ = gradients_;
  weights_.slice(0, read_masters_.shape()).copy_from(stream, read_masters_);
  bind_trained(stream);
}

void ParameterStore::bind_trained(Stream& stream) {
  for (Parameter& parameter : parameters_) {
    if (parameter.is_trained()) bind(stream, parameter, trained_value(parameter));
  }
  bind_joints(stream);
}

size_t ParameterStore::mapped_bytes() const {
  size_t bytes = 0;
  for (const auto& [parameter, values] : mapped_) bytes += values.bytes().size();
  return bytes;
}

void ParameterStore::require_files_unchanged() const {
  for (const auto& file : files_) file->require_unchanged();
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

Scope Scope::following_labels() const {
  Scope same = *this;
  same.follows_labels_ = true;
  return same;
}

Scope Scope::per_label(std::vector<int> more_rows) const {
  Scope same = *this;
  same.per_label_ = true;
  same.rows_after_labels_ = std::move(more_rows);
  return same;
}

Scope Scope::frozen(bool freeze) const {
  Scope same = *this;
  same.frozen_ = frozen_ || freeze;
  return same;
}

Scope Scope::stepwise() const {
  Scope same = *this;
  same.stepwise_ = true;
  return same;
}

Scope Scope::adaptable() const {
  Scope same = *this;
  same.adaptable_ = true;
  return same;
}

const Parameter& Scope::weight(const std::string& name, Shape shape, Init init) const {
  return declare_weight(name, std::move(shape), std::move(init));
}

const Parameter& Scope::linear_weight(const std::string& name, Shape shape, Init init) const {
  Parameter& parameter = declare_weight(name, std::move(shape), std::move(init));
  parameter.is_linear_ = true;
  return parameter;
}

const Parameter& Scope::tied_weight(const std::string& name, Shape shape, Init init) const {
  Parameter& parameter = declare_weight(name, std::move(shape), std::move(init));
  parameter.is_linear_ = parameter.is_looked_up_ = true;
  return parameter;
}

Parameter& Scope::declare_weight(const std::string& name, Shape shape, Init init) const {
  std::string whole_name = (*this / name).path_;
  if (init_rule_) init = init_rule_(whole_name, shape, std::move(init));
  Parameter& parameter =
      store_->declare(std::move(whole_name), std::move(shape), Parameter::Role::weight, std::move(init));
  parameter.rows_are_labels_ = per_label_;
  parameter.rows_after_labels_ = rows_after_labels_;
  parameter.follows_labels_ = follows_labels_;
  parameter.is_stepwise_ = stepwise_;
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
