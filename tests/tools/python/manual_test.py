"""The manual's commands run, its links lead somewhere, and it stays short.

Each page starts in a copy of one folder of tiny data, and its commands run there in order, so a later one may read what
an earlier one wrote. A new file name in the manual needs a file in write_data() or STAND_INS.
"""

import base64
import contextlib
import io
import json
import os
import re
import shlex
import shutil
import struct
import tempfile
import unittest
import wave
from pathlib import Path
from unittest import mock

from support import PROGRAMS, SOURCE, InFolder, run

# isort: split
from server_client import Server
from tone_corpus import RATE, write_clip

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").rglob("*.md"))]
MOST_WORDS = 25_000

FIXTURES = SOURCE / "tests/fixtures"
TONE_MODEL = FIXTURES / "models/format1.safetensors"  # the one tiny model that really hears the tone corpus
HUB = {
    "hf:openai/whisper-": FIXTURES / "whisper/model",
    "hf:facebook/wav2vec2-": FIXTURES / "hugging_face/wav2vec2-base",
    "hf:nvidia/parakeet-ctc-": FIXTURES / "parakeet/4x",
    "hf:nvidia/parakeet-tdt-": FIXTURES / "parakeet/tdt",
}

# Models that a page uses without making them. One that the page has made is left alone.
STAND_INS = {
    "model.safetensors": TONE_MODEL,
    "runs/mine/model.safetensors": FIXTURES / "models/format3-lora-run/model.safetensors",
    "librispeech_pretrained_v3.ckpt": TONE_MODEL,
    # It started from random weights, and its segmenter has learnt the tones of write_conversation().
    "diarizer.safetensors": FIXTURES / "models/clustering.safetensors",
}

# Commands that cannot run here, by a word that they hold. Their options are still checked.
CANNOT_RUN = {
    "srun": "needs a Slurm cluster",
    "mpirun": "starts sixteen processes on a full-size model; tests/tools/mpi runs MPI",
    "hf:pyannote/segmentation-3.0": "needs the published weights, which the PublishedDiarizer tests convert",
}

# Values that make a command small, in place of the manual's. The server also stays on loopback.
SMALLER = {
    "--vocab-size": "6",
    "--count": "2",
    "--beam-width": "2",
    "--boost": "ca",
    "--devices": "cpu",
    "--host": "127.0.0.1",
}
# Words that the tiny models cannot take.
REPLACED = {"encoder.layers.1[0-9]": "encoder.layers.0"}
# Options that are added to a command that has the word.
ADDED = {
    "dsengine-train": "--epochs 1",
    "dsengine-bench": "--lengths 20 --steps 1 --warmup 0",
    "an4-conformer": "--num-hidden-layers 1",
    "small-eend": "--simulate-count 2 --num-frames 20",
    "transformer": "--num-layers 1 --dim-model 8 --dim-inner 8 --num-heads 1 --vgg-channels 2,2",
    "data.train_path=train.csv": "--hidden-layers 1 --conv-channels 2,2",
    "simulate": "--seconds 4",
    "--tune-lm": "--alpha-grid 0:1:1 --beta-grid 0",
}

# Every tiny model can spell these, and each is shorter than the tiny Whisper's window of a second.
TEXTS = ["a c", "ca", "ac a", "c ca", "aca", "c a", "cac", "a ac"]
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HOME": "hub", "DSENGINE_INDEX_FOLDER": "index"}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")


def write_manifest(folder, name, texts):
    rows = ["audio,text,speaker"]
    for index, text in enumerate(texts):
        write_clip(folder / f"clips/{name}{index}.wav", text)
        rows.append(f"clips/{name}{index}.wav,{text},{name}{index % 4}")
    write(folder / f"{name}.csv", "\n".join(rows))


def write_conversation(audio, turns):
    """Ann and Ben each have a tone, and talk in turn with pauses between. Returns the RTTM."""
    audio.parent.mkdir(parents=True, exist_ok=True)
    sound, lines = b"", []
    for turn in range(turns):
        name, letter = [("ann", "a"), ("ben", "e")][turn % 2]
        write_clip(audio, letter * 20)
        lines.append(f"SPEAKER {audio.stem} 1 {len(sound) / 2 / RATE} 2 <NA> <NA> {name} <NA> <NA>")
        with wave.open(str(audio)) as clip:
            sound += clip.readframes(clip.getnframes()) + bytes(2 * RATE)
    with wave.open(str(audio), "wb") as clip:
        clip.setparams((1, 2, RATE, 0, "NONE", ""))
        clip.writeframes(sound)
    return "\n".join(lines)


def write_espnet_recipe(folder):
    (folder / "feats.ark").write_bytes(b"u \0BFM " + struct.pack("<bibi80f", 4, 20, 4, 4, *[0.5, -1, 0, 1, 2] * 16))
    entry = '{"input": [{"feat": "feats.ark:2", "shape": [20, 4]}], "output": [{"text": "ac", "tokenid": "2 3"}]}'
    for name in ["train", "dev", "test"]:
        write(folder / f"dump/{name}/data.json", f'{{"utts": {{"{name}": {entry}}}}}')
    write(folder / "units.txt", "<unk> 1\na 2\nc 3")
    write(folder / "conf/train.yaml", "elayers: 1\neunits: 4\neprojs: 4\ndunits: 4\nadim: 4")
    write(folder / "conf/decode.yaml", "beam-size: 2\nctc-weight: 0.3")


def write_data(folder):
    """Audio is recognised by its content, so a WAV file serves under any name."""
    (folder / "clips").mkdir(parents=True)
    for name, texts in {"train": TEXTS, "dev": ["ca c", "a a"], "test": ["c ac", "c c"], "clinic": TEXTS[:3]}.items():
        write_manifest(folder, name, texts)
    for name in ["voices", "test-voices"]:
        write_manifest(folder, name, [text * 4 for text in TEXTS[:4]])
    for name in ["talk.mp3", "talk.wav", "call.wav"]:
        write_clip(folder / name, "ac ca")
    book = "abc cab ba cba bac ab"
    write_clip(folder / "chapter.mp3", book)
    for name in ["book.txt", "more.txt"]:
        write(folder / name, book)
    for name, text in {"ref.txt": "the cat sat", "hyp.txt": "a cat sat", "old.txt": "a cat"}.items():
        write(folder / name, f"ann-1 {text}\nann-2 {text}")

    write(folder / "reference.rttm", write_conversation(folder / "meeting.mp3", 2))
    shutil.copy(folder / "reference.rttm", folder / "meeting.rttm")
    write(folder / "ref.stm", "meeting 1 ann 0 2 a c\nmeeting 1 ben 3 5 c a")
    write_conversation(folder / "people/Ann.wav", 1)
    for name, turns in {"train": 4, "dev": 2}.items():
        write(folder / f"calls/{name}/rttm", write_conversation(folder / f"calls/{name}/{name}.wav", turns))
        write(folder / f"calls/{name}/wav.scp", f"{name} {name}.wav")
    write(folder / "conf/eend.yaml", "sampling_rate: 8000\nhidden_size: 8\nnum_speakers: 2\nnum_frames: 50")
    write(folder / "conf/infer.yaml", "chunk_size: 50")
    write(folder / "token.txt", "secret")
    write_espnet_recipe(folder)


def commands_of(page):
    """Each line of a page's sh blocks that starts one of the programs, as the shell's words."""
    for language, block in FENCED.findall(page.read_text()):
        if language != "sh":
            continue
        for line in block.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if any(map(is_program, words)):
                yield words


def is_program(word):
    return word.startswith("dsengine-") and (PROGRAMS / word).is_file()


def own_words(words):
    """The program and its arguments, without a launcher or a pipe before them, or a redirection after."""
    start = next(index for index, word in enumerate(words) if is_program(word))
    end = next((index for index in range(start, len(words)) if words[index] in {">", "|", "&", "&&"}), len(words))
    return words[start:end]


def made_small(words):
    small = []
    for before, word in zip(["", *words], words, strict=False):
        model = next((path for prefix, path in HUB.items() if word.startswith(prefix)), None)
        if model and {"align", "--align"} & set(words):
            model = TONE_MODEL
        small.append(str(model) if model else SMALLER.get(before, REPLACED.get(word, word)))
    return small + [option for word in words for option in ADDED.get(word, "").split()]


class Commands(unittest.TestCase):
    @mock.patch.dict(os.environ, OFFLINE)
    def test_every_command_runs(self):
        with tempfile.TemporaryDirectory() as name:
            data = Path(name) / "data"
            write_data(data)
            self.addCleanup(os.chdir, Path.cwd())
            for index, page in enumerate(PAGES):
                folder = shutil.copytree(data, Path(name) / f"page{index}")
                os.chdir(folder)
                for words in commands_of(page):
                    with self.subTest(page=page.name, command=shlex.join(words)):
                        if {*CANNOT_RUN, "--help", "--help-all"} & set(words):
                            self.check_options(own_words(words))
                        else:
                            self.run_command(words)

    def run_command(self, words):
        for word in STAND_INS.keys() & set(words):
            if not Path(word).exists():
                Path(word).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(STAND_INS[word], word)
        program, *options = made_small(own_words(words))
        if program == "dsengine-serve":
            if "--port" in options:
                del options[options.index("--port") : options.index("--port") + 2]
            with Server(PROGRAMS / program, *options) as server:
                self.assertEqual(server.request("GET", "/health").status, 200)
            return
        with Path("talk.wav").open("rb") as microphone:
            done = run(program.removeprefix("dsengine-"), *options, stdin=microphone)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("has no effect", done.stderr)
        if ">" in words:
            Path(words[words.index(">") + 1]).write_text(done.stdout)

    def check_options(self, words):
        """Asked for help, a program does no work. It lists the options that it would take with these."""
        program, *options = [word for word in words if not word.startswith("--help")]
        done = run(program.removeprefix("dsengine-"), *options, "--help-all")
        self.assertEqual(done.returncode, 0, done.stderr)
        for option in [word for word in options if word.startswith("--")]:
            self.assertRegex(done.stdout, rf"--(\[no-\])?{option[2:].removeprefix('no-')}(?![\w-])")

    def test_no_exception_is_stale(self):
        words = {word for page in PAGES for command in commands_of(page) for word in command}
        self.assertEqual({*CANNOT_RUN, *ADDED, *REPLACED, *STAND_INS} - words, set())

    def test_every_program_that_is_named_exists(self):
        for page in PAGES:
            blocks = "\n".join(block for language, block in FENCED.findall(page.read_text()) if language == "sh")
            for program in re.findall(r"(?:^|\s)(dsengine-[a-z]+)(?=\s)", blocks):
                self.assertTrue(is_program(program), f"{page.name} runs {program}")


@mock.patch.dict(os.environ, OFFLINE)
class Python(InFolder):
    """A page's blocks run in order, as one program."""

    def setUp(self):
        super().setUp()
        self.addCleanup(os.chdir, Path.cwd())
        write_data(self.folder)
        os.chdir(self.folder)
        with wave.open("call.wav") as clip:
            self.samples = clip.readframes(clip.getnframes())

    def printed_by(self, page, replaced, **names):
        code = "\n".join(block for kind, block in FENCED.findall((SOURCE / page).read_text()) if kind == "python")
        for old, new in replaced.items():
            self.assertIn(old, code)
            code = code.replace(old, new)
        for prefix, path in HUB.items():
            code = re.sub(re.escape(prefix) + r"[\w.-]+", str(path), code)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        return printed.getvalue()

    def test_the_packages_page_runs(self):
        numpy = self.module("numpy")
        shutil.copy(STAND_INS["diarizer.safetensors"], "diarizer.safetensors")
        replaced = {
            "model.align(": f"dsengine.Model({str(TONE_MODEL)!r}).align(",
            "what was said in it": "ac ca",
            "lora_rank=16": "lora_rank=16, epochs=1, quiet=True",
        }
        printed = self.printed_by("docs/python.md", replaced, microphone=[numpy.frombuffer(self.samples, "<i2")])
        self.assertIn(" Ann\n", printed)
        self.assertTrue(Path("runs/mine/model.safetensors").exists())

    def test_the_servers_page_runs(self):
        openai = self.module("openai")
        model = HUB["hf:openai/whisper-"]
        with Server(PROGRAMS / "dsengine-serve", "--model-path", model) as server:
            names = {"openai": openai, "base64": base64, "samples": self.samples}
            printed = self.printed_by("docs/serving.md", {":8888": f":{server.port}"}, **names)
        done = run("transcribe", "--model-path", model, "--language", "de", "--format", "json", "call.wav")
        self.assertIn(json.loads(done.stdout)["text"], printed)


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Text(unittest.TestCase):
    maxDiff = None

    def test_links_resolve(self):
        broken = []
        for page in [*PAGES, SOURCE / "CHANGELOG.md"]:
            for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)\)", FENCED.sub("", page.read_text())):
                path, _, anchor = link.partition("#")
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors_of(target)):
                    broken.append(f"{page.relative_to(SOURCE)}: {link}")
        self.assertEqual(broken, [])

    def test_pages_that_the_sources_name_exist(self):
        broken = []
        for folder in ["cmake", "common", "data", "engine", "examples", "hub", "kernels", "models", "tests", "tools"]:
            for source in (SOURCE / folder).rglob("*"):
                if source.is_file() and FIXTURES / "release-0.1" not in source.parents:
                    for page in re.findall(rb"\bdocs/[\w./-]+\.md\b", source.read_bytes()):
                        if not (SOURCE / page.decode()).exists():
                            broken.append(f"{source.relative_to(SOURCE)}: {page.decode()}")
        self.assertEqual(broken, [])

    def test_the_manual_is_short(self):
        self.assertLess(sum(len(page.read_text().split()) for page in PAGES), MOST_WORDS)
