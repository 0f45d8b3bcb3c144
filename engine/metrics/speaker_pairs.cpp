#include "engine/metrics/speaker_pairs.h"

#include "common/error.h"
#include "engine/metrics/edit_table.h"

namespace ds {
namespace {

using SpokenUnits = std::vector<std::string_view>;

std::vector<SpokenUnits> units_of_each(std::span<const std::string> texts, ErrorUnit unit) {
  std::vector<SpokenUnits> all;
  all.reserve(texts.size());
  for (const std::string& text : texts) all.push_back(units_of(text, unit));
  return all;
}

// [references, hypotheses]: the errors that a pair saves over leaving both alone. No pair loses by it, so a best
// pairing leaves only the surplus speakers of one side alone. Substitutions weigh less than one error all together.
std::vector<double> gains_of_pairs(const std::vector<SpokenUnits>& said, const std::vector<SpokenUnits>& heard) {
  int64_t error_weight = 1;
  for (const SpokenUnits& units : said) error_weight += std::ssize(units);
  std::vector<double> gains;
  gains.reserve(said.size() * heard.size());
  for (const SpokenUnits& reference : said) {
    for (const SpokenUnits& hypothesis : heard) {
      const EditCounts counts = EditTable(reference, hypothesis).counts();
      const int64_t saved = std::ssize(reference) + std::ssize(hypothesis) - counts.errors();
      gains.push_back(static_cast<double>(saved * error_weight - counts.substitutions));
    }
  }
  return gains;
}

}  // namespace

std::vector<SpeakerPair> pair_speakers(std::span<const std::string> references, std::span<const std::string> hypotheses,
                                       ErrorUnit unit) {
  if (references.size() * hypotheses.size() > 1'000'000) {
    fail("{} reference and {} hypothesis speakers in one recording are over the limit of a million pairs",
         references.size(), hypotheses.size());
  }
  const auto rows = static_cast<int32_t>(references.size()), columns = static_cast<int32_t>(hypotheses.size());
  const std::vector<int32_t> partners =
      best_assignment(gains_of_pairs(units_of_each(references, unit), units_of_each(hypotheses, unit)), rows, columns);
  std::vector<SpeakerPair> pairs;
  std::vector<bool> is_taken(columns);
  for (int32_t row = 0; row < rows; ++row) {
    pairs.push_back({row, partners[row]});
    if (partners[row] != kUnassigned) is_taken[partners[row]] = true;
  }
  for (int32_t column = 0; column < columns; ++column) {
    if (!is_taken[column]) pairs.push_back({kUnassigned, column});
  }
  return pairs;
}

}  // namespace ds
