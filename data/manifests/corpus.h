#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"
#include "common/random.h"
#include "data/audio/audio_source.h"
#include "data/manifests/hold_out.h"

namespace ds::data {

class Pipes;
class StringArena;
struct TextRules;

// A stretch of an audio file, in samples at the file's own rate.
struct Segment {
  int64_t first = 0, count = 0;
};

// A row of a manifest. Its texts belong to the Corpus that it came from, and to the copies and splits of that Corpus.
struct Utterance {
  std::string_view id;       // unique in its corpus
  std::string_view audio;    // a path that can be opened as it is
  std::string_view text;     // normalised
  std::string_view speaker;  // empty if unknown
  std::string_view manifest;
  int64_t line = 0;
  int64_t position = 0;            // among all rows of all manifests, skipped ones included, from 0
  int64_t samples = 0;             // at the corpus's sample rate; for ready features, as many as their frames stand for
  std::optional<Segment> segment;  // absent for a whole file
  uint64_t content = 0;            // the content_hash() of its file or matrix, after Corpus::hash_contents()

  // In place of audio: a matrix in a Kaldi archive, as path:offset, and its size.
  std::string_view features;
  int32_t frames = 0, width = 0;
  // The transcript as ESPnet's token ids, where the manifest has them: "4 17 2".
  std::optional<std::string_view> token_ids;
  // What the manifest says of their dictionary, if anything: their tokens, and its number of entries plus 2.
  std::string_view tokens;
  int32_t token_classes = 0;
  int32_t set = 0;        // its manifest's place among those that were read together
  int32_t file_rate = 0;  // of the audio as it is stored
  int16_t file_channels = 0;
  int16_t channel = kAudibleMix;  // the one that the segment is of, from 0

  AudioSource source() const { return AudioSource(audio).only(channel); }
  bool is_ready() const { return !features.empty(); }
  bool has_transcript() const { return !text.empty() || !token_ids.value_or("").empty(); }
  // Why it cannot be used if every sample is zero, or "".
  std::string why_not_silent() const;
  // For messages: "an251" (train.csv line 2).
  std::string where() const;
};

// A row that cannot be used, with as much of it as could be read.
struct Skipped {
  Utterance utterance;
  std::string reason;

  // "an251" (train.csv line 2): the reason.
  std::string message() const;
};

struct CorpusOptions {
  int sample_rate = 16000;
  int threads = 1;
  bool needs_text = true;
  // Which to take from a Kaldi directory that has both wav.scp and feats.scp.
  bool prefers_features = false;
  // The time from one ready frame to the next. Archives do not record it.
  double frame_seconds = 0.01;
  // Runs the commands that stand for audio, and must outlive the corpus. With none, their rows are bad ones.
  const Pipes* pipes = nullptr;
};

// The utterances of some manifests, in input order. It holds no audio.
class Corpus {
 public:
  // Probes every row's audio on `threads` threads. A bad row joins skipped(), and it is for the caller to report those;
  // only a manifest that cannot be read at all throws. `warn` hears once of resampling and once of down-mixing.
  static Corpus read(const std::vector<std::string>& manifests, const CorpusOptions& options, const Warn& warn);
  static Corpus read(const std::vector<std::string>& manifests, int sample_rate, int threads, const Warn& warn) {
    return read(manifests, {.sample_rate = sample_rate, .threads = threads}, warn);
  }

  // For items that a program makes up: an empty corpus, to add() to.
  explicit Corpus(int sample_rate) : sample_rate_(sample_rate) {}
  Corpus() = default;
  // Copies the item's texts, and sets its position to the number of items added before. With a `problem`, it joins
  // skipped(). Copies and splits of a corpus share their texts, so only one thread may add to any of them.
  void add(Utterance item, std::string problem = {});

  int64_t size() const { return static_cast<int64_t>(utterances_.size()); }
  bool empty() const { return utterances_.empty(); }
  const Utterance& operator[](int64_t index) const { return utterances_[index]; }
  auto begin() const { return utterances_.begin(); }
  auto end() const { return utterances_.end(); }
  // In input order.
  const std::vector<Skipped>& skipped() const { return skipped_; }
  // All that its manifests list: usable, skipped or held out.
  int64_t rows() const { return size() + std::ssize(skipped_) + held_out_; }

  int sample_rate() const { return sample_rate_; }
  double seconds() const;
  std::vector<double> durations() const;
  std::vector<std::string_view> texts() const;
  // A hash of the ids, texts and lengths in order. Moving the files does not change it.
  uint64_t fingerprint() const;
  // Gives each utterance its `content`. `pipes` are those that it was read with. Skips what cannot be read any more.
  void hash_contents(int threads, const Pipes* pipes = nullptr);
  // A hash of those in order.
  uint64_t content_fingerprint() const;

  // Rewrites the transcripts, those of skipped rows too.
  void apply(const TextRules& rules);

  // Moves to skipped() each utterance for which `reason` returns a text that is not empty.
  void skip_if(const std::function<std::string(const Utterance&)>& reason);

  // Removes the rows_to_hold_out() and returns them; skipped() stays here. Only after hash_contents().
  Corpus hold_out(const HoldOut& how);

 private:
  std::shared_ptr<StringArena> strings_;
  std::deque<Utterance> utterances_;  // a vector would need twice the memory whenever it grew
  std::vector<Skipped> skipped_;
  int sample_rate_ = 0;
  int64_t added_ = 0, held_out_ = 0;
};

// The samples of an utterance's file, or of its segment. Throws if the file has changed its length since it was probed.
std::vector<float> read_samples(const Utterance& utterance, int sample_rate);

}  // namespace ds::data
