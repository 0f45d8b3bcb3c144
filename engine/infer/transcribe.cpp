#include "engine/infer/transcribe.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "common/parallel_for.h"
#include "data/text/unicode.h"
#include "engine/infer/known_text.h"
#include "engine/infer/language_vote.h"
#include "engine/infer/recognize.h"
#include "engine/infer/wordless_speech.h"

namespace ds {
namespace {

// Pieces that are recognised together.
struct PieceBatch {
  std::vector<data::Piece> pieces;
  std::vector<size_t> recordings;  // of each
  double seconds = 0;

  void add(const Model& model, data::Piece piece, size_t recording) {
    constexpr double kWindowShare = 0.5;  // a decoder gains from more windows than an encoder does
    seconds += model.window_seconds() > 0 ? kWindowShare * model.window_seconds() : piece.end - piece.start;
    pieces.push_back(std::move(piece));
    recordings.push_back(recording);
  }
  // Enough to keep the device busy. More would only take memory, and delay a cancellation.
  bool fills(const Stream& stream) const { return seconds >= (stream.device().is_cuda() ? 600 : 60); }
};

// Calls work(pieces), or if memory runs out, does the same for each half. `too_large` runs in the handler for a lone
// one.
void in_parts_that_fit(std::span<const data::Piece> pieces,
                       const std::function<void(std::span<const data::Piece>)>& work,
                       const std::function<void(const data::Piece&)>& too_large) {
  try {
    if (!pieces.empty()) work(pieces);
    return;
  } catch (const OutOfMemory&) {
    if (pieces.size() == 1) return too_large(pieces[0]);
  }
  in_parts_that_fit(pieces.first(pieces.size() / 2), work, too_large);
  in_parts_that_fit(pieces.subspan(pieces.size() / 2), work, too_large);
}

data::Interval frame_interval(const data::Interval& piece, int64_t frame, double frame_seconds) {
  const auto at = [&](int64_t t) { return std::min(piece.start + static_cast<double>(t) * frame_seconds, piece.end); };
  return {at(frame), at(frame + 1)};
}

// With nothing to align to, each character gets an equal share of the time from the first sound to the last.
std::vector<TimedWord> estimated_words(const data::Labels& labels, const data::Piece& piece,
                                       std::vector<Token> tokens) {
  int64_t characters = 0;
  for (Token& token : tokens) {
    token.first_frame = characters;
    token.end_frame = characters += std::ssize(data::code_points(labels.decode({&token.id, 1})));
  }
  const double share = (piece.sound_end - piece.sound_start) / static_cast<double>(std::max<int64_t>(characters, 1));
  return timed_words(data::words_of(labels, ids_of(tokens)), tokens, [&](int64_t character) {
    return frame_interval({piece.sound_start, piece.sound_end}, character, share);
  });
}

std::vector<TimedWord> words_in(const Model& model, const data::Piece& piece, const Hypothesis& best) {
  const std::vector<Token> heard = with_frames(best.tokens);
  if (heard.empty()) return estimated_words(model.labels(), piece, best.tokens);
  const double frame_seconds = model.frame_seconds();
  return timed_words(data::words_of(model.labels(), ids_of(heard)), heard, [&](int64_t frame) {
    return frame_interval({piece.start, piece.end}, frame, frame_seconds);
  });
}

SearchInput hear_pieces(Context& ctx, const Transcriber& with, std::span<const data::Piece> pieces) {
  return search_input(ctx, with.model.forward(ctx, batch_of_clips(with.model, pieces, with.threads), nullptr));
}

std::vector<Transcript> transcribe_pieces(const Transcriber& with, std::span<const data::Piece> pieces) {
  const Model& model = with.model;
  Context ctx = model.context(with.stream, Mode::inference);
  SearchInput input = hear_pieces(ctx, with, pieces);
  const SearchRequest request{.wants_frames = true, .count_words = word_counter(model.labels())};
  const RecognitionNetwork& network = as_recognizer(model.network());
  const std::unique_ptr<Search> search = network.search(with.decoding);
  std::vector<NBest> found = search->run(ctx, input, request);
  const auto hear_again = [&](const data::Piece& part) {
    SearchInput again = hear_pieces(ctx, with, {&part, 1});
    return search->run(ctx, again, request).front().hypotheses.front().tokens;
  };

  std::vector<Transcript> transcripts(pieces.size());
  for (size_t i = 0; i < pieces.size(); ++i) {
    Transcript& transcript = transcripts[i];
    if (!found[i].finite) {
      transcript.failure = std::make_exception_ptr(Error(kDivergedModel));
      continue;
    }
    if (network.skips_speech() && with.decoding.prompting.fallback)
      fill_in_wordless_speech(model, pieces[i], found[i].hypotheses.front().tokens, hear_again);
    transcript.readings.clear();
    for (const Hypothesis& each : found[i].hypotheses)
      transcript.readings.push_back({spell(model.labels(), each.symbols()), each.score});
    transcript.capped = found[i].hypotheses.front().capped;
    transcript.language = found[i].language;
    for (const std::vector<Token>& tokens = found[i].hypotheses.front().tokens; const Token& token : tokens)
      transcript.mean_log_prob += token.log_prob / static_cast<double>(tokens.size());
    transcript.words = words_in(model, pieces[i], found[i].hypotheses.front());
    for (TimedWord& word : transcript.words) {
      word.piece_start = pieces[i].start;
      word.temperature = found[i].temperature;
      word.no_speech = found[i].no_speech;
    }
  }
  return transcripts;
}

// What is known of a recording while its pieces come in.
struct Parts {
  std::map<double, Transcript> by_start;
  LanguageVote languages;
  std::exception_ptr failure;
  bool is_final = true;   // none of the pieces so far can be read again
  std::string last_told;  // the latest text that was passed on

  // What the next piece adds to the text, if that can no longer change.
  std::string final_text_of(const Transcript& part) {
    is_final = is_final && !failure && LanguageVote::is_sure(part.language);
    if (!is_final || part.text().empty()) return "";
    return data::join_without_space(std::exchange(last_told, part.text()), part.text()) ? part.text()
                                                                                        : ' ' + part.text();
  }

  Transcript joined(int nbest) {
    Transcript whole{.failure = failure};
    if (failure) return whole;
    for (auto& [start, part] : by_start) whole.append(std::move(part), nbest);
    whole.language = {languages.winner()};
    return whole;
  }
};

// Sets the parts for the pieces that are `wanted`. Of two readings of a piece, the likelier stays.
void recognize_parts(const Transcriber& with, std::span<const data::AudioSource> recordings, std::span<Parts> parts,
                     const std::function<bool(const data::Piece&)>& wanted) {
  PieceBatch batch;
  const auto add = [&](const data::Piece& piece, Transcript part) {
    const size_t recording = batch.recordings[&piece - batch.pieces.data()];
    Parts& own = parts[recording];
    if (part.failure) own.failure = part.failure;
    const auto earlier = own.by_start.find(piece.start);
    if (earlier == own.by_start.end()) {
      own.languages.add(part.language, piece.sound_end - piece.sound_start);
      if (const std::string more = own.final_text_of(part); !more.empty()) with.on_text(recording, more);
    } else if (part.words.empty() || part.mean_log_prob < earlier->second.mean_log_prob) {
      return;
    }
    own.by_start[piece.start] = std::move(part);
  };
  const auto run_batch = [&] {
    in_parts_that_fit(
        batch.pieces,
        [&](std::span<const data::Piece> pieces) {
          std::vector<Transcript> found = transcribe_pieces(with, pieces);
          for (size_t i = 0; i < pieces.size(); ++i) add(pieces[i], std::move(found[i]));
        },
        [&](const data::Piece& piece) { add(piece, {.failure = std::current_exception()}); });
    batch = {};
  };
  for (size_t i = 0; i < recordings.size(); ++i) {
    try {
      data::Cutter cutter(recordings[i], with.model.features().options().sample_rate, with.cutting);
      while (!cutter.finished() && !parts[i].failure) {
        if (std::optional<data::Piece> piece = cutter.next(); piece && wanted(*piece))
          batch.add(with.model, std::move(*piece), i);
        if (batch.fills(with.stream)) run_batch();
        if (batch.pieces.empty()) {
          with.on_progress(i, cutter.seconds());
        } else {
          with.on_progress(batch.recordings[0], batch.pieces[0].start);
        }
      }
    } catch (const data::BadAudio&) {
      parts[i].failure = std::current_exception();
    }
  }
  run_batch();
}

// Reads the recording again, for the pieces whose language the others overrule.
void settle_language(const Transcriber& with, const data::AudioSource& recording, Parts& parts,
                     const std::function<void()>& on_progress) {
  const auto is_overruled = [&](const Transcript& part) { return parts.languages.overrules(part.language); };
  if (parts.failure || std::ranges::none_of(parts.by_start | std::views::values, is_overruled)) return;
  DecodeOptions told = with.decoding;
  told.prompting.language = parts.languages.winner();
  recognize_parts({with.stream, with.model, told, with.cutting, with.threads, [&](size_t, double) { on_progress(); }},
                  {&recording, 1}, {&parts, 1}, [&](const data::Piece& piece) {
                    return parts.by_start.contains(piece.start) && is_overruled(parts.by_start.at(piece.start));
                  });
}

}  // namespace

data::CutRules cut_rules(const Model& model, const CutOptions& options) {
  // A model that was trained on long utterances needs their context. One that knows only short ones runs them together.
  constexpr double kShortPieceSeconds = 10;
  const double longest = options.piece_seconds > 0 ? options.piece_seconds : model.piece_seconds();
  // A window costs the same however little of it is filled.
  if (model.window_seconds() > 0)
    return {
        .longest_piece = longest, .pause = options.pause_seconds, .shortest_piece = 2 * longest / 3, .long_pause = 3};
  return {.longest_piece = longest,
          .pause = options.pause_seconds,
          .shortest_piece = std::clamp(model.piece_seconds() - kShortPieceSeconds, 0.0, longest / 2)};
}

data::Batch batch_of_clips(const Model& model, std::span<const data::Piece> clips, int threads) {
  const data::FeatureExtractor& features = model.features();
  data::Batch batch;
  std::vector<int64_t> offsets = {0};
  for (const data::Piece& clip : clips) {
    batch.indices.push_back(std::ssize(batch.indices));
    batch.frames.push_back(features.frames(std::ssize(clip.samples)));
    offsets.push_back(offsets.back() + int64_t{batch.frames.back()} * features.width());
  }
  batch.features.resize(offsets.back());
  parallel_for(std::ssize(clips), threads, [&](int64_t i) {
    if (batch.frames[i] == 0) return;
    const std::vector<float> values = features(clips[i].samples);
    std::copy(values.begin(), values.end(), batch.features.begin() + offsets[i]);
  });
  return batch;
}

void warm_up(Stream& stream, const Model& model) {
  const Network& network = model.network();
  int frames = network.window_frames() > 0 ? 0 : 1;  // a whole window would take seconds
  while (frames > 0 && network.output_frames(frames) < 2) frames *= 2;
  Context ctx = model.context(stream, Mode::inference);
  const NetworkOutput output = model.forward(
      ctx, {.frames = {frames}, .features = std::vector<float>(int64_t{frames} * model.features().width())}, nullptr);
  network.warm_up(ctx, output);
  stream.wait();
}

std::vector<Transcript> Transcriber::transcribe(std::span<const data::AudioSource> recordings) const {
  std::vector<Parts> parts(recordings.size());
  std::pair<size_t, double> reached;
  Transcriber noting = *this;
  noting.on_progress = [&](size_t recording, double seconds) {
    reached = {recording, seconds};
    on_progress(recording, seconds);
  };
  recognize_parts(noting, recordings, parts, [](const data::Piece& /*any*/) { return true; });
  std::vector<Transcript> transcripts;
  transcripts.reserve(recordings.size());
  for (size_t i = 0; i < recordings.size(); ++i) {
    settle_language(*this, recordings[i], parts[i], [&] { on_progress(reached.first, reached.second); });
    transcripts.push_back(std::exchange(parts[i], {}).joined(decoding.nbest));
  }
  return transcripts;
}

Transcript Transcriber::align(const data::AudioSource& recording, std::string_view text, const Warn& warn) const {
  const data::Labels& labels = model.labels();
  const KnownText known(labels, text, warn);
  const std::unique_ptr<TextAligner> aligner = as_recognizer(model.network()).aligner(data::space_label(labels));
  std::map<int64_t, data::Interval> piece_from_frame;
  const auto hear = [&](std::span<const data::Piece> pieces) {
    Context ctx = model.context(stream, Mode::inference);
    SearchInput input = hear_pieces(ctx, *this, pieces);
    const std::vector<int64_t> first_frames = aligner->hear(input);
    for (size_t i = 0; i < pieces.size(); ++i) piece_from_frame[first_frames[i]] = {pieces[i].start, pieces[i].end};
  };
  PieceBatch batch;
  for (data::Cutter cutter(recording, model.features().options().sample_rate, cutting); !cutter.finished();) {
    if (std::optional<data::Piece> piece = cutter.next()) batch.add(model, std::move(*piece), 0);
    if (batch.fills(stream) || cutter.finished())
      in_parts_that_fit(std::exchange(batch, {}).pieces, hear, [](const data::Piece&) { throw; });
    on_progress(0, batch.pieces.empty() ? cutter.seconds() : batch.pieces[0].start);
  }

  const double frame_seconds = model.frame_seconds();
  const auto seconds_of = [&](int64_t frame) {
    const auto piece = std::prev(piece_from_frame.upper_bound(frame));
    return frame_interval(piece->second, frame - piece->first, frame_seconds);
  };
  return {.readings = {{data::normalize_text(text)}}, .words = known.timed(*aligner, seconds_of, recording.name())};
}

}  // namespace ds
