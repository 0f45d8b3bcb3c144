#include "data/features/analyzer.h"

#include "common/profile.h"

namespace ds::data {

std::vector<float> Analyzer::operator()(const Excerpt& excerpt, IndexRange frames) const {
  const profile::Span span("compute features");
  return compute_(excerpt, frames);
}

}  // namespace ds::data
