#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/audio/audio_source.h"
#include "data/manifests/manifest.h"

namespace ds::data {

// A stretch of an audio file, in samples at the file's own rate.
struct Segment {
  int64_t first = 0, count = 0;
};

// A row of a manifest. Its texts belong to the Corpus that it came from, and to the copies and splits of that Corpus.
struct Utterance {
  std::string_view id;       // unique in its corpus
  std::string_view audio;    // a path that can be opened as it is: the recording, or the shard that it is a member of
  std::string_view text;     // normalised
  std::string_view speaker;  // empty if unknown
  std::string_view manifest;
  int64_t line = 0;
  int64_t position = 0;            // among all rows of all manifests, skipped ones included, from 0
  int64_t samples = 0;             // at the corpus's sample rate; for ready features, as many as their frames stand for
  std::optional<Segment> segment;  // absent for a whole file
  std::optional<Member> member;
  uint64_t content = 0;       // the content_hash() of its file, member or matrix, if the corpus has those
  std::string_view language;  // as it was written; empty if unknown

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

  // For a member of a compressed shard, this may unpack its block, and throws if that is damaged.
  AudioSource source() const;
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

// The samples of an utterance's file, or of its segment. Throws if the file has changed its length since it was probed.
std::vector<float> read_samples(const Utterance& utterance, int sample_rate);

}  // namespace ds::data
