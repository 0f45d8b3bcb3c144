#include <fmt/format.h>

#include "common/file.h"
#include "common/gzip.h"
#include "common/outputs.h"
#include "common/strings.h"
#include "data/text/text_rules.h"
#include "engine/lm/kneser_ney.h"
#include "engine/lm/language_model.h"
#include "tools/cli/console.h"
#include "tools/cli/results.h"
#include "tools/data/commands.h"
#include "tools/data/sentences.h"

namespace ds::cli {
namespace {

enum class LmUnit { words, characters };

struct LmArguments {
  SentenceSources sources;
  std::string out;
  LmUnit unit = LmUnit::words;
  lm::KneserNeyOptions model;
  data::TextRules rules;

  void describe(OptionList& list) {
    sources.describe(list);
    list.add("out", out, "The ARPA file to write, for --lm-path; gzipped if it ends in .gz (required)");
    list.add_choice("unit", unit, {"words", "characters"}, "What it predicts; characters for a script without spaces");
    list.add("order", model.order, "The length of the longest n-grams; about 6 suits the letters of an alphabet")
        .within(1, lm::NgramModel::kMaxOrder);
    list.add("prune", model.prune, "For each order, leave out what is seen at most this often; the last number repeats")
        .at_least(0);
    rules.describe(list);
  }
};

bool is_lm_marker(std::string_view word) {
  return word.starts_with('<') && (word == "<s>" || word == "</s>" || ascii_lower(word) == "<unk>");
}

// The text rules must not touch the markers of a text that was prepared for another tool.
std::string with_rules(const std::string& sentence, const data::TextRules& rules) {
  if (rules == data::TextRules()) return sentence;
  std::string done, open;
  for (const std::string_view word : split(sentence, ' ')) {
    if (is_lm_marker(word)) {
      done += fmt::format("{} {} ", rules.apply(open), word);
      open.clear();
    } else {
      (open += word) += ' ';
    }
  }
  return done + rules.apply(open);
}

std::vector<std::string_view> units_of(std::string_view sentence, LmUnit unit) {
  std::vector<std::string_view> units;
  for (std::string_view word : split(sentence, ' ')) {
    if (word.empty() || word == "<s>" || word == "</s>") continue;
    if (unit == LmUnit::characters && !units.empty()) units.push_back(lm::kSpaceWord);
    if (unit == LmUnit::words || is_lm_marker(word)) {
      units.push_back(word);
    } else {
      while (!word.empty()) units.push_back(lm::take_character(word));
    }
  }
  return units;
}

void report_lm(const LmArguments& options, const lm::Sentences& sentences,
               const std::vector<lm::OrderSummary>& orders) {
  std::vector<std::string> counts;
  std::vector<size_t> fixed;
  for (size_t n = 1; n <= orders.size(); ++n) {
    counts.push_back(counted(orders[n - 1].ngrams, fmt::format("{}-gram", n)));
    if (orders[n - 1].fixed_discounts) fixed.push_back(n);
  }
  if (!fixed.empty())
    note(fmt::format("too few n-grams are rare to estimate discounts at order {}, so they are 0.5, 1 and 1.5 there",
                     fmt::join(fixed, ", ")));
  print_summary(options.out,
                fmt::format("{} from {}", fmt::join(counts, ", "), counted(sentences.count(), "sentence")));
}

}  // namespace

void lm_command(const CommandLine& command_line) {
  LmArguments options;
  OptionList list;
  options.describe(list);
  if (!command_line.parse(list, "Builds an n-gram language model, with interpolated modified Kneser-Ney smoothing."))
    return;
  options.sources.require_some();
  options.model.validate();
  options.rules.validate();
  list.warn_about_unused(warn);

  options.sources.claim_output(options.out);
  lm::Sentences sentences;
  options.sources.read([&](const std::string& sentence) {
    const std::string text = with_rules(sentence, options.rules);
    sentences.add(units_of(text, options.unit));
  });
  AtomicFile file(options.out);
  const bool packed = ascii_lower(options.out).ends_with(".gz");
  const std::vector<lm::OrderSummary> orders = lm::write_kneser_ney(
      sentences, options.model,
      [&](std::string_view text) { file.write(packed ? std::string_view(gzip_member(text)) : text); });
  outputs::check(options.out);
  file.commit();
  report_lm(options, sentences, orders);
}

}  // namespace ds::cli
