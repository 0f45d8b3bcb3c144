// ESPnet v1's asr_train.py and asr_recog.py, for its recurrent models.
#include <fmt/format.h>

#include "tools/cli/peers/rules.h"

namespace ds::cli {
namespace {

void use_espnet_optimizer(Use& use) {
  if (use.text() != "adadelta" && use.text() != "adam") use.refuse("is not supported; give adadelta or adam");
  use.set("optimizer", use.text());
  if (use.text() == "adam") use.set_default("lr", "0.001");
}

void use_criterion(Use& use) {
  const bool keeps_weights = use.text() == "loss_eps_decay_only";
  use.set("criterion", keeps_weights ? "loss" : use.text());
  if (keeps_weights) use.set("reload-best", "false");
}

void use_sortagrad(Use& use) {
  const int64_t epochs = use.count();
  use.set(epochs < 0 ? "shuffle" : "sortaGrad", epochs > 0 ? "true" : "false");
  if (epochs > 1) use.notice("takes only the first epoch shortest first");
}

void use_batch_count(Use& use) {
  const std::string rule = use.text();
  if (rule != "auto" && rule != "seq" && rule != "bin" && rule != "frame")
    use.refuse("is not supported; give auto, seq, bin or frame");
  const auto turn_off = [&](const char* limit) { use.adjust(limit, [](const std::string&) { return "0"; }); };
  if (rule == "seq" || rule == "frame") turn_off("batch-bins");
  if (rule != "seq" && rule != "bin") return;
  for (const char* limit : {"batch-frames-in", "batch-frames-out", "batch-frames-inout"}) turn_off(limit);
}

// ESPnet writes 0 or -1 for an option that is not in use.
Rule if_positive(const std::string& option) {
  return {fmt::format("`--{}`, if above 0", option), [option](Use& use) {
            if (use.count() > 0) use.set(option, use.text());
          }};
}

void use_search_kind(Use& use) { use.set("search", use.count() == 0 ? "espnet-sequential" : "espnet"); }

}  // namespace

Peer espnet() {
  using enum Takes;
  constexpr unsigned kBoth = kTrain | kEval;
  return {
      .name = "ESPnet",
      .architecture = "hybrid",
      .styles = {{kTrain,
                  "--train-json --opt",
                  {{"epochs", "30"},
                   {"patience", "3"},
                   {"seed", "1"},
                   {"maxlen-in", "800"},
                   {"maxlen-out", "150"},
                   {"sortaGrad", "false"}}},
                 {kEval, "--recog-json", {{"decoder", "beam"}, {"beam-width", "1"}, {"ctc-weight", "0"}}}},
      .flags = {
          {kTrain, "--train-json", value, same_as("train-manifest")},
          {kTrain, "--valid-json", value, same_as("val-manifest")},
          {kTrain, "--outdir", value, same_as("save-folder")},
          {kTrain, "--resume", optional_value, continues_from()},
          {kTrain, "--ngpu", value,
           gpus_by_count("shares one batch among the GPUs: --batch-size is their total, where ESPnet's is for each")},
          {kEval, "--ngpu", value, gpus_by_count()},
          {kBoth, "--backend", value, only("pytorch", "Chainer's models differ")},
          {kTrain, "--model-module", value,
           only("espnet.nets.pytorch_backend.e2e_asr:E2E", "--arch chooses among the other models")},
          {kBoth, "--num-encs", value, only("1", "a model has one encoder")},
          {kTrain, "--lm-weight", value, no_effect("validation uses no language model")},
          {kTrain, "--train-dtype", value, only("float32", "--precision chooses the arithmetic")},
          {kTrain, "--dtype", value, only("lstm", "there is no GRU decoder")},
          {kEval, "--dtype", value, only("float32", "--precision chooses the arithmetic")},
          {kTrain, "--aconv-chans", value, if_positive("aconv-chans")},
          {kTrain, "--lsm-type", optional_value, {"Empty is `none`", same_as("lsm-type").apply}},
          {kTrain,
           "--context-residual",
           optional_value,
           {"Also with `true` or `false`", same_as("context-residual").apply}},
          {kTrain, "--batch-size", value, if_positive("batch-size")},
          {kTrain, "--batch-count", value, {"Keeps the limits of that rule alone", use_batch_count}},
          {kTrain, "--batch-seq-maxlen-in", value, same_as("maxlen-in")},
          {kTrain, "--batch-seq-maxlen-out", value, same_as("maxlen-out")},
          {kTrain, "--sortagrad", value, {"`--sortaGrad`; -1 is `--no-shuffle`", use_sortagrad}},
          {kTrain, "--minibatches -N", value, only("0 -1", "give --max-steps")},
          {kTrain, "--accum-grad", value, accumulates()},
          {kTrain, "--opt", value, {"`--optimizer`; `adam` has a rate of 0.001", use_espnet_optimizer}},
          {kTrain, "--grad-clip", value, same_as("max-norm")},
          {kTrain, "--criterion", value, {"`loss_eps_decay_only` is `loss` with `--no-reload-best`", use_criterion}},
          {kTrain, "--early-stop-criterion", value, no_effect("--patience counts by --criterion")},
          {kTrain, "--save-interval-iters", value, same_as("checkpoint-per-batch")},
          {kTrain, "--report-cer --report-wer", nothing, no_effect("each validation reports both")},
          {kTrain, "--sym-space", value, only("<space>", "rename it in the dictionary")},
          {kTrain, "--sym-blank", value, only("<blank>", "the blank is not in the dictionary")},
          {kTrain, "--freeze-mods", value, {"`--freeze`", [](Use& use) { use.set("freeze", use.items()); }}},
          {kTrain, "--enc-init --dec-init", value, refused("--finetune-from takes every tensor that fits")},
          {kBoth, "--preprocess-conf", value, refused("give --spec-augment and its options")},
          {kTrain, "--grad-noise", value, refused("there is no gradient noise")},
          {kTrain, "--n-iter-processes", value, no_effect("--num-workers threads load the data")},
          {kTrain, "--ctc_type --threshold --awin --aheads", value, no_effect("it changes none of these models")},
          {kTrain,
           "--debugmode --debugdir --verbose -V --tensorboard-dir --report-interval-iters --num-save-attention "
           "--num-save-ctc",
           value, no_effect(kSeeReport)},
          {kEval, "--recog-json", value, same_as("test-manifest")},
          {kEval, "--model", value, same_as("model-path")},
          {kBoth, "--beam-size", value, same_as("beam-width")},
          {kEval, "--batchsize", value, {"0 is `--search espnet-sequential`, and more is `espnet`", use_search_kind}},
          {kEval, "--api", value, only("v1", "--search chooses among the searches")},
          {kEval, "--ctc-window-margin", value, only("0", "CTC scores every frame")},
          {kBoth, "--rnnlm --word-rnnlm", value, refused("give --lm-path an ARPA file, which dsengine-data lm builds")},
          {kEval, "--lm-weight", value, same_as("alpha")},
          {kEval, "--debugmode --verbose -V --seed", value, no_effect("decoding draws nothing and keeps no log")},
      }};
}

}  // namespace ds::cli
