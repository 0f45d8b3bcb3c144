#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/infer/model_file.h"

namespace ds {

// The model that --finetune-from names, on the host. The ranks of a process share it.
class Origin {
 public:
  Origin(const std::string& path, const ArchitectureFactory& make_architecture);

  const Model& model() const { return *model_; }
  const std::string& checksum() const { return checksum_; }
  // Null unless it has a tensor of this name and shape.
  const std::vector<float>* values_for(const Parameter& parameter) const;
  // What a model takes over from it, and what starts anew.
  std::string describe_transfer(const ParameterStore& parameters) const;

 private:
  struct Stored {
    Shape shape;
    std::vector<float> values;
  };

  std::string path_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Model> model_;
  std::string checksum_;
  std::map<std::string, Stored> tensors_;
};

}  // namespace ds
