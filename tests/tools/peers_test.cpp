// Command lines and configuration files that were written for the four replaced systems.
#include <fmt/format.h>

#include <cstdlib>

#include "common/file.h"
#include "common/strings.h"
#include "tests/support/archive.h"
#include "tests/tools/support/program_test.h"
#include "tools/cli/peers/peer.h"

namespace ds::test::peers_test {
namespace {

namespace fs = std::filesystem;
using ::testing::IsSupersetOf;

// As they were reported, with the flags for GPUs apart.
struct Reported {
  const char *name, *command, *gpu_flags;
  const char* smaller;  // for the simulator
  const char* folder;
  int ranks;
  Settings settings;
};

constexpr const char* kSmallTransformer =
    "--num-layers 1 --num-heads 2 --dim-model 8 --dim-emb 8 --dim-key 4 --dim-value 4 --dim-inner 8 --vgg-channels 2,2";

std::vector<Reported> reported_commands() {
  return {
      {"M1",
       "--arch deepspeech2 --train-manifest train.csv --val-manifest val.csv --model-path models/final.pth --epochs 50 "
       "--checkpoint --checkpoint-per-batch 1000 --batch-size 20",
       "--cuda",
       "--hidden-size 4 --hidden-layers 1 --conv-channels 2,2 --conv-freq-kernels 3,3 --conv-time-kernels 3,3",
       "models/final",
       4,
       {{"batch-size", "20"}}},
      {"M2",
       "--arch hybrid --backend pytorch --outdir exp/results --debugmode 1 --dict units.txt --debugdir exp "
       "--minibatches 0 --verbose 0 --resume --train-json data/train/data.json --valid-json data/dev/data.json "
       "--etype vggblstmp --elayers 4 --eunits 320 --eprojs 320 --subsample 1_2_2_1_1 --dlayers 1 --dunits 300 "
       "--atype location --aconv-chans 10 --aconv-filts 100 --mtlalpha 0.5 --batch-size 30 --maxlen-in 800 "
       "--maxlen-out 150 --opt adadelta --epochs 100",
       "--ngpu 4",
       "--vgg-channels 2,2 --elayers 1 --eunits 4 --eprojs 4 --dunits 4 --adim 4 --aconv-chans 2 --aconv-filts 2",
       "exp/results",
       4,
       {{"optimizer", "adadelta"}, {"batch-size", "30"}, {"patience", "3"}}},
      {"M3",
       "--arch transformer --train-manifest-list train --valid-manifest-list dev --test-manifest-list test "
       "--labels-path labels.json --save-every 1 --save-folder models/run --name run --warmup 8000 --epochs 10 "
       "--label-smoothing 0.15 --window-size 0.025 --window-stride 0.01 --window hann --lr 0.1 --feat_extractor None "
       "--num-layers 6 --dropout 0.2 --dim-inner 2048 --num-heads 8 --dim-input 201 --batch-size 8",
       "--cuda --device-ids 0 1 --parallel",
       kSmallTransformer,
       "models/run/run",
       2,
       {{"lr", "1"}, {"warmup-steps", "8000"}, {"feat_extractor", "none"}}},
      {"M4",
       "--arch transformer --train-manifest-list train --valid-manifest-list dev --test-manifest-list test "
       "--labels-path labels.json --save-every 1 --save-folder trained/ --name run --epochs 10 --batch-size 8 --lr 0.1 "
       "--save-folder save/ --save-every 1 --feat_extractor vgg_cnn --dropout 0.1 --num-layers 4 --num-heads 8 "
       "--dim-model 512 --dim-key 64 --dim-value 64 --dim-input 161 --dim-inner 2048 --dim-emb 512 --shuffle "
       "--min-lr 1e-6 --k-lr 1",
       "--cuda --cuda --parallel --device-ids 0 1 2 3",
       kSmallTransformer,
       "save/run",
       4,
       {{"lr", "1"}, {"min-lr", "1e-06"}}},
      {"M5",
       "--arch eend -c train.yaml data/train data/dev exp/model",
       "",
       "--hidden-size 8 --transformer-encoder-n-layers 1 --dim-feedforward 8",
       "exp/model",
       4,
       {{"lr-schedule", "noam"}, {"warmup-steps", "25000"}, {"beta2", "0.98"}, {"batch-size", "64"}}}};
}

constexpr const char* kEendYaml = R"(sampling_rate: 8000
frame_size: 200
frame_shift: 80
model_type: Transformer
max_epochs: 100
gradclip: 5
batchsize: 64
hidden_size: 256
num_frames: 500
num_speakers: 2
input_transform: logmel23_mn
optimizer: noam
lr: 1.0
context_size: 7
subsampling: 10
gradient_accumulation_steps: 1
transformer_encoder_n_heads: 4
transformer_encoder_n_layers: 2
transformer_encoder_dropout: 0.1
noam_warmup_steps: 25000
initmodel:
seed: 777
gpu: 4
)";

class Peers : public ProgramTest {
 protected:
  Peers() {
    const std::string rows = clip("x.wav", tones_for("ab"), "ab") + clip("y.wav", tones_for("c d"), "c d") +
                             clip("z.wav", tones_for("ea"), "ea");
    for (const char* name : {"train.csv", "val.csv", "train", "dev", "test"}) manifest(name, rows);
    dir.write("labels.json", R"(["_", "a", "b", "c", "d", "e", " "])");
    dir.write("units.txt", "<unk> 1\na 2\nb 3\n");
    dir.write("train.yaml", kEendYaml);
    dir.write("talk.wav", wav_bytes(tones_for("abc dead cab bead ace deed"), {.sample_rate = kToneRate}));
    std::string archive;
    Json utterances;
    for (const int frames : {24, 31, 40}) {
      const size_t offset = append_matrix(archive, "u", hiss(int64_t{frames} * 83, frames), 83);
      utterances["utts"][std::to_string(frames)] = {
          {"input", {{{"feat", fmt::format("feats.ark:{}", offset)}, {"shape", {frames, 83}}}}},
          {"output", {{{"text", "ab"}, {"token", "a b"}, {"tokenid", "2 3"}, {"shape", {2, 5}}}}}};
    }
    dir.write("feats.ark", archive);
    for (const std::string set : {"data/train/", "data/dev/"}) {
      dir.write(set + "data.json", utterances.dump());
      dir.write(set + "wav.scp", "talk talk.wav\n");
      dir.write(set + "segments", "one talk 0.1 1.2\ntwo talk 1.0 2.4\n");
      dir.write(set + "utt2spk", "one anna\ntwo ben\n");
    }
  }

  // In the test's folder.
  Finished typed(const std::string& program, const std::string& line) const {
    Words command = {"/usr/bin/env", "-C", dir.path(), built(program)};
    for (const std::string_view word : split(line, ' ')) {
      if (!word.empty()) command.emplace_back(word);
    }
    return run(command);
  }
  Finished train_typed(const std::string& line) const { return typed("bin/dsengine-train", line); }

  Settings settings_in(const std::string& folder) const {
    return Json::parse(read_file(dir / folder / "run.json"))["settings"].get<Settings>();
  }
};

class ReportedCommand : public Peers, public ::testing::WithParamInterface<Reported> {
 protected:
  void expect_trains(const std::string& program, const std::string& more, const std::string& last_device) const {
    const Reported& reported = GetParam();
    ASSERT_THAT(typed(program, fmt::format("{} {} --max-steps 1", reported.command, more)), EndedWith(0, last_device));
    EXPECT_THAT(settings_in(reported.folder), IsSupersetOf(reported.settings));
    EXPECT_EQ(metrics(reported.folder, "grad_norm").size(), 1);
  }
};

TEST_P(ReportedCommand, RunsAtFullSizeOnCpuRanks) {
  expect_trains("bin/dsengine-train", "--devices cpu:0,cpu:1", "cpu:1");
}

TEST_P(ReportedCommand, RunsAsWrittenOnSimulatedGpus) {
  if (!fs::exists(built("tests/sim_train"))) GTEST_SKIP() << "this build has no simulator";
  expect_trains("tests/sim_train", fmt::format("{} {}", GetParam().gpu_flags, GetParam().smaller),
                fmt::format("cuda:{}", GetParam().ranks - 1));
}

INSTANTIATE_TEST_SUITE_P(Peers, ReportedCommand, ::testing::ValuesIn(reported_commands()),
                         [](const auto& each) { return std::string(each.param.name); });

void PrintTo(const Reported& reported, std::ostream* out) { *out << reported.name; }

constexpr const char* kTinyDeepSpeech =
    " --hidden-layers 1 --conv-channels 2,2 --conv-freq-kernels 3,3 --max-steps 1 --devices cpu";

TEST_F(Peers, HydrasKeysAndFilesGetThatReleasesDefaults) {
  dir.write("configs/mine.yaml",
            "# @package _global_\ndata:\n  train_path: train.csv\n  batch_size: 8\n  augmentation:\n    noise_dir: ''\n"
            "trainer:\n  accelerator: 'auto'\n  devices: 1\n  precision: 16\n  gradient_clip_val: 400\n"
            "  num_nodes: 2\ncheckpoint:\n  monitor: \"wer\"\n");
  ASSERT_THAT(train_typed(std::string("+configs=mine model.hidden_size=4 model=unidirectional optim.betas=[0.8,0.9] "
                                      "trainer.num_nodes=1 trainer.accumulate_grad_batches=2 checkpoint.dirpath=out "
                                      "optim.learning_anneal=0.5 model.rnn_type=RNNType.gru") +
                          kTinyDeepSpeech),
              EndedWith(0, "configs/mine.yaml line 10: trainer.precision has no effect", "its defaults apply",
                        "--optimizer=adamw"));
  EXPECT_THAT(settings_in("out"), IsSupersetOf(Settings{{"optimizer", "adamw"},
                                                        {"batch-size", "16"},
                                                        {"micro-batches", "2"},
                                                        {"beta1", "0.8"},
                                                        {"learning-anneal", "2"},
                                                        {"max-norm", "400"},
                                                        {"bidirectional", "false"},
                                                        {"rnn-type", "gru"},
                                                        {"loss-reduction", "sum"}}));
  EXPECT_THAT(typed("bin/dsengine-eval",
                    "model.model_path=out/model.safetensors test_path=val.csv model.cuda=false "
                    "lm.decoder_type=beam lm.lm_workers=4"),
              EndedWith(0, "lm.lm_workers has no effect"));
}

TEST_F(Peers, OurOwnOptionsKeepTheirMeaning) {
  ASSERT_THAT(train_typed(fmt::format("--train-manifest-list train --lr 0.25 --clip {} --name run --devices cpu --cuda "
                                      "--max-steps 1",
                                      kSmallTransformer)),
              EndedWith(0, "--lr has no effect", "--cuda gives way to --devices"));
  EXPECT_THAT(settings_in("models/run"),
              IsSupersetOf(Settings{{"arch", "transformer"}, {"lr", "1"}, {"max-norm", "400"}}));
  ASSERT_THAT(train_typed(fmt::format("--arch transformer --train-manifest train --lr 0.25 {} --save-folder seed=1 "
                                      "--devices cpu --max-steps 1",
                                      kSmallTransformer)),
              EndedWith(0));
  EXPECT_THAT(settings_in("seed=1"), IsSupersetOf(Settings{{"lr", "0.25"}, {"max-norm", "0"}}));
}

TEST_F(Peers, WhatCannotBeDoneIsRefusedByName) {
  EXPECT_THAT(train_typed("--train-manifest train.csv --world-size 2 --rank 0 --gpu-rank 0"),
              EndedWith(2, "--world-size 2", "--devices cuda:0,cuda:1", "mpirun -np 2"));
  EXPECT_THAT(train_typed("--train-json a.json --backend chainer"), EndedWith(2, "--backend chainer is not supported"));
  EXPECT_THAT(train_typed("--train-manifest-list train --loss ctc"), EndedWith(2, "--loss ctc", "--mtlalpha"));
  EXPECT_THAT(train_typed("--train-manifest-list train --dim-emb 256"), EndedWith(2, "--dim-emb 256", "--dim-model"));
  EXPECT_THAT(train_typed("--train-json a.json --grad-clp 5"), EndedWith(2, "did you mean --grad-clip?"));
  EXPECT_THAT(train_typed("data.trian_path=a.csv"), EndedWith(2, "did you mean data.train_path?"));
  EXPECT_THAT(train_typed("--train-manifest train.csv --batchsize 8"), EndedWith(2, "did you mean --batch-size?"));
  EXPECT_THAT(typed("bin/dsengine-transcribe", "x.wav lm.beam_widht=5"), EndedWith(2, "did you mean lm.beam_width?"));
  EXPECT_THAT(train_typed("data.batch_size=many"), EndedWith(2, "data.batch_size", "whole number"));
  dir.write("bad.yaml", "opt: adadelta\ndtype: gru\n");
  EXPECT_THAT(train_typed("--config bad.yaml"), EndedWith(2, "bad.yaml line 2: dtype gru is not supported"));
  dir.write("endless.yaml", "a: &a {b: *a}\n");
  EXPECT_THAT(train_typed("--config endless.yaml"), EndedWith(2, "endless.yaml line 1", "deep"));
  EXPECT_THAT(train_typed("--config an5"), EndedWith(2, "an5", "an4-deepspeech2"));
}

TEST_F(Peers, P6ModelPathNeverReplacesAnotherModel) {
  const std::string command =
      std::string("--train-manifest train.csv --hidden-size 4 --model-path best.pth") + kTinyDeepSpeech;
  ASSERT_THAT(train_typed(command), EndedWith(0));
  EXPECT_TRUE(read_file(dir / "best.pth") == read_file(dir / "best/model.safetensors"));
  EXPECT_THAT(train_typed(command + " --continue-from best/model.safetensors"), EndedWith(0, "already finished"));
  EXPECT_THAT(train_typed(command + " --save-folder other"), EndedWith(2, "best.pth exists", "--finetune-from"));
  EXPECT_THAT(train_typed("--train-manifest train.csv --continue-from best.pth --max-steps 1 --devices cpu"),
              EndedWith(0, "gives only the weights", "starting from best.pth"));
}

TEST_F(Peers, P6ContinuingARunOfOursNeverStartsFromRandomWeights) {
  const std::string command =
      fmt::format("--train-manifest-list train {} --devices cpu --max-steps 1 ", kSmallTransformer);
  const std::string again = command + "--continue-from models/run/model.safetensors ";
  ASSERT_THAT(train_typed(command + "--name run"), EndedWith(0));
  EXPECT_THAT(train_typed(command + "--name run --continue-from models/run/model.safetensors"),
              EndedWith(0, "already finished"));
  EXPECT_THAT(train_typed(again + "--name run"), EndedWith(0, "already finished"));
  EXPECT_THAT(train_typed(again + "--name other"), EndedWith(2, "models/run", "--finetune-from"));
  EXPECT_THAT(train_typed(again + "--save-folder other"), EndedWith(2, "models/run", "--finetune-from"));
  EXPECT_THAT(typed("bin/dsengine-eval", "--test-manifest-list test --continue-from models/run/best_model.th"),
              EndedWith(1, "best_model.th", "models/run/model.safetensors"));
}

TEST_F(Peers, P7TheirDecodingCommandsGiveTheirResults) {
  DS_REQUIRE_REFERENCE();
  for (const char* folder : {"hybrid_checkpoint", "eend_checkpoint", "eend_data"})
    fs::create_directory_symlink(fs::absolute(reference("golden")) / folder, dir / folder);
  fs::create_directory_symlink(dir / "eend_data/wav", dir / "wav");
  fs::remove(dir / "feats.ark");
  ASSERT_THAT(
      typed("bin/dsengine-diarize",
            "-c eend_checkpoint/infer.yaml --gpu 0 --no-link-speakers --no-discount-silence --allow-pipes eend_data "
            "eend_checkpoint/avg.th out"),
      EndedWith(0, "out/rttm"));
  const Finished der =
      typed("bin/dsengine-eval", "--ref eend_checkpoint/hyp_0.5_1.rttm --hyp out/rttm --collar 0 --json");
  EXPECT_NEAR(Json::parse(der.out)["der"], 0, 1e-6);

  dir.write("decode.yaml", "beam-size: 4\npenalty: 0.0\nmaxlenratio: 0.0\nminlenratio: 0.0\nctc-weight: 0.3\n");
  ASSERT_THAT(
      typed("bin/dsengine-eval",
            "--config decode.yaml --ngpu 0 --backend pytorch --debugmode 1 --verbose 0 --batchsize 0 --recog-json "
            "hybrid_checkpoint/data.json --result-label result.json --model hybrid_checkpoint/model.acc.best"),
      EndedWith(0));
  const Json ours = Json::parse(read_file(dir / "result.json"))["utts"];
  const Json theirs = Json::parse(read_file(dir / "hybrid_checkpoint/result.json"))["utts"];
  ASSERT_EQ(ours.size(), theirs.size());
  for (const auto& [id, entry] : theirs.items()) {
    EXPECT_EQ(ours[id]["utt2spk"], entry["utt2spk"]);
    for (const char* key : {"name", "token", "tokenid", "rec_text", "rec_token", "rec_tokenid"})
      EXPECT_EQ(ours[id]["output"][0][key], entry["output"][0][key]) << id << ' ' << key;
  }
}

const std::map<unsigned, std::string> kPrograms = {{cli::kTrain, "train"},
                                                   {cli::kEval, "eval"},
                                                   {cli::kTranscribe, "transcribe"},
                                                   {cli::kDiarize, "diarize"},
                                                   {cli::kServe, "serve"}};

// A row that names an option which does not exist would fail only when someone used it.
TEST_F(Peers, EveryRowLeadsToAnOptionOfItsPrograms) {
  for (const cli::Peer& peer : cli::all_peers()) {
    for (const auto& [program, name] : kPrograms) {
      const std::string arch = program == cli::kTrain ? "--arch " + peer.architecture : "";
      const std::string help = typed("bin/dsengine-" + name, arch + " --help-all").out;
      const std::string own = help.substr(0, help.find("Also taken"));
      for (const cli::PeerFlag& flag : peer.flags) {
        const std::string& meaning = flag.rule.meaning;
        if ((flag.programs & program) == 0) continue;
        EXPECT_THAT(help, Mentions(std::string(split(flag.spellings, ' ')[0])));
        if (!meaning.starts_with("`--") || meaning.starts_with("`--no-")) continue;
        const std::string option = meaning.substr(3, meaning.find_first_of("` ", 3) - 3);
        EXPECT_TRUE(own.find("  --" + option + ' ') != std::string::npos || own.find(']' + option) != std::string::npos)
            << flag.spellings << " in dsengine-" << name;
      }
    }
  }
}

std::string program_names(unsigned programs) {
  std::vector<std::string_view> names;
  for (const auto& [program, name] : kPrograms) {
    if ((programs & program) != 0) names.push_back(name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string as_options(const Settings& settings) {
  std::vector<std::string> words;
  for (const auto& [name, value] : settings) {
    const bool is_switch = value == "true" || value == "false";
    words.push_back(is_switch ? (value == "true" ? "--" : "--no-") + name : fmt::format("--{} {}", name, value));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

// All that the peer's flags mean, as tables.
std::string peer_markdown(const cli::Peer& peer) {
  std::string text = fmt::format("| {} | Programs | In dsengine |\n|---|---|---|\n", peer.name);
  for (const cli::PeerOperands& words : peer.operands)
    text += fmt::format("| `{}` | {} | {} |\n", words.names, program_names(words.programs), words.rule.meaning);
  for (const cli::PeerFlag& flag : peer.flags) {
    text += fmt::format("| `{}` | {} | {} |\n", fmt::join(split(flag.spellings, ' '), "`, `"),
                        program_names(flag.programs), flag.rule.meaning);
  }
  text += "\n| A command with any of | Programs | Has these defaults |\n|---|---|---|\n";
  for (const cli::Style& style : peer.styles) {
    if (style.defaults.empty()) continue;
    text += fmt::format("| `{}` | {} | `{}` |\n", fmt::join(split(style.markers, ' '), "`, `"),
                        program_names(style.programs), as_options(style.defaults));
  }
  return text;
}

// A change of meaning shows in the fixture's diff. DSENGINE_UPDATE_FIXTURES=1 ctest -R PeerTables writes it again.
TEST(PeerTables, AreAsRecorded) {
  for (const cli::Peer& peer : cli::all_peers()) {
    const fs::path page = fixture("peers") / (ascii_lower(peer.name) + ".txt");
    const std::string wanted = peer_markdown(peer);
    if (std::getenv("DSENGINE_UPDATE_FIXTURES") != nullptr) File::create(page).write(wanted);
    EXPECT_EQ(read_file(page), wanted);
  }
}

}  // namespace
}  // namespace ds::test::peers_test
