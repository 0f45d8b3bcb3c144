#include <nlohmann/json.hpp>

#include "common/strings.h"
#include "tests/tools/library/library_test.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::stream_test {
namespace {

class Streams : public LibraryTest {
 protected:
  // $1 is the audio, and $2 and on are the program with its model.
  Finished shell(const std::string& script, const std::string& audio) const {
    return run({"/bin/sh", "-c", "audio=$1; shift; " + script, "sh", audio, built("bin/dsengine-transcribe"),
                "--stream", "--devices", "cpu", "--model-path", causal_model});
  }
  std::string streamed_text() const {
    dsengine::Session session{dsengine::Model(causal_model)};
    dsengine::Stream stream(session, kToneRate);
    stream.feed(samples);
    return stream.finish().text;
  }

  const std::string causal_model = saved({.architecture = "deepspeech2",
                                          .settings = {{"normalize", "none"},
                                                       {"bidirectional", "false"},
                                                       {"lookahead-context", "3"},
                                                       {"hidden-size", "8"},
                                                       {"hidden-layers", "1"},
                                                       {"conv-channels", "3,2"},
                                                       {"conv-freq-kernels", "3,3"},
                                                       {"conv-time-kernels", "5,3"}}});
  // On the grid of 16 bits, so that files hold it exactly.
  const std::vector<float> samples = [] {
    std::vector<float> all = tones_for("bad ace de");
    for (float& sample : all) sample = std::round(sample * 32768) / 32768;
    return all;
  }();
};

TEST_F(Streams, F24PiecesOfAnySizeGiveTheWordsOfTheWholeClip) {
  for (const char* decoder : {"greedy", "beam"}) {
    dsengine::Session session(dsengine::Model(causal_model), {.settings = {{"decoder", decoder}}});
    const dsengine::Transcript whole = session.transcribe(audio_of(samples));
    ASSERT_GE(whole.text.size(), 4);
    dsengine::Stream stream(session, kToneRate);
    for (const size_t piece : {1, 333, 16000}) {
      stream.reset();
      EXPECT_EQ(stream.partial().text, "");
      for (size_t at = 0; at < samples.size(); at += piece)
        stream.feed(&samples[at], std::min(piece, samples.size() - at));
      EXPECT_NE(stream.partial().text, "");
      const dsengine::Transcript found = stream.finish();
      EXPECT_EQ(found.text, whole.text);
      ASSERT_EQ(found.words.size(), whole.words.size());
      for (size_t i = 0; i < found.words.size(); ++i) {
        const auto fields = [](const dsengine::Word& w) { return std::tie(w.text, w.start, w.end, w.confidence); };
        EXPECT_EQ(fields(found.words[i]), fields(whole.words[i]));
      }
    }
  }
}

TEST_F(Streams, F25WrongUseGetsAStatusAndTheStreamOutlivesItsSession) {
  ds_stream* stream = nullptr;
  {
    const dsengine::Model bidirectional(tone_model), causal(causal_model);
    EXPECT_FALSE(bidirectional.can(DS_CAN_STREAM));
    EXPECT_TRUE(causal.can(DS_CAN_STREAM));
    EXPECT_EQ(ds_stream_create(dsengine::Session(bidirectional).get(), kToneRate, &stream), DS_UNSUPPORTED);
    EXPECT_THAT(ds_last_error(), Mentions("cannot stream", "--no-bidirectional"));
    EXPECT_EQ(ds_stream_create(nullptr, kToneRate, &stream), DS_INVALID_ARGUMENT);
    EXPECT_EQ(ds_stream_create(dsengine::Session(causal).get(), 0, &stream), DS_INVALID_ARGUMENT);
    ASSERT_EQ(ds_stream_create(dsengine::Session(causal).get(), kToneRate, &stream), DS_OK);
  }
  ds_result* result = nullptr;
  EXPECT_EQ(ds_stream_feed(stream, nullptr, 0), DS_OK);
  EXPECT_EQ(ds_stream_feed(stream, nullptr, 1), DS_INVALID_ARGUMENT);
  EXPECT_EQ(ds_stream_feed(stream, samples.data(), samples.size()), DS_OK);
  ASSERT_EQ(ds_stream_finish(stream, &result), DS_OK);
  EXPECT_EQ(ds_stream_feed(stream, samples.data(), 1), DS_INVALID_ARGUMENT);
  ds_stream_free(stream);
  EXPECT_EQ(ds_result_item(result, 0)->text, streamed_text());
  ds_result_free(result);
}

TEST_F(Streams, TheProgramTakesWavOrBareSamplesFromAPipe) {
  const std::string wav = wav_file("talk.wav", samples), text = streamed_text();
  const std::string bytes = read_file(wav);
  const std::string raw = dir.write("talk.raw", bytes.substr(bytes.size() - 2 * samples.size()));
  EXPECT_EQ(shell(R"(cat "$audio" | "$@" -)", wav).out, text + '\n');
  EXPECT_EQ(shell(R"("$@" "$audio")", wav).out, text + '\n');
  EXPECT_EQ(shell(R"(cat "$audio" | "$@" --raw-rate 8000 -)", raw).out, text + '\n');
  EXPECT_THAT(shell(R"(cat "$audio" | "$@" -)", raw), EndedWith(1, "standard input is not WAV", "--raw-rate"));
  EXPECT_THAT(shell(R"("$@" "$audio" "$audio")", wav), EndedWith(2, "--stream"));

  const std::string out = shell(R"(cat "$audio" | "$@" --format json -)", wav).out;
  const auto lines = split(std::string_view(out).substr(0, out.size() - 1), '\n');
  ASSERT_GE(lines.size(), 3);
  EXPECT_LT(Json::parse(lines[0])["seconds"].get<double>(), 0.5);
  EXPECT_TRUE(text.starts_with(Json::parse(lines[1])["partial"].get<std::string>()));
  EXPECT_EQ(Json::parse(lines.back())["text"], text);
}

TEST_F(Streams, TheBenchmarkMeasuresBothEnds) {
  const Finished finished = run({built("bin/dsengine-bench"), "--mode", "stream", "--model-path", causal_model,
                                 "--audio", wav_file("talk.wav", samples), "--stream-seconds", "30", "--threads", "1"});
  ASSERT_THAT(finished, EndedWith(0));
  const Json report = Json::parse(finished.out);
  // Half a window, then 2 frames, 1 of 20 ms, and 2 more of those for the lookahead.
  EXPECT_NEAR(report["latency_s"].get<double>(), 0.01 + 0.02 + 0.02 + 0.04, 1e-9);
  EXPECT_GT(report["start"]["feed_ms_median"].get<double>(), 0);
  EXPECT_GT(report["end"]["feed_ms_median"].get<double>(), 0);
}

}  // namespace
}  // namespace ds::test::stream_test
