#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/corpus/corpus.h"
#include "data/diarization/rttm.h"

namespace ds::data {

struct Annotation {
  std::vector<Turn> turns;
  std::vector<Interval> spans;  // the parts that a UEM file names; empty if there is none
  std::string missing_from;     // the UEM, if there is one and it does not list the recording
};

// Recordings of any length, with who spoke when. docs/diarization.md lists the forms of manifest.
class Conversations {
 public:
  // A recording with no audio joins recordings().skipped(), and so does one with no turns, unless a UEM lists it: it is
  // then silence. A malformed RTTM or UEM line throws, since it leaves unknown whose turns are incomplete. A `uem`
  // replaces the manifests' own.
  static Conversations read(const std::vector<std::string>& manifests, int sample_rate, int threads, const Warn& warn,
                            const Uem* uem = nullptr, const Pipes* pipes = nullptr);

  const Corpus& recordings() const { return recordings_; }
  const Annotation& annotation(const Utterance& recording) const { return (*annotations_)[recording.position]; }
  // Its spans in order, with those that overlap joined, or else all of it.
  std::vector<Interval> spans_to_learn(const Utterance& recording) const;
  // A hash of the turns and spans.
  uint64_t fingerprint() const;

  // Names each recording that its UEM does not list: in a warning that ends with the `consequence`, or in an error.
  void check_uem(bool strict, std::string_view consequence, const Warn& warn) const;
  // "3 speakers talk in it, but the model has 2", or "" if there are at most `most`.
  std::string excess_speakers(const Utterance& recording, int most) const;
  void skip_with_more_speakers_than(int most);
  void hash_contents(int threads, const Pipes* pipes) { recordings_.hash_contents(threads, pipes); }
  // As Corpus::hold_out(), with recordings for rows. A default passes over those with under half the median speech.
  Conversations hold_out(HoldOut how);

 private:
  Split split_without_quiet(HoldOut how) const;

  Corpus recordings_;
  std::shared_ptr<const std::vector<Annotation>> annotations_;
};

}  // namespace ds::data
