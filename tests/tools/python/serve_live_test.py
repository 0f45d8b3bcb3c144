"""Live transcription. Every name here is only a header's value: all connections are to 127.0.0.1."""

import json
import shutil
import signal
import socket
import struct
import wave
from random import Random

import serve_test
from browser import Browser
from serve_test import converted, eventually
from support import SOURCE, run

# isort: split
from server_client import apply_load

STREAMING = SOURCE / "tests/fixtures/parakeet/tdt"
WHISPER = SOURCE / "tests/fixtures/whisper/model"


class LiveTest(serve_test.ServeTest):
    def setUp(self):
        super().setUp()
        self.errors = self.module("websockets.exceptions")
        self.client = self.module("live_client")
        self.samples = self.audio[44:]

    def by_hand(self, server, **options):
        return self.client.Live(server, self.client.by_hand(8000), **options)


class Events(LiveTest):
    def test_a_turn_has_the_text_of_its_file_in_any_parts_and_encoding(self):
        with self.serve() as server:
            with self.by_hand(server) as live:
                self.assertEqual(
                    {live.transcribe(self.samples, size) for size in (333, 1 << 20)}, {self.expected["text"]}
                )
            for kind, codec in (("audio/pcmu", "mulaw"), ("audio/pcma", "alaw")):
                coded = converted(self.clip, codec, 8000)
                au = b".snd" + struct.pack(">5I", 24, len(coded), 1 if codec == "mulaw" else 27, 8000, 1) + coded
                with self.client.Live(server, {"format": {"type": kind}, "turn_detection": None}) as live:
                    self.assertEqual([[live.transcribe(coded)]], server.post(au).json()["transcription"])

    def test_pauses_end_turns_over_any_steady_noise(self):
        clean = struct.unpack(f"<{len(self.samples) // 2}h", self.samples)
        with self.serve() as server:
            for noise in (0, 5, 50, 300):
                draw = Random(noise)
                values = [round(v + draw.gauss(0, noise)) for v in [0] * 64_000 + [*clean, *[0] * 16_000] * 2]
                values[56_000:57_600] = [0] * 1600 if noise == 50 else values[56_000:57_600]  # muted for a moment
                with self.client.Live(server, {"format": {"type": "audio/pcm", "rate": 8000}}) as live:
                    live.append(struct.pack(f"<{len(values)}h", *values))
                    live.send("input_audio_buffer.clear")
                    events = live.until("cleared")
                starts = [event["audio_start_ms"] for event in events if "audio_start_ms" in event]
                ends = [event["audio_end_ms"] for event in events if "audio_end_ms" in event]
                # Loud noise may be taken for a turn at first.
                self.assertEqual((starts[-2:], ends[-2:]), ([7720, 10740], [9480, 12500]), noise)
                self.assertEqual(len(starts), 3 if noise == 300 else 2)

    def test_a_model_that_streams_tells_words_before_the_commit(self):
        talk = self.repeated(12)
        said = run("transcribe", "--model-path", STREAMING, "--stream", talk).stdout.strip()
        with self.serve("--model-path", STREAMING) as server, self.by_hand(server) as live:
            self.assertEqual(live.transcribe(talk.read_bytes()[44:]), said)
            live.append(talk.read_bytes()[44:])
            self.assertTrue(said.startswith(live.until("delta")[-1]["delta"]))

    def test_a_turn_in_an_unusual_language_is_heard_in_the_usual_one_too(self):
        numpy, dsengine = self.module("numpy"), self.module("dsengine")
        model, at = dsengine.Model(WHISPER), numpy.arange(7000)
        usual, mistaken, foreign = (
            (12_000 * numpy.sin(2 * numpy.pi * hertz * at / 8000) * (at % 2000 < 1500)).astype("<i2")
            for hertz in (2150, 350, 1550)
        )
        with self.serve("--model-path", WHISPER) as server, self.by_hand(server) as live:
            for _ in range(2):
                live.transcribe(usual.tobytes())
            self.assertEqual(model.transcribe(usual, sample_rate=8000).language, "ja")
            for turn, likelier, other in ((mistaken, "ja", "de"), (foreign, "de", "ja")):
                heard = {code: model.transcribe(turn, sample_rate=8000, language=code) for code in ("auto", "de", "ja")}
                chance = {code: numpy.prod([word.confidence for word in heard[code].words]) for code in heard}
                self.assertEqual(heard["auto"].language, "de")
                self.assertGreater(chance[likelier], chance[other])
                self.assertNotEqual(heard[likelier].text, heard[other].text)
                self.assertEqual(live.transcribe(turn.tobytes()), heard[likelier].text)

    def test_a_wrong_event_is_told_why_and_the_session_goes_on(self):
        def update(**audio_input):
            return {"type": "session.update", "session": {"audio": {"input": audio_input}}}

        with self.serve("--max-seconds", 2) as server, self.by_hand(server) as live:
            for event, words in (
                ({"type": "response.create"}, "response.create"),
                ({"type": "input_audio_buffer.append", "audio": "?"}, "base64"),
                ({"type": "input_audio_buffer.append", "audio": "A" * 50_000}, "commit the buffer"),
                ({"type": "input_audio_buffer.append"}, "audio"),
                ({"type": "input_audio_buffer.commit"}, "empty"),
                (update(format={"type": "audio/opus"}), "audio/pcm"),
                (update(format={"rate": 1}), "rate"),
                (update(turn_detection={"type": "semantic_vad"}), "server_vad"),
            ):
                live.socket.send(json.dumps({**event, "event_id": "mine"}))
                error = live.until("error")[-1]["error"]
                self.assertEqual((words in error["message"], error["event_id"]), (True, "mine"), error)
            for text in ("", "[" * 99_999, "7", b"\xff"):
                live.socket.send(text)
                live.until("error")
            self.assertEqual(live.transcribe(self.samples), self.expected["text"])


class Guards(LiveTest):
    def status_of(self, server, **options):
        try:
            with self.by_hand(server, **options):
                return 101
        except self.errors.InvalidStatus as error:
            return error.response.status_code

    def test_origin_host_and_token_guard_the_socket(self):
        (self.folder / "token").write_text("a/b=")
        bearer = {"additional_headers": {"Authorization": "Bearer a/b="}}
        with self.serve("--token-file", self.folder / "token") as server:
            self.assertEqual(self.status_of(server, origin=server.url.rstrip("/"), **bearer), 101)
            self.assertEqual(self.status_of(server, origin="https://app.example", **bearer), 403)
            self.assertEqual(self.status_of(server), 401)
            for key, status in (("a%2Fb%3d", 101), ("guess", 401)):
                self.assertEqual(
                    self.status_of(server, subprotocols=["realtime", f"openai-insecure-api-key.{key}"]), status
                )
            with (
                socket.create_connection(("127.0.0.1", server.port)) as own,
                self.assertRaises(self.errors.InvalidStatus) as refusal,
            ):
                self.module("websockets.sync.client").connect(
                    "ws://app.example/v1/realtime", sock=own, **bearer
                ).__enter__()
            self.assertIn(b"--allow-host", refusal.exception.response.body)

    def test_streams_are_limited_and_an_idle_one_is_closed(self):
        with self.serve("--max-streams", 1, "--upload-timeout", 1) as server:
            with self.by_hand(server) as idle:
                self.assertEqual(self.status_of(server), 429)
                self.assertRaises(self.errors.ConnectionClosedOK, idle.until, "completed")
            eventually(lambda: server.metric("dsengine_live_streams") == 0)
            self.assertEqual(self.status_of(server), 101)

    def test_sigterm_finishes_the_turn(self):
        server = self.serve()
        with self.by_hand(server) as live:
            live.append(self.samples)
            live.send("session.update", session={})
            live.until("updated")
            server.process.send_signal(signal.SIGTERM)
            self.assertEqual(live.until("completed")[-1]["transcript"], self.expected["text"])
        server.await_clean_exit()


class Load(LiveTest):
    def test_streams_and_uploads_get_their_own_answers(self):
        clips = [self.write("each.wav", text).read_bytes() for text in ("bed cab", "ace " * 9, "e d c b a")]
        for model in (serve_test.MODEL, STREAMING):
            with self.serve("--model-path", model, "--batch-seconds", 3, "--max-upload-mib", 0.1) as server:
                with self.client.LiveLoad(server, [clip[44:] for clip in clips], 8000, clients=8) as streams:
                    uploads = apply_load(server, clips, 60, 6, oversized=bytes(200_000))
                self.assertEqual(uploads.wrong + streams.wrong, [])
                self.assertGreater(streams.outcomes["good"], 0)
                eventually(lambda: server.metric("dsengine_live_streams") == 0)


class Page(serve_test.ServeTest):
    def test_the_microphone_gives_live_text_speakers_words_and_subtitles(self):
        self.require(shutil.which("chromedriver"), "chromedriver")
        with wave.open(str(self.folder / "microphone.wav"), "wb") as microphone:
            microphone.setparams((1, 2, 8000, 0, "NONE", ""))
            microphone.writeframes(bytes(8000) + self.audio[44:] + bytes(16_000))
        (self.folder / "token").write_text("a/b=")
        flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
        flags.append(f"--use-file-for-fake-audio-capture={self.folder}/microphone.wav")
        options = ["--diarizer-path", self.diarizer(), "--token-file", self.folder / "token"]
        with self.serve(*options) as server, Browser(flags, downloads=self.folder) as browser:
            browser.call("/url", {"url": server.url})
            browser.click("#record")
            browser.await_text("#status", "needs its token")
            browser.type_into("#token", "a/b=")
            browser.click("#login button")
            browser.await_text("#live", "Speaker ")
            eventually(lambda: any(browser.texts("#live span")))
            browser.click("#record")
            browser.await_text("#status", " in ")
            words = browser.texts("#words span")
            self.assertIn("Speaker", browser.texts("#words h2")[0])
            browser.click("#words button:last-child")
            self.assertGreater(browser.script("return player.currentTime"), 0.3)
            for kind in ("txt", "srt", "wav"):
                browser.click(f"#{kind}")
                eventually((self.folder / f"recording.{kind}").exists)
            recording = (self.folder / "recording.wav").read_bytes()
            headers = {"Authorization": "Bearer a/b="}
            answer = server.request("POST", "/transcribe?subtitles=true", recording, headers).json()
            self.assertEqual(words, [word["word"] for word in answer["words"]])
            self.assertEqual((self.folder / "recording.srt").read_text(), answer["subtitles"]["srt"])
            self.assertEqual((self.folder / "recording.txt").read_text(), answer["transcription"][0][0] + "\n")
