#include <fmt/format.h>

#include <set>

#include "data/corpus/content_hash.h"
#include "data/manifests/pipes.h"
#include "data/simulation/voices.h"
#include "tests/data/helpers.h"

namespace ds::data::hold_out_test {
namespace {

using Ids = std::set<std::string>;

class HeldOutRows : public WithFiles {
 protected:
  // Writes a clip unlike any other, and returns its name.
  std::string new_clip(int64_t samples = 1600) {
    std::string name = fmt::format("{}.wav", ++clips_);
    folder_.write(name, wav_bytes(hiss(samples, clips_)));
    return name;
  }
  Corpus hashed(const std::string& manifest) {
    Corpus corpus = read(manifest);
    corpus.hash_contents(/*threads=*/3);
    return corpus;
  }
  static std::string segment(const std::string& file, double start, double seconds, const std::string& text,
                             int speaker) {
    return fmt::format(R"({{"audio_filepath": "{}", "offset": {}, "duration": {}, "text": "{}", "speaker": "{}"}})",
                       file, start, seconds, text, speaker) +
           '\n';
  }
  // `each` rows for each speaker.
  Corpus with_speakers(int speakers, int each) {
    std::string manifest = "id,audio,text,speaker\n";
    for (int i = 0; i < speakers * each; ++i) manifest += fmt::format("u{},{},A,s{}\n", i, new_clip(), i % speakers);
    return hashed(manifest);
  }
  // The values that a field has in the rows.
  static Ids values(const Corpus& corpus, std::string_view Utterance::*field = &Utterance::id) {
    Ids all;
    for (const Utterance& row : corpus) all.emplace(row.*field);
    return all;
  }
  static void expect_apart(const Corpus& train, const Corpus& held, std::string_view Utterance::*field) {
    EXPECT_FALSE(held.empty() || train.empty());
    for (const std::string& value : values(held, field)) EXPECT_FALSE(values(train, field).contains(value)) << value;
  }

  int clips_ = 0;
};

TEST_F(HeldOutRows, AreWholeSpeakersWhereThereAreEnough) {
  const Corpus all = with_speakers(10, 4);
  std::set<Ids> choices;
  for (int seed = 0; seed < 5; ++seed) {
    Corpus train = all;
    const Corpus held = train.hold_out({0.2, RandomKey(seed)});
    EXPECT_EQ(held.size(), 8);
    EXPECT_EQ(train.size(), 32);
    expect_apart(train, held, &Utterance::speaker);
    EXPECT_EQ(values(Corpus(all).hold_out({0.2, RandomKey(seed)})), values(held));
    choices.insert(values(held));
  }
  EXPECT_GT(choices.size(), 1);
}

TEST_F(HeldOutRows, AreUtterancesWhereSpeakersAreFew) {
  EXPECT_EQ(with_speakers(2, 20).hold_out({0.1}).size(), 4);
  EXPECT_EQ(with_speakers(1, 3).hold_out({0.001}).size(), 1);
  EXPECT_EQ(with_speakers(1, 3).hold_out({0.999}).size(), 2);
  EXPECT_THROW(with_speakers(1, 1).hold_out({0.5}), Error);
}

TEST_F(HeldOutRows, ShareNoRepeatCopyOrRecordingWithTheRest) {
  // The text names the recording. Every row claims a speaker of its own.
  std::string manifest;
  int rows = 0;
  for (int recording = 0; recording < 12; ++recording) {
    const std::string name = new_clip(4800), copy = "copies/of-" + name, text = fmt::format("r{}", recording);
    folder_.write(copy, test::read_file(folder_ / name));
    for (const std::string& file : {name, name, copy}) manifest += segment(file, 0, 0.3, text, ++rows);
    manifest += segment(name, 0.1, 0.1, text, ++rows);
    manifest += segment(copy, 0.2, 0.1, text, ++rows);
  }
  const Corpus all = hashed(manifest);
  ASSERT_EQ(all.size(), 60);
  for (int seed = 0; seed < 20; ++seed) {
    Corpus train = all;
    const Corpus held = train.hold_out({0.25, RandomKey(seed)});
    EXPECT_EQ(held.size(), 15);
    expect_apart(train, held, &Utterance::text);
  }
}

TEST_F(HeldOutRows, StayWhenAnotherRowGoesOrTheOrderChanges) {
  std::vector<std::string> rows(80);
  for (std::string& row : rows) row = new_clip() + ",A\n";
  const auto held_of = [this](const std::vector<std::string>& some) {
    return values(hashed(fmt::format("audio,text\n{}", fmt::join(some, ""))).hold_out({0.1, RandomKey(7)}));
  };
  const Ids before = held_of(rows);
  EXPECT_EQ(held_of({rows.rbegin(), rows.rend()}), before);
  for (int gone = 0; gone < 80; gone += 7) {
    std::vector<std::string> fewer = rows;
    fewer.erase(fewer.begin() + gone);
    Ids lost = before;
    for (const std::string& id : held_of(fewer)) lost.erase(id);
    lost.erase(std::to_string(gone + 1));
    EXPECT_THAT(lost, IsEmpty());
  }
}

TEST_F(HeldOutRows, OfASingleRecordingAreRefusedOrByDefaultAMinuteOfIt) {
  folder_.write("talk.wav", wav_bytes(hiss(600'000, 1), {.sample_rate = 1000}));
  std::string manifest;
  for (int start = 0; start < 600; start += 10)
    manifest += segment("talk.wav", start, 10, fmt::format("m{}", start / 60), 1);
  Corpus train = hashed(manifest);
  EXPECT_THAT(error_of([&] { train.hold_out({0.1}); }), Mentions("60 rows are of one", "--val-manifest"));
  const Corpus held = train.hold_out({.fraction = 0.1, .is_default = true});
  EXPECT_EQ(held.size(), 6);
  expect_apart(train, held, &Utterance::text);
}

TEST_F(HeldOutRows, OfVoicesKeepSpeakersWithTheSameAudioTogether) {
  std::string manifest = "audio,text,speaker\n";
  for (int i = 0; i < 8; ++i) manifest += fmt::format("{0},,{1}\n{0},,{1}-again\n", new_clip(), i);
  for (int seed = 0; seed < 10; ++seed) {
    const Voices held = Voices(hashed(manifest), 0, warn()).hold_out({0.25, RandomKey(seed)}, /*least=*/2);
    std::set<char> people;
    for (const Voices::Speaker& speaker : held.speakers()) people.insert(speaker.name.front());
    EXPECT_EQ(held.speakers().size(), 4);
    EXPECT_EQ(people.size(), 2);
  }
}

using ContentHash = WithFiles;

TEST_F(ContentHash, SeesEveryByteOfASmallFileAndEachStretchOfALargeOne) {
  Random random(RandomKey(1));
  for (const auto& [size, changed] : {std::pair(1, 1), {4097, 1}, {65'536, 1}, {1'000'000, 66'667}}) {
    const std::string bytes(size, 'a');
    const uint64_t before = content_hash(folder_.write("before", bytes));
    EXPECT_EQ(content_hash(folder_.write("elsewhere/copy", bytes)), before);
    for (int trial = 0; trial < 20; ++trial) {
      std::string other = bytes;
      other.replace(random.below(size - changed + 1), changed, changed, 'b');
      EXPECT_NE(content_hash(folder_.write("after", other)), before) << size;
    }
  }
}

TEST_F(ContentHash, OfACommandFollowsItsFilesAndNotItsDither) {
  const auto hash = [this] {
    const Pipes pipes(true);
    const std::string output = pipes.audio_of("cat a.wav ; head -c 8 /dev/urandom", folder_.path());
    return content_hash(Utterance{.audio = output}, &pipes);
  };
  folder_.write("a.wav", wav_bytes(hiss(1600, 1)));
  const uint64_t before = hash();
  EXPECT_EQ(hash(), before);
  folder_.write("a.wav", wav_bytes(hiss(1600, 2)));
  EXPECT_NE(hash(), before);
}

}  // namespace
}  // namespace ds::data::hold_out_test
