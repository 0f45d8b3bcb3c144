#include "engine/train/tasks/label_source.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "common/strings.h"
#include "data/batching/screening.h"
#include "data/batching/unknown_report.h"
#include "data/text/written_form.h"

namespace ds {
namespace {

// Such a run would only learn to say <unk>.
void require_mostly_spelt(const data::Corpus& corpus, const data::Labels& labels, const data::Remedies& remedies) {
  int64_t all = data::Misspellings::of(corpus, labels).all_characters, unknown = 0;
  for (const data::Skipped& row : corpus.skipped()) all += std::ssize(data::code_points(row.utterance.text));
  for (const data::UnknownCharacter& character : data::unknown_characters(corpus, labels)) unknown += character.count;
  if (2 * unknown > all) fail("most characters of the training text are not labels. {}", remedies.advice());
}

}  // namespace

void LabelSource::describe(OptionList& list) {
  list.group("Labels; by default they are the characters of the training text");
  list.add("labels-path", labels_path_, "The alphabet, as a JSON array with \"_\" for the blank");
  list.add("dict", dictionary_, "ESPnet's units.txt; the token ids in a data.json are then the targets");
  list.add("tokenizer", tokenizer_, "A SentencePiece model, such as dsengine-data tokenizer writes");
  list.add("extend-labels", extends_, "Add the training text's other characters to those labels, or to the model's");
  list.add("allow-unk", allows_unknown_,
           "Learn <unk> for characters that are not labels, if there is one; on with --dict");
}

bool LabelSource::takes_those_of(const Model* origin) const {
  return origin != nullptr && origin->has_labels() && labels_path_.empty() && dictionary_.empty() && tokenizer_.empty();
}

Settings LabelSource::implied_defaults(const Model* origin, const data::TextRules& text) const {
  Settings defaults = {{"allow-unk", fmt::format("{}", !dictionary_.empty())}};
  if (!takes_those_of(origin)) return defaults;
  if (extends_) {
    // The other case of its own letters is nothing new, and learning it would undo all that the model knows.
    const Settings written = settings_of(data::written_form(origin->labels()));
    for (const char* name : {"text-case", "turkish-i"}) defaults[name] = written.at(name);
  } else if (text.remove_punctuation && !origin->labels().unknown_characters("-").empty()) {
    defaults["remove-hyphens"] = "true";
  }
  return defaults;
}

std::optional<data::Labels> LabelSource::read(LabelScheme scheme, const Model* origin) const {
  int given = 0;
  for (const std::string* path : {&labels_path_, &dictionary_, &tokenizer_}) given += path->empty() ? 0 : 1;
  if (given > 1) fail<UsageError>("give only one of --labels-path, --dict and --tokenizer");
  if (!labels_path_.empty()) return data::Labels::read(labels_path_, scheme);
  if (!dictionary_.empty()) return data::Labels::read_dictionary(dictionary_, scheme);
  if (!tokenizer_.empty()) return data::Labels::read_tokenizer(tokenizer_, scheme);
  if (takes_those_of(origin)) return origin->labels();
  return std::nullopt;
}

data::Labels LabelSource::complete(std::optional<data::Labels> given, LabelScheme scheme,
                                   const data::Corpus& training_set, TrainingObserver& observer) const {
  if (!given && extends_) observer.warn("--extend-labels has no effect here: the labels come from the text");
  if (!given) {
    const std::string characters = data::distinct_characters(training_set);
    return data::Labels::from_texts(std::array{std::string_view(characters)}, scheme);
  }
  if (!extends_) return std::move(*given);
  data::Labels labels = data::extended_labels(training_set, *given);
  std::string added;
  for (const std::string& symbol : labels.symbols()) {
    if (std::count(given->symbols().begin(), given->symbols().end(), symbol) == 0) added += ' ' + symbol;
  }
  observer.note(
      fmt::format("labels: {} added{}{:.200}", labels.size() - given->size(), added.empty() ? "" : ":", added));
  return labels;
}

// Rows that are skipped for this are seldom a fair sample: they may be all that hold a number.
void LabelSource::require_spelt(const data::Corpus& training_set, const data::Labels& labels,
                                const data::SkipLimit& limit, const Warn& warn) const {
  const bool has_unknown = labels.unknown() >= 0, learns_unknown = allows_unknown_ && has_unknown;
  const data::Remedies remedies =
      data::report_unknown_characters(training_set, labels, learns_unknown ? ", and counts as <unk>" : "", warn);
  if (learns_unknown) return require_mostly_spelt(training_set, labels, remedies);
  const int64_t rows = training_set.size(), unspelt = data::Misspellings::of(training_set, labels).unspelt_rows;
  const bool are_most = static_cast<double>(unspelt) / static_cast<double>(rows) > std::max(0.5, limit.most_share);
  if (!are_most && !limit.is_passed_by(unspelt, rows)) return;
  fail(
      "the labels cannot spell {} of the {} of the training set. {} To train without those rows, raise "
      "--max-skipped{}.",
      unspelt, counted(rows, "row"), remedies.advice(),
      has_unknown ? "; to learn <unk> for those characters, give --allow-unk" : "");
}

void warn_about_style(const data::Corpus& training_set, const data::Labels& labels, const Warn& warn) {
  const data::TextRules written = data::written_form(labels);
  const bool has_prose_pieces = labels.spec().units == data::Units::subwords && !written.remove_punctuation &&
                                written.letter_case == data::TextCase::keep;
  if (labels.spec().units != data::Units::bytes && !has_prose_pieces) return;
  const auto share_changed_by = [&](const data::TextRules& rules) {
    constexpr int64_t kSample = 200;
    const int64_t count = std::min(training_set.size(), kSample);
    double changed = 0;
    for (int64_t i = 0; i < count; ++i) {
      const std::string_view text = training_set[i * training_set.size() / count].text;
      changed += rules.apply(text) != text ? 1 : 0;
    }
    return changed / static_cast<double>(count);
  };
  constexpr double kHardlyAny = 0.05;
  const bool no_lower = share_changed_by({.letter_case = data::TextCase::upper}) < kHardlyAny;
  const bool no_upper = share_changed_by({.letter_case = data::TextCase::lower}) < kHardlyAny;
  std::vector<std::string_view> ways;
  if (no_lower != no_upper) ways.emplace_back(no_lower ? "all in upper case" : "all in lower case");
  if (share_changed_by({.remove_punctuation = true}) < kHardlyAny) ways.emplace_back("without punctuation");
  if (!ways.empty())
    warn(fmt::format("the training text is {}, and the model will learn to write so{}", fmt::join(ways, " and "),
                     no_lower && !no_upper ? "; --text-case lower takes far fewer tokens" : ""));
}

void add_to_identity(const data::Labels& labels, RunIdentity& identity) {
  const data::LabelSpec& spec = labels.spec();
  const bool are_characters = spec.units == data::Units::characters;
  identity.settings["labels"] = fmt::format("{}", fmt::join(spec.symbols, are_characters ? "" : " "));
  if (spec.units == data::Units::bytes) identity.settings["labels"] = counted(labels.size(), "token");
  if (!spec.tokenizer.empty())
    identity.model["tokenizer"] = {Fingerprint::of(XXH3_64bits(spec.tokenizer.data(), spec.tokenizer.size()))};
}

}  // namespace ds
