#include <filesystem>

#include "common/strings.h"
#include "tools/cli/peers/rules.h"

namespace ds::cli {
namespace {

void use_run_name(Use& use) {
  use.set_default("save-folder", "models");
  // --continue-from may have chosen the run's own folder.
  const bool may_be_chosen = use.other("--continue-from") && !use.other("--save-folder");
  use.adjust("save-folder", [name = use.text(), may_be_chosen](const std::string& folder) {
    if (may_be_chosen && std::filesystem::path(folder).filename() == name) return folder;
    return (std::filesystem::path(folder) / name).string();
  });
}

void use_embedding_width(Use& use) {
  if (use.text() != use.other("--dim-model").value_or("512")) use.refuse("must equal --dim-model");
}

void use_extractor(Use& use) {
  const std::string kind = ascii_lower(use.text());
  const bool known = kind == "vgg_cnn" || kind == "emb_cnn" || kind == "none";
  if (!known) use.notice("names no front end, so none is used; the others are vgg_cnn and emb_cnn");
  use.set("feat_extractor", known ? kind : "none");
}

void use_clip_norm(Use& use) {
  if (use.other("--clip")) {
    use.set("max-norm", use.text());
  } else {
    use.notice("has no effect without --clip, as in end2end-asr-pytorch");
  }
}

}  // namespace

Peer end2end_asr_pytorch() {
  using enum Takes;
  constexpr unsigned kBoth = kTrain | kEval;
  const std::string no_network_lm = "give --lm-path an ARPA file, which dsengine-data lm builds";
  return {.name = "end2end-asr-pytorch",
          .architecture = "transformer",
          .styles =
              {{kTrain,
                "--train-manifest-list",
                {{"epochs", "1000"}, {"checkpoint-every-epochs", "5"}, {"criterion", "loss"}, {"text-case", "lower"}}},
               {kEval, "--test-manifest-list", {}}},
          .flags = {
              {kTrain, "--train-manifest-list", values, same_as("train-manifest")},
              {kTrain, "--valid-manifest-list", values, same_as("val-manifest")},
              {kTrain, "--test-manifest-list", values, no_effect("dsengine-eval scores test sets")},
              {kEval, "--test-manifest-list", values, same_as("test-manifest")},
              {kEval, "--train-manifest-list --valid-manifest-list", values, no_effect("only test sets are scored")},
              {kTrain, "--name", value, {"The run is saved in `SAVE_FOLDER/NAME`", use_run_name}},
              {kTrain, "--save-every", value, same_as("checkpoint-every-epochs")},
              {kTrain, "--continue-from", value, continues_from()},
              {kEval, "--continue-from", value, same_as("model-path")},
              {kBoth, "--model", value, only("TRFS", "--arch chooses the model")},
              {kTrain, "--feat_extractor", value, {"Any name but `vgg_cnn` and `emb_cnn` is `none`", use_extractor}},
              {kTrain, "--dim-emb", value, {"Must equal `--dim-model`", use_embedding_width}},
              {kTrain, "--dim-input", value, no_effect("the features decide the input's width")},
              {kBoth, "--src-max-len --tgt-max-len", value, no_effect("audio and text are never cut")},
              {kBoth, "--loss", value, only("ce", "--mtlalpha adds a CTC loss on the encoder")},
              {kTrain, "--warmup", value, same_as("warmup-steps")},
              {kTrain, "--k-lr", value, same_as("lr")},
              {kTrain, "--lr --learning-rate --momentum --lr-anneal", value,
               no_effect("as in end2end-asr-pytorch, the rate follows --k-lr, --warmup and --min-lr")},
              {kTrain,
               "--clip",
               nothing,
               {"Clips at `--max-norm`, by default 400", [](Use& use) { use.set_default("max-norm", "400"); }}},
              {kTrain, "--max-norm", value, {"No effect without `--clip`", use_clip_norm}},
              {kBoth, "--cuda", nothing, every_gpu("--device-ids")},
              {kBoth, "--device-ids", values, gpus_by_id()},
              {kBoth, "--parallel", nothing, no_effect("every chosen device is always used")},
              {kBoth, "--beam-search", nothing, sets("decoder", "beam")},
              {kBoth, "--beam-nbest --prob-weight", value, no_effect("it has none in end2end-asr-pytorch")},
              {kBoth, "--lang-list", values, no_effect("it has none in end2end-asr-pytorch")},
              {kBoth, "--lm-rescoring", nothing, refused(no_network_lm)},
              {kEval, "--lm-weight", value, same_as("alpha")},
              {kTrain, "--verbose", nothing, no_effect("dsengine-eval --verbose prints transcripts")},
              {kEval,
               "--labels-path --sample-rate --window-size --window-stride --window --feat_extractor --num-layers "
               "--num-heads --dim-model --dim-key --dim-value --dim-inner --dim-emb --dim-input --dropout",
               value, no_effect(kFromModelFile)},
              {kEval, "--emb_trg_sharing", nothing, no_effect(kFromModelFile)},
              {kEval, "--name --save-folder", value, no_effect("results go to standard output")},
          }};
}

}  // namespace ds::cli
