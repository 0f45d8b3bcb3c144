#include "engine/infer/sifting.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "data/audio/audio_file.h"
#include "data/text/number_words.h"
#include "engine/model/recognition_network.h"

namespace ds {
namespace {

// A recogniser's words, parted as those of the text are.
struct HeardText {
  RoughText text;
  std::vector<data::WordTime> times;

  explicit HeardText(const Transcript& transcript) {
    if (transcript.failure) std::rethrow_exception(transcript.failure);
    for (const TimedWord& word : transcript.words) {
      const size_t first = text.words.size();
      text.add(word.text);
      const auto parts = static_cast<double>(text.words.size() - first);
      if (parts > 0) text.words[first].joins_previous = word.joins_previous;
      for (double part = 0; part < parts; ++part) {
        const double each = (word.end - word.start) / parts;
        times.push_back({word.start + part * each, word.start + (part + 1) * each});
      }
    }
  }
};

class Sieve {
 public:
  Sieve(const Transcriber& with, const data::AudioSource& recording, const RoughText& text, const SiftOptions& options)
      : with_(with),
        recording_(data::audible(recording)),
        text_(text),
        options_(options),
        heard_(with.transcribe({&recording_, 1}).front()),
        matches_(match_words(text.words, heard_.text.words, options.matching)) {
    with_.on_progress = [](size_t, double) {};
    const data::WordGaps gaps(recording_, sample_rate());
    seconds_ = gaps.seconds();
    make_seams(gaps.around(heard_.times));
  }

  std::vector<SiftedStretch> stretches() {
    const std::vector<WordRange> hoped_for = choose();
    const std::vector<WordRange> pieces = choose_with_safe_cuts();
    std::vector<Fate> fates;
    fates.reserve(matches_.size());
    for (const WordMatch& match : matches_) fates.push_back(fate_outside_pieces(match));
    for (const WordRange& piece : hoped_for) std::fill_n(fates.begin() + piece.first, piece.size(), Fate::unsure_cut);

    std::vector<SiftedStretch> all;
    auto piece = pieces.begin();
    for (WordRange range; range.end < std::ssize(matches_);) {
      range = {range.end, range.end + 1};
      if (piece != pieces.end() && piece->first == range.first) {
        range = *piece++;
        SiftedStretch stretch = stretch_of(range, Fate::kept);
        if (stretch.score < options_.min_score) stretch.fate = Fate::low_score;
        append(std::move(stretch), all);
        continue;
      }
      const int64_t limit = piece == pieces.end() ? std::ssize(matches_) : piece->first;
      while (range.end < limit && fates[range.end] == fates[range.first] && !seams_[range.end].must_cut) ++range.end;
      append(stretch_of(range, fates[range.first]), all);
    }
    fill_until(seconds_, all);
    return all;
  }

 private:
  const RecognitionNetwork& network() const { return as_recognizer(with_.model.network()); }
  int sample_rate() const { return with_.model.features().options().sample_rate; }
  WordRange written_in(WordRange range) const {
    return {matches_[range.first].written.first, matches_[range.end - 1].written.end};
  }

  void make_seams(const std::vector<data::WordGap>& gaps) {
    // Longer sound may be speech that neither the text nor the recogniser has.
    constexpr double kMostSound = 0.6, kLongestPause = 2;
    for (size_t i = 0; i <= matches_.size(); ++i) {
      const bool is_last = i == matches_.size();
      const int64_t word = is_last ? std::ssize(text_.words) : matches_[i].written.first;
      Seam seam{.gap = is_last ? gaps.back() : gaps[matches_[i].heard.first]};
      seam.ends_sentence = word > 0 && text_.words[word - 1].ends_sentence;
      seam.must_cut =
          seam.gap.sound > kMostSound || seam.gap.pause > kLongestPause ||
          (word > 0 && word < std::ssize(text_.words) && text_.words[word - 1].speaker != text_.words[word].speaker);
      seams_.push_back(seam);
    }
  }

  // Rough times may put a short word on the wrong side of a short pause, which matters where the text is wrong.
  bool is_at_pause(size_t seam) const {
    constexpr double kClearPause = 0.3;
    const bool borders_difference =
        seam > 0 && seam < matches_.size() && !(matches_[seam - 1].agrees && matches_[seam].agrees);
    return seams_[seam].gap.pause > (borders_difference && !network().gives_log_probs() ? kClearPause : 0);
  }

  std::vector<WordRange> choose() const { return choose_pieces(matches_, seams_, options_.lengths); }

  // A cut where there is no pause may clip a word. It stays if the piece, heard alone, starts or ends as its text does.
  // Otherwise the cut is moved a little, or the next best one is tried.
  std::vector<WordRange> choose_with_safe_cuts() {
    constexpr int kTries = 4;
    for (size_t i = 0; i < seams_.size(); ++i) {
      seams_[i].may_start = seams_[i].may_end = options_.cut_at == CutAt::words || is_at_pause(i);
      is_start_known_.push_back(is_at_pause(i) && network().times_words());
    }
    is_end_known_ = is_start_known_;
    for (int tried = 0; tried < kTries; ++tried) {
      std::vector<WordRange> pieces = choose();
      std::erase_if(pieces, [&](WordRange piece) { return is_start_known_[piece.first] && is_end_known_[piece.end]; });
      hear_again(pieces);
    }
    for (size_t i = 0; i < seams_.size(); ++i) {
      seams_[i].may_start = seams_[i].may_start && is_start_known_[i];
      seams_[i].may_end = seams_[i].may_end && is_end_known_[i];
    }
    return choose();
  }

  void hear_again(std::span<const WordRange> pieces) {
    constexpr size_t kAtOnce = 64;
    for (size_t first = 0; first < pieces.size(); first += kAtOnce) {
      const std::span<const WordRange> some = pieces.subspan(first, std::min(kAtOnce, pieces.size() - first));
      std::vector<std::vector<float>> clips;
      std::vector<data::AudioSource> sources;
      clips.reserve(some.size());
      sources.reserve(some.size());
      for (const WordRange& piece : some) {
        clips.push_back(samples_of(piece));
        sources.push_back(data::AudioSource::of_samples(recording_.name(), clips.back(), sample_rate()));
      }
      const std::vector<Transcript> transcripts = with_.transcribe(sources);
      for (size_t i = 0; i < some.size(); ++i) judge_edges(some[i], HeardText(transcripts[i]));
    }
  }

  std::vector<float> samples_of(WordRange piece) const {
    const int64_t first = std::llround(seams_[piece.first].gap.start * sample_rate());
    const int64_t end = std::llround(seams_[piece.end].gap.end * sample_rate());
    return data::read_audio_range(recording_, sample_rate(), first, end - first);
  }

  void judge_edges(WordRange piece, const HeardText& again) {
    const std::vector<WordMatch> matches =
        match_words(written_in(piece).of(text_.words), again.text.words, options_.matching);
    const auto has_more = [](const WordMatch& match) { return match.heard.size() > match.written.size(); };
    const WordMatch &first = matches.front(), &last = matches.back();
    if (!is_start_known_[piece.first] && (first.agrees || !nudge(piece.first, /*later=*/has_more(first)))) {
      seams_[piece.first].may_start = first.agrees;
      is_start_known_[piece.first] = true;
    }
    if (!is_end_known_[piece.end] && (last.agrees || !nudge(piece.end, /*later=*/!has_more(last)))) {
      seams_[piece.end].may_end = last.agrees;
      is_end_known_[piece.end] = true;
    }
  }

  // Moves a cut that only one piece can use, since some models time words to no better than this. Returns whether it
  // did.
  bool nudge(int64_t at, bool later) {
    constexpr double kStep = 0.08;
    constexpr int kMostNudges = 2;
    if (at == 0 || at == std::ssize(matches_) || (matches_[at - 1].agrees && matches_[at].agrees)) return false;
    data::WordGap& gap = seams_[at].gap;
    if (gap.pause > 0) return false;
    const double moved = later ? gap.start + kStep : gap.end - kStep;
    if (moved < seams_[at - 1].gap.start || moved > seams_[at + 1].gap.end || ++nudges_[at] > kMostNudges) return false;
    gap.start = gap.end = moved;
    return true;
  }

  static Fate fate_outside_pieces(const WordMatch& match) {
    if (match.agrees) return Fate::wrong_length;
    if (match.written.size() == 0) return Fate::not_in_text;
    return match.heard.size() == 0 ? Fate::not_spoken : Fate::differs;
  }

  SiftedStretch stretch_of(WordRange range, Fate fate) const {
    const WordRange heard{matches_[range.first].heard.first, matches_[range.end - 1].heard.end};
    int64_t letters = 0, right = 0;
    for (const WordMatch& match : range.of(matches_)) {
      letters += match.letters;
      right += std::max<int64_t>(match.letters - match.wrong_letters, 0);
    }
    const double end = seams_[range.end].gap.end;
    return {.fate = fate,
            .start = std::min(seams_[range.first].gap.start, end),
            .end = end,
            .written = written_in(range),
            .heard = joined_text(heard.of(heard_.text.words)),
            .score = matches_[range.first].agrees ? static_cast<double>(right) / std::max<int64_t>(letters, 1) : 0};
  }

  static void fill_until(double seconds, std::vector<SiftedStretch>& all) {
    const double reached = all.empty() ? 0 : all.back().end;
    if (seconds > reached) all.push_back({.fate = Fate::no_words, .start = reached, .end = seconds});
  }
  static void append(SiftedStretch stretch, std::vector<SiftedStretch>& all) {
    fill_until(stretch.start, all);
    all.push_back(std::move(stretch));
  }

  Transcriber with_;
  const data::AudioSource recording_;
  const RoughText& text_;
  const SiftOptions& options_;
  const HeardText heard_;
  const std::vector<WordMatch> matches_;
  std::vector<Seam> seams_;
  std::vector<bool> is_start_known_, is_end_known_;  // whether each seam's may_start and may_end are settled
  std::map<int64_t, int> nudges_;                    // by seam
  double seconds_ = 0;
};

}  // namespace

void SiftOptions::describe(OptionList& list) {
  list.add("min-seconds", lengths.shortest, "The shortest piece").within(0.1, 600);
  list.add("max-seconds", lengths.longest, "The longest piece; 0 is the most that the model hears at once")
      .within(0, 600);
  list.add("min-score", min_score, "Least share of a piece's letters that the model must hear as written").within(0, 1);
  list.add("max-misheard", matching.max_misheard,
           "Words still count as said if at most this share of their letters is heard otherwise")
      .within(0, 1);
  list.add_choice(
      "cut-at", cut_at, {"auto", "pauses", "words"},
      "Whether to cut between words where no pause is near; auto does with a CTC model, which times them well");
  list.add("text-language", matching.language, "The language in which the text's numbers are read");
}

SiftOptions SiftOptions::settled_for(const Model& model) const {
  data::require_number_words(matching.language);
  SiftOptions settled = *this;
  if (cut_at == CutAt::automatic)
    settled.cut_at = as_recognizer(model.network()).gives_log_probs() ? CutAt::words : CutAt::pauses;
  if (lengths.longest == 0) settled.lengths.longest = model.piece_seconds();
  if (settled.lengths.longest <= lengths.shortest)
    fail<UsageError>("--min-seconds is {:g}, but must be under --max-seconds, which is {:g}", lengths.shortest,
                     settled.lengths.longest);
  return settled;
}

std::vector<SiftedStretch> sift(const Transcriber& with, const data::AudioSource& recording, const RoughText& text,
                                const SiftOptions& options) {
  return Sieve(with, recording, text, options).stretches();
}

}  // namespace ds
