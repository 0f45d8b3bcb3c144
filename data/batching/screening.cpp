#include "data/batching/screening.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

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

// ESPnet leaves a token that its dictionary lacks as it is, and gives it the id of <unk>.
bool stands_for(std::string_view token, int id, const Labels& labels) {
  const std::vector<std::string>& symbols = labels.symbols();
  if (token == symbols[id] || normalize_text(token) == normalize_text(symbols[id])) return true;
  return id == labels.unknown() && std::find(symbols.begin(), symbols.end(), token) == symbols.end();
}

// Ids from another dictionary would be wrong targets that look right.
std::vector<int> checked_token_labels(const Utterance& utterance, const Labels& labels) {
  constexpr std::string_view kAdvice = "Give the --dict that the data.json was made with";
  constexpr int kBlankAndEnd = 2;
  if (utterance.token_classes != 0 && utterance.token_classes != labels.dictionary_size() + kBlankAndEnd) {
    fail("output[0].shape is for a dictionary of {} tokens, but this one has {}. {}",
         int64_t{utterance.token_classes} - kBlankAndEnd, labels.dictionary_size(), kAdvice);
  }
  std::vector<int> target = labels_of_tokens(utterance.token_ids.value_or(""), labels);
  const std::vector<std::string_view> tokens = fields_of(utterance.tokens);
  if (!tokens.empty() && tokens.size() != target.size())
    fail("output[0] has {} tokens, but {} token ids", tokens.size(), target.size());
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (stands_for(tokens[i], target[i], labels)) continue;
    fail(R"(its token "{:.40}" has the id that the dictionary gives to "{:.40}". {})", tokens[i],
         labels.symbols()[target[i]], kAdvice);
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

std::string name_unspelt(const Utterance& utterance, const Labels& labels) {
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
  return "the transcript has characters that are not labels: " + list;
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
  if (has_token_ids(utterance, labels)) return checked_token_labels(utterance, labels);
  if (std::optional<std::vector<int>> target = labels.encode(utterance.text)) return std::move(*target);
  throw Error(name_unspelt(utterance, labels));
}

bool is_unspelt(const Utterance& utterance, const Labels& labels) {
  return !has_token_ids(utterance, labels) && !labels.unknown_characters(utterance.text).empty();
}

Labels extended_labels(const Corpus& corpus, const Labels& labels) {
  if (labels.spec().units == Units::phones) return labels.with_phones_of(corpus.texts());
  std::set<char32_t> missing;
  for (const Utterance& utterance : corpus) {
    if (has_token_ids(utterance, labels)) continue;
    for (const char32_t character : labels.unknown_characters(utterance.text)) missing.insert(character);
  }
  return labels.with_characters(std::u32string(missing.begin(), missing.end()));
}

void skip_untrainable(Corpus& corpus, const FeatureExtractor& features, const Labels& labels, const Fits& fits,
                      bool allows_unknown) {
  corpus.skip_if([&](const Utterance& utterance) -> std::string {
    std::vector<int> target;
    try {
      target = target_of(utterance, labels);
    } catch (const Error& error) {
      return error.what();
    }
    const bool has_unknown = std::find(target.begin(), target.end(), labels.unknown()) != target.end();
    if (has_unknown && !allows_unknown && is_unspelt(utterance, labels)) return name_unspelt(utterance, labels);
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
