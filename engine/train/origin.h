#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "engine/model/model.h"
#include "engine/train/save_folder/starting_model.h"

namespace ds {

// The model that --finetune-from names, on the host. The ranks of a process share it.
class Origin {
 public:
  using Open = std::function<std::unique_ptr<Model>(Stream&)>;

  // `name` is what the user wrote for it, and `location` is where that has led.
  Origin(std::string name, std::string location, Open open);

  const std::string& location() const { return location_; }
  const Model& model() const;
  // Of its tensors and labels, so that the same model in another file gives the same run.
  const std::string& fingerprint() const { return fingerprint_; }
  // Only until release().
  StartingModel for_keeping() const { return {model(), *stream_, name_, fingerprint_}; }

  // Whether it has a tensor of that name and shape or, where the rows are the labels, of that width.
  bool provides(const Parameter& parameter) const { return match(parameter) != nullptr; }
  // Loads `model` with what it provides: whole tensors, or the row of each symbol that both have. The rest starts from
  // `seed`, but labels that are only added start from the mean row. After release() it opens the model again, for this
  // call only.
  void transfer(Stream& stream, Model& model, RandomKey seed, Precision precision) const;
  // What a model takes over from it, and what starts anew.
  std::string describe_transfer(const Model& model) const;

  // Frees the model. Any rank may call it, once all have had their transfer().
  void release();

 private:
  const Parameter* match(const Parameter& parameter) const;
  HostTensor values_of(const Parameter& own) const;

  std::string name_, location_, fingerprint_;
  Open open_;
  mutable std::mutex using_stream_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Model> model_;
  std::map<std::string, const Parameter*> by_name_;
};

}  // namespace ds
