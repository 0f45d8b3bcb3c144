#include "engine/metrics/der.h"

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "common/strings.h"
#include "data/diarization/rttm.h"
#include "tests/data/helpers.h"
#include "tests/support/sclite.h"

namespace ds::der_test {
namespace {

using namespace data;

SpeakerErrors score_files(const std::string& stem, const DerOptions& options) {
  SpeakerErrors sum;
  for (const Track<Turn>& reference : read_rttm(stem + ".ref.rttm")) {
    std::vector<Turn> hypothesis;
    for (const Track<Turn>& track : read_rttm(stem + ".hyp.rttm"))
      hypothesis = track.recording == reference.recording ? track.items : hypothesis;
    sum += count_speaker_errors(reference.items, hypothesis, std::vector{extent_of(reference.items)}, options);
  }
  return sum;
}

TEST(Der, P7GivesMdEvalsFiguresForTheReferencePairs) {
  const auto cases = nlohmann::json::parse(test::read_file(test::fixture("golden/eend_der/expected.json"))).at("cases");
  ASSERT_EQ(cases.size(), 7);
  for (const auto& pair : cases.items()) {
    for (const auto& setting : pair.value().items()) {
      SCOPED_TRACE(pair.key() + " " + setting.key());
      const SpeakerErrors errors = score_files(
          test::fixture("golden/eend_der/" + pair.key()),
          {.collar = setting.key() == "collar_0" ? 0 : 0.25, .score_overlap = !setting.key().ends_with("no_overlap")});
      const auto expected = [&](const char* name) { return setting.value().at(name).get<double>(); };
      EXPECT_NEAR(errors.speech, expected("scored_speaker_time"), 0.01);
      EXPECT_NEAR(errors.miss, expected("missed"), 0.01);
      EXPECT_NEAR(errors.false_alarm, expected("false_alarm"), 0.01);
      EXPECT_NEAR(errors.confusion, expected("confusion"), 0.01);
      EXPECT_NEAR(errors.percent(errors.total()), expected("der_percent"), 0.01);
    }
  }
}

// A speaker's own turns sometimes overlap. Everyone has several, or else two mappings could tie.
std::vector<Turn> random_turns(const std::string& prefix, Random& random) {
  std::vector<Turn> turns;
  for (int64_t speaker = random.below(4); speaker >= 0; --speaker) {
    double at = random.uniform(0, 6);
    for (int64_t left = 4 + random.below(3); left > 0; --left) {
      const double end = at + random.uniform(0.3, 6);
      turns.push_back({prefix + std::to_string(speaker), at, end});
      at = end + random.uniform(-0.2, 8);
    }
  }
  return turns;
}

// Speech, miss, false alarm, confusion and DER of each recording, in order of name, and then of all.
std::vector<double> run_md_eval(const test::TempDir& folder, const std::string& flags) {
  const std::string command =
      fmt::format("cd '{}' && sctk md-eval -a f -r ref -s hyp {} >report 2>warnings", folder.path().string(), flags);
  if (std::system(command.c_str()) != 0) fail("md-eval failed: {}", test::read_file(folder / "warnings"));
  const std::string report = test::read_file(folder / "report");
  std::vector<double> figures;
  for (const std::string_view line : split(report, '\n')) {
    for (const char* name : {"SPEAKER TIME =", "SPEAKER ERROR TIME =", "DIARIZATION ERROR ="}) {
      if (line.find(name) != std::string_view::npos)
        figures.push_back(std::stod(std::string(line.substr(line.find('=') + 1))));
    }
  }
  return figures;
}

void expect_agreement_with_md_eval(const DerOptions& options, bool with_uem, Random& random) {
  constexpr int kRecordings = 80;
  const test::TempDir folder;
  std::string reference, hypothesis, uem;
  for (int i = 0; i < kRecordings; ++i) {
    const std::string id = fmt::format("r{:03}", i);
    reference += as_rttm(id, random_turns("a", random));
    hypothesis += as_rttm(id, random_turns("b", random));
    uem += fmt::format("{0} 1 {1:.4f} {2:.4f}\n{0} 1 {3:.4f} 60\n", id, random.uniform(0, 3), random.uniform(15, 18),
                       random.uniform(19, 22));
  }
  const auto references = read_rttm(folder.write("ref", reference));
  const auto hypotheses = read_rttm(folder.write("hyp", hypothesis));
  const auto spans = read_uem(folder.write("uem", uem));
  const std::string flags =
      fmt::format("-c {} {} {}", options.collar, options.score_overlap ? "" : "-1", with_uem ? "-u uem" : "");
  const std::vector<double> expected = run_md_eval(folder, flags);
  ASSERT_EQ(expected.size(), 5 * (kRecordings + 1));

  SpeakerErrors all;
  for (int i = 0; i <= kRecordings; ++i) {
    SpeakerErrors errors = all;
    if (i < kRecordings) {
      const std::vector<Turn>& turns = references[i].items;
      all += errors = count_speaker_errors(turns, hypotheses[i].items,
                                           with_uem ? spans[i].items : std::vector{extent_of(turns)}, options);
    }
    const std::vector ours{errors.speech, errors.miss, errors.false_alarm, errors.confusion,
                           errors.percent(errors.total())};
    EXPECT_LE(max_difference(ours, std::span(expected).subspan(5 * i, 5)), 0.01) << flags << ", recording " << i;
  }
}

TEST(Der, AgreesWithMdEvalOnRandomPairs) {
  DS_REQUIRE_SCLITE();
  Random random(RandomKey(22));
  expect_agreement_with_md_eval({.collar = 0}, /*with_uem=*/false, random);
  expect_agreement_with_md_eval({.collar = 0.25}, /*with_uem=*/false, random);
  expect_agreement_with_md_eval({.collar = 0.25}, /*with_uem=*/true, random);
  expect_agreement_with_md_eval({.collar = 0, .score_overlap = false}, /*with_uem=*/false, random);
  expect_agreement_with_md_eval({.collar = 0.1, .score_overlap = false}, /*with_uem=*/true, random);
}

TEST(Rttm, TakesCommentsOtherLineTypesAndEitherNumberOfFields) {
  const std::string text =
      ";; a comment\n\nSPKR-INFO a 1 <NA> <NA> <NA> unknown x <NA>\n"
      "SPEAKER a 1   0.5\t1.5 <NA> <NA> MÉO069 <NA>\nSPEAKER b 1 0 1 <NA> <NA> y <NA> <NA>\n"
      "SPEAKER a 1 3 0.25 <NA> <NA> y <NA> <NA>";
  EXPECT_TRUE(looks_like_rttm(text));
  EXPECT_FALSE(looks_like_rttm("SPEAKER is an id in this transcript\n"));
  const auto tracks = parse_rttm("f", text);
  ASSERT_EQ(tracks.size(), 2);
  EXPECT_THAT(tracks[0].items, ElementsAre(Turn{"MÉO069", 0.5, 2}, Turn{"y", 3, 3.25}));
  EXPECT_EQ(tracks[1].line, 5);
  EXPECT_EQ(parse_rttm("f", as_rttm("a b", tracks[0].items))[0].items, tracks[0].items);
}

TEST(Rttm, ReadsBackAnyNameAsItWasWritten) {
  EXPECT_EQ(as_field("9.41\u202FAM cafe\u0301\u00A0"), "9.41_AM_caf\u00E9_");
  for (const char* name : {"9.41\u202FAM", "cafe\u0301", " a  b\t", "\u3000", "caf\xE9 1"}) {
    const auto tracks = parse_rttm("f", as_rttm(name, std::vector<Turn>{{name, 0, 1}}));
    EXPECT_EQ(tracks.at(0).recording, as_field(name));
    EXPECT_THAT(tracks.at(0).items, ElementsAre(Turn{as_field(name), 0, 1}));
  }
}

TEST(Rttm, NamesAMalformedLine) {
  const auto error_for = [](const std::string& line) {
    return error_of([&] { parse_rttm("x.rttm", "SPEAKER a 1 0 1 <NA> <NA> s <NA>\n" + line); });
  };
  EXPECT_THAT(error_for("SPEAKER a 1 0 1"), Mentions("x.rttm line 2", "5 fields"));
  EXPECT_THAT(error_for("SPEAKER a 1 soon 1 <NA> <NA> s <NA>"), Mentions("line 2", "start", "soon"));
  EXPECT_THAT(error_for("SPEAKER a 1 0 -1 <NA> <NA> s <NA>"), Mentions("line 2", "duration", "-1"));
  EXPECT_THAT(error_for("SPEAKER a 1 0 nan <NA> <NA> s <NA>"), Mentions("line 2", "duration"));
  EXPECT_THAT(error_for("SPEAKER a 1 0 1 <NA> <NA> <NA> <NA>"), Mentions("line 2", "speaker"));
  EXPECT_THAT(error_for("SPEKER a 1 0 1 <NA> <NA> s <NA>"), Mentions("line 2", "SPEKER"));
  EXPECT_THAT(error_for("SPEAKER a 1 0 1 <NA> <NA> Ann Lee <NA>"), Mentions("line 2", "ninth", "Lee"));
  EXPECT_THAT(error_for("SPEAKER a 1 0 1 <NA> <NA> Speaker 1 <NA>\nSPEAKER a 1 2 1 <NA> <NA> Speaker 2 <NA>"),
              Mentions("line 3", "Speaker 1", "Speaker 2"));
  EXPECT_EQ(parse_rttm("f", "SPEAKER a 1 0 1 <NA> <NA> s 1 <NA>\nSPEAKER a 1 2 1 <NA> <NA> s 0.7 <NA>").size(), 1);
  const test::TempDir folder;
  EXPECT_THAT(error_of([&] { read_uem(folder.write("x.uem", "a 1 0 5\na 1 9 7\n")); }), Mentions("x.uem line 2"));
}

TEST(Turns, AreTheRunsOfEachBit) {
  EXPECT_THAT(turns_of(std::vector{1, 3, 2, 0, 1}, 0.5, "s"),
              ElementsAre(Turn{"s0", 0, 1}, Turn{"s0", 2, 2.5}, Turn{"s1", 0.5, 1.5}));
}

}  // namespace
}  // namespace ds::der_test
