// Its flags up to v2.0, and the key=value forms of V2.1 (data.train_manifest) and V3.0 (data.train_path).
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "common/strings.h"
#include "tools/cli/peers/rules.h"

namespace ds::cli {
namespace {

constexpr unsigned kDecoders = kEval | kTranscribe | kServe;
constexpr const char* kBatchIsGlobal =
    "shares one batch among the GPUs: --batch-size is their total, where deepspeech.pytorch's is for each";

// Hydra takes RNNType.gru as well as gru.
Rule enumerator_as(const std::string& option) {
  return {"`--" + option + '`', [option](Use& use) { use.set(option, use.text().substr(use.text().find('.') + 1)); }};
}

void refuse_launcher(Use& use) {
  const int64_t processes = use.count();
  if (processes <= 1) {
    use.notice("has no effect: no launcher is needed");
    return;
  }
  std::string devices = "cuda:0";
  for (int64_t gpu = 1; gpu < std::min<int64_t>(processes, 16); ++gpu) devices += fmt::format(",cuda:{}", gpu);
  use.refuse(fmt::format(
      "asks for deepspeech.pytorch's launcher, which is not needed. Leave out --world-size, --rank and --gpu-rank, and "
      "run this once: `dsengine-train --devices {} ...`, or over several machines `mpirun -np {} dsengine-train "
      "--cuda ...`. --batch-size is the total over all GPUs, so multiply it by {}",
      devices, processes, processes));
}

void use_lightning_gpus(Use& use) {
  if (ascii_lower(use.other("trainer.accelerator").value_or("")) == "cpu") {
    use.notice("has no effect with trainer.accelerator=cpu");
  } else if (use.text() == "auto" || use.text() == "-1") {
    use.set("devices", "auto");
    use.notice(kBatchIsGlobal);
  } else if (use.text().find_first_of("[,") != std::string::npos) {
    use_gpus_by_id(use);
    if (use.items().size() > 1) use.notice(kBatchIsGlobal);
  } else if (use.count() == 1 && use.other("trainer.accelerator") == "auto") {
    use.notice("has no effect with trainer.accelerator=auto, which takes every GPU, or else the CPU");
  } else {
    use_gpus_by_count(use, kBatchIsGlobal);
  }
}

void use_accelerator(Use& use) {
  const std::string kind = ascii_lower(use.text());
  if (kind == "cpu") {
    use.set("devices", "cpu");
  } else if (kind == "gpu" || kind == "cuda") {
    use.set_default("devices", "cuda");
  } else if (kind != "auto" && !kind.starts_with("ddp") && kind != "dp") {
    use.refuse("is not supported; give cpu, gpu or auto");
  }
}

void use_monitor(Use& use) {
  if (use.text() != "wer" && use.text() != "cer") use.refuse("is not supported; give wer, or --criterion loss");
  use.set("criterion", "error");
  if (use.text() == "cer") use.notice("is replaced by the word error rate, with the character error rate for ties");
}

void use_betas(Use& use) {
  const std::vector<std::string> betas = use.items();
  if (betas.size() != 2) use.refuse("must be two numbers, as in [0.9,0.999]");
  use.set("beta1", betas[0]);
  use.set("beta2", betas[1]);
}

void use_direction(Use& use) {
  if (use.text() != "bidirectional" && use.text() != "unidirectional")
    use.refuse("is not supported; give bidirectional or unidirectional");
  use.set("bidirectional", use.text() == "bidirectional" ? "true" : "false");
}

std::vector<PeerFlag> deepspeech_data_flags() {
  using enum Takes;
  return {
      {kTrain, "data.train_path data.train_manifest", value, same_as("train-manifest")},
      {kTrain, "data.val_path data.val_manifest", value, same_as("val-manifest")},
      {kTrain, "data.labels_path", value, same_as("labels-path")},
      {kTrain, "data.batch_size", value, same_as("batch-size")},
      {kTrain, "data.num_workers", value, same_as("num-workers")},
      {kTrain, "data.spect.sample_rate", value, same_as("sample-rate")},
      {kTrain, "data.spect.window_size", value, same_as("window-size")},
      {kTrain, "data.spect.window_stride", value, same_as("window-stride")},
      {kTrain, "data.spect.window", value, enumerator_as("window")},
      {kTrain, "--speed-volume-perturb data.augmentation.speed_volume_perturb augmentation.speed_volume_perturb",
       nothing, same_as("augment")},
      {kTrain, "data.augmentation.spec_augment augmentation.spec_augment", value, same_as("spec-augment")},
      {kTrain, "data.augmentation.noise_dir augmentation.noise_dir", value, same_as("noise-dir")},
      {kTrain, "data.augmentation.noise_prob augmentation.noise_prob", value, same_as("noise-prob")},
      {kTrain, "data.augmentation.noise_min augmentation.noise_min", value, same_as("noise-min")},
      {kTrain, "data.augmentation.noise_max augmentation.noise_max", value, same_as("noise-max")},
      {kTrain, "trainer.limit_train_batches trainer.limit_val_batches", value,
       only("1.0", "shorten the manifest, or give --max-steps")},
  };
}

std::vector<PeerFlag> deepspeech_learning_flags() {
  using enum Takes;
  return {
      {kTrain, "model", value, {"`--no-bidirectional` for `unidirectional`", use_direction}},
      {kTrain, "model.rnn_type", value, enumerator_as("rnn-type")},
      {kTrain, "model.hidden_size", value, same_as("hidden-size")},
      {kTrain, "model.hidden_layers", value, same_as("hidden-layers")},
      {kTrain, "model.lookahead_context", value, same_as("lookahead-context")},
      {kTrain, "trainer.max_epochs training.epochs", value, same_as("epochs")},
      {kTrain,
       "trainer.max_steps",
       value,
       {"`--max-steps`; -1 is no limit",
        [](Use& use) {
          if (use.count() >= 0) use.set("max-steps", use.text());
        }}},
      {kTrain, "seed training.seed", value, same_as("seed")},
      {kTrain,
       "optim",
       value,
       {"`--optimizer`; its `adam` is `adamw`",
        [](Use& use) { use.set("optimizer", use.text() == "adam" ? "adamw" : use.text()); }}},
      {kTrain, "--learning-rate optim.learning_rate", value, same_as("lr")},
      {kTrain,
       "optim.learning_anneal",
       value,
       {"`--learning-anneal`, which divides; a factor below 1 is inverted",
        [](Use& use) {
          const double factor = use.number();
          use.set("learning-anneal", fmt::format("{}", factor > 0 && factor < 1 ? 1 / factor : factor));
        }}},
      {kTrain, "optim.momentum", value, same_as("momentum")},
      {kTrain, "optim.betas", value, {"`--beta1` and `--beta2`", use_betas}},
      {kTrain, "optim.eps", value, same_as("eps")},
      {kTrain, "optim.weight_decay", value, same_as("weight-decay")},
      {kTrain, "trainer.gradient_clip_val optim.max_norm", value, same_as("max-norm")},
      {kTrain, "trainer.accumulate_grad_batches", value, accumulates()},
      {kTrain, "trainer.check_val_every_n_epoch trainer.val_check_interval", value,
       only("1 1.0", "validation follows each epoch, and every --val-every-steps")},
      {kTrain, "trainer.max_time", value,
       refused("send SIGTERM, which saves a checkpoint that the same command resumes")},
      {kTrain, "trainer.deterministic", value, no_effect("runs always repeat")},
      {kTrain, "trainer.num_sanity_val_steps", value, no_effect("the data is checked before the first step")},
  };
}

std::vector<PeerFlag> deepspeech_saving_flags() {
  using enum Takes;
  const std::string finetune_flags = "--finetune training.finetune";
  return {
      {kTrain, "checkpoint.dirpath checkpointing.save_folder trainer.default_root_dir", value, same_as("save-folder")},
      {kTrain, "--checkpoint checkpointing.checkpoint trainer.enable_checkpointing trainer.checkpoint_callback",
       nothing, no_effect("each epoch ends with a checkpoint, unless --checkpoint-every-epochs says otherwise")},
      {kTrain, "checkpoint.every_n_train_steps checkpointing.checkpoint_per_iteration", value,
       same_as("checkpoint-per-batch")},
      {kTrain, "checkpoint.every_n_epochs", value, same_as("checkpoint-every-epochs")},
      {kTrain, "checkpointing.save_n_recent_models", value, same_as("keep-checkpoints")},
      {kTrain, "checkpoint.train_time_interval", value, refused("give --checkpoint-minutes")},
      {kTrain, "checkpoint.monitor", value, {"`--criterion error`", use_monitor}},
      {kTrain, "checkpoint.mode", value, only("min", "the lowest error is the best")},
      {kTrain,
       "checkpoint.save_top_k checkpoint.save_last checkpoint.save_weights_only checkpoint.filename "
       "checkpointing.best_val_model_name",
       value, no_effect("the best model is model.safetensors, and --keep-checkpoints keeps the latest")},
      {kTrain, "checkpoint checkpointing", value, only("file", "mount the bucket, and give --save-folder")},
      {kTrain, "--continue-from checkpointing.continue_from trainer.resume_from_checkpoint", value,
       continues_from(finetune_flags)},
      {kTrain,
       finetune_flags,
       nothing,
       {"Makes `--continue-from` give only the weights, also of a run of ours",
        [](Use& use) {
          if (use.is_on() && !use.other("--continue-from") && !use.other("checkpointing.continue_from"))
            use.refuse("needs --continue-from; or give --finetune-from MODEL");
        }}},
      {kTrain, "load_auto_checkpoint checkpointing.load_auto_checkpoint", value,
       no_effect("the same command always resumes")},
      {kTrain,
       "--silent --visdom --tensorboard --log-params visualization.visdom visualization.tensorboard "
       "visualization.log_params",
       nothing, no_effect(kSeeReport)},
      {kTrain,
       "--log-dir --id visualization.log_dir visualization.id trainer.logger trainer.log_every_n_steps "
       "trainer.enable_progress_bar checkpoint.verbose",
       value, no_effect(kSeeReport)},
  };
}

std::vector<PeerFlag> deepspeech_device_flags() {
  using enum Takes;
  return {
      {kTrain, "--cuda", nothing, every_gpu("--device-ids", kBatchIsGlobal)},
      {kDecoders, "--cuda model.cuda", nothing, every_gpu("--device-ids")},
      {kTrain, "--no-cuda training.no_cuda", nothing, sets("devices", "cpu")},
      {kTrain, "--device-ids", values, gpus_by_id()},
      {kTrain, "trainer.gpus trainer.devices", value, {"`--devices`, from a count or a list", use_lightning_gpus}},
      {kTrain, "trainer.accelerator", value, {"`--devices cpu`, `cuda` or `auto`", use_accelerator}},
      {kTrain, "--world-size", value, {"Above 1, prints the `--devices` or `mpirun` command to use", refuse_launcher}},
      {kTrain, "trainer.num_nodes", value, only("1", "start `mpirun dsengine-train ...` or `srun dsengine-train ...`")},
      {kTrain,
       "--rank --gpu-rank --dist-url --dist-backend training.dist_backend trainer.strategy "
       "trainer.plugins trainer.replace_sampler_ddp data.prepare_data_per_node",
       value, no_effect("no launcher is needed")},
      {kTrain, "trainer.sync_batchnorm", value, no_effect("BatchNorm always spans all devices")},
      {kTrain, "--opt-level --loss-scale --keep-batchnorm-fp32 apex.opt_level apex.loss_scale trainer.precision", value,
       no_effect("--precision chooses the arithmetic")},
      {kDecoders, "--half model.use_half model.precision", nothing, no_effect("--precision chooses the arithmetic")},
  };
}

std::vector<PeerFlag> deepspeech_decoding_flags() {
  using enum Takes;
  return {
      {kDecoders, "model.model_path", value, same_as("model-path")},
      {kDecoders, "lm.decoder_type", value, enumerator_as("decoder")},
      {kDecoders, "lm.beam_width", value, same_as("beam-width")},
      {kDecoders, "--top-paths lm.top_paths", value, same_as("nbest")},
      {kDecoders, "lm.lm_path", value, same_as("lm-path")},
      {kDecoders, "lm.alpha", value, same_as("alpha")},
      {kDecoders, "lm.beta", value, same_as("beta")},
      {kDecoders, "lm.cutoff_top_n", value, same_as("cutoff-top-n")},
      {kDecoders, "lm.cutoff_prob", value, same_as("cutoff-prob")},
      {kDecoders, "--lm-workers lm.lm_workers", value, no_effect("the search uses all --threads")},
      {kEval, "test_path test_manifest data.test_path", value, same_as("test-manifest")},
      {kEval, "batch_size", value, same_as("batch-size")},
      {kEval, "num_workers", value, same_as("num-workers")},
      {kEval, "verbose", value, same_as("verbose")},
      {kEval, "--output-path --save-output save_output", value,
       refused("--tune-lm searches the language model's weights with no file between")},
      {kEval, "--lm-alpha-from --lm-alpha-to --lm-beta-from --lm-beta-to --lm-num-alphas --lm-num-betas", value,
       refused("give --tune-lm with --alpha-grid and --beta-grid")},
      {kTrain | kDecoders, "hydra.run.dir", value, no_effect("paths start at the working directory")},
      {kTranscribe, "--audio-path audio_path", value, {"`AUDIO`", [](Use& use) { use.add_operand(use.text()); }}},
      {kTranscribe, "--offsets offsets", nothing, sets("format", "json")},
      {kTranscribe, "chunk_size_seconds", value, no_effect("long audio is cut at its pauses")},
      {kServe, "host", value, same_as("host")},
      {kServe, "port", value, same_as("port")},
  };
}

}  // namespace

Peer deepspeech_pytorch() {
  const Settings hydra = {
      {"rnn-type", "lstm"}, {"hidden-size", "1024"}, {"weight-decay", "1e-5"}, {"window-symmetry", "periodic"}};
  Settings lightning = {{"batch-size", "64"},
                        {"epochs", "1000"},
                        {"optimizer", "adamw"},
                        {"lr", "1.5e-4"},
                        {"learning-anneal", "1.0101010101010102"},
                        {"max-norm", "0"},
                        {"loss-reduction", "sum"},
                        {"edge-padding", "zero"},
                        {"sortaGrad", "false"}};
  lightning.insert(hydra.begin(), hydra.end());
  Peer peer{.name = "deepspeech.pytorch",
            .architecture = "deepspeech2",
            .styles = {{kTrain, "data.train_manifest training. checkpointing.", hydra},
                       {kTrain, "data. trainer. optim. model.", lightning},
                       {kDecoders, "lm.lm_path", {{"alpha", "0"}, {"beta", "0"}}}}};
  for (const auto& part : {deepspeech_data_flags(), deepspeech_learning_flags(), deepspeech_saving_flags(),
                           deepspeech_device_flags(), deepspeech_decoding_flags()})
    peer.flags.insert(peer.flags.end(), part.begin(), part.end());
  return peer;
}

}  // namespace ds::cli
