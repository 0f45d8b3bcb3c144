#include "data/timed/spoken_text.h"

#include "common/error.h"
#include "data/text/pattern.h"
#include "data/text/unicode.h"

namespace ds::data {

std::string spoken_text(std::string_view lines) {
  constexpr std::string_view kSound =
      R"((?i:\b(?:laugh|chuckl|giggl|applau|cheer|clap|music|cough|sigh|gasp|groan|sniff|breath|noise|silence|pause|)"
      R"(inaudible|unintelligible|indistinct|crosstalk|clears throat|sil\b|eps\b|p:)))";
  // Lengths are bounded, so that a bracket that is never closed costs little.
  static const Pattern kNotSpoken(fmt::format(
      R"(\[[^\[\]]{{0,200}}+\]:?|【[^【】]{{0,200}}+】|[♪♫][^♪♫]{{0,400}}+[♪♫]?|)"
      // Within a sentence, words in parentheses are spoken, unless they name a sound.
      R"((?<![\p{{L}}\p{{N}},;] ?)[(（][^()（）]{{0,200}}+[)）]:?|)"
      R"(\((?=[^()]{{0,30}}?{0})[^()]{{0,60}}+\)|<(?={0})[^<>]{{0,30}}+>|\*(?=[^*]{{0,30}}?{0})[^*]{{0,60}}+\*)",
      kSound));
  static const Pattern kNewSpeaker(R"((?m)^[ \t]*+[-–—](?![-\d])|>{2,}+)"), kUnseen(R"([\u2060\u200B\u200E\u200F])");
  static const Pattern kWord(R"(^(?!(?:sil|sp|spn)$).*?[\p{L}\p{N}])");
  const std::string text = normalize_text(kUnseen.replaced(kNewSpeaker.replaced(kNotSpoken.replaced(lines, " "), " ")));
  return kWord.is_in(text) ? text : "";
}

}  // namespace ds::data
