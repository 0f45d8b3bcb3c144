#include <cfenv>
#include <cmath>
#include <numeric>

#include "common/strings.h"
#include "engine/infer/diarize.h"
#include "engine/infer/recognize.h"
#include "engine/model/attention_network.h"
#include "models/registry.h"
#include "tests/tools/library/library_test.h"
#include "tests/tools/support/process.h"

namespace ds::test::capi_test {
namespace {

using dsengine::Audio;
using dsengine::Session;
using Library = LibraryTest;

template <class Action>
std::pair<ds_status, std::string> refusal_of(const Action& action) {
  try {
    action();
  } catch (const dsengine::Error& error) {
    return {error.status(), error.what()};
  }
  return {DS_OK, ""};
}

template <class... Parts>
auto Refused(ds_status status, const Parts&... parts) {
  return ::testing::Pair(status, Mentions("", parts...));
}

void expect_orderly_words(const dsengine::Transcript& transcript, double seconds) {
  double end = 0;
  std::string text;
  for (const dsengine::Word& word : transcript.words) {
    EXPECT_TRUE(end <= word.start && word.start <= word.end && word.end <= seconds + 1e-9) << all_of(transcript);
    EXPECT_TRUE(word.confidence >= 0 && word.confidence <= 1);
    end = word.end;
    text += (text.empty() ? "" : " ") + word.text;
  }
  EXPECT_EQ(text, transcript.text);
}

TEST_F(Library, ExportsOnlyItsOwnSymbolsAndNeedsNoNvidiaOrMpiLibrary) {
  const std::string symbols = run({"nm", "-D", "--defined-only", "--format=posix", built("lib/libdsengine.so")}).out;
  EXPECT_THAT(symbols, Mentions("ds_transcribe"));
  for (const std::string_view line : split(trim(symbols), '\n'))
    EXPECT_TRUE(line.starts_with("ds_") || line.starts_with("DSENGINE_")) << line;
  const std::string needs = run({"readelf", "-d", built("lib/libdsengine.so")}).out;
  EXPECT_THAT(needs, Mentions("[libdsengine.so.0]"));
  EXPECT_THAT(needs, ::testing::Not(::testing::ContainsRegex("\\[lib(cuda|cublas|cudnn|nccl|mpi)")));
}

TEST_F(Library, F25HalfAModelFileIsAStatusAndAWholeOneThenLoads) {
  const std::string bytes = read_file(tone_model),
                    half = dir.write("half.safetensors", bytes.substr(0, bytes.size() / 2));
  ds_model* model = nullptr;
  EXPECT_EQ(ds_model_load(half.c_str(), nullptr, &model), DS_BAD_MODEL);
  EXPECT_THAT(ds_last_error(), Mentions("half.safetensors", "cut short"));
  EXPECT_EQ(model, nullptr);
  EXPECT_EQ(Session(dsengine::Model(tone_model)).transcribe(audio_of(tones_for("ab cd"))).text, "ab cd");
}

TEST_F(Library, EveryRecogniserGivesAShortClipTheTextThatEvaluationGives) {
  const std::vector<float> samples = tones_for("abc de");
  const auto stream = kernels::open_stream(Device::cpu(), {});
  for_each_specimen([&](const Specimen& specimen) {
    const auto model = specimen.make_model(*stream);
    if (model->job() != Job::recognition) return;
    const int rate = model->features().options().sample_rate;
    const data::Batch batch{.frames = {model->features().frames(std::ssize(samples))},
                            .features = model->features()(samples)};
    const bool attends = dynamic_cast<const AttentionNetwork*>(&model->network()) != nullptr;
    const bool has_ctc = as_recognizer(model->network()).gives_log_probs();
    const Settings settings = {{"ctc-weight", attends || !has_ctc ? "0" : "1"}};
    const Audio clip = Audio::from_samples(samples, rate);
    const auto found = Session(dsengine::Model(saved(specimen), {.settings = settings})).transcribe(clip);
    EXPECT_EQ(found.text, recognize(*stream, *model, batch, decode_options(*model, settings))[0].text());
    expect_orderly_words(found, clip.seconds());
  });
}

TEST_F(Library, P4ARecordingsResultIgnoresBatchMatesThreadsAndTheMemoryLimit) {
  const dsengine::Model model(tone_model);
  std::vector<float> damaged = tones_for("abc");
  damaged[1000] = NAN;
  const std::vector<Audio> audio = {audio_of(tones_for("ab")), audio_of(damaged), audio_of(ToneTalk(60, 1).samples),
                                    audio_of({0.5F})};
  for (const int64_t limit : {0, 1}) {
    const auto together = Session(model, {.threads = 3, .memory_limit_mib = limit}).transcribe(audio);
    ASSERT_EQ(together.size(), 4);
    for (const size_t i : {0, 2, 3}) EXPECT_EQ(all_of(together[i]), all_of(Session(model).transcribe(audio[i])));
    EXPECT_EQ(together[1].error.value().status(), DS_BAD_AUDIO);
    EXPECT_THAT(together[1].error->what(), Mentions("not finite"));
  }
  Session tight(model, {.memory_limit_mib = 1, .settings = {{"piece-seconds", "600"}}});
  EXPECT_THAT(refusal_of([&] { tight.transcribe(audio[2]); }), Refused(DS_OUT_OF_MEMORY));
  EXPECT_EQ(tight.transcribe(audio[0]).text, "ab");
}

TEST_F(Library, AFileItsBytesAndItsSamplesGiveTheSame) {
  const std::vector<float> samples = tones_for("bad ace", 44100);
  const std::string bytes = wav_bytes(samples, {.sample_rate = 44100, .bits = 32, .tag = 3});
  Session session{dsengine::Model(tone_model)};
  const auto expected = session.transcribe(Audio::from_file(dir.write("a.wav", bytes)));
  EXPECT_EQ(expected.text, "bad ace");
  EXPECT_EQ(all_of(session.transcribe(Audio::from_bytes(bytes))), all_of(expected));
  EXPECT_EQ(all_of(session.transcribe(Audio::from_samples(samples, 44100))), all_of(expected));
  EXPECT_THAT(refusal_of([&] { Audio::from_bytes(bytes.substr(0, 999)); }), Refused(DS_BAD_AUDIO, "cut short"));
  EXPECT_THAT(refusal_of([&] { Audio::from_samples({}, 8000); }), Refused(DS_BAD_AUDIO, "empty"));
}

TEST_F(Library, WordsOfALongRecordingLieWhereTheyWereSaid) {
  const ToneTalk talk(40, 1.5);
  const Audio audio = audio_of(talk.samples);
  Session session{dsengine::Model(tone_model)};
  const auto transcript = session.transcribe(audio);
  expect_orderly_words(transcript, audio.seconds());
  const auto aligned = session.align(audio, ascii_upper(talk.text()) + "!\n");
  EXPECT_EQ(aligned.words.back().text, "EA!");
  for (const auto& words : {transcript.words, aligned.words}) {
    ASSERT_EQ(words.size(), 3 * talk.phrases.size()) << transcript.text;
    for (size_t i = 0; i < talk.phrases.size(); ++i) {
      EXPECT_NEAR(words[3 * i].start, talk.phrases[i].start, 0.35) << i;
      EXPECT_NEAR(words[3 * i + 2].end, talk.phrases[i].end, 0.35) << i;
    }
  }
}

TEST_F(Library, AlignmentDoubtsAWrongWordAndNamesWhatItCannotSpell) {
  std::string warnings;
  Session session(dsengine::Model(tone_model, {.log = [&](const char* text) { warnings += text; }}));
  const Audio clip = audio_of(tones_for("ab cd ea"));
  const auto words = session.align(clip, "ab 42 bb ea").words;
  ASSERT_EQ(words.size(), 4);
  EXPECT_EQ(words[1].start, words[1].end);
  EXPECT_LT(10 * words[2].confidence, std::min(words[0].confidence, words[3].confidence));
  EXPECT_THAT(warnings, Mentions("1 word", "\"42\""));
  EXPECT_THAT(refusal_of([&] { session.align(clip, ToneTalk(9, 0).text()); }), Refused(DS_FAILED, "does not fit"));
}

TEST_F(Library, AlignmentPassesOverSpeechBeforeAndAfterItsText) {
  Session session{dsengine::Model(tone_model)};
  const Audio clip = audio_of(tones_for("ad eb da ab cd ce be ed"));
  const auto heard = session.transcribe(clip).words, aligned = session.align(clip, "ab cd").words;
  ASSERT_EQ(heard.size(), 8);
  ASSERT_EQ(aligned.size(), 2);
  for (size_t i = 0; i < aligned.size(); ++i) {
    EXPECT_EQ(aligned[i].start, heard[3 + i].start);
    EXPECT_EQ(aligned[i].end, heard[3 + i].end);
  }
}

TEST_F(Library, SilenceYieldsNoWordsButQuietSpeechDoes) {
  const auto scaled = [](std::vector<float> samples, float gain) {
    for (float& sample : samples) sample *= gain;
    return audio_of(std::move(samples));
  };
  // An untrained decoder babbles at whatever it is given.
  Session babbler{dsengine::Model(saved(first_specimen("transformer")))};
  for (const int seconds : {1, 45}) {
    for (const float gain : {0.0F, 1e-3F})
      EXPECT_EQ(babbler.transcribe(scaled(hiss(seconds * kToneRate, 1), gain)).text, "");
  }
  EXPECT_NE(babbler.transcribe(scaled(tones_for("abc de"), 1e-3F)).text, "");
}

TEST_F(Library, F23AnAttentionDecoderThatNeverEndsIsStoppedAndFlagged) {
  std::vector<float> samples = ToneTalk(90, 0).samples;
  const std::vector<float> noise = hiss(30 * kToneRate, 2);
  samples.insert(samples.end(), noise.begin(), noise.end());
  const Audio audio = audio_of(samples);
  const dsengine::Model model(saved(first_specimen("transformer")), {.settings = {{"maxlenratio", "0.05"}}});
  const auto transcript = Session(model).transcribe(audio);
  EXPECT_TRUE(transcript.capped);
  expect_orderly_words(transcript, audio.seconds() - 29);
}

TEST_F(Library, P2LogProbsArePaddedToTheLongestClipInInputOrder) {
  const dsengine::Model model(tone_model);
  Session session(model);
  const std::vector<Audio> clips = {audio_of(tones_for("a")), audio_of(tones_for("abcde")), audio_of(tones_for("cd"))};
  const dsengine::LogProbs all = session.log_probs(clips);
  ASSERT_EQ(all.batch, 3);
  ASSERT_EQ(all.classes, model.info().label_count);
  EXPECT_EQ(all.frames, all.lengths[1]);
  for (size_t i = 0; i < clips.size(); ++i) {
    EXPECT_NEAR(all.lengths[i] * model.info().frame_seconds, clips[i].seconds(), 0.03);
    std::vector<float> alone = session.log_probs({clips[i]}).values;
    double total = 0;
    for (const float value : alone) total += std::exp(value);
    EXPECT_NEAR(total, all.lengths[i], 1e-3);
    alone.resize(all.frames * all.classes);
    EXPECT_TRUE(std::equal(alone.begin(), alone.end(), all.values.begin() + i * alone.size()));
  }
}

TEST_F(Library, AModelsPrecisionHoldsInItsSessionsAndForItsDiarizer) {
  const Audio clip = audio_of(tones_for("abc de"));
  const dsengine::Model narrow(tone_model, {.precision = "int8"});
  const auto exact = Session(dsengine::Model(tone_model)).transcribe(clip), rounded = Session(narrow).transcribe(clip);
  EXPECT_EQ(rounded.text, exact.text);
  EXPECT_NE(all_of(rounded), all_of(exact));
  EXPECT_STREQ(narrow.info().precision, "int8");
  EXPECT_THAT(dsengine::Model(tone_model, {.precision = "auto"}).info().precision,
              testing::AnyOf(testing::StrEq("int8"), testing::StrEq("fp32")));
  EXPECT_THAT(refusal_of([&] { dsengine::Model(tone_model, {.precision = "int4"}); }),
              Refused(DS_INVALID_ARGUMENT, "int4", "bf16"));
  EXPECT_THAT(refusal_of([&] { Session(narrow, {.diarizer = dsengine::Model(saved(first_specimen("eend")))}); }),
              Refused(DS_INVALID_ARGUMENT, "int8", "fp32"));
}

TEST_F(Library, TheChoicesOfKernelsAreCheckedAndAreEmptyOnTheCpu) {
  EXPECT_THAT(refusal_of([&] { dsengine::Model(tone_model, {.gpu_kernels = "fast"}); }),
              Refused(DS_INVALID_ARGUMENT, "gpu_kernels", "auto, plain"));
  EXPECT_THAT(refusal_of([&] { dsengine::Model(tone_model, {.rnn_method = "persistent"}); }),
              Refused(DS_INVALID_ARGUMENT, "rnn_method", "auto, cudnn, steps"));
  const dsengine::Model on_cpu(tone_model);
  EXPECT_STREQ(on_cpu.info().gpu_kernels, "");
  EXPECT_STREQ(on_cpu.info().rnn_method, "");
}

TEST_F(Library, OptionsThatEndBeforeThePrecisionStillLoad) {
  const ds_model_options options = {.size = offsetof(ds_model_options, precision), .precision = "past the end"};
  ds_model* model = nullptr;
  EXPECT_EQ(ds_model_load(tone_model.c_str(), &options, &model), DS_OK) << ds_last_error();
  ds_model_free(model);
}

TEST_F(Library, ThereIsOneProfileAtATime) {
  EXPECT_THAT(refusal_of(dsengine::finish_profile), Refused(DS_INVALID_ARGUMENT, "no profile"));
  dsengine::start_profile(dir / "trace.json");
  EXPECT_THAT(refusal_of([&] { dsengine::start_profile(dir / "other.json"); }),
              Refused(DS_INVALID_ARGUMENT, "already"));
  Session(dsengine::Model(tone_model)).transcribe(audio_of(tones_for("ab")));
  EXPECT_THAT(dsengine::finish_profile(), Mentions("RnnForward"));
  EXPECT_THAT(read_file(dir / "trace.json"), Mentions("RnnForward"));
}

TEST_F(Library, ADiarizerGivesItsOwnTurnsAndEveryWordASpeaker) {
  const std::string path = saved(first_specimen("eend")), file = wav_file("talk.wav", ToneTalk(4, 0.5).samples);
  const auto stream = kernels::open_stream(Device::cpu(), {});
  const auto own = load_model(path, *stream, make_architecture);
  const std::vector<data::Turn> expected = diarize(*stream, *own, file, diarize_options(*own));
  ASSERT_FALSE(expected.empty());

  const dsengine::Model diarizer(path);
  std::vector<data::Turn> found;
  for (const dsengine::Turn& turn : Session(diarizer).diarize(Audio::from_bytes(read_file(file))))
    found.push_back({fmt::format("talk_{}", turn.speaker), turn.start, turn.end});
  EXPECT_TRUE(std::is_permutation(found.begin(), found.end(), expected.begin(), expected.end()));

  const auto transcript =
      Session(dsengine::Model(tone_model), {.diarizer = diarizer}).transcribe(Audio::from_file(file));
  EXPECT_EQ(transcript.turns.size(), expected.size());
  ASSERT_FALSE(transcript.words.empty());
  for (const dsengine::Word& word : transcript.words) EXPECT_GE(word.speaker, 0);
  EXPECT_THAT(refusal_of([&] { Session(diarizer).transcribe(Audio::from_file(file)); }), Refused(DS_UNSUPPORTED));
}

TEST_F(Library, ACallCanBeCancelledAndItsSessionUsedAgain) {
  const Audio audio = audio_of(ToneTalk(100, 1).samples);
  std::vector<double> shares;
  double limit = 0.1;
  const auto progress = [&](double done) {
    shares.push_back(done);
    return limit < 0 ? throw std::logic_error("the caller's own") : done < limit;
  };
  Session session(dsengine::Model(tone_model), {.progress = progress});
  EXPECT_THAT(refusal_of([&] { session.transcribe(audio); }), Refused(DS_CANCELLED));
  EXPECT_LT(shares.back(), 0.9);
  EXPECT_TRUE(std::is_sorted(shares.begin(), shares.end()));
  limit = -1;
  EXPECT_THROW(session.transcribe(audio), std::logic_error);
  limit = 2;
  EXPECT_EQ(session.transcribe(audio_of(tones_for("ab"))).text, "ab");
}

TEST_F(Library, ASessionThatSharesMayWorkInsideAnothersProgress) {
  const dsengine::Model model(tone_model);
  const ToneTalk talk(100, 1);
  const Audio audio = audio_of(talk.samples), clip = audio_of(tones_for("ab cd"));
  Session own(model, {.threads = 2});
  Session beam(model, {.settings = {{"decoder", "beam"}, {"nbest", "2"}}, .shares = &own});
  const std::string alone = all_of(own.transcribe(audio));
  std::vector<std::string> parts;
  Session sharing(model, {.progress = [&](double) { return beam.transcribe(clip).hypotheses.size() == 2; },
                          .text = [&](size_t, const char* more) { parts.emplace_back(more); },
                          .shares = &own});
  const dsengine::Transcript found = sharing.transcribe(audio);
  EXPECT_EQ(all_of(found), alone);
  EXPECT_GT(parts.size(), 10);
  EXPECT_EQ(std::accumulate(parts.begin(), parts.end(), std::string()), talk.text());
  EXPECT_THAT(found.words[0].tokens, ::testing::SizeIs(3));
  EXPECT_GT(found.words.back().piece_start, talk.phrases[98].end);

  sharing.cancel();
  EXPECT_THAT(refusal_of([&] { sharing.transcribe(clip); }), Refused(DS_CANCELLED));
  EXPECT_EQ(own.transcribe(clip).text, "ab cd");
  EXPECT_THAT(refusal_of([&] { Session(model, {.threads = 2, .shares = &own}); }), Refused(DS_INVALID_ARGUMENT));
  EXPECT_THAT(refusal_of([&] { Session(dsengine::Model(tone_model), {.shares = &own}); }),
              Refused(DS_INVALID_ARGUMENT));
}

TEST_F(Library, TheHostsRoundingModeNeitherChangesNorCounts) {
  const Audio clip = audio_of(tones_for("ab cd"));
  const std::string expected = all_of(Session(dsengine::Model(tone_model)).transcribe(clip));
  std::fesetround(FE_UPWARD);
  const auto found = Session(dsengine::Model(tone_model), {.threads = 2}).transcribe(clip);
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(mode, FE_UPWARD);
  EXPECT_EQ(all_of(found), expected);
}

TEST_F(Library, SettingsAreCheckedAndASessionsLieOverItsModels) {
  const auto load = [&](const dsengine::ModelOptions& options) {
    return refusal_of([&] { dsengine::Model(tone_model, options); });
  };
  EXPECT_THAT(load({.settings = {{"beam-widht", "3"}}}), Refused(DS_INVALID_ARGUMENT, "beam-width?"));
  EXPECT_THAT(load({.settings = {{"nbest", "0"}}}), Refused(DS_INVALID_ARGUMENT, "nbest"));
  EXPECT_THAT(load({.device = "tpu"}), Refused(DS_INVALID_ARGUMENT, "tpu"));
  EXPECT_THAT(load({.device = "cuda:99"}), Refused(DS_FAILED, "cuda:99"));

  const dsengine::Model model(tone_model, {.settings = {{"decoder", "beam"}, {"nbest", "2"}}});
  const auto transcript = Session(model, {.settings = {{"nbest", "3"}}}).transcribe(audio_of(ToneTalk(12, 1).samples));
  ASSERT_EQ(transcript.hypotheses.size(), 3);
  EXPECT_EQ(transcript.hypotheses[0].text, transcript.text);
  EXPECT_GE(transcript.hypotheses[1].score, transcript.hypotheses[2].score);

  Session boosted(model, {.settings = {{"boost", "ce"}, {"boost", "ab"}, {"boost-weight", "12"}}});
  EXPECT_THAT(boosted.transcribe(audio_of(tones_for("ab cd"))).text, Mentions("ce"));
}

TEST_F(Library, OptionStructsOfOtherSizesAndHandlesFreedInAnyOrderWork) {
  struct {
    ds_model_options known;
    int64_t of_a_later_release;
  } longer{{.size = sizeof longer}, 1};
  ds_model* model = nullptr;
  EXPECT_EQ(ds_model_load(tone_model.c_str(), &longer.known, &model), DS_INVALID_ARGUMENT);
  EXPECT_EQ(ds_model_load(nullptr, nullptr, &model), DS_INVALID_ARGUMENT);
  longer.of_a_later_release = 0;
  ASSERT_EQ(ds_model_load(tone_model.c_str(), &longer.known, &model), DS_OK);

  const ds_session_options shorter{.size = offsetof(ds_session_options, memory_limit_mib), .memory_limit_mib = -1};
  ds_session* session = nullptr;
  ASSERT_EQ(ds_session_create(model, &shorter, &session), DS_OK);
  ds_model_free(model);
  const Audio clip = audio_of(tones_for("ab"));
  const ds_audio* handle = clip.get();
  ds_result* result = nullptr;
  ASSERT_EQ(ds_transcribe(session, &handle, 1, &result), DS_OK);
  ds_session_free(session);
  EXPECT_STREQ(ds_result_item(result, 0)->words[0].text, "ab");
  EXPECT_EQ(ds_result_item(result, 1), nullptr);
  EXPECT_EQ(ds_result_log_probs(result), nullptr);
  ds_result_free(result);
}

}  // namespace
}  // namespace ds::test::capi_test
