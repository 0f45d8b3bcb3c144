"""The Python package, as the build folder has it."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import serve_test
from serve_live_test import STREAMING
from serve_test import MODEL
from support import PROGRAMS, SOURCE, run

# isort: split
import dsengine
from tone_corpus import write_set


class Package(serve_test.ServeTest):
    def setUp(self):
        super().setUp()
        self.numpy = self.module("numpy")
        self.model = dsengine.Model(MODEL, device="cpu")
        self.samples = self.numpy.frombuffer(self.audio[44:], "<i2")

    def test_every_kind_of_audio_gives_what_the_program_says(self):
        found = self.model.transcribe(self.clip)
        self.assertEqual(found.text, self.expected["text"])
        for word, expected in zip(found.words, self.expected["words"], strict=True):
            self.assertEqual((word.text, word.speaker, word.channel), (expected["word"], None, None))
            for key in ("start", "end", "confidence"):
                self.assertAlmostEqual(getattr(word, key), expected[key], 3)
        floats, both = self.samples / 32768, self.numpy.stack([self.samples] * 2)
        strided = self.numpy.repeat(floats.astype("f4"), 2)[::2]
        kinds = [
            str(self.clip),
            self.audio,
            bytearray(self.audio),
            self.samples,
            floats,
            strided,
            floats[None],
            both,
            both.T,
        ]
        self.assertEqual(self.model.transcribe(kinds), [found] * len(kinds))
        self.assertEqual(self.model.transcribe([]), [])
        doubled = self.numpy.frombuffer(serve_test.converted(self.clip, "s16le", 16000), "<i2")
        self.assertAlmostEqual(self.model.transcribe(doubled, sample_rate=16000).words[-1].end, found.words[-1].end, 1)

    def test_settings_alignment_and_speakers(self):
        self.assertEqual(len(self.model.transcribe(self.clip, decoder="beam", nbest=3).hypotheses), 3)
        self.assertEqual([word.text for word in self.model.align(self.clip, "abc de cab").words], ["abc", "de", "cab"])
        diarizer = self.diarizer()
        lines = [line.split() for line in run("diarize", "--model-path", diarizer, self.clip).stdout.splitlines()]
        turns = dsengine.Model(diarizer).diarize(self.clip)
        self.assertEqual(sorted(f"{turn.start:.3f}" for turn in turns), sorted(line[3] for line in lines))
        both = dsengine.Model(MODEL, diarizer=diarizer)
        self.assertEqual(both.diarize([self.clip]), [turns])
        self.assertEqual(both.diarize(self.clip, threshold=0.999), [])
        self.assertNotIn(None, [word.speaker for word in both.transcribe(self.clip).words])

    def test_a_stream(self):
        said = json.loads(
            run("transcribe", "--model-path", STREAMING, "--stream", "--format=json", self.clip).stdout.splitlines()[-1]
        )
        stream = dsengine.Model(STREAMING).stream(8000)
        for parts in (1, 7):
            self.assertEqual(stream.partial().text, "")
            for part in self.numpy.array_split(self.samples, parts):
                stream.feed(part)
            self.assertEqual(stream.finish().text, said["text"])

    def test_failures_are_exceptions_and_leave_it_usable(self):
        def stop(_):
            raise KeyError("mine")

        for kind, words, action in (
            (dsengine.BadModel, "nowhere", lambda: dsengine.Model("nowhere")),
            (dsengine.BadOption, "mean beam_width", lambda: self.model.transcribe(self.clip, beam_widht=3)),
            (dsengine.BadOption, "mean prompt", lambda: self.model.transcribe(self.clip, initial_prompt="a")),
            (dsengine.BadOption, "for arrays", lambda: self.model.transcribe(self.clip, sample_rate=8000)),
            (dsengine.BadAudio, "item 1 .*gone.wav", lambda: self.model.transcribe([self.clip, "gone.wav"])),
            (dsengine.BadAudio, "int64", lambda: self.model.transcribe(self.numpy.arange(9))),
            (dsengine.BadAudio, "", lambda: self.model.transcribe(self.samples * float("nan"))),
            (TypeError, "float", lambda: self.model.transcribe([0.1, 0.2])),
            (dsengine.Unsupported, "speakers", lambda: self.model.diarize(self.clip)),
            (dsengine.Unsupported, "stream", self.model.stream),
            (KeyError, "mine", lambda: self.model.transcribe(self.clip, progress=stop)),
        ):
            self.assertRaisesRegex(kind, words, action)
            self.assertEqual(len(self.model._idle), 1, "its threads are kept for the next call")
        with self.assertLogs("dsengine") as log:
            self.assertEqual(self.model.transcribe(self.clip, language="de").text, self.expected["text"])
        self.assertIn("no effect", log.output[0])

    def test_an_open_file_and_the_version(self):
        with self.clip.open("rb") as file:
            self.assertEqual(self.model.transcribe(file).text, self.expected["text"])
        self.assertIn(dsengine.__version__, run("train", "--version").stdout.split())

    def test_eight_threads_get_the_results_of_one(self):
        clips = [self.write(f"{n}.wav", "bed cab ace dad "[n % 7 :] * (1 + n % 3)) for n in range(64)]
        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(list(pool.map(self.model.transcribe, clips)), [self.model.transcribe(c) for c in clips])

    def test_ctrl_c_ends_the_work(self):
        shares = []

        def interrupt(done):
            if not shares:
                os.kill(os.getpid(), signal.SIGINT)
            shares.append(done)
            time.sleep(0.05)

        self.assertRaises(KeyboardInterrupt, self.model.transcribe, self.repeated(600), progress=interrupt)
        self.assertEqual(self.model.transcribe(self.clip).text, self.expected["text"])
        serve_test.eventually(lambda: threading.active_count() == 1)
        self.assertLess(shares[-1], 0.5)

    def python(self, code):
        environment = {**os.environ, "PYTHONPATH": str(PROGRAMS.parent / "python")}
        command = [sys.executable, "-B", "-c", "import dsengine, os\n" + code]
        return subprocess.run(command, cwd=self.folder, env=environment, timeout=60, check=False).returncode

    def test_a_forked_child_can_load_its_own_model_and_exit(self):
        load = f"model = dsengine.Model('{MODEL}', threads=2); model.transcribe('clip.wav')"
        self.assertEqual(self.python(f"{load}\nif os.fork(): exit(os.wait()[1] != 0)\n{load}"), 0)

    def test_a_trainer_saves_and_stops_when_python_is_killed(self):
        write_set(self.folder, "train", 40)
        options = f"config='{SOURCE}/tests/fixtures/tones.yaml', train_manifest='train.csv', epochs=3000, quiet=True"
        options += ", checkpoint_every_epochs=3000"
        self.python(f"dsengine.train(save_folder='run', progress=lambda _: os.kill(os.getpid(), 9), {options})")
        serve_test.eventually(lambda: any(self.folder.glob("run/checkpoint-*.safetensors")))
        self.assertLess(int(max(self.folder.glob("run/checkpoint-*.safetensors")).stem[-8:]), 3000)

    def test_training_reports_stops_and_resumes(self):
        write_set(self.folder, "train", 40)
        options = {"config": SOURCE / "tests/fixtures/tones.yaml", "train_manifest": [self.folder / "train.csv"]}
        options |= {"epochs": 60, "augment": False, "devices": "cpu", "quiet": True}
        lines, before, after = [], [], []
        whole = dsengine.train(save_folder=self.folder / "whole", progress=lines.append, **options)
        self.assertEqual((lines, lines[-1]["epoch"], whole.report_path.exists()), (whole.metrics, 60, True))
        self.assertEqual(dsengine.Model(whole.model_path).transcribe(self.clip).text, "abc de cab")

        def interrupt(line):
            before.append(line)
            raise KeyboardInterrupt

        self.assertRaises(
            KeyboardInterrupt, dsengine.train, save_folder=self.folder / "cut", progress=interrupt, **options
        )
        resumed = dsengine.train(save_folder=self.folder / "cut", progress=after.append, **options)
        self.assertEqual(resumed.model_path.read_bytes(), whole.model_path.read_bytes())
        self.assertEqual((before, after), (lines[:1], lines[len(lines) - len(after) :]))
        self.assertRaisesRegex(
            dsengine.BadOption, "--epochs", dsengine.train, save_folder=self.folder, epoch=1, quiet=True
        )
