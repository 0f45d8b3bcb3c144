#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "engine/model/model.h"
#include "engine/train/save_folder/starting_model.h"

namespace ds {

// The model that --finetune-from names. Its tensors stay in its files, which it holds open. The ranks of a process
// share it.
class Origin {
 public:
  using Open = std::function<std::unique_ptr<Model>(Stream&)>;

  // `name` is what the user wrote for it, and `location` is where that has led.
  Origin(std::string name, std::string location, const Open& open);

  const std::string& name() const { return name_; }
  const std::string& location() const { return location_; }
  const Model& model() const { return *model_; }
  // Of its tensors and labels, so that the same model in another file gives the same run.
  const std::string& fingerprint() const { return fingerprint_; }

  // Whether it has a tensor of that name and shape or, where the rows are the labels, of that width.
  bool provides(const Parameter& parameter) const { return match(parameter) != nullptr; }
  // For a tensor that it provides.
  bool has_rows_after_labels_of(const Parameter& parameter) const {
    return match(parameter)->rows_after_labels() == parameter.rows_after_labels();
  }
  // Whether over half of these weights are frozen at its values. A run then keeps a copy of it, to map them from and to
  // leave them out of its checkpoints. Otherwise they are copied into memory.
  bool stays_most_of(const ParameterStore& parameters) const;
  StartingModel for_keeping() const { return {*model_, *stream_, name_, fingerprint_}; }
  // From now on its tensors come from that copy. No other rank may be in transfer() meanwhile.
  void read_from(const CheckedFile& copy);

  // Loads `model` with what it provides: whole tensors, or the row of each symbol that both have. The rest starts from
  // `seed`, but labels that are only added start from the mean row. Of a model that is loaded already, it resets only
  // what training changes.
  void transfer(Stream& stream, Model& model, RandomKey seed, Precision precision) const;
  // What a model takes over from it, and what starts anew.
  std::string describe_transfer(const Model& model) const;

 private:
  const Parameter* match(const Parameter& parameter) const;
  std::string compute_fingerprint() const;

  std::string name_, location_, fingerprint_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Model> model_;
  std::map<std::string, const Parameter*> by_name_;
};

}  // namespace ds
