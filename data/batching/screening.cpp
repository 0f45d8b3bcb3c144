#include "data/batching/screening.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "data/batching/front_end.h"
#include "data/kaldi/table.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

// Token ids mean something only beside the dictionary that they were made with.
bool has_token_ids(const Utterance& utterance, const Labels& labels) {
  return utterance.token_ids && labels.spec().units == Units::dictionary;
}

std::vector<int> labels_of_tokens(std::string_view token_ids, const Labels& labels) {
  std::vector<int> target;
  for (const std::string_view field : fields_of(token_ids)) {
    int64_t number = 0;
    const bool is_number =
        std::from_chars(field.data(), field.data() + field.size(), number).ptr == field.data() + field.size();
    const std::optional<int> id = is_number ? labels.dictionary_entry(number) : std::nullopt;
    if (!id) fail("the token id {:.20} is not in the dictionary", field);
    target.push_back(*id);
  }
  return target;
}

std::vector<int> target_or_none(const Utterance& utterance, const Labels& labels) {
  try {
    return target_of(utterance, labels);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

std::string UnknownCharacter::message() const {
  return fmt::format("{} is not a label; it occurs {} {}, first in {}", describe_character(code_point), count,
                     count == 1 ? "time" : "times", example);
}

std::vector<UnknownCharacter> unknown_characters(const Corpus& corpus, const Labels& labels) {
  struct Tally {
    int64_t count = 0;
    const Utterance* first = nullptr;
  };
  std::map<char32_t, Tally> tallies;
  const auto add = [&](const Utterance& utterance) {
    if (has_token_ids(utterance, labels)) {
      const std::vector<int> target = target_or_none(utterance, labels);
      if (std::find(target.begin(), target.end(), labels.unknown()) == target.end()) return;
    }
    for (const char32_t character : labels.unknown_characters(utterance.text)) {
      Tally& tally = tallies[character];
      if (tally.count++ == 0 || utterance.position < tally.first->position) tally.first = &utterance;
    }
  };
  for (const Utterance& utterance : corpus) add(utterance);
  for (const Skipped& skipped : corpus.skipped()) add(skipped.utterance);

  std::vector<UnknownCharacter> report;
  report.reserve(tallies.size());
  for (const auto& [character, tally] : tallies) report.push_back({character, tally.count, tally.first->where()});
  std::stable_sort(report.begin(), report.end(), [](const auto& a, const auto& b) { return a.count > b.count; });
  return report;
}

std::vector<int> target_of(const Utterance& utterance, const Labels& labels) {
  if (has_token_ids(utterance, labels)) return labels_of_tokens(*utterance.token_ids, labels);
  if (std::optional<std::vector<int>> target = labels.encode(utterance.text)) return std::move(*target);
  constexpr size_t kMostNamed = 5;
  std::u32string named;
  std::string list;
  for (const char32_t character : labels.unknown_characters(utterance.text)) {
    if (named.find(character) != std::u32string::npos) continue;
    if (named.size() == kMostNamed) {
      list += " and more";
      break;
    }
    list += (named.empty() ? "" : ", ") + describe_character(character);
    named += character;
  }
  fail("the transcript has characters that are not labels: {}", list);
}

void skip_untrainable(Corpus& corpus, const FeatureExtractor& features, const Labels& labels, const Fits& fits) {
  corpus.skip_if([&](const Utterance& utterance) -> std::string {
    std::vector<int> target;
    try {
      target = target_of(utterance, labels);
    } catch (const Error& error) {
      return error.what();
    }
    return fits(frames_of(utterance, features), target);
  });
}

ItemSizes sizes_of(const Corpus& corpus, const FeatureExtractor& features, const Labels& labels) {
  ItemSizes sizes{.seconds = corpus.durations(), .feature_width = features.width(), .classes = labels.size()};
  for (const Utterance& utterance : corpus) {
    sizes.frames.push_back(frames_of(utterance, features));
    sizes.labels.push_back(static_cast<int32_t>(target_or_none(utterance, labels).size()));
  }
  return sizes;
}

}  // namespace ds::data
