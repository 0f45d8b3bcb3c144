import http.client
import json
import shutil
import signal
import socket
import subprocess
import time
import wave
from contextlib import closing

from browser import Browser
from support import PROGRAMS, SOURCE, InFolder, run

# isort: split
from server_client import FORM, Server, apply_load, form
from tone_corpus import write_clip

MODEL = SOURCE / "tests/fixtures/models/format1.safetensors"
OPENAI = "/v1/audio/transcriptions"


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def converted(path, bare_format, rate):
    command = ["ffmpeg", "-loglevel", "error", "-i", path, "-f", bare_format, "-ar", str(rate), "-"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True).stdout


def reply_on(client):
    with closing(http.client.HTTPResponse(client)) as response:
        response.begin()
        return response.status, response.read()


class ServeTest(InFolder):
    def setUp(self):
        super().setUp()
        self.clip = self.write("clip.wav", "abc de cab")
        self.expected = json.loads(run("transcribe", "--model-path", MODEL, "--format", "json", self.clip).stdout)
        self.audio = self.clip.read_bytes()

    def write(self, name, text):
        write_clip(self.folder / name, text)
        return self.folder / name

    def repeated(self, seconds):
        """The clip again and again, with pauses between."""
        once = self.audio[44:] + bytes(16_000)
        with wave.open(str(self.folder / "long.wav"), "wb") as long:
            long.setparams((1, 2, 8000, 0, "NONE", ""))
            long.writeframes(once * (16_000 * seconds // len(once)))
        return self.folder / "long.wav"

    def diarizer(self):
        """It is barely trained, but hears someone."""
        talk = self.write("talk.wav", "abc dead cab bead ace deed")
        (self.folder / "wav.scp").write_text(f"talk {talk}\n")
        (self.folder / "rttm").write_text("SPEAKER talk 1 0.1 2 <NA> <NA> anna <NA>\n")
        sizes = ["--hidden-size", 8, "--dim-feedforward", 8, "--max-steps", 1, "--threshold", 0.3]
        trained = run(
            "train", "--arch", "eend", "--train-manifest", self.folder, "--save-folder", self.folder / "run", *sizes
        )
        self.assertEqual(trained.returncode, 0, trained.stderr)
        return self.folder / "run/model.safetensors"

    def serve(self, *options):
        return Server(PROGRAMS / "dsengine-serve", "--model-path", MODEL, "--devices", "cpu", *options)

    def assert_refused(self, reply, status, words):
        self.assertEqual(reply.status, status)
        self.assertIn(words, reply.json()["message"])


class Routes(ServeTest):
    def test_transcribe_says_what_the_program_does(self):
        with self.serve("--decoder", "greedy") as server:
            self.assertTrue(server.url.startswith("http://127.0.0.1:"))
            answer = server.post(self.audio).json()
            self.assertEqual((answer["status"], answer["transcription"]), ("OK", [[self.expected["text"]]]))
            self.assertEqual(answer["words"], self.expected["words"])
            self.assertGreater(len(answer["words"]), 1)
            self.assertEqual(server.request("POST", "/transcribe", self.audio).json(), answer)
            self.assertEqual(server.request("POST", "/transcribe", iter([form(self.audio)]), FORM).json(), answer)
            # A request is counted once its reply has gone.
            eventually(lambda: server.metric('dsengine_requests_total{route="/transcribe",status="200"}') == 3)
            self.assertEqual(server.metric("dsengine_answer_seconds_count"), 3)

    def test_a_connection_serves_several_requests(self):
        with self.serve() as server, closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
            connection.connect()
            first = connection.sock
            for audio, status in [(self.audio, 200), (b"no audio", 400)] * 4:
                connection.request("POST", "/transcribe", form(audio), FORM)
                response = connection.getresponse()
                self.assertEqual((response.status, bool(response.read()), connection.sock), (status, True, first))

    def test_openai_formats(self):
        with self.serve() as server:
            reply = server.post(self.audio, OPENAI, model="whisper-1", language="en", prompt="x")
            self.assertEqual(reply.json(), {"text": self.expected["text"]})
            self.assertEqual(reply.headers["X-Ignored-Fields"], "language, prompt")
            for kind in ("srt", "vtt", "text"):
                written = run("transcribe", "--model-path", MODEL, "--format", kind, self.clip).stdout
                self.assertEqual(server.post(self.audio, OPENAI, response_format=kind).body.decode(), written)
            reply = server.post(self.audio, OPENAI, response_format="xml")
            self.assertEqual((reply.status, reply.json()["error"]["type"]), (400, "invalid_request_error"))

    def test_diarize_says_what_the_program_does(self):
        diarizer, talk = self.diarizer(), self.folder / "talk.wav"
        lines = [line.split() for line in run("diarize", "--model-path", diarizer, talk).stdout.splitlines()]
        expected = sorted((int(line[7][-1]), float(line[3])) for line in lines)
        self.assertTrue(expected)
        for options, transcribes in ((["--diarizer-path", diarizer], 200), (["--model-path", diarizer], 404)):
            with self.serve(*options) as server:
                turns = server.post(talk.read_bytes(), "/diarize").json()["turns"]
                self.assertEqual(sorted((turn["speaker"], turn["start"]) for turn in turns), expected)
                self.assertEqual(server.post(self.audio).status, transcribes)
                if transcribes == 200:
                    self.assert_every_answer_has_speakers(server)

    def assert_every_answer_has_speakers(self, server):
        for name in ("json", "verbose_json", "text", "srt", "vtt"):
            answer = server.post(self.audio, OPENAI, response_format=name)
            self.assertRegex(answer.body.decode(), r'"speaker":\d' if "json" in name else r"Speaker \d")


class Guards(ServeTest):
    def test_bad_requests_are_told_why(self):
        with self.serve("--max-upload-mib", 0.1, "--max-seconds", 2, "--upload-timeout", 0.5) as server:
            self.assert_refused(server.post(b""), 400, "empty")
            self.assert_refused(server.post(bytes(5 << 20)), 413, "0.1 MiB")
            self.assert_refused(server.request("POST", "/transcribe", iter([bytes(4096)] * 99)), 413, "0.1 MiB")
            self.assert_refused(server.post(self.write("long.wav", "ab " * 9).read_bytes()), 413, "limit of 2 s")
            self.assert_refused(server.post(self.audio, file="another"), 400, "two files")
            wrong_name = form(self.audio).replace(b'name="file"', b'name="audio"')
            self.assert_refused(server.request("POST", "/transcribe", wrong_name, FORM), 400, '"file"')
            self.assert_refused(
                server.request("POST", "/transcribe", b"x", {"Content-Encoding": "gzip"}), 415, "Encoding"
            )
            self.assert_refused(server.request("GET", "/transcribe"), 405, "POST")
            self.assert_refused(server.post(self.audio, "/nowhere"), 404, "/transcribe")
            self.assert_refused(server.post(self.audio, "/diarize"), 404, "--diarizer-path")
            self.assert_refused(server.request("GET", "/", None, {f"h{i}": "x" * 999 for i in range(90)}), 400, "HTTP")
            with server.begin_upload(form(self.audio), 100) as stalled:
                self.assertEqual(reply_on(stalled)[0], 408)
            self.assertEqual(server.post(self.audio).status, 200)
            second = run("serve", "--model-path", MODEL, "--port", server.port)
            self.assertEqual((second.returncode, "already in use" in second.stderr), (1, True))

    def test_the_token(self):
        (self.folder / "token").write_text("secret\r\n")
        with self.serve("--token-file", self.folder / "token") as server:
            for header, status in (
                ("Bearer secret", 200),
                ("Bearer secretsecret", 401),
                ("secret", 401),
                ("Bearer", 401),
            ):
                self.assertEqual(
                    server.request("POST", "/transcribe", self.audio, {"Authorization": header}).status, status
                )
            self.assertEqual(
                [server.request("GET", path).status for path in ("/", "/health", "/metrics")], [200, 200, 401]
            )
        (self.folder / "token").write_text("\n")
        self.assertEqual(run("serve", "--model-path", MODEL, "--token-file", self.folder / "token").returncode, 2)

    def test_a_full_queue_refuses_and_an_abandoned_place_is_freed(self):
        with self.serve("--max-queue", 1) as server:
            with server.begin_upload(form(self.audio), 100):
                eventually(lambda: server.metric("dsengine_requests_held") == 1)
                self.assert_refused(server.post(self.audio), 429, "queue")
            eventually(lambda: server.metric("dsengine_requests_held") == 0)
            self.assertEqual(server.post(self.audio).status, 200)

    def test_sigterm_lets_a_request_finish(self):
        server, body = self.serve(), form(self.audio)

        def is_closed():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", server.port)) != 0

        with server.begin_upload(body, 100) as client:
            eventually(lambda: server.metric("dsengine_requests_held") == 1)
            server.process.send_signal(signal.SIGTERM)
            eventually(is_closed)
            client.sendall(body[100:])
            status, answer = reply_on(client)
        self.assertEqual((status, json.loads(answer)["transcription"]), (200, [[self.expected["text"]]]))
        server.await_clean_exit()


class Load(ServeTest):
    def test_f26_each_request_gets_its_own_answer_among_bad_ones(self):
        clips = [self.write("each.wav", text).read_bytes() for text in ("a", "bed cab", "ace " * 9, "dad", "e d c b a")]
        with self.serve("--devices", "cpu:0,cpu:1", "--max-upload-mib", 0.1, "--max-queue", 24) as server:
            load = apply_load(server, clips, 400, 32, oversized=bytes(200_000))
            self.assertEqual(load.wrong, [])
            self.assertTrue(
                all(load.outcomes[kind] for kind in ("good 200", "corrupt 400", "oversized 413")), load.outcomes
            )
            eventually(lambda: server.metric("dsengine_requests_held") == 0)


class Page(ServeTest):
    def test_a_file_gives_timed_words(self):
        self.require(shutil.which("chromedriver"), "chromedriver")
        (self.folder / "token").write_text("secret")
        named = self.clip.rename(self.folder / "<img src=x>.wav")
        with self.serve("--token-file", self.folder / "token") as server, Browser() as browser:
            browser.call("/url", {"url": server.url})
            browser.type_into("#file", str(named))
            browser.await_text("#status", "needs its token")
            browser.type_into("#token", "secret")
            browser.click("#login button")
            self.assertIn(named.name, browser.await_text("#status", "words in"))
            words = self.expected["words"]
            self.assertEqual(browser.texts("#words span"), [word["word"] for word in words])
            self.assertEqual(browser.texts("#words small")[1], "{start:.2f}\u2013{end:.2f}".format(**words[1]))
            self.assertEqual(browser.texts("img"), [])
            browser.click("#words button:nth-child(2)")
            self.assertGreaterEqual(browser.script("return player.currentTime"), words[1]["start"] - 0.001)

            browser.script(
                "const dataTransfer = new DataTransfer();"
                "dataTransfer.items.add(new File(['no audio'], 'notes.txt'));"
                "document.body.dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true}))"
            )
            browser.await_text("#status", "notes.txt: ")
            self.assertEqual((browser.texts("#words span"), len(browser.texts(".failed"))), ([], 1))
