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
  // Loads `model` with what it can take over: each tensor of the same name and shape or, where the rows are the labels,
  // the row of each symbol that both have. The rest starts from `seed`.
  void transfer(Stream& stream, Model& model, RandomKey seed) const;
  // What a model takes over from it, and what starts anew.
  std::string describe_transfer(const Model& model) const;

 private:
  struct Stored {
    Shape shape;
    std::vector<float> values;
  };

  // Null if it has nothing that suits this parameter.
  const Stored* match(const Parameter& parameter) const;

  std::string path_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Model> model_;
  std::string checksum_;
  std::map<std::string, Stored> tensors_;
};

}  // namespace ds
