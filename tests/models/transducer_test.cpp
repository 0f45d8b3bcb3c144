// Transducers against transformers, through what tests/fixtures/parakeet/make_transducers.py saved, and their searches.
#include "engine/infer/recognize.h"
#include "models/open/hugging_face.h"
#include "models/open/open_model.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/device/specimens.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/golden/golden.h"

namespace ds::test::transducer_test {
namespace {

constexpr std::array kKinds = {"tdt", "rnnt"};

std::string saved(const std::string& name) { return fixture("parakeet/" + name); }

std::vector<NBest> search(Stream& stream, const Model& model, const data::Batch& batch, const Settings& settings = {}) {
  Context ctx(stream, Mode::inference);
  SearchInput input = search_input(ctx, model.forward(ctx, batch, nullptr));
  return as_recognizer(model.network()).search(decode_options(model, settings))->run(ctx, input, {});
}

void expect_searches_as_transformers(Stream& stream, const Model& model, const std::string& kind,
                                     const Settings& settings = {}) {
  const Golden golden(saved(kind));
  const std::vector<NBest> found = search(stream, model, batch_of(golden, "eval.{}.features"), settings);
  ASSERT_GT(found[0].hypotheses[0].tokens.size(), 5);
  for (int i = 0; i < kGoldenUtterances; ++i) {
    Doubles ids, frames;
    for (const Token& token : found[i].hypotheses[0].tokens) {
      ids.push_back(token.id);
      frames.push_back(static_cast<double>(token.first_frame));
    }
    EXPECT_EQ(ids, golden.values(fmt::format("eval.{}.ids", i))) << kind;
    EXPECT_EQ(frames, golden.values(fmt::format("eval.{}.frames", i))) << kind;
  }
}

TEST_P(OnEachDevice, P7TransducersSearchAsTransformersGreedilyAndWithABeamOfOne) {
  for (const char* kind : kKinds) {
    const auto model = open_model(saved(kind), stream());
    expect_searches_as_transformers(stream(), *model, kind);
    expect_searches_as_transformers(stream(), *model, kind, {{"decoder", "beam"}, {"beam-width", "1"}});
  }
}

TEST_P(OnEachDevice, P7TransducersTrainAsTransformers) {
  for (const char* kind : kKinds) {
    SCOPED_TRACE(kind);
    expect_one_step_matches(stream(), *open_model(saved(kind), stream()), Golden(saved(kind)));
  }
}

class Transducers : public ::testing::Test {
 protected:
  std::string refusal(const std::string& location) const {
    return error_of([&] { open_model(location, *cpu); });
  }
  // The plain archive, with some of its text replaced by as much other text.
  std::string changed_archive(const std::string& from, const std::string& to) const {
    std::string bytes = read_file(saved("tdt_ctc.nemo"));
    return dir.write("changed.nemo", bytes.replace(bytes.find(from), from.size(), to));
  }
  std::unique_ptr<Model> tiny(Settings changes, const std::string& alphabet = "ABCD") const {
    Specimen specimen = first_specimen("transducer");
    changes.merge(specimen.settings);
    return Specimen{"transducer", "", changes, true, alphabet}.make_model(*cpu);
  }

  TempDir dir;
  std::unique_ptr<Stream> cpu = kernels::open_stream(Device::cpu(), {});
};

TEST_F(Transducers, AreTheSameModelsAfterTheyAreWrittenBack) {
  for (const char* kind : kKinds) {
    const auto model = open_model(saved(kind), *cpu);
    export_hugging_face(*model, *cpu, dir / kind);
    const auto again = open_model(dir / kind, *cpu);
    expect_searches_as_transformers(*cpu, *again, kind);
    EXPECT_EQ(again->architecture_settings(), model->architecture_settings());
  }
}

TEST_F(Transducers, ComeFromNemosArchivesWithTheirLossAndTheirCtcHead) {
  const auto model = open_model(saved("tdt_ctc.nemo"), *cpu), twin = open_model(saved("tdt"), *cpu);
  expect_searches_as_transformers(*cpu, *model, "tdt");
  EXPECT_THAT(model->architecture_settings(),
              ::testing::IsSupersetOf(Settings{{"sigma", "0.03"}, {"omega", "0.1"}, {"ctc-loss-weight", "0.25"}}));
  EXPECT_EQ(settings_of(model->features().options()), settings_of(twin->features().options()));
  EXPECT_EQ(model->labels().encode("the rat sat there"), twin->labels().encode("the rat sat there"));

  const data::Batch batch = batch_of(Golden(saved("8x")), "eval.{}.features");
  EXPECT_EQ(search(*cpu, *open_model(saved("ctc.nemo"), *cpu), batch)[0].hypotheses[0].score,
            search(*cpu, *open_model(saved("8x"), *cpu), batch)[0].hypotheses[0].score);
}

TEST_F(Transducers, P6ADamagedOrUnsupportedArchiveIsNamed) {
  for (const char* name : {"tdt_ctc.nemo", "ctc.nemo"}) {
    const std::string bytes = read_file(saved(name));
    for (const size_t size : {size_t{600}, bytes.size() / 2, bytes.size() * 3 / 4})
      EXPECT_THAT(refusal(dir.write("cut.nemo", bytes.substr(0, size))), Mentions("cut.nemo", "cut short")) << size;
  }
  EXPECT_THAT(refusal(dir.write("lfs.nemo", "version https://git-lfs.github.com/spec/v1\n")),
              Mentions("lfs.nemo", "git lfs pull"));
  EXPECT_THAT(refusal(changed_archive("dw_striding", "striding   ")),
              Mentions("changed.nemo", "subsampling", "striding"));
  EXPECT_THAT(refusal(changed_archive("- -1\n  - -1", "- 70\n  - 13")), Mentions("att_context_size", "70,13"));
  EXPECT_THAT(refusal(changed_archive("RNNTDecoder", "OtherThings")), Mentions("OtherThings"));
  EXPECT_THAT(refusal(changed_archive("type: bpe", "type: agg")), Mentions("changed.nemo", "agg"));
  EXPECT_THAT(refusal(changed_archive("aux_ctc:", "[ux_ctc:")), Mentions("changed.nemo", "not YAML"));
  EXPECT_THAT(refusal(changed_archive("aux_ctc:\n  ctc_loss_weight: 0.25", "aux_ctc: &a\n  loss_weight:    *a")),
              Mentions("nested"));
}

TEST_F(Transducers, AWideBeamSumsEveryPathOfAText) {
  const auto model = tiny({{"transducer-type", "rnnt"}, {"max-symbols-per-step", "4"}}, "AB");
  data::Batch batch{.frames = {12}, .features = random_array(RandomKey(3), {12, 8}).values};
  const NBest found = search(*cpu, *model, batch, {{"decoder", "beam"}, {"beam-width", "1000"}, {"nbest", "1000"}})[0];
  int short_texts = 0;
  for (const Hypothesis& hypothesis : found.hypotheses) {
    if (hypothesis.tokens.size() > 3) continue;
    ++short_texts;
    Context ctx(*cpu, Mode::inference);
    const Targets targets = make_targets(std::vector<Labels>{hypothesis.symbols()});
    EXPECT_NEAR(-hypothesis.score * static_cast<double>(hypothesis.tokens.size() + 1),
                model->forward(ctx, batch, &targets).losses[0].value().to_host(*cpu)[0], 1e-4);
  }
  EXPECT_EQ(short_texts, 1 + 2 + 4 + 8);
}

TEST_F(Transducers, P4ABeamIgnoresItsBatchMates) {
  const auto model = tiny({});
  const Settings beam = {{"decoder", "beam"}, {"beam-width", "4"}, {"nbest", "3"}};
  const Lengths lengths = {40, 0, 90, 9};
  const std::vector<NBest> together = search(*cpu, *model, made_up_batch(*model, lengths), beam);
  for (size_t i = 0; i < lengths.size(); ++i) {
    const NBest alone = search(*cpu, *model, made_up_batch(*model, {lengths[i]}), beam)[0];
    EXPECT_EQ(alone.hypotheses.back().symbols(), together[i].hypotheses.back().symbols());
    EXPECT_EQ(alone.hypotheses.back().score, together[i].hypotheses.back().score);
  }
}

TEST_F(Transducers, BothSearchesTakeBoostsAndAScript) {
  const auto model = tiny({}, "ABCD ЖЯ");
  const Tensor& bias = model->parameters().all().back().var().value();
  Floats against_blank(bias.size());
  against_blank[model->labels().blank()] = -2;
  bias.upload(*cpu, against_blank);
  const auto text = [&](const Settings& settings) {
    return spell(model->labels(),
                 search(*cpu, *model, made_up_batch(*model, {80}), settings)[0].hypotheses[0].symbols());
  };
  for (const char* decoder : {"greedy", "beam"}) {
    EXPECT_THAT(text({{"decoder", decoder}}), ::testing::Not(Mentions("DAЖB")));
    EXPECT_THAT(text({{"decoder", decoder}, {"boost", "DAЖB"}, {"boost-weight", "5"}}), Mentions("DAЖB"));
    EXPECT_THAT(text({{"decoder", decoder}, {"script", "Cyrillic"}}),
                ::testing::Not(::testing::ContainsRegex("[ABCD]")));
    EXPECT_THAT(text({{"decoder", decoder}, {"script", "latn"}}), ::testing::Not(::testing::ContainsRegex("Ж|Я")));
  }
  EXPECT_THAT(error_of<UsageError>([&] { text({{"script", "Elvish"}}); }), Mentions("Elvish", "Latin"));
  EXPECT_THAT(error_of<UsageError>([&] { text({{"script", "Greek"}}); }), Mentions("no label"));
  EXPECT_THAT(error_of<UsageError>([&] { text({{"ctc-weight", "1"}}); }), Mentions("--ctc-loss-weight"));
}

TEST_F(Transducers, ALanguageModelThatChargesForEveryLabelDeletesNone) {
  const auto model = open_model(saved("tdt"), *cpu);
  const data::Batch batch = batch_of(Golden(saved("tdt")), "eval.{}.features");
  const std::string arpa =
      dir.write("dear.arpa", "\\data\\\nngram 1=4\n\n\\1-grams:\n-1 <s>\n-1 </s>\n-9 <unk>\n-9 the\n\n\\end\\\n");
  const auto labels = [&](const Settings& settings) {
    return search(*cpu, *model, batch, settings)[0].hypotheses[0].tokens.size();
  };
  EXPECT_GE(2 * labels({{"lm-path", arpa}}), labels({{"decoder", "beam"}}));
}

TEST_F(Transducers, EachReductionDividesAsItSays) {
  const Targets targets = make_targets(std::vector<Labels>{{1, 2, 1}, {}, {2, 2}});
  for (const auto& [name, divisor] : {std::pair{"sum", 1.0}, {"mean-batch", 3.0}, {"mean", 3.0}, {"mean-volume", 5.0}})
    EXPECT_EQ(tiny({{"transducer-reduction", name}})->network().loss_terms(targets)[0].weight, 1 / divisor);
  for (const char* durations : {"0,2", "1,1", "2,1", "-1,1"})
    EXPECT_THAT(error_of<UsageError>([&] { tiny({{"durations", durations}}); }), Mentions("--durations", durations));
  EXPECT_THAT(tiny({{"durations", "1,2"}})->network().why_unfit(8, Labels{1, 2}), Mentions("add 0 to --durations"));
}

}  // namespace
}  // namespace ds::test::transducer_test
