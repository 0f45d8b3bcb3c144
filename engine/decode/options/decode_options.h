// Needs only ds_common, so that a program which leaves the work to libdsengine can offer these options.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/options.h"

namespace ds {

struct Guidance;

enum class Decoder { greedy, beam };
// Whose rules end, score and limit hypotheses: see docs/reference/decoding.md.
enum class SearchStyle { espnet, espnet_sequential, end2end };

// For a decoder that is told what to do, as Whisper's is.
struct Prompting {
  std::string language, task;  // empty for the model's own
  std::string prompt;
  double temperature = 0;
  bool timestamps = false, fallback = true;

  void describe(OptionList& list);
};

// A model file carries these as its defaults, but for the files and phrases.
struct DecodeOptions {
  Decoder decoder = Decoder::greedy;
  SearchStyle search = SearchStyle::espnet;
  int beam_width = 10;
  int nbest = 1;
  double ctc_weight = 0;  // the attention decoder has the rest; a model without one uses CTC alone
  double penalty = 0;     // added for each symbol
  double maxlenratio = 0, minlenratio = 0;
  double c_weight = 0.1;  // of the square root of the number of words
  // No option, but for timing untrained models: if above 0, a greedy attention decoder gives exactly so many symbols.
  int greedy_steps = 0;
  // No option, but for finding the most memory that a search can take: an attention decoder never chooses to end.
  bool runs_to_limit = false;

  Prompting prompting;
  std::string script;  // the only one whose letters may be written; empty for any
  int cutoff_top_n = 40;
  double cutoff_prob = 1;
  std::string lm_path;
  double alpha = 0.8, beta = 1;
  std::vector<std::string> boost;
  std::string boost_file;
  double boost_weight = 1.5;
  // What decode_options() made of `lm_path`, `boost` and `boost_file`. The searches look only here.
  std::shared_ptr<const Guidance> guidance;

  void describe(OptionList& list);
  // Only those that training takes: none for a language model, boosts or cut-offs.
  void describe_search(OptionList& list);
  Settings search_settings() const;

  bool boosts() const { return !boost.empty() || !boost_file.empty(); }
  bool asks_for_guidance() const { return !lm_path.empty() || boosts(); }
  // CTC's share beside an attention decoder. A greedy search follows one of the two alone.
  double ctc_weight_in_use() const { return decoder == Decoder::greedy && ctc_weight < 1 ? 0 : ctc_weight; }
};

}  // namespace ds
