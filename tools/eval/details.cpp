#include "tools/eval/details.h"

#include <algorithm>
#include <array>

#include "common/strings.h"
#include "data/text/unicode.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

std::string padded(const std::string& text, int columns, char filler = ' ') {
  return text + std::string(std::max(columns - data::display_width(text), 0), filler);
}

std::string draw_confusions(std::string_view heading, const std::vector<Confusion>& confusions) {
  if (confusions.empty()) return "";
  std::string text = fmt::format("{}\n", heading);
  for (const auto& [pair, count] : confusions) {
    text += fmt::format("{:>7}  {}{}{}\n", count, printable(pair.reference),
                        pair.edit() == Edit::substitution ? " -> " : "", printable(pair.hypothesis));
  }
  return text + '\n';
}

std::string draw_speakers(const std::vector<SpeakerScore>& speakers) {
  if (speakers.empty()) return "";
  constexpr int kNameColumns = 24;
  std::string text =
      fmt::format("{}{:>10}{:>9}{:>10}{:>10}\n", padded("speaker", kNameColumns), "utterances", "words", "WER", "CER");
  for (const auto& [name, utterances, errors] : speakers) {
    text += fmt::format("{}{:>10}{:>9}{:>9.2f}%{:>9.2f}%\n",
                        padded(name.empty() ? "(unknown)" : printable(name), kNameColumns), utterances,
                        errors.words.reference_length, errors.words.percent(), errors.characters.percent());
  }
  return text + '\n';
}

}  // namespace

std::string draw_alignment(const ScoredUtterance& utterance, const Analysis& analysis) {
  constexpr int kLineColumns = 92;
  constexpr std::array kMarks = {"", "S", "D", "I"};
  const EditCounts& counts = analysis.in_unit(utterance.errors);
  std::string text = fmt::format("{}: {} in {}\n", printable(utterance.id), counted(counts.errors(), "error"),
                                 counted(counts.reference_length, analysis.unit()));
  std::array<std::string, 3> rows;
  int used = 0;
  const auto end_line = [&] {
    for (std::string& row : rows) row.erase(row.find_last_not_of(' ') + 1);
    text += fmt::format("  ref: {}\n  hyp: {}\n", rows[0], rows[1]);
    if (!rows[2].empty()) text += fmt::format("       {}\n", rows[2]);
    rows = {};
    used = 0;
  };
  for (const AlignedPair& pair : analysis.alignment(utterance)) {
    const std::string said = printable(pair.reference), heard = printable(pair.hypothesis);
    const int columns = std::max({data::display_width(said), data::display_width(heard), 1});
    if (used > 0 && used + columns > kLineColumns) end_line();
    rows[0] += padded(said, columns, said.empty() ? '*' : ' ') + ' ';
    rows[1] += padded(heard, columns, heard.empty() ? '*' : ' ') + ' ';
    rows[2] += padded(kMarks.at(static_cast<size_t>(pair.edit())), columns + 1);
    used += columns + 1;
  }
  if (used > 0) end_line();
  return text;
}

std::string draw_details(const Analysis& analysis) {
  std::string text;
  for (const ScoredUtterance* utterance : analysis.worst(analysis.options().top))
    text += draw_alignment(*utterance, analysis);
  if (!text.empty()) text = "worst utterances\n" + text + '\n';
  const Confusions confusions = analysis.confusions();
  return text + draw_confusions("most often substituted", confusions.substitutions) +
         draw_confusions("most often deleted", confusions.deletions) +
         draw_confusions("most often inserted", confusions.insertions) + draw_speakers(analysis.speakers());
}

}  // namespace ds::cli
