#include "engine/decode/options/decode_options.h"

namespace ds {

void Prompting::describe(OptionList& list) {
  list.add("language", language, "Whisper: the code of the spoken language, such as en or de, or auto to detect it");
  list.add("task", task, "Whisper: transcribe, or translate into English");
  list.add("prompt", prompt, "Whisper: text that the speech is taken to follow, for names, terms and style");
  list.add("temperature", temperature, "Whisper: above 0 it samples, with a fixed seed, in place of a search")
      .within(0, 1);
  list.add("timestamps", timestamps, "Whisper: let it predict segment times as it writes; words have times either way");
  list.add("fallback", fallback, "Whisper and transducers: decode again what loops, is unsure or leaves speech out");
}

void DecodeOptions::describe(OptionList& list) {
  describe_search(list);
  prompting.describe(list);
  list.add("script", script, "Transducers: write only the letters of this script, such as Latin or Cyrillic");
  const auto beam = [this] { return decoder == Decoder::beam || asks_for_guidance(); };
  const auto has_lm = [this] { return !lm_path.empty(); };
  list.add("cutoff-top-n", cutoff_top_n,
           "Most labels that the CTC prefix search tries in a frame, or that other searches' boosts may choose from")
      .at_least(1)
      .only_with("--decoder beam", beam);
  list.add("cutoff-prob", cutoff_prob, "It tries fewer once they and the blank hold this much probability")
      .within(0, 1)
      .only_with("--decoder beam", beam);
  list.add("lm-path", lm_path,
           "An ARPA language model of words or characters, plain or gzipped; implies a beam search");
  list.add("alpha", alpha, "Weight of the language model").within(0, 100).only_with("--lm-path", has_lm);
  list.add("beta", beta, "Added to a score for each of the language model's words")
      .within(-100, 100)
      .only_with("--lm-path", has_lm);
  list.add("boost", boost, "Words and phrases to favour; implies a beam search");
  list.add("boost-file", boost_file, "A text file of more, one on each line");
  list.add("boost-weight", boost_weight, "Added to a score for each character of a boosted phrase")
      .within(0, 100)
      .only_with("--boost or --boost-file", [this] { return boosts(); });
}

void DecodeOptions::describe_search(OptionList& list) {
  const auto beam = [this] { return decoder == Decoder::beam || asks_for_guidance(); };
  const auto espnet_beam = [this, beam] { return beam() && search != SearchStyle::end2end; };
  const std::string espnet = "--decoder beam and --search espnet or espnet-sequential";
  list.add_choice("decoder", decoder, {"greedy", "beam"}, "How the network's output becomes text");
  list.add_choice("search", search, {"espnet", "espnet-sequential", "end2end"},
                  "Whose rules end, score and limit hypotheses");
  list.add("beam-width", beam_width, "Hypotheses kept at each step").within(1, 1000).only_with("--decoder beam", beam);
  list.add("nbest", nbest, "Most hypotheses returned for an utterance")
      .within(1, 1000)
      .only_with("--decoder beam", beam);
  list.add("ctc-weight", ctc_weight, "Weight of CTC beside an attention decoder; 1 decodes with CTC alone")
      .within(0, 1)
      .only_with("--decoder beam, or as 0 or 1", [this, beam] { return beam() || ctc_weight == 0 || ctc_weight == 1; });
  list.add("penalty", penalty, "Added to a score for each symbol; above 0 it favours longer texts")
      .within(-100, 100)
      .only_with(espnet, espnet_beam);
  list.add("maxlenratio", maxlenratio, "Most symbols for each output frame; 0 leaves the limit to --search")
      .within(0, 10);
  list.add("minlenratio", minlenratio, "Fewest symbols for each output frame")
      .within(0, 1)
      .only_with(espnet, espnet_beam);
  list.add("c-weight", c_weight, "Added to a score, times the square root of the number of words")
      .within(-100, 100)
      .only_with("--decoder beam and --search end2end",
                 [this, beam] { return beam() && search == SearchStyle::end2end; });
}

Settings DecodeOptions::search_settings() const {
  DecodeOptions copy = *this;
  OptionList list;
  copy.describe_search(list);
  return list.settings();
}

}  // namespace ds
