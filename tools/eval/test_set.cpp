#include "tools/eval/test_set.h"

#include <optional>

#include "common/strings.h"
#include "data/batching/front_end.h"
#include "engine/infer/decode_options.h"
#include "tools/cli/progress.h"
#include "tools/cli/shared_work.h"
#include "tools/eval/input_files.h"
#include "tools/eval/only_ids.h"
#include "tools/eval/score_diarizer.h"
#include "tools/eval/score_recognizer.h"

namespace ds::cli {
namespace {

constexpr std::string_view kWithDiarizer = "with a diarizer: it compares transcripts";

Settings work_on(const data::Corpus& rows, bool hashes_files) {
  Settings work = {{"test set", fmt::format("{} with {}", counted(rows.size(), "row"), hash_text(rows.fingerprint()))}};
  if (hashes_files) work["test audio"] = hash_text(rows.content_fingerprint());
  return work;
}

data::Corpus rows_for(const Model& model, EvalOptions& options, int threads, const Warn& warn) {
  data::Corpus rows =
      data::read_corpus_for(model.features(), options.manifests, threads, warn, &options.pipes, show_work);
  if (!options.only_ids.empty()) rows = rows_with_ids(rows, options.only_ids);
  return rows;
}

class UtteranceSet final : public TestSet {
 public:
  bool has_turns() const override { return false; }

  Settings read(const Model& model, const Model* second, EvalOptions& options, int threads, bool hashes_files,
                const Warn& warn) override {
    const DecodeOptions& decoding = options.evaluation.decoding = decode_options(model, options.given, warn);
    corpus_ = rows_for(model, options, threads, warn);
    if (second != nullptr) {
      if (second->job() == Job::diarization) options.compare.refuse(kWithDiarizer);
      second_decoding_ = decode_options(*second, options.given, options.compare.naming_it(warn));
      second_corpus_ = rows_for(*second, options, threads, warn_if(false));
    }
    if (hashes_files) corpus_.hash_contents(threads, &options.pipes);
    Settings work = work_on(corpus_, hashes_files);
    if (hashes_files) {
      work["language model"] = describe_file(decoding.lm_path);
      work["boosted phrases"] = describe_file(decoding.boost_file);
    }
    return work;
  }

  std::string score(Communicator& ranks, Model& model, Model* second, const EvalOptions& options) const override {
    if (second == nullptr) return score_recognizer(ranks, model, corpus_, nullptr, options);
    const SecondModel other{*second, second_corpus_, second_decoding_};
    return score_recognizer(ranks, model, corpus_, &other, options);
  }

 private:
  data::Corpus corpus_, second_corpus_;  // the two models may take different sample rates
  DecodeOptions second_decoding_;
};

class ConversationSet final : public TestSet {
 public:
  bool has_turns() const override { return true; }

  Settings read(const Model& model, const Model* /*second*/, EvalOptions& options, int threads, bool hashes_files,
                const Warn& warn) override {
    options.compare.refuse(kWithDiarizer);
    const std::optional<data::Uem> uem = read_uems(options.uems);
    conversations_ = data::Conversations::read(options.manifests, model.features().options().sample_rate, threads, warn,
                                               uem ? &*uem : nullptr, &options.pipes);
    if (hashes_files) conversations_.hash_contents(threads, &options.pipes);
    Settings work = work_on(conversations_.recordings(), hashes_files);
    work["turns"] = hash_text(conversations_.fingerprint());
    return work;
  }

  std::string score(Communicator& ranks, Model& model, Model* /*second*/, const EvalOptions& options) const override {
    return score_diarizer(ranks, model, conversations_, options);
  }

 private:
  data::Conversations conversations_;
};

}  // namespace

std::unique_ptr<TestSet> make_test_set(const Model& model) {
  if (model.job() == Job::diarization) return std::make_unique<ConversationSet>();
  return std::make_unique<UtteranceSet>();
}

}  // namespace ds::cli
