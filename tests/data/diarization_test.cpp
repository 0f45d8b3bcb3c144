#include <map>
#include <set>

#include "data/features/feature_stream.h"
#include "data/simulation/mixed_chunks.h"
#include "data/simulation/mixture_folder.h"
#include "engine/io/safetensors.h"
#include "engine/metrics/der.h"
#include "tests/data/helpers.h"

namespace ds::data::diarization_test {
namespace {

constexpr int kRate = 8000;

FeatureExtractor eend_features() {
  FeatureOptions options;
  apply_settings(options,
                 {{"features", "eend"}, {"sample-rate", "8000"}, {"context-size", "7"}, {"subsampling", "10"}});
  return FeatureExtractor(options);
}

class ConversationFiles : public WithFiles {
 protected:
  Conversations conversations(const std::string& manifest) {
    return Conversations::read({folder_ / manifest}, kRate, /*threads=*/2, warn());
  }
  void write_audio(const std::string& name, int seconds) const {
    folder_.write(name, wav_bytes(hiss(seconds * kRate, 1), {.sample_rate = kRate}));
  }

  const std::vector<Turn> turns_ = {{"amy", 0.5, 2}, {"tom", 1.5, 2.75}};
};

TEST_F(ConversationFiles, EveryFormOfManifestGivesTheSameTurns) {
  write_audio("plain/audio/call.wav", 3);
  folder_.write("plain/call.rttm", as_rttm("call", turns_));
  write_audio("renamed/tape 1.wav", 3);
  folder_.write("renamed/tape 1.rttm", as_rttm("call", turns_));
  for (const char* index : {"rttm/wav.scp", "segments/wav.scp", "named/test.wav.scp"})
    folder_.write(index, "call ../plain/audio/call.wav\n");
  folder_.write("rttm/rttm", as_rttm("call", turns_));
  folder_.write("named/test.rttm", as_rttm("call", turns_));
  folder_.write("segments/segments", "u1 call 0.5 2\nu2 call 1.5 2.75\n");
  folder_.write("segments/utt2spk", "u1 amy\nu2 tom\n");
  folder_.write("header.csv", "\xEF\xBB\xBFRTTM;Audio\r\nplain/call.rttm;plain/audio/call.wav\r\n");
  folder_.write("bare.csv", "renamed/tape 1.wav,renamed/tape 1.rttm\n");
  for (const char* manifest : {"plain", "plain/call.rttm", "renamed", "rttm", "rttm/wav.scp", "segments",
                               "named/test.wav.scp", "named/test.rttm", "header.csv", "bare.csv"}) {
    SCOPED_TRACE(manifest);
    const Conversations all = conversations(manifest);
    ASSERT_EQ(all.recordings().size(), 1);
    EXPECT_EQ(all.recordings()[0].id, "call");
    EXPECT_EQ(all.recordings()[0].samples, 3 * kRate);
    EXPECT_EQ(all.annotation(all.recordings()[0]).turns, turns_);
    EXPECT_THAT(all.recordings().skipped(), IsEmpty());
  }
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(ConversationFiles, P6F28NamesEachRecordingThatCannotBeUsed) {
  write_audio("d/a.wav", 3);
  folder_.write("d/wav.scp", "good a.wav\nspoilt a.wav\nmute a.wav\nlost b.wav\ncrowd a.wav\n");
  folder_.write("d/segments",
                "u1 good 0 -1\nu2 spoilt 0 1\nu3 spoilt 2 x\nu4 lost 0 1\nu5 crowd 0 1\nu6 crowd 1 2\nu7 crowd 2 3\n");
  folder_.write("d/utt2spk", "u1 a\nu2 a\nu3 a\nu4 a\nu5 a\nu6 b\nu7 c\n");
  Conversations all = conversations("d");
  all.skip_with_more_speakers_than(2);
  ASSERT_EQ(all.recordings().size(), 1);
  EXPECT_THAT(all.annotation(all.recordings()[0]).turns, ElementsAre(Turn{"a", 0, 3}));
  const RecordedChunks chunks(all, eend_features(), 20, 1);
  std::vector<std::string> messages;
  for (const Skipped& row : chunks.items().skipped()) messages.push_back(row.message());
  EXPECT_THAT(messages, ElementsAre(Mentions("spoilt", "segments line 3"), Mentions("mute", "no turn"),
                                    Mentions("lost", "b.wav"), Mentions("crowd", "3 speakers")));
}

TEST_F(ConversationFiles, NoQuietRecordingIsHeldOutByDefault) {
  for (int call = 0; call < 8; ++call) {
    const std::string id = std::to_string(call);
    folder_.write("d/" + id + ".wav", wav_bytes(hiss(3 * kRate, call), {.sample_rate = kRate}));
    folder_.write("d/" + id + ".rttm", as_rttm(id, call < 3 ? std::vector<Turn>{{"amy", 0, 0.3}} : turns_));
  }
  Conversations all = conversations("d");
  all.hash_contents(/*threads=*/1, nullptr);
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const Conversations held =
        Conversations(all).hold_out({.fraction = 0.25, .key = RandomKey(seed), .is_default = true});
    ASSERT_EQ(held.recordings().size(), 2);
    for (const Utterance& recording : held.recordings()) EXPECT_EQ(held.annotation(recording).turns, turns_);
  }
}

TEST_F(ConversationFiles, AFolderRefusesTwoFilesOfOneRecording) {
  write_audio("d/tape.wav", 3);
  folder_.write("d/tape.rttm", as_rttm("call", turns_));
  for (const char* id : {"call", "tape"}) {
    folder_.write("d/out.rttm", as_rttm(id, turns_));
    EXPECT_THAT(error_of([&] { conversations("d"); }), Mentions("both", "tape.rttm", "out.rttm"));
  }
}

TEST_F(ConversationFiles, ARecordingInTheUemWithNoTurnsIsSilence) {
  write_audio("d/call.wav", 3);
  write_audio("d/cafe\u0301.wav", 3);
  folder_.write("k/wav.scp", "call ../d/call.wav\ncafe\u0301 ../d/cafe\u0301.wav\n");
  for (const char* name : {"d/all.rttm", "k/rttm"}) folder_.write(name, as_rttm("call", turns_));
  for (const char* name : {"d/all.uem", "k/uem"}) folder_.write(name, "caf\u00E9 1 0 2\n");
  for (const char* manifest : {"d", "d/all.rttm", "k"}) {
    SCOPED_TRACE(manifest);
    const Conversations all = conversations(manifest);
    const RecordedChunks chunks(all, eend_features(), 30, 1);
    ASSERT_EQ(chunks.items().size(), 2);
    EXPECT_EQ(chunks.load(std::vector<int64_t>{1}, RandomKey(0)).targets, std::vector<int32_t>(20));
    warnings_.clear();
    all.check_uem(false, "all is used", warn());
    EXPECT_THAT(warnings_, ElementsAre(Mentions("\"call\"", "uem, so all is used")));
    EXPECT_THAT(error_of([&] { all.check_uem(true, "", warn()); }), Mentions("\"call\"", "is not in"));
  }
}

TEST_F(ConversationFiles, ALongSilenceHardlyMovesTheFeaturesAroundIt) {
  // Bursts of a second, with pauses of two that are no long silence.
  std::vector<float> talk = hiss(12 * kRate, 1);
  for (int i = 0; i < 12 * kRate; ++i) talk[i] *= (i / kRate) % 3 == 1 ? 1 : 0.01F;
  const auto path_of = [&](const std::vector<float>& samples) {
    return folder_.write("a.wav", wav_bytes(samples, {.sample_rate = kRate}));
  };
  const auto opening_of = [&](const std::filesystem::path& path, std::vector<SampleRange> uncounted) {
    return FeatureStream(eend_features(), path, std::move(uncounted)).read(100);
  };
  EXPECT_THAT(Silences(path_of(talk), kRate).long_ones(), IsEmpty());
  EXPECT_THAT(Silences(path_of(hiss(9 * kRate, 3)), kRate).long_ones(), IsEmpty());
  const std::vector<float> alone = opening_of(path_of(talk), {});
  for (const float gain : {0.0F, 0.001F}) {
    std::vector<float> samples = talk;
    for (const float sample : hiss(60 * kRate, 2)) samples.push_back(gain * sample);
    samples.insert(samples.end(), talk.begin(), talk.end());
    const std::filesystem::path path = path_of(samples);
    const Silences silences(path, kRate);
    EXPECT_THAT(silences.long_ones(), ElementsAre(SampleRange{13 * kRate, 71 * kRate}));
    EXPECT_EQ(silences.is_digital({12 * kRate, 72 * kRate}), gain == 0);
    EXPECT_FALSE(silences.is_digital({12 * kRate, 72 * kRate + 1}));
    EXPECT_LT(max_difference(opening_of(path, silences.long_ones()), alone),
              0.15 * max_difference(opening_of(path, {}), alone));
  }
}

TEST_F(ConversationFiles, AreNotTakenForSingleVoices) {
  write_audio("k/a.wav", 3);
  const auto voices = [&](const char* manifest) {
    return read_single_voices({folder_ / manifest}, kRate, 1, "Advice.", warn());
  };
  folder_.write("k/wav.scp", "a a.wav\n");
  folder_.write("k/utt2spk", "u1 amy\nu2 amy\nu3 tom\n");
  folder_.write("k/segments", "u1 a 0 2\nu2 a 0.5 1\nu3 a 2 3\n");
  EXPECT_EQ(voices("k").size(), 3);
  folder_.write("k/segments", "u1 a 0 2\nu2 a 0.5 1\nu3 a 1.5 3\n");
  EXPECT_THAT(error_of([&] { voices("k"); }), Mentions("u1", "u3", "overlap", "Advice."));
  folder_.write("k/rttm", as_rttm("a", turns_));
  folder_.write("k/list.csv", "audio,rttm\na.wav,rttm\n");
  for (const char* manifest : {"k", "k/wav.scp", "k/list.csv"})
    EXPECT_THAT(error_of([&] { voices(manifest); }), Mentions("lists conversations", "Advice."));
}

TEST_F(ConversationFiles, ChunksStayInsideTheUemAndKeepATurnThatSpansThem) {
  write_audio("d/a.wav", 9);
  folder_.write("d/a.rttm", as_rttm("a", std::vector<Turn>{{"x", 0, 7.25}, {"y", 1.2, 1.4}}));
  folder_.write("d/a.uem", "a NA 7 30\na NA 1 1.9\n");
  const RecordedChunks chunks(conversations("d"), eend_features(), /*frames=*/6, /*least_frames=*/3);
  ASSERT_EQ(chunks.items().size(), 5);  // the last two frames of the recording are too few
  const Batch batch = chunks.load(std::vector<int64_t>{0, 1, 2}, RandomKey(0));
  EXPECT_THAT(batch.frames, ElementsAre(6, 3, 6));
  EXPECT_THAT(batch.targets, ElementsAre(1, 1, 3, 3, 1, 1, /**/ 1, 1, 1, /**/ 1, 1, 1, 0, 0, 0));
}

TEST_F(ConversationFiles, P7ChunksAreThoseOfEendPytorch) {
  DS_REQUIRE_REFERENCE();
  const std::string source = test::reference("golden/eend_data");
  const SafetensorsFile golden(test::reference("golden/eend_chunks.safetensors"));
  for (const char* file : {"segments", "utt2spk"})
    folder_.write(std::string("d/") + file, test::read_file(source + '/' + file));
  folder_.write("d/wav.scp", fmt::format("recA {0}/wav/recA.wav\nrecB {0}/wav/recB.wav\n", source));
  for (const bool from_rttm : {false, true}) {
    if (from_rttm) folder_.write("d/rttm", test::read_file(source + "/rttm"));
    const RecordedChunks chunks(conversations("d"), eend_features(), 20, 1);
    ASSERT_EQ(chunks.items().size(), 7);
    for (int64_t i = 0; i < 7; ++i) {
      const Batch batch = chunks.load({&i, 1}, RandomKey(0));
      std::vector<float> labels;
      for (const int mask : batch.targets) labels.insert(labels.end(), {float(mask & 1), float(mask >> 1)});
      EXPECT_EQ(labels, golden.read(fmt::format("chunk{}.labels", i))) << i;
      EXPECT_LE(max_difference(batch.features, golden.read(fmt::format("chunk{}.feats", i))), 2e-4) << i;
    }
  }
}

// Each speaker is one second of a tone of their own, between long stretches of faint noise.
class Simulation : public WithFiles {
 protected:
  Simulation() {
    for (int speaker = 0; speaker < 6; ++speaker) {
      std::vector<float> samples = hiss(2 * kRate, speaker);
      for (float& sample : samples) sample *= 0.004F;
      std::copy_n(tone(300 + 400 * speaker, kRate, kRate, 0.2).begin(), kRate, samples.begin() + 3200);
      folder_.write(fmt::format("{}.wav", speaker), wav_bytes(samples, {.sample_rate = kRate}));
      rows_ += fmt::format("{0}.wav,s{0}\n", speaker);
    }
  }

  Voices voices(const std::vector<std::string>& manifests, int64_t cache_bytes = 1 << 20) {
    std::vector<std::string> paths;
    paths.reserve(manifests.size());
    for (const std::string& rows : manifests)
      paths.push_back(folder_.write(fmt::format("m{}.csv", paths.size()), "audio,speaker\n" + rows));
    Corpus corpus = Corpus::read(paths, {.sample_rate = kRate, .needs_text = false}, warn());
    corpus.hash_contents(/*threads=*/1);
    return {std::move(corpus), cache_bytes, warn()};
  }
  Mixture mix(const SimulateOptions& options, uint64_t seed = 1) {
    return Mixer(options, warn()).mix(voices({rows_}), RandomKey(seed));
  }

  std::string rows_;
};

std::vector<float> minus(std::vector<float> a, const std::vector<float>& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] -= b.at(i);
  return a;
}

TEST_F(Simulation, TurnsAreWhereTheSoundIsAtAnySpeed) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    const double spread = 0.1 * static_cast<double>(seed % 3);
    const Mixture mixture = mix({.speakers = "1-3",
                                 .turn_taking = seed < 12 ? 0.0 : 1.0,
                                 .min_turn = 0.3,
                                 .max_turn = seed % 2 == 0 ? 0 : 0.6,
                                 .speed_min = 1 - spread,
                                 .speed_max = 1 + spread,
                                 .seconds = 6},
                                seed);
    ASSERT_EQ(mixture.samples.size(), 6 * kRate);
    std::vector<int32_t> loud(600);
    for (size_t i = 0; i < loud.size(); ++i) loud[i] = rms(std::span(mixture.samples).subspan(80 * i, 80)) > 0.02;
    std::vector<Turn> anyone = mixture.turns;
    for (Turn& turn : anyone) turn.speaker = "anyone";
    const SpeakerErrors errors =
        count_speaker_errors(anyone, turns_of(loud, 0.01, ""), std::vector<Interval>{{0, 6}}, {.collar = 0.015});
    EXPECT_GT(errors.speech, 0.2);
    EXPECT_NEAR(errors.total(), 0, 1e-9) << seed;
  }
}

TEST_F(Simulation, DrawsTheNumbersOfSpeakersAndTurnsThatWereAskedFor) {
  std::set<size_t> counts;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const Mixture mixture = mix({.speakers = "1,3-4", .pause = 0.2, .min_utts = 3, .max_utts = 3}, seed);
    counts.insert(speakers_of(mixture.turns).size());
    EXPECT_EQ(mixture.turns.size(), 3 * speakers_of(mixture.turns).size());
  }
  EXPECT_THAT(counts, ElementsAre(1, 3, 4));
  for (const char* wrong : {"0", "3-1", "two", "2,", "99"})
    EXPECT_THAT(error_of<UsageError>([&] { SimulateOptions{.speakers = wrong}.validate(); }), Mentions("--speakers"));
}

TEST_F(Simulation, SpeakersWhoTakeTurnsAnswerEachOtherNoEarlierThanAllowed) {
  for (const double most : {0.0, 0.9}) {
    double longest_overlap = 0;
    for (uint64_t seed = 0; seed < 10; ++seed) {
      const std::vector<Turn> turns =
          mix({.speakers = "2-4", .turn_taking = 1, .max_overlap = most, .seconds = 30}, seed).turns;
      EXPECT_GT(turns.size(), 14);
      for (size_t i = 1; i < turns.size(); ++i) {
        EXPECT_NE(turns[i].speaker, turns[i - 1].speaker);
        longest_overlap = std::max(longest_overlap, turns[i - 1].end - turns[i].start);
      }
    }
    EXPECT_LE(longest_overlap, most);
    EXPECT_EQ(longest_overlap > 0, most > 0);
  }
}

TEST_F(Simulation, AllGetTheirTurnsAndNobodyTalksOverThemselves) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const Mixture mixture =
        mix({.speakers = "1-4", .turn_taking = 1, .max_overlap = 20, .min_utts = 3, .max_utts = 3}, seed);
    EXPECT_EQ(mixture.turns.size(), 3 * speakers_of(mixture.turns).size());
    std::map<std::string, double> ends;
    for (const Turn& turn : mixture.turns) EXPECT_GE(turn.start, std::exchange(ends[turn.speaker], turn.end));
    EXPECT_EQ(speakers_of(mix({.speakers = "6", .turn_taking = 1, .seconds = 2}, seed).turns).size(), 6);
  }
}

TEST_F(Simulation, TurnTakingChangesOnlyItsShareOfTheMixtures) {
  int changed = 0;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const Mixture some = mix({.turn_taking = 0.25, .seconds = 4}, seed);
    if (some.samples == mix({.seconds = 4}, seed).samples) continue;
    ++changed;
    EXPECT_EQ(some.turns, mix({.turn_taking = 1, .seconds = 4}, seed).turns);
  }
  EXPECT_NEAR(changed, 10, 7);
}

TEST_F(Simulation, GainAndNoiseHaveTheirLevels) {
  const Mixture clean = mix({.seconds = 5});
  EXPECT_NEAR(rms(mix({.gain_min = -20, .gain_max = -20, .seconds = 5}).samples) / rms(clean.samples), 0.1, 1e-4);
  folder_.write("noise/n.wav", wav_bytes(hiss(5000, 9)));
  for (const SimulateOptions& options :
       {SimulateOptions{.noise_dir = folder_ / "noise", .noise_snrs = "20", .seconds = 5},
        SimulateOptions{.synthetic_noise = true, .noise_snrs = "20", .seconds = 5}}) {
    const Mixture noisy = mix(options);
    EXPECT_EQ(noisy.turns, clean.turns);
    EXPECT_NEAR(rms(minus(noisy.samples, clean.samples)) / rms(clean.samples), 0.1, 1e-3);
  }
}

TEST_F(Simulation, TakesAFractionOfADecibel) {
  const Mixture clean = mix({.seconds = 5}), noisy = mix({.synthetic_noise = true, .noise_snrs = "17.5", .seconds = 5});
  EXPECT_NEAR(20 * std::log10(rms(clean.samples) / rms(minus(noisy.samples, clean.samples))), 17.5, 0.05);
  for (const char* wrong : {"", "5,", "loud", "nan", "101"})
    EXPECT_THAT(error_of<UsageError>([&] { SimulateOptions{.noise_snrs = wrong}.validate(); }),
                Mentions("--noise-snrs"));
}

TEST_F(Simulation, NoisesAndRoomsAreCheckedAndHashedAtTheStart) {
  for (const SimulateOptions& options :
       {SimulateOptions{.noise_dir = folder_ / "d"}, SimulateOptions{.rir_dir = folder_ / "d"}}) {
    const auto with = [&](const std::vector<float>& samples) {
      folder_.write("d/a.wav", wav_bytes(samples));
      return Mixer(options, warn()).fingerprint();
    };
    warnings_.clear();
    EXPECT_THAT(error_of([&] { with(std::vector<float>(900)); }), Mentions("no usable audio"));
    EXPECT_THAT(warnings_, ElementsAre(Mentions("a.wav", "silent")));
    const uint64_t first = with(hiss(900, 1));
    EXPECT_NE(with(hiss(900, 2)), first);
    EXPECT_EQ(with(hiss(900, 1)), first);
  }
}

TEST_F(Simulation, AFolderThatIsNotFinishedIsTakenAway) {
  std::filesystem::create_directory(folder_ / "old");
  for (const char* name : {"old", "new"}) MixtureFolder(folder_ / name, kRate).add("a", mix({.seconds = 2}));
  EXPECT_TRUE(std::filesystem::is_empty(folder_ / "old"));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "new"));
}

TEST_F(Simulation, ARoomIsAConvolutionThatKeepsTimeAndPower) {
  std::vector<float> response = hiss(700, 3);
  response[41] = 9;
  const std::vector<float> dry = hiss(4000, 4);
  std::vector<double> direct(dry.size());
  for (int i = 0; i < 4000; ++i) {
    for (int k = std::max(0, i + 41 - 3999); k <= std::min(699, i + 41); ++k)
      direct[i] += response[k] * dry[i + 41 - k];
  }
  const double scale = rms(dry) / rms(std::vector<float>(direct.begin(), direct.end()));
  for (double& sample : direct) sample *= scale;
  std::vector<float> wet = dry;
  Room(response).reverberate(wet);
  EXPECT_LE(max_difference(wet, direct), 1e-5);

  folder_.write("rooms/r.wav", wav_bytes(std::vector<float>{0, 0.5F, 0, 0, 0.25F}, {.sample_rate = kRate}));
  const Mixture plain = mix({.seconds = 5}), roomy = mix({.rir_dir = folder_ / "rooms", .seconds = 5});
  EXPECT_EQ(roomy.turns, plain.turns);
  EXPECT_GT(max_difference(roomy.samples, plain.samples), 0.01);
}

TEST_F(Simulation, SpeakersOfDifferentManifestsAndOfHeldOutPartsAreDifferent) {
  Voices all = voices({rows_, "0.wav,s0\n1.wav,s0\n"});
  ASSERT_EQ(all.speakers().size(), 7);
  EXPECT_EQ(all.speakers().back().name, "s0#2");
  const Voices held = all.hold_out({.fraction = 0.1, .key = RandomKey(1)}, /*least=*/2);
  EXPECT_EQ(held.speakers().size(), 2);
  std::set<std::string> names;
  for (const Voices& part : {all, held}) {
    for (const Voices::Speaker& speaker : part.speakers()) EXPECT_TRUE(names.insert(speaker.name).second);
  }
  EXPECT_EQ(names.size(), 7);
}

TEST_F(Simulation, P6ASilentUtteranceIsNamedAndAnotherSpeakerStandsIn) {
  folder_.write("mute.wav", wav_bytes(std::vector<float>(kRate), {.sample_rate = kRate}));
  const Voices three = voices({"mute.wav,m\n0.wav,a\n1.wav,b\n"});
  std::set<std::string> named;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Mixture mixture = Mixer({.seconds = 4}, warn()).mix(three, RandomKey(seed));
    EXPECT_THAT(speakers_of(mixture.turns), ElementsAre("a", "b"));
    for (const Skipped& row : mixture.unusable) named.insert(row.message());
  }
  EXPECT_THAT(named, ElementsAre(Mentions("mute", "line 2", "no speech")));
  EXPECT_THAT(error_of([&] { Mixer({.speakers = "3"}, warn()).mix(three, RandomKey(0)); }), Mentions("only 2", "mute"));
}

TEST_F(Simulation, P5AMixtureDependsOnEpochAndIndexAlone) {
  const auto mixer = std::make_shared<const Mixer>(SimulateOptions{.synthetic_noise = true, .seconds = 3}, warn());
  const auto chunks = [&](int64_t cache_bytes, std::optional<RandomKey> fixed = {}) {
    return MixedChunks(mixer, voices({rows_}, cache_bytes), eend_features(),
                       {.count = 4, .frames = 30, .fixed = fixed});
  };
  const std::vector<int64_t> one = {2}, two = {3, 2};
  const Batch alone = chunks(1 << 20).load(one, RandomKey(1)), together = chunks(70000).load(two, RandomKey(1));
  ASSERT_THAT(together.frames, ElementsAre(30, 30));
  EXPECT_EQ(max_difference(alone.features, std::span(together.features).last(30 * 345)), 0);
  EXPECT_EQ(max_difference(alone.targets, std::span(together.targets).last(30)), 0);
  EXPECT_NE(chunks(0).load(one, RandomKey(2)).features, alone.features);
  EXPECT_EQ(chunks(0, RandomKey(1)).load(one, RandomKey(2)).features, alone.features);
}

}  // namespace
}  // namespace ds::data::diarization_test
