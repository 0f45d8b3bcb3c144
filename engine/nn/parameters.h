#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "common/random.h"
#include "engine/core/var.h"
#include "kernels/base/weight_cache.h"

namespace ds {

// A tensor's first values: uniform in centre +- spread, or normal with that standard deviation.
struct Init {
  float centre = 0, spread = 0;
  bool normal = false;
  // Tensors that give the same name here start with the same values. By default each has its own.
  std::string draw;
  // Has the last word, if it is given.
  std::function<void(std::vector<float>&)> adjust;

  static Init constant(float value) { return {value, 0}; }
  // PyTorch's default for linear, convolutional and recurrent layers.
  static Init uniform_for(int64_t fan_in);
  // Glorot's uniform one for a weight of [outputs, inputs, kernel...].
  static Init glorot_for(const Shape& shape);
};

// A named tensor of a model. Layers declare theirs when they are built; memory comes later, for all at once.
class Parameter {
 public:
  enum class Role {
    weight,     // changed by the optimiser
    statistic,  // changed by the forward pass, such as a running mean
  };

  Parameter(std::string name, Shape shape, Role role, Init init)
      : name_(std::move(name)), shape_(std::move(shape)), role_(role), init_(std::move(init)) {}

  const std::string& name() const { return name_; }
  const Shape& shape() const { return shape_; }
  Role role() const { return role_; }
  // Whether its first dimension has an entry for each label, in the order of their ids.
  bool rows_are_labels() const { return rows_are_labels_; }
  // Training leaves it as it is. A frozen weight has no gradient, and is no part of the store's weights().
  bool frozen() const { return frozen_; }
  bool is_trained() const { return role_ == Role::weight && !frozen_; }
  const Var& var() const { return var_; }
  // Its view of a flat buffer that is laid out as its own is, such as an optimiser's moments if it is_trained().
  Tensor part_of(const Tensor& flat) const { return flat.slice(offset_, shape_); }
  // The same on every device, and whatever other parameters exist.
  std::vector<float> initial_values(RandomKey seed) const;

 private:
  friend class ParameterStore;
  friend class Scope;

  std::string name_;
  Shape shape_;
  Role role_;
  Init init_;
  bool rows_are_labels_ = false, frozen_ = false;
  int64_t offset_ = 0;
  Var var_;
  kernels::WeightCache cache_;
};

// All tensors of one model on one device, as views of flat buffers, so that clipping, updating and exchanging them
// are each one kernel or one transfer.
class ParameterStore {
 public:
  using Source = std::function<std::vector<float>(const Parameter&)>;

  ParameterStore() = default;
  ParameterStore(const ParameterStore&) = delete;
  ParameterStore& operator=(const ParameterStore&) = delete;

  Parameter& declare(std::string name, Shape shape, Parameter::Role role, Init init);
  // In the order of declaration.
  const std::deque<Parameter>& all() const { return parameters_; }
  int64_t weight_count() const;
  // Also freezes those that `chosen` picks. Only before the tensors are loaded.
  void freeze(const std::function<bool(const Parameter&)>& chosen);

  // Puts every tensor on the stream's device.
  void load(Stream& stream, const Source& values_of);
  void initialise(Stream& stream, RandomKey seed);
  // Allocates gradients(), zeroed. A model that only infers never pays for them.
  void enable_gradients(Stream& stream);

  // Flat, with zeros in the gaps that align each tensor. Frozen weights lie elsewhere.
  const Tensor& weights() const { return weights_; }
  const Tensor& gradients() const { return gradients_; }
  const Tensor& statistics() const { return statistics_; }
  // Whoever writes to weights() must call this, or inference would go on using their old packed forms.
  void weights_changed();

 private:
  void allocate(Stream& stream);
  Tensor& home_of(const Parameter& parameter);
  void bind_views();

  std::deque<Parameter> parameters_;
  Tensor weights_, gradients_, statistics_, frozen_weights_;
};

// A place in a model's tree of names: scope / "rnns" / 0 declares tensors as "rnns.0.<name>".
class Scope {
 public:
  // Given a weight's whole name, its shape and its layer's own choice.
  using InitRule = std::function<Init(const std::string& name, const Shape& shape, Init proposed)>;

  explicit Scope(ParameterStore& store) : store_(&store) {}

  // The same place, where `rule` decides the first values of all weights below.
  Scope with_init(InitRule rule) const;
  // The same place, where all weights below have a row for each label. Fine-tuning then matches rows by their symbols.
  Scope per_label() const;
  // The same place, where training leaves all tensors below as they are, if `freeze` holds.
  Scope frozen(bool freeze = true) const;

  Scope operator/(const std::string& name) const;
  Scope operator/(int index) const { return *this / std::to_string(index); }
  const std::string& path() const { return path_; }

  const Parameter& weight(const std::string& name, Shape shape, Init init) const;
  const Parameter& statistic(const std::string& name, Shape shape, Init init) const;

 private:
  ParameterStore* store_;
  std::string path_;
  InitRule init_rule_;
  bool per_label_ = false, frozen_ = false;
};

}  // namespace ds
