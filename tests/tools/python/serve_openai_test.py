"""OpenAI's own client, which checks every answer against its types."""

import base64
import json
import math
import threading
import zlib

import serve_test
from serve_test import OPENAI, eventually
from support import SOURCE, run

WHISPER = SOURCE / "tests/fixtures/whisper/model"


class OpenAi(serve_test.ServeTest):
    def setUp(self):
        super().setUp()
        self.openai = self.module("openai")

    def client(self, server, key="any"):
        client = self.openai.OpenAI(base_url=server.url + "v1", api_key=key, _strict_response_validation=True)
        self.addCleanup(client.close)
        return client

    def test_every_format(self):
        (self.folder / "token").write_text("secret\n")
        with self.serve("--token-file", self.folder / "token", "--diarizer-path", self.diarizer()) as server:
            client = self.client(server, "secret")

            def create(**more):
                return client.audio.transcriptions.create(model="any", file=self.clip, **more)

            text = self.expected["text"]
            self.assertEqual(create().text, text)
            verbose = create(response_format="verbose_json", timestamp_granularities=["word", "segment"])
            self.assertEqual([w.start for w in verbose.words], [w["start"] for w in self.expected["words"]])
            self.assertEqual(" ".join(segment.text for segment in verbose.segments), text)
            for segment in verbose.segments:
                self.assertEqual(len(segment.tokens), len(segment.text.replace(" ", "")))
                self.assertEqual(
                    segment.compression_ratio, len(segment.text) / len(zlib.compress(segment.text.encode()))
                )
            self.assertIsNone(create(response_format="verbose_json", timestamp_granularities=["segment"]).words)
            for kind, part in (("srt", ",0"), ("vtt", "WEBVTT"), ("text", "Speaker 0")):
                self.assertIn(part, create(response_format=kind))
            diarized = create(response_format="diarized_json", chunking_strategy="auto")
            self.assertEqual((" ".join(s.text for s in diarized.segments), diarized.segments[0].speaker), (text, "A"))
            *segments, done = create(response_format="diarized_json", stream=True)
            self.assertEqual(([s.to_dict() for s in segments], done.text), (diarized.to_dict()["segments"], text))

            self.assertEqual([model.id for model in client.models.list()], ["format1.safetensors"])
            self.assertEqual(client.models.retrieve("whisper-1").id, "format1.safetensors")
            for wrong in ({"timestamp_granularities": ["letter"]}, {"stream": True, "response_format": "srt"}):
                self.assertRaises(self.openai.BadRequestError, create, **wrong)
            self.assertRaises(self.openai.BadRequestError, client.audio.translations.create, model="a", file=self.clip)
            self.assertRaises(self.openai.AuthenticationError, self.client(server, "guess").models.list)

    def test_each_request_steers_whisper_as_the_options_do(self):
        with self.serve("--model-path", WHISPER, "--no-fallback") as server:
            audio, texts = self.client(server).audio, set()
            for fields in (
                {"language": "en"},
                {"language": "de"},
                {"prompt": "a cab"},
                {"temperature": 0.9},
                {"task": "translate"},
            ):
                options = [f"--{name}={value}" for name, value in fields.items()]
                said = run("transcribe", "--model-path", WHISPER, "--no-fallback", "--format=json", *options, self.clip)
                route = audio.translations if fields.pop("task", None) else audio.transcriptions
                answer = route.create(model="any", file=self.clip, response_format="verbose_json", **fields)
                self.assertEqual(answer.text, json.loads(said.stdout)["text"], options)
                self.assertEqual(answer.segments[0].temperature, fields.get("temperature", 0))
                self.assertGreater(answer.segments[0].no_speech_prob, 0)
                sure = math.prod(word["confidence"] for word in json.loads(said.stdout)["words"])
                log_prob = sum(segment.avg_logprob * len(segment.tokens) for segment in answer.segments)
                self.assertAlmostEqual(math.exp(log_prob), sure, 2)
                self.assertLess(log_prob, 0)
                texts.add(answer.text)
            self.assertGreaterEqual(len(texts), 4)
            for wrong in ({"language": "Klingon"}, {"temperature": 7}, {"prompt": "a " * 5000}):
                self.assertRaises(
                    self.openai.BadRequestError, audio.transcriptions.create, model="a", file=self.clip, **wrong
                )
            self.assertEqual(server.post(self.audio, OPENAI, response_format="diarized_json").status, 400)

    def test_a_stream_tells_the_text_as_it_is_found(self):
        with self.serve() as server:
            create = self.client(server).audio.transcriptions.create
            for file, fewest in ((self.clip, 1), (self.repeated(300), 3)):
                *deltas, done = create(model="any", file=file, stream=True)
                self.assertGreaterEqual(len(deltas), fewest)
                self.assertEqual({"".join(d.delta for d in deltas), done.text}, {create(model="any", file=file).text})
            self.assertRaises(self.openai.BadRequestError, create, model="any", file=b"no audio", stream=True)

    def test_short_requests_pass_a_long_one(self):
        with self.serve("--max-seconds", 4000, "--threads", 1) as server:
            hour, replies = self.repeated(3600).read_bytes(), []
            long_one = threading.Thread(target=lambda: replies.append(server.post(hour)))
            long_one.start()
            eventually(lambda: server.metric("dsengine_batches_total") == 1)
            self.assertEqual(server.post(self.audio).json()["words"], self.expected["words"])
            self.assertEqual(server.metric("dsengine_answer_seconds_count"), 1)
            long_one.join()
            self.assertEqual(replies[0].body, server.post(hour).body)

    def test_realtime(self):
        types = self.module("openai.types.realtime")
        adapter = self.module("pydantic").TypeAdapter(types.RealtimeServerEvent)
        audio = base64.b64encode(serve_test.converted(self.clip, "s16le", 24000) + bytes(48_000)).decode()
        with self.serve() as server:
            client = self.client(server)
            client.websocket_base_url = server.url.replace("http", "ws") + "v1"
            with client.realtime.connect(extra_query={"intent": "transcription"}) as live:
                live.session.update(
                    session={"type": "transcription", "audio": {"input": {"turn_detection": {"type": "server_vad"}}}}
                )
                live.input_audio_buffer.append(audio=audio)
                live.input_audio_buffer.clear()
                live.input_audio_buffer.commit()
                events = [adapter.validate_json(live.recv_bytes(), strict=True) for _ in range(9)]
        kinds = "created updated speech_started speech_stopped committed delta completed cleared error"
        self.assertEqual(" ".join(event.type.split(".")[-1] for event in events), kinds)
        self.assertEqual(events[6].transcript[:6], self.expected["text"][:6])
