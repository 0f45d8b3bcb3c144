#include "data/batching/screening.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "common/strings.h"
#include "data/batching/front_end.h"
#include "data/batching/plan_rules.h"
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

// Token ids say themselves where they mean <unk>.
std::u32string unknown_in(const Utterance& utterance, const Labels& labels) {
  if (has_token_ids(utterance, labels) && std::ranges::count(target_or_none(utterance, labels), labels.unknown()) == 0)
    return {};
  return labels.unknown_characters(utterance.text);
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

struct SeenCharacters {
  std::array<bool, 128> ascii{};
  std::map<char32_t, bool> others;

  void add(SeenCharacters later) {
    std::ranges::transform(ascii, later.ascii, ascii.begin(), std::logical_or());
    others.merge(later.others);
  }
  static auto fields(auto& self) { return std::tie(self.ascii, self.others); }
};

}  // namespace

std::string UnknownCharacter::message() const {
  return fmt::format("{} is not a label; it occurs {} {}, first in {}", describe_character(code_point), count,
                     count == 1 ? "time" : "times", example);
}

Misspellings Misspellings::of(const Corpus& corpus, const Labels& labels) {
  return corpus.tally<Misspellings>(
      {"spelling transcripts", labels.key()}, [&](Misspellings& found, int64_t index, const Utterance& row) {
        found.all_characters += std::ranges::count_if(row.text, starts_character);
        const std::u32string unknown = unknown_in(row, labels);
        const bool is_plain = !has_token_ids(row, labels);
        found.unspelt_rows += is_plain && !unknown.empty() ? 1 : 0;
        for (const char32_t character : unknown) {
          ++found.characters.try_emplace(character, CorpusSummary::Some{.first = index}).first->second.count;
          if (is_plain) found.in_plain_texts[character] = true;
        }
      });
}

void Misspellings::add(Misspellings later) {
  for (const auto& [character, some] : later.characters) characters[character].add(some);
  in_plain_texts.merge(later.in_plain_texts);
  unspelt_rows += later.unspelt_rows;
  all_characters += later.all_characters;
}

std::string distinct_characters(const Corpus& corpus) {
  const auto all = corpus.tally<SeenCharacters>({"listing characters"},
                                                [](SeenCharacters& seen, int64_t /*index*/, const Utterance& row) {
                                                  for (const char32_t c : code_points(row.text))
                                                    (c < seen.ascii.size() ? seen.ascii[c] : seen.others[c]) = true;
                                                });
  std::string text;
  for (size_t c = 0; c < all.ascii.size(); ++c) text.append(all.ascii[c] ? 1 : 0, static_cast<char>(c));
  for (const auto& [character, is_seen] : all.others) text += to_utf8(character);
  return text;
}

std::string distinct_words(const Corpus& corpus) {
  using Seen = FirstOfEach<std::string, bool>;
  const auto all = corpus.tally<Seen>({"listing words"}, [](Seen& seen, int64_t /*index*/, const Utterance& row) {
    for (const std::string_view word : split(row.text, ' ')) seen.found[std::string(word)] = true;
  });
  std::string text;
  for (const auto& [word, is_seen] : all.found) text.append(text.empty() ? "" : " ").append(word);
  return text;
}

std::vector<UnknownCharacter> unknown_characters(const Corpus& corpus, const Labels& labels) {
  std::map<char32_t, std::pair<int64_t, Utterance>> tallies;  // each one's count, and its first row
  for (const auto& [character, some] : Misspellings::of(corpus, labels).characters)
    tallies[character] = {some.count, corpus[some.first]};
  for (const Skipped& skipped : corpus.skipped()) {
    for (const char32_t character : unknown_in(skipped.utterance, labels)) {
      auto& [count, first] = tallies[character];
      if (count++ == 0 || skipped.utterance.position < first.position) first = skipped.utterance;
    }
  }

  std::vector<UnknownCharacter> report;
  report.reserve(tallies.size());
  for (const auto& [character, tally] : tallies) report.push_back({character, tally.first, tally.second.where()});
  std::stable_sort(report.begin(), report.end(), [](const auto& a, const auto& b) { return a.count > b.count; });
  return report;
}

std::vector<int> target_of(const Utterance& utterance, const Labels& labels) {
  if (has_token_ids(utterance, labels)) return checked_token_labels(utterance, labels);
  std::optional<std::vector<int>> target = labels.encode(utterance.text);
  if (!target) throw Error(name_unspelt(utterance, labels));
  const std::optional<int> language =
      utterance.language.empty() ? std::nullopt : labels.languages().find(utterance.language);
  if (language) target->insert(target->begin(), *language);
  return std::move(*target);
}

bool is_unspelt(const Utterance& utterance, const Labels& labels) {
  return !has_token_ids(utterance, labels) && !labels.unknown_characters(utterance.text).empty();
}

Labels extended_labels(const Corpus& corpus, const Labels& labels) {
  if (labels.spec().units == Units::phones) return labels.with_phones_of(distinct_words(corpus));
  std::u32string missing;
  for (const auto& [character, is_seen] : Misspellings::of(corpus, labels).in_plain_texts) missing += character;
  return labels.with_characters(missing);
}

void skip_untrainable(Corpus& corpus, const FeatureExtractor& features, const Labels& labels, const Fits& fits,
                      bool allows_unknown, RandomKey network) {
  const RandomKey key = network / labels.key().bits() / key_of(features).bits() / (allows_unknown ? 1 : 0);
  corpus.skip_if({"fitting rows to the model", key}, [&](const Utterance& utterance) -> std::string {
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

Measure measure_of(const Corpus& corpus, const FeatureExtractor& features, const Labels& labels,
                   const BatchOptions& batches) {
  const bool counts = is_espnet_rule(rule_of(batches));
  const auto sizes_of = [&corpus, features, counts, speller = counts ? std::optional(labels) : std::nullopt,
                         classes = labels.size()](std::span<const int64_t> indices) {
    ItemSizes sizes{.feature_width = features.width(), .classes = classes};
    for (const int64_t index : indices) {
      const Utterance utterance = corpus[index];
      sizes.seconds.push_back(static_cast<double>(utterance.samples) / corpus.sample_rate());
      if (!counts) continue;
      sizes.frames.push_back(frames_of(utterance, features));
      sizes.labels.push_back(static_cast<int32_t>(target_or_none(utterance, *speller).size()));
    }
    return sizes;
  };
  return {sizes_of, counts ? labels.key() / key_of(features).bits() : RandomKey(0)};
}

}  // namespace ds::data
