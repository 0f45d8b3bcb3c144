// EEND_PyTorch's train.py and infer.py.
#include <filesystem>

#include "tools/cli/peers/rules.h"

namespace ds::cli {
namespace {

void use_training_folders(Use& use) {
  use.set("train-manifest", use.values()[0]);
  use.set("val-manifest", use.values()[1]);
  use.set("save-folder", use.values()[2]);
}

void use_inference_paths(Use& use) {
  use.add_operand(use.values()[0]);
  use.set("model-path", use.values()[1]);
  const std::string rttm = (std::filesystem::path(use.values()[2]) / "rttm").string();
  use.set("output", rttm);
  use.notice("writes " + rttm + ", decided by --threshold and --median, and no .h5 files");
}

void use_model_description(Use& use) {
  if (use.file().empty())
    use.refuse(
        "describes an EEND model, so it belongs in the file of -c; --min-speakers and --max-speakers bound those who "
        "are found");
  if (!use.other("--model-conf")) use.set("model-conf", use.file());
}

void use_eend_optimizer(Use& use) {
  const bool noam = use.text() == "noam";
  use.set("optimizer", noam ? "adam" : use.text());
  if (use.text() == "sgd") use.set_default("momentum", "0");
  if (!noam) return;
  use.set("lr-schedule", "noam");
  use.set_default("beta2", "0.98");
  use.set_default("eps", "1e-9");
  use.set_default("warmup-steps", "25000");
}

void use_noam_warmup(Use& use) {
  if (use.other("--optimizer") == "noam") {
    use.set("warmup-steps", use.text());
  } else {
    use.notice("has no effect without the optimizer noam");
  }
}

void use_gradclip(Use& use) {
  if (use.number() <= 0) return;
  use.set("max-norm", use.text());
  use.notice("does clip the gradient, which EEND_PyTorch's never did; --max-norm 0 turns that off");
}

}  // namespace

Peer eend_pytorch() {
  using enum Takes;
  constexpr unsigned kBoth = kTrain | kDiarize;
  return {
      .name = "EEND_PyTorch",
      .architecture = "eend",
      .styles = {{kTrain,
                  "--sampling-rate --max-epochs --batchsize",
                  {{"sample-rate", "16000"},
                   {"frame-size", "1024"},
                   {"frame-shift", "256"},
                   {"input-transform", "magnitude"},
                   {"context-size", "0"},
                   {"subsampling", "1"},
                   {"num-frames", "2000"},
                   {"batch-size", "1"},
                   {"epochs", "20"},
                   {"lr", "0.001"},
                   {"lr-schedule", "anneal"},
                   {"learning-anneal", "1"},
                   {"warmup-steps", "0"},
                   {"beta2", "0.999"},
                   {"eps", "1e-8"},
                   {"seed", "777"}}},
                 {kDiarize, "--sampling-rate", {}}},
      .operands = {{kTrain,
                    "TRAIN_DIR VALID_DIR MODEL_DIR",
                    {"`--train-manifest`, `--val-manifest` and `--save-folder`", use_training_folders}},
                   {kDiarize,
                    "DATA_DIR MODEL OUT_DIR",
                    {"`--model-path MODEL --output OUT_DIR/rttm DATA_DIR`", use_inference_paths}}},
      .flags = {
          {kBoth, "--gpu -g", value, gpus_by_count()},
          {kTrain, "--initmodel -m", value, same_as("finetune-from")},
          {kTrain, "--resume -r", value, continues_from()},
          {kDiarize,
           "--sampling-rate --frame-size --frame-shift --input-transform --context-size --subsampling --model-type "
           "--num-speakers --hidden-size --label-delay --transformer-encoder-n-heads --transformer-encoder-n-layers",
           value,
           {"In a file, they describe a `.th` checkpoint, as `--model-conf` does", use_model_description}},
          {kTrain, "--sampling-rate", value, same_as("sample-rate")},
          {kTrain, "--input-transform", optional_value, {"Empty is `magnitude`", same_as("input-transform").apply}},
          {kTrain, "--max-epochs", value, same_as("epochs")},
          {kTrain, "--batchsize", value, same_as("batch-size")},
          {kTrain, "--optimizer", value, {"`noam` is `adam` with `--lr-schedule noam`", use_eend_optimizer}},
          {kTrain, "--noam-warmup-steps", value, {"`--warmup-steps`, with `noam`", use_noam_warmup}},
          {kTrain, "--gradclip", value, {"`--max-norm`, which does clip", use_gradclip}},
          {kTrain, "--gradient-accumulation-steps", value, accumulates()},
          {kDiarize, "--save-attention-weight", value, only("0", "EEND_PyTorch does not implement it either")},
      }};
}

}  // namespace ds::cli
