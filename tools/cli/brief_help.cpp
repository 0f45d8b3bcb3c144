#include "tools/cli/brief_help.h"

#include <algorithm>

namespace ds::cli {
namespace {

constexpr BriefHelp kBriefHelps[] = {
    {"dsengine-transcribe",
     "--model-path hf:openai/whisper-small talk.mp3\n"
     "--model-path hf:openai/whisper-small --precision auto --format srt --output-dir subtitles videos/",
     "model-path format output-dir language task prompt boost diarizer-path stream channels precision devices"},
    {"dsengine-train",
     "--finetune-from hf:openai/whisper-small --lora-rank 16 --train-manifest train.csv --save-folder runs/mine\n"
     "--config quickstart --train-manifest train.csv --save-folder runs/new",
     "train-manifest val-manifest save-folder finetune-from config lora-rank epochs batch-size lr micro-batches "
     "precision devices"},
    {"dsengine-eval",
     "--model-path runs/mine/model.safetensors --test-manifest test.csv --report errors.html\n"
     "--ref reference.txt --hyp transcript.txt",
     "model-path test-manifest ref hyp compare-with cpwer normalizer language report json precision devices"},
    {"dsengine-diarize",
     "--model-path diarizer.safetensors meeting.mp3\n"
     "--model-path diarizer.safetensors --voices colleagues/ --output all.rttm *.wav",
     "model-path output min-speakers max-speakers voices cluster-threshold overwrite devices threads"},
    {"dsengine-serve",
     "--model-path hf:openai/whisper-small --precision auto\n"
     "--model-path runs/mine/model.safetensors --host 0.0.0.0 --token-file token.txt",
     "model-path diarizer-path host port token-file allow-origin allow-host max-seconds max-upload-mib language "
     "precision devices"},
    {"dsengine-convert",
     "runs/mine/model.safetensors my-whisper/\n"
     "hf:openai/whisper-small small.safetensors --precision int8",
     "precision adapter embedder model-conf labels-path language overwrite"},
    {"dsengine-bench", "--model transformer\n--mode stream --model-path live.safetensors --audio talk.wav",
     "model mode model-path steps precision devices threads"},
    {"dsengine-data align", "--model-path hf:facebook/wav2vec2-base-960h chapter.mp3 chapter.txt --out train.csv",
     "model-path out language left-out min-seconds max-seconds min-score precision devices"},
    {"dsengine-data check", "train.csv test.csv", "quick transcripts sample-rate json strict max-skipped"},
    {"dsengine-data lm", "--manifest train.csv --out words.arpa",
     "manifest text out unit order prune text-case remove-punctuation"},
    {"dsengine-data pack", "--manifest train.csv --out shards/", "manifest out shard-mib threads max-skipped"},
    {"dsengine-data simulate", "--manifest voices.csv --speakers 2 --count 500 --out mixtures",
     "manifest out speakers count seconds turn-taking noise-dir rir-dir sample-rate seed"},
    {"dsengine-data tokenizer", "--manifest train.csv --vocab-size 256 --out pieces.model",
     "manifest text out model-type vocab-size text-case remove-punctuation"},
};

}  // namespace

std::optional<BriefHelp> brief_help_of(std::string_view program) {
  const auto* found = std::ranges::find(kBriefHelps, program, &BriefHelp::program);
  return found == std::end(kBriefHelps) ? std::nullopt : std::optional(*found);
}

}  // namespace ds::cli
