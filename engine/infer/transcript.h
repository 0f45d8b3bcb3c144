#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "data/diarization/turns.h"
#include "data/text/words.h"
#include "engine/decode/hypothesis.h"
#include "engine/model/diarization.h"

namespace ds {

struct TimedWord {
  std::string text;
  double start = 0, end = 0;  // in seconds
  double confidence = 0;      // the product of its labels' probabilities
  bool joins_previous = false;
  int32_t speaker = -1;
  int32_t channel = -1;
  std::vector<int32_t> labels;
  double log_prob = 0;                                     // the sum of its labels'
  double piece_start = 0, temperature = 0, no_speech = 0;  // of the search that found it
};

// What was found in one recording.
struct Transcript {
  struct Reading {
    std::string text;
    double score = 0;
  };
  using Turn = SpeakerTurn;

  std::vector<Reading> readings = {{}};    // the best first; there is at least one
  std::vector<TimedWord> words;            // of the best
  std::vector<Turn> turns;                 // by their start
  std::vector<std::string> speaker_names;  // by speaker, or none; "" for one who is not known
  bool capped = false;                     // a search stopped at its length limit
  SpokenLanguage language;
  double mean_log_prob = 0;    // of one piece's tokens
  std::exception_ptr failure;  // if it is set, the rest is empty

  const std::string& text() const { return readings.front().text; }
  // Adds the transcript of the audio that follows, and keeps the `nbest` best ways to read both.
  void append(Transcript next, int nbest);
  // A word goes to whoever talks most during it, or else nearest to it.
  void set_speakers(Diarization found);
};

// Those that have frames, which the special symbols do not.
std::vector<Token> with_frames(std::vector<Token> tokens);

// `tokens` has an entry for each label of the words, and `seconds_of` says when a frame starts and ends. A word without
// labels lasts no time and has no confidence.
std::vector<TimedWord> timed_words(std::vector<data::SpeltWord> words, std::span<const Token> tokens,
                                   const std::function<data::Interval(int64_t frame)>& seconds_of);

}  // namespace ds
