#pragma once

#include <memory>
#include <string>

#include "engine/decode/options/decode_options.h"
#include "engine/decode/search.h"
#include "engine/decode/text_aligner.h"
#include "engine/model/network.h"

namespace ds {

// One utterance's way through a network, a few frames at a time, in memory that does not grow.
class NetworkStream {
 public:
  virtual ~NetworkStream() = default;

  // Takes the next [frames, features], and returns the output frames that they settle, as the network's LiveSearch
  // takes them. Either may have no rows. `last` ends the utterance and settles all. Every call is for inference, on the
  // same stream.
  virtual Tensor advance(Context& ctx, const Tensor& features, bool last) = 0;
  // Output frame t is settled by input frame t * stride() + future_frames().
  virtual int32_t stride() const = 0;
  virtual int32_t future_frames() const = 0;
};

// The network of every recogniser. It must outlive all that it returns.
class RecognitionNetwork : public Network {
 public:
  // Throws UsageError if the options need a part that the network lacks, or let no hypothesis end.
  virtual std::unique_ptr<Search> search(const DecodeOptions& options) const = 0;
  // For one recording. `space` is the label that is only a space, or -1. Throws if the network cannot align a text.
  virtual std::unique_ptr<TextAligner> aligner(int32_t space) const = 0;
  // Whether forward() gives NetworkOutput::ctc_log_probs, which the library offers to its users.
  virtual bool gives_log_probs() const = 0;

  // Whether its search finds when each token was said. If not, words are spread over the sound.
  virtual bool times_words() const { return gives_log_probs(); }

  // Whether its search follows DecodeOptions::prompting.
  virtual bool takes_prompts() const { return false; }
  // Whether it learns a target in the language whose label that starts with.
  virtual bool is_told_language() const { return false; }

  // Whether its greedy search can follow a language model and boosts.
  virtual bool guides_greedy_search() const { return false; }
  // Whether its search follows DecodeOptions::script.
  virtual bool keeps_to_a_script() const { return false; }
  // Whether it may pass over whole sentences, which it then hears if they come with other edges.
  virtual bool skips_speech() const { return false; }

  // What keeps it from answering before an utterance ends, or "" if nothing does.
  virtual std::string why_not_streaming() const { return "its network looks at the whole utterance"; }
  // Only if nothing does.
  virtual std::unique_ptr<NetworkStream> start_streaming() const { return nullptr; }
  // Whether, failing that, it does nearly as well on the last few seconds as on the whole, and times its words.
  virtual bool streams_in_buffers() const { return false; }
};

// Throws UsageError for a diarizer's.
inline const RecognitionNetwork& as_recognizer(const Network& network) {
  const auto* recognizer = dynamic_cast<const RecognitionNetwork*>(&network);
  if (recognizer == nullptr) fail<UsageError>("this model tells speakers apart, and cannot transcribe");
  return *recognizer;
}

inline SearchSymbols symbols_of(const NetworkEnds& ends) { return {ends.classes, ends.blank, ends.start, ends.end}; }

inline SearchInput search_input(Context& ctx, const NetworkOutput& output) {
  return {ctx, output.encoded, output.ctc_log_probs, output.features};
}

}  // namespace ds
