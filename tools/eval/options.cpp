#include "tools/eval/options.h"

#include <iterator>

#include "common/strings.h"
#include "tools/cli/console.h"

namespace ds::cli {

void EvalOptions::describe(OptionList& list) {
  // Puts a condition on the options that `add` adds.
  const auto only_with = [&list](const char* condition, const std::function<bool()>& holds, const auto& add) {
    const auto before = std::distance(list.begin(), list.end());
    add();
    for (auto option = list.begin() + before; option != list.end(); ++option) option->only_with(condition, holds);
  };
  const auto has_model = [this] { return !from_files(); };
  const auto recognises = [this] { return !scores_turns; };
  const auto diarizes = [this] { return scores_turns; };

  only_with("--model-path", has_model, [&] {
    list.group("Scoring a model");
    list.add("model-path", model_path, "A model file, another system's checkpoint, or hf:OWNER/NAME");
    list.add("model-conf", model_conf,
             "ESPnet's model.json or EEND_PyTorch's YAML, if it is not beside the checkpoint");
    list.add("test-manifest", manifests,
             "CSV files, Kaldi directories or data.json; for a diarizer, with speaker turns");
    pipes.describe(list);
    compute.describe(list);
  });
  only_with(
      "--model-path of a recogniser", [=] { return has_model() && recognises(); },
      [&] {
        list.add("only-ids", only_ids, "Score only the rows whose ids are the lines of this file");
        list.group("Decoding; what is not given here is as the model file has it");
        evaluation.decoding.describe(list);
        evaluation.batches.describe_size(list);
        evaluation.loader.describe(list);
        list.group("Output");
        list.add("result-label", espnet_result, "Also write the results to this file, as ESPnet does");
        tuning.describe(list);
      });
  only_with(
      "--model-path of a diarizer", [=] { return has_model() && diarizes(); },
      [&] {
        list.group("Diarizing; what is not given here is as the model file has it");
        diarizing.describe(list);
        list.add("chunk-by-chunk", chunk_by_chunk, "Link no speakers, and score each chunk with its own best mapping");
        list.add("tune-threshold", tune_threshold, "Find the best --cluster-threshold; give it a development set");
      });
  for (const char* name : {"link-speakers", "trace-frames"})
    list.at(name).only_with("--no-chunk-by-chunk", [this] { return !chunk_by_chunk; });

  list.group("Scoring two files");
  list.add("ref", references,
           "References: a file of text, `id text`, CSV, TSV, trn, STM, CTM or SegLST; or RTTM files and folders");
  list.add("hyp", hypotheses, "Hypotheses, likewise");
  only_with(
      "--ref and --hyp of text", [=] { return !has_model() && recognises(); },
      [&] {
        list.add("cpwer", cpwer, "Score who said what, by pairing the speakers of STM or SegLST files and folders");
        const std::vector<std::string> formats = transcript_format_names();
        list.add_choice("ref-format", reference_format, formats,
                        "kaldi is `id text`; lines and whole have no ids, and an utterance in each line or in all; csv "
                        "has any separator");
        list.add_choice("hyp-format", hypothesis_format, formats, "Likewise");
        list.add("ref-column", reference_column, "The name of a table's column of references, if it is not a usual one")
            .only_with("--ref-format auto or csv", [this] { return may_be_table(reference_format); });
        list.add("hyp-column", hypothesis_column, "Likewise").only_with("--hyp-format auto or csv", [this] {
          return may_be_table(hypothesis_format);
        });
        list.add("merge-channels", merge_channels,
                 "Score each recording as one text, with its channels in order of time");
        list.add("score-ignored-segments", score_ignored_segments,
                 "Count what is heard in an STM's ignored segments as inserted");
        list.add("utt2spk", utt2spk, "Lines of `id speaker`, for each speaker's scores");
      });
  for (const char* name : {"ref-column", "hyp-column", "merge-channels", "utt2spk"})
    list.at(name).only_with("--no-cpwer", [this] { return !cpwer; });
  only_with("text or a recogniser", recognises, [&] {
    only_with(
        "--normalizer none", [this] { return normalizer.kind == NormalizerOptions::Kind::none; },
        [&] { text.describe(list); });
    normalizer.describe(list);
    list.group("Finding errors");
    list.add("details", details, "Also print the worst utterances, the commonest errors and each speaker's scores")
        .only_with("--no-json, since the JSON always has them", [this] { return !json; });
    list.add("alignments", alignments, "Also give every utterance's alignment");
    list.add("trn", trn_folder, "Write ref.trn and hyp.trn, for sclite, into this folder");
    analysis.describe(list);
    compare.describe(list);
  });
  for (const char* name : {"details", "alignments", "trn", "top", "align-by", "bootstrap", "bootstrap-by", "seed"})
    list.at(name).only_with("--no-tune-lm", [this] { return !tuning.wanted; });
  const auto lists_errors = [this] { return details || json || !page.empty() || compare.wanted(); };
  list.at("top").only_with("--details, --json, --report or --compare-with", lists_errors);
  list.at("align-by")
      .only_with("--alignments, --details, --json, --report, --cpwer or --compare-with",
                 [this, lists_errors] { return alignments || cpwer || lists_errors(); });
  only_with("RTTM files or a diarizer", diarizes, [&] {
    list.group("Diarization error rate");
    der.describe(list);
    list.add("uem", uems, "Files and folders of spans to score; else the manifest's, or first turn to last");
  });
  list.group("Output");
  list.add("json", json, "Print JSON, with every utterance or recording, instead of a table");
  list.add("report", page, "Write the scores to this HTML file, with the errors and alignments or a timeline of turns");
  list.add("verbose", verbose, "Print every reference and hypothesis before the table")
      .only_with("--no-json", [this] { return !json; })
      .only_with("text or a recogniser", recognises);
  list.at("nbest").only_with("--json, --verbose or --result-label",
                             [this] { return json || verbose || !espnet_result.empty(); });
  list.add("tuned-model", tuned_model, "Write the model here with the best values as its defaults")
      .only_with("--tune-lm or --tune-threshold", [this] { return tunes(); });
  list.at("report").only_with("--no-tune-threshold", [this] { return !tune_threshold; });
  list.add("strict", skips.strict, "Stop at a bad row instead of skipping it");
  list.add("max-skipped", skips.most_share,
           "If given and above 0, exit with 0 unless more than this share of the rows, and more than 10, are skipped")
      .within(0, 1)
      .only_with("--model-path and --no-strict", [=, this] { return has_model() && !skips.strict; });
  only_with(
      "--model-path of a recogniser", [=] { return has_model() && recognises(); },
      [&] { skips.describe_empty_text(list); });
  for (const char* name : {"nbest", "report", "verbose"})
    list.at(name).only_with("--no-tune-lm", [this] { return !tuning.wanted; });
}

void EvalOptions::require_one_source() const {
  const bool model_given = !model_path.empty() || !manifests.empty();
  const bool whole =
      from_files() ? !references.empty() && !hypotheses.empty() : !model_path.empty() && !manifests.empty();
  if (!whole || model_given == from_files())
    fail<UsageError>("give either --model-path and --test-manifest, or --ref and --hyp");
}

SkipReport EvalOptions::skip_report(const data::Corpus& corpus, Warn warn) const {
  return {{.strict = skips.strict, .most_share = 1}, "the test manifests", corpus, std::move(warn)};
}

std::string EvalOptions::fault_of_score(int64_t skipped, int64_t rows, bool finite) const {
  if (!finite) return "the score means nothing, because the model's output is NaN; its training may have diverged";
  if (skipped == 0 || (given.contains("max-skipped") && skips.most_share > 0 && !skips.is_passed_by(skipped, rows)))
    return "";
  return fmt::format(
      "the score is incomplete: {} of the {} cannot be used. Mend them, or accept that with --max-skipped.", skipped,
      counted(rows, "row"));
}

std::vector<std::string> transcript_format_names() {
  return {"auto", "kaldi", "lines", "whole", "trn", "csv", "stm", "ctm", "seglst"};
}

bool may_be_table(data::TranscriptFormat format) {
  return format == data::TranscriptFormat::automatic || format == data::TranscriptFormat::csv;
}

Warn warn_if(bool speaks) {
  return [speaks](const std::string& text) {
    if (speaks) warn(text);
  };
}

}  // namespace ds::cli
