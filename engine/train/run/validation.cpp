#include "engine/train/run/validation.h"

namespace ds {

Scores Validation::pooled() const {
  Scores all;
  for (const Set& set : sets) all += set.scores;
  return all;
}

std::vector<std::string> Validation::summary() const {
  std::vector<std::string> lines = {pooled().headline()};
  if (sets.size() == 1) return lines;
  for (const Set& set : sets) lines.push_back(set.name + ": " + set.scores.headline());
  return lines;
}

}  // namespace ds
