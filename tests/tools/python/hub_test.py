"""hf: locations, against a hub of our own on loopback."""

import hashlib
import json
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from support import SOURCE, InFolder, run

# isort: split
from tone_corpus import write_clip

MODEL = SOURCE / "tests/fixtures/hugging_face/wav2vec2-base"
WEIGHTS = "pytorch_model.bin"


class Hub(BaseHTTPRequestHandler):
    """As the real one does, it announces a large file with a redirect to another host."""

    def log_message(self, *_):
        pass

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        is_stored = path.startswith("/store/")
        name = unquote(path.split("/", 2 if is_stored else 5)[-1])
        first = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.takes_ranges else 0
        hub.requests.append((self.command, path, first, self.headers["Authorization"]))
        if refusal := hub.refuse(self.command, path):
            return self.answer(*refusal)
        if path == f"/api/models/some/model/revision/{hub.commit}":
            self.answer(200, {})
            return self.wfile.write(json.dumps({"siblings": [{"rfilename": file} for file in hub.files]}).encode())
        if not is_stored and not path.startswith("/some/model/resolve/"):
            return self.answer(401, {})
        if name not in hub.files:
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": hub.commit})
        data = hub.files[name]
        if name.endswith((".safetensors", ".bin")) and not is_stored:
            sha256, store = hashlib.sha256(data).hexdigest(), f"http://localhost:{hub.server_port}/store/{name}"
            linked = {"X-Linked-Etag": f'"{sha256}"', "Content-Length": 0}
            if hub.tells_lengths:
                linked["X-Linked-Size"] = len(data)
            return self.answer(302, {"Location": store, "X-Repo-Commit": hub.commit, **linked})
        if is_stored and self.command == "HEAD":
            return self.answer(403, {"Content-Length": 17})
        if first >= len(data) > 0:
            return self.answer(416, {})
        sha1 = hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()
        headers = {"X-Repo-Commit": hub.commit, "ETag": f'W/"{sha1}"'}
        if hub.tells_lengths:
            headers["Content-Length"] = len(data) - first
        if first:
            headers["Content-Range"] = f"bytes {first}-{len(data) - 1}/{len(data)}"
        self.answer(206 if first else 200, headers)
        if self.command == "GET":
            self.wfile.write((hub.spoil(data, first) if is_stored else data)[first:])

    do_HEAD = do_GET


class HubTest(InFolder):
    def setUp(self):
        super().setUp()
        self.hub = hub = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
        hub.files = {path.name: path.read_bytes() for path in MODEL.iterdir()}
        hub.commit, hub.requests, hub.takes_ranges, hub.spoil = "a" * 40, [], True, lambda data, _: data
        hub.tells_lengths, hub.refuse = True, lambda method, path: None
        threading.Thread(target=hub.serve_forever, args=(0.01,)).start()
        self.addCleanup(self.stop_hub)
        self.url = f"http://127.0.0.1:{hub.server_port}"
        self.cache = self.folder / "hub/models--some--model"
        self.assertEqual(run("convert", MODEL, self.folder / "expected.safetensors").returncode, 0)

    def stop_hub(self):
        self.hub.shutdown()
        self.hub.server_close()

    def environment(self, **variables):
        kept = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        return {**kept, "HF_HOME": str(self.folder), "HF_ENDPOINT": self.url, **variables}

    def convert(self, location="hf:some/model", out="got.safetensors", **variables):
        (self.folder / out).unlink(missing_ok=True)
        return run("convert", location, self.folder / out, env=self.environment(**variables), cwd=self.folder)

    def assert_gives_the_model(self, out="got.safetensors", **variables):
        finished = self.convert(out=out, **variables)
        self.assertEqual(finished.returncode, 0, finished.stderr)
        self.assertEqual((self.folder / out).read_bytes(), (self.folder / "expected.safetensors").read_bytes())
        return finished.stderr

    def assert_fails(self, finished, words, status=1):
        self.assertEqual(finished.returncode, status)
        self.assertIn(words, finished.stderr)
        self.assertEqual(list(self.cache.glob(f"snapshots/*/{WEIGHTS}")) + list(self.cache.glob("refs/*")), [])

    def weight_requests(self):
        return [first for method, path, first, _ in self.hub.requests if (method, path) == ("GET", "/store/" + WEIGHTS)]


class Downloads(HubTest):
    def test_a_model_is_downloaded_once_and_then_works_offline(self):
        self.assertIn(f"downloading {WEIGHTS}", self.assert_gives_the_model(HF_TOKEN="secret"))
        tokens = {(path.startswith("/store/"), token) for _, path, _, token in self.hub.requests}
        self.assertEqual(tokens, {(False, "Bearer secret"), (True, None)})
        self.hub.requests.clear()
        self.assert_gives_the_model()
        self.assert_gives_the_model(HF_HUB_OFFLINE="1")
        self.assertEqual(len(self.hub.requests), 1)
        self.hub.commit = "b" * 40
        self.assert_gives_the_model()
        self.assertEqual((self.weight_requests(), (self.cache / "refs/main").read_text()), ([], "b" * 40))
        self.stop_hub()
        self.assertIn("using the cached copy", self.assert_gives_the_model())

    def test_a_cut_transfer_goes_on_where_it_stopped(self):
        self.hub.spoil = lambda data, first: data[: min(first + 1000, 2000)]
        self.assert_fails(self.convert(), "cut at 2000 of")
        self.hub.spoil = lambda data, _: data
        self.assert_gives_the_model()
        self.assertEqual((self.weight_requests()[:3], self.weight_requests()[-1]), ([0, 1000, 2000], 2000))

    def test_a_server_without_ranges_starts_over(self):
        self.hub.takes_ranges = False
        self.hub.spoil = lambda data, _: data[:1000] if len(self.weight_requests()) == 1 else data
        self.assert_gives_the_model()

    def test_damaged_bytes_are_not_kept(self):
        self.hub.spoil = lambda data, _: data[:-1] + bytes([data[-1] ^ 1])
        self.assert_fails(self.convert(), "checksum")
        self.assertEqual(list(self.cache.glob("blobs/*.incomplete")), [])

    def test_processes_share_one_download(self):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.assert_gives_the_model, [f"{i}.safetensors" for i in range(4)]))
        self.assertEqual(self.weight_requests(), [0])

    def test_a_proxy_is_used(self):
        self.assert_gives_the_model(HF_ENDPOINT="http://localhost:1", http_proxy=self.url)

    def test_every_shard_is_downloaded(self):
        sharded = MODEL.with_name("wav2vec2-large")
        self.hub.files = {path.name: path.read_bytes() for path in sharded.iterdir()}
        (self.folder / "expected.safetensors").unlink()
        self.assertEqual(run("convert", sharded, self.folder / "expected.safetensors", "--overwrite").returncode, 0)
        self.assert_gives_the_model()

    def test_what_is_missing_is_named(self):
        self.assert_fails(self.convert("hf:some/other"), "HF_TOKEN")
        self.assert_fails(self.convert("hf:some/../model"), "hf:OWNER/NAME", status=2)
        self.assert_fails(self.convert(HF_HUB_OFFLINE="1"), "HF_HUB_OFFLINE")
        del self.hub.files[WEIGHTS]
        self.assert_fails(self.convert(), "neither model.safetensors nor")
        self.hub.commit = "b" * 40
        self.hub.files[WEIGHTS + ".index.json"] = json.dumps({"weight_map": {"a": "../../escape"}}).encode()
        self.assert_fails(self.convert(), "outside the model's folder")


class Faults(HubTest):
    def test_a_gated_model_says_how_to_get_access(self):
        self.hub.refuse = lambda method, path: (401, {"X-Error-Code": "GatedRepo"})
        self.assert_fails(self.convert(), f"accept its terms at {self.url}/some/model, and set HF_TOKEN")

    def test_only_the_hubs_own_word_marks_a_file_as_absent(self):
        others = {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": "b" * 40}
        for headers in ({}, {"X-Error-Code": "EntryNotFound"}, {"X-Repo-Commit": self.hub.commit}, others):
            self.hub.refuse = lambda _, path, headers=headers: not path.endswith("/config.json") and (404, headers)
            self.assert_fails(self.convert(), "neither model.safetensors nor")
            self.assertFalse((self.cache / ".no_exist").exists())
        self.hub.refuse = lambda *_: None
        self.assert_gives_the_model()
        self.assertTrue((self.cache / ".no_exist" / self.hub.commit / "model.safetensors").exists())

    def test_a_busy_hub_is_asked_again(self):
        past = "Wed, 21 Oct 2015 07:28:00 GMT"
        heads = [(429, {"Retry-After": 0}), (503, {"Retry-After": past}), (502, {})]
        refusals = {"HEAD": heads, "GET": [(500, {"Retry-After": 0}), (429, {"Retry-After": 1})]}
        self.hub.refuse = lambda method, _: refusals[method] and refusals[method].pop(0)
        waits = re.findall(r"trying again in (\S+) s", self.assert_gives_the_model())
        self.assertEqual(waits, ["0", "0", "2", "0", "1"])

    def test_waiting_has_an_end(self):
        for seconds, requests, words in ((0, 6, "status 429"), (7200, 1, "try again in 2 h")):
            self.hub.requests.clear()
            self.hub.refuse = lambda *_, seconds=seconds: (429, {"Retry-After": seconds})
            self.assert_fails(self.convert(), words)
            self.assertEqual(len(self.hub.requests), requests)

    def test_a_refusal_leaves_the_cached_copy_at_once(self):
        self.assert_gives_the_model()
        for status in (401, 403, 404, 429, 503):
            self.hub.requests.clear()
            self.hub.refuse = lambda *_, status=status: (status, {})
            self.assertRegex(self.assert_gives_the_model(), f"using the cached copy.*status {status}")
            self.assertEqual(len(self.hub.requests), 1)
        self.hub.refuse = lambda *_: (404, {"X-Error-Code": "RevisionNotFound"})
        self.assertIn("has no revision main", self.convert().stderr)

    def test_machines_whose_locks_do_not_meet_spoil_nothing(self):
        self.cache.mkdir(parents=True)
        together = threading.Barrier(3, timeout=60)
        self.hub.spoil = lambda data, _: (together.wait(), data)[1]

        def download(name):
            (self.folder / name).mkdir()
            (self.folder / name / self.cache.name).symlink_to(self.cache)
            self.assert_gives_the_model(f"{name}.safetensors", HF_HUB_CACHE=str(self.folder / name))

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(download, "abc"))
        self.assertEqual((len(self.weight_requests()), list(self.cache.rglob("*.incomplete"))), (3, []))

    def test_bytes_that_another_process_left_are_taken_over_if_sound(self):
        data = self.hub.files[WEIGHTS]
        blob = self.cache / "blobs" / hashlib.sha256(data).hexdigest()
        blob.parent.mkdir(parents=True)
        for suffix, left, firsts in ((".", data[:700], [700]), (".1f.", bytes(900), [900, 0])):
            self.hub.requests.clear()
            blob.unlink(missing_ok=True)
            blob.with_name(f"{blob.name}{suffix}incomplete").write_bytes(left)
            self.assert_gives_the_model()
            self.assertEqual((self.weight_requests(), list(self.cache.rglob("*.incomplete"))), (firsts, []))

    def test_a_mirror_need_not_tell_lengths(self):
        self.hub.tells_lengths = False
        self.hub.spoil = lambda data, _: data[:1000]
        self.assert_fails(self.convert(), "checksum")
        self.hub.spoil = lambda data, _: data
        self.assert_gives_the_model()


class Settings(HubTest):
    def test_paths_are_expanded(self):
        for number, home in enumerate(("~/0", "$PLACE/1", "${PLACE}/2")):
            self.assert_gives_the_model(HF_HOME=home, HOME=str(self.folder), PLACE=str(self.folder))
            self.assertTrue((self.folder / str(number) / "hub" / self.cache.name).is_dir())

    def test_a_revision_may_have_slashes(self):
        self.assert_gives_the_model(location="hf:some/model@refs/pr/12")
        self.assertEqual(self.hub.requests[0][1], "/some/model/resolve/refs%2Fpr%2F12/config.json")
        self.assertEqual((self.cache / "refs/refs/pr/12").read_text(), self.hub.commit)
        self.assert_gives_the_model(location="hf:some/model@refs/pr/12", HF_HUB_OFFLINE="1")
        self.assertEqual(self.convert("hf:some/model@refs/../../x").returncode, 2)

    def test_the_token_can_be_held_back(self):
        (self.folder / "token").write_text("stored\n")
        for variables, sent in (({}, "Bearer stored"), ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None)):
            self.hub.requests.clear()
            self.assert_gives_the_model(**variables)
            self.assertEqual(self.hub.requests[0][3], sent)

    def test_a_language_model_is_downloaded_only_if_it_can_be_read(self):
        write_clip(clip := self.folder / "clip.wav", "ab")
        arpa = b"\\data\\\nngram 1=4\n\n\\1-grams:\n-9 <unk>\n-99 <s>\n-1 </s>\n-1 CAB\n\n\\end\\\n"
        self.hub.files["language_model/attrs.json"] = b'{"alpha": 0.5, "beta": 1.5}'

        def transcribe(*options, **variables):
            options = ("--model-path", "hf:some/model", "--devices", "cpu", *options)
            finished = run("transcribe", clip, *options, env=self.environment(**variables))
            self.assertEqual(finished.returncode, 0, finished.stderr)
            return finished

        self.hub.files["language_model/4gram.bin"] = b"mmap lm"
        without = transcribe()
        self.assertIn("language_model/4gram.bin", without.stderr)
        self.assertEqual([path for _, path, _, _ in self.hub.requests if "4gram" in path], [])

        self.hub.commit = "b" * 40
        self.hub.files["language_model/my words.arpa"] = arpa
        guided = transcribe()
        self.assertNotEqual(guided.stdout, without.stdout)
        self.assertEqual(transcribe("--decoder", "greedy").stdout, without.stdout)
        offline = transcribe("--alpha", 0.5, HF_HUB_OFFLINE="1")
        self.assertEqual((offline.stdout, "no effect" in offline.stderr), (guided.stdout, False))
