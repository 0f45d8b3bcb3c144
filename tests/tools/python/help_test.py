import os
import subprocess

from support import PROGRAMS, InFolder, run

COMMANDS = [[name] for name in ("bench", "convert", "diarize", "eval", "serve", "train", "transcribe")]
COMMANDS += [["data", name] for name in ("align", "check", "lm", "pack", "simulate", "tokenizer")]


class Help(InFolder):
    def test_it_fits_a_screen_and_its_examples_have_known_options(self):
        for command in COMMANDS:
            brief, whole = (run(*command, flag).stdout for flag in ("--help", "--help-all"))
            self.assertLessEqual(brief.count("\n"), 25, command)
            self.assertGreater(len(whole), len(brief))
            examples = [line.split() for line in brief.splitlines() if line.startswith("  dsengine-")]
            self.assertTrue(examples, command)
            for option in (word for words in examples for word in words if word.startswith("--")):
                self.assertRegex(whole, rf"\n  --(\[no-\])?{option[2:]} ", command)

    def test_a_mistyped_name_gets_the_near_one(self):
        (self.folder / "mine.safetensors").touch()
        (self.folder / "run").mkdir()
        for name in ("run.json", "model.safetensors", "checkpoint-00000010.safetensors"):
            (self.folder / "run" / name).touch()
        offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(self.folder)}
        for command, meant in (
            ("transcribe --modle-path x", "--model-path"),
            ("transcribe --beam-size 5", "--beam-width"),
            ("transcribe --initial-prompt a", "--prompt"),
            ("serve --model-path run", "run/model.safetensors"),
            ("serve --model-path run/checkpoint-0000010.safetensors", "run/checkpoint-00000010.safetensors"),
            ("transcribe --format str", "srt"),
            ("train --arch wisper", "whisper"),
            ("train --config an4-deepspech2", "an4-deepspeech2"),
            ("data chek", "check"),
            ("serve --model-path hf:openai/whisper-smal", "hf:openai/whisper-small"),
            ("serve --model-path openai/whisper-tiny", "hf:openai/whisper-tiny"),
            ("serve --model-path parakeet-tdt-0.6b", "hf:nvidia/parakeet-tdt-0.6b-v3"),
            ("serve --model-path mine.safetensor", "mine.safetensors"),
            ("convert whisper-base out.safetensors", "hf:openai/whisper-base"),
        ):
            self.assertIn(f"did you mean {meant}?", run(*command.split(), cwd=self.folder, env=offline).stderr)

    def test_a_run_with_no_model_and_a_boost_that_takes_the_audio_are_named(self):
        (self.folder / "run.json").touch()
        for path in (self.folder, self.folder / "model.safetensors"):
            self.assertIn("no model yet", run("serve", "--model-path", path).stderr)
        self.assertIn("put the audio before", run("transcribe", "--model-path", "m", "--boost", "a", "b.wav").stderr)

    def test_completion(self):
        script = (
            'source <("$1" --completion); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _dsengine; echo "${COMPREPLY[*]}"'
        )
        for line, offered in (
            ("transcribe --model-p", "--model-path"),
            ("transcribe --no-fall", "--no-fallback"),
            ("transcribe --format s", "srt stm seglst"),
            ("transcribe --format = sr", "srt"),
            ("transcribe --model-path ", ""),
            ("train --arch eend --use-at", "--use-attractor"),
            ("data ch", "check"),
            ("data lm --ord", "--order"),
        ):
            program, *words = line.split(" ")
            command = ["bash", "-c", script, "bash", PROGRAMS / f"dsengine-{program}", *words]
            self.assertEqual(
                subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip(), offered
            )
