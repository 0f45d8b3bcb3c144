#include "models/registry.h"

#include <fmt/format.h>

#include "models/conformer/architecture.h"
#include "models/deepspeech2/architecture.h"
#include "models/eend/architecture.h"
#include "models/hybrid/architecture.h"
#include "models/transformer/architecture.h"
#include "models/wav2vec2/architecture.h"

namespace ds {
namespace {

std::vector<std::unique_ptr<Architecture>> all_architectures() {
  std::vector<std::unique_ptr<Architecture>> all;
  all.push_back(std::make_unique<DeepSpeech2>());
  all.push_back(std::make_unique<Eend>());
  all.push_back(std::make_unique<Transformer>());
  all.push_back(std::make_unique<Hybrid>());
  all.push_back(std::make_unique<Wav2Vec2>());
  all.push_back(std::make_unique<Conformer>());
  return all;
}

}  // namespace

std::vector<std::string> architecture_names() {
  std::vector<std::string> names;
  for (const auto& architecture : all_architectures()) names.push_back(architecture->name());
  return names;
}

std::unique_ptr<Architecture> make_architecture(const std::string& name) {
  for (auto& architecture : all_architectures()) {
    if (architecture->name() == name) return std::move(architecture);
  }
  fail<UsageError>("--arch must be one of {}, not \"{}\"", fmt::join(architecture_names(), ", "), name);
}

}  // namespace ds
