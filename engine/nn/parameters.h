#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "common/random.h"
#include "engine/core/flat_range.h"
#include "engine/core/host_tensor.h"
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

// A named tensor of a model. Layers declare theirs when they are built; memory comes later.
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
  // What each of such a tensor's entries after those stands for.
  const std::vector<int>& rows_after_labels() const { return rows_after_labels_; }
  // Whether it is of a network over the labels, which must learn anew if they change.
  bool follows_labels() const { return follows_labels_; }
  // Training leaves it as it is. A frozen weight has no gradient, and is no part of the store's weights().
  bool frozen() const { return frozen_; }
  bool is_trained() const { return role_ == Role::weight && !frozen_; }
  const Var& var() const { return var_; }
  // Its view of a flat buffer that is laid out as its own is, such as an optimiser's moments if it is_trained().
  Tensor part_of(const Tensor& flat) const { return flat.slice(offset_, shape_); }
  FlatRange range() const { return {offset_, element_count(shape_)}; }
  // The same on every device, and whatever other parameters exist.
  std::vector<float> initial_values(RandomKey seed) const;
  // Its values for a file. They are the ones that it was loaded with, bit for bit, unless training has changed them.
  StoredTensor stored(Stream& stream) const;
  DType stored_type() const { return stored_type_; }
  // Whether only linear() reads it, which takes weights of any type.
  bool is_linear() const { return is_linear_; }
  // For a value that follows from the model's weights alone. On a CPU, a model that only infers keeps one such with
  // each parameter, and calls make() again only for a value of more `rows`. Any other model calls it every time.
  Var derived(int64_t rows, const std::function<Var()>& make) const;

 private:
  friend class ParameterStore;
  friend class Scope;

  struct Derived {
    std::mutex mutex;
    Tensor value;
    kernels::WeightCache cache;
  };

  std::string name_;
  Shape shape_;
  Role role_;
  Init init_;
  bool rows_are_labels_ = false, follows_labels_ = false, frozen_ = false, is_linear_ = false, is_stepwise_ = false;
  bool is_looked_up_ = false;
  std::vector<int> rows_after_labels_;
  int64_t offset_ = 0;
  DType stored_type_ = DType::f32;
  StoredTensor original_;  // what it was loaded from
  Var var_;
  kernels::WeightCache cache_;
  std::unique_ptr<Derived> derived_;  // null unless it may keep one
};

// All tensors of one model on one device. A weight that is not being trained has the narrowest type that its precision
// allows, and on a CPU may be a view of its file. Trained weights are f32, and views of one flat buffer, so that
// clipping, updating and exchanging them are each one kernel or one transfer.
class ParameterStore {
 public:
  // What it returns is kept, and may be fetched again when the model is saved.
  using Source = std::function<StoredTensor(const Parameter&)>;

  ParameterStore() = default;
  ParameterStore(const ParameterStore&) = delete;
  ParameterStore& operator=(const ParameterStore&) = delete;

  Parameter& declare(std::string name, Shape shape, Parameter::Role role, Init init);
  // Asks for weights of one shape to lie one after another, and returns them as one, with all their rows. It is not
  // among all(). Its var() is undefined whenever they cannot: if only some are trained, or a CPU reads them from a
  // file.
  const Parameter& join(const std::vector<const Parameter*>& parts);
  // In the order of declaration.
  const std::deque<Parameter>& all() const { return parameters_; }
  int64_t weight_count() const;
  // Also freezes those that `chosen` picks. Only before the tensors are loaded.
  void freeze(const std::function<bool(const Parameter&)>& chosen);

  // Puts every tensor on the stream's device, one at a time. Throws UsageError if the device lacks that precision.
  void load(Stream& stream, const Source& source, Precision precision = Precision::fp32);
  void initialise(Stream& stream, RandomKey seed, Precision precision = Precision::fp32);
  Precision precision() const { return precision_; }

  // Frees all tensors. Parameter::stored() then fetches them from where they were loaded, or from `source`.
  void unload(const Source& source = nullptr);
  bool is_loaded() const { return statistics_.defined(); }

  // Allocates weights(). Before load() this spares the trained weights a copy.
  void keep_masters(Stream& stream);
  // Allocates gradients() too, zeroed. A model that only infers never pays for either.
  void enable_gradients(Stream& stream);
  // Gives new values to what training changes: the trained weights and the statistics.
  void overwrite(Stream& stream, const Source& source);

  // Flat, with zeros in the gaps that align each tensor.
  const Tensor& weights() const { return weights_; }
  const Tensor& gradients() const { return gradients_; }
  const Tensor& statistics() const { return statistics_; }
  // weights() again in the device's narrow type, for products to read. Undefined where there is no such type.
  const Tensor& rounded_weights() const { return rounded_weights_; }
  // Whoever writes to weights() must call this, or write rounded_weights() too and call the next.
  void weights_changed(Stream& stream);
  // For when the stream has changed from fast kernels to plain ones: the store becomes as if it had been loaded so.
  void follow_kernels(Stream& stream);
  // Drops the packed forms of trained weights.
  void drop_packed_weights();

  // Where there are rounded_weights(), no pass reads the masters of most linear layers. This moves those to the end of
  // the flat buffers, and returns where they start. The store is then as after hold_all_masters(), with their values.
  int64_t set_unread_masters_apart(Stream& stream);
  bool has_masters_apart() const { return read_masters_.defined(); }
  // weights() then ends before them. Passes may run, but nothing may load or save a trained weight.
  void drop_unread_masters(Stream& stream);
  // Makes weights() whole again, in the memory of gradients(), so no backward pass may run. The caller fills its end.
  void hold_all_masters(Stream& stream);

  // Of the weights that are views of files.
  size_t mapped_bytes() const;
  // Throws if one of those files has been written to.
  void require_files_unchanged() const;

 private:
  struct Joint {
    Joint(Shape shape, std::vector<Parameter*> members)
        : whole("", std::move(shape), Parameter::Role::weight, {}), parts(std::move(members)) {}

    Parameter whole;
    std::vector<Parameter*> parts;
  };

  // Gives offsets from `first` on, and returns their end.
  int64_t lay_out(const std::function<bool(const Parameter&)>& chosen, int64_t first = 0);
  // From weights(), or from rounded_weights() if its master has been dropped.
  Tensor trained_value(const Parameter& parameter) const;
  void bind_trained(Stream& stream);
  // Undefined for a weight that has memory of its own.
  Tensor flat_place_of(const Parameter& parameter) const;
  Tensor constant_of(Stream& stream, Parameter& parameter, const StoredTensor& stored);
  void allocate_rounded_weights(Stream& stream);
  void bind(Stream& stream, Parameter& parameter, const Tensor& value);
  Tensor joined_value(Stream& stream, const Joint& joint);
  void bind_joints(Stream& stream);
  void release_packed_pages() const;

  std::deque<Parameter> parameters_;
  std::deque<Joint> joints_;
  Precision precision_ = Precision::fp32;
  bool is_large_ = false;
  Tensor weights_, rounded_weights_, gradients_, statistics_;
  Tensor read_masters_;  // what weights() is without the unread ones, once those are set apart
  std::map<const Parameter*, HostTensor> mapped_;
  std::set<std::shared_ptr<const MappedFile>> files_;
};

// A place in a model's tree of names: scope / "rnns" / 0 declares tensors as "rnns.0.<name>".
class Scope {
 public:
  // Given a weight's whole name, its shape and its layer's own choice.
  using InitRule = std::function<Init(const std::string& name, const Shape& shape, Init proposed)>;

  explicit Scope(ParameterStore& store, int adapter_rank = 0, float adapter_scale = 1)
      : store_(&store), adapter_rank_(adapter_rank), adapter_scale_(adapter_scale) {}

  // The same place, where `rule` decides the first values of all weights below.
  Scope with_init(InitRule rule) const;
  // The same place, where all weights below have a row for each label, and then one for each of `more_rows`.
  // Fine-tuning matches rows by their symbols, or by those numbers.
  Scope per_label(std::vector<int> more_rows = {}) const;
  // The same place, where all weights below are trained whole if the labels change, also beside adapters.
  Scope following_labels() const;
  // The same place, where training leaves all tensors below as they are, if `freeze` holds.
  Scope frozen(bool freeze = true) const;
  // The same place, where layers below get a few rows at a time, as in a decoder. Their weights are kept packed.
  Scope stepwise() const;
  // The same place, where linear layers below get adapters if the model has any.
  Scope adaptable() const;
  // 0 where they get none.
  int adapter_rank() const { return adaptable_ ? adapter_rank_ : 0; }
  float adapter_scale() const { return adapter_scale_; }

  Scope operator/(const std::string& name) const;
  Scope operator/(int index) const { return *this / std::to_string(index); }
  const std::string& path() const { return path_; }

  const Parameter& weight(const std::string& name, Shape shape, Init init) const;
  // One that only linear() will read.
  const Parameter& linear_weight(const std::string& name, Shape shape, Init init) const;
  // The same, but its rows are also looked up as embeddings.
  const Parameter& tied_weight(const std::string& name, Shape shape, Init init) const;
  const Parameter& join(const std::vector<const Parameter*>& parts) const { return store_->join(parts); }
  const Parameter& statistic(const std::string& name, Shape shape, Init init) const;

 private:
  Parameter& declare_weight(const std::string& name, Shape shape, Init init) const;

  ParameterStore* store_;
  int adapter_rank_;
  float adapter_scale_;
  std::string path_;
  InitRule init_rule_;
  std::vector<int> rows_after_labels_;
  bool per_label_ = false, follows_labels_ = false, frozen_ = false, stepwise_ = false, adaptable_ = false;
};

}  // namespace ds
