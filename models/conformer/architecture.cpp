#include "models/conformer/architecture.h"

#include "models/conformer/network.h"

namespace ds {

std::unique_ptr<Network> Conformer::build(const Scope& scope, const NetworkEnds& ends) const {
  encoder.validate();
  return std::make_unique<ConformerNetwork>(scope, encoder, ends);
}

}  // namespace ds
