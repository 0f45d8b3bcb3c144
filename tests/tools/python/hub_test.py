"""hf: locations, against a hub of our own on loopback."""

import hashlib
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from support import SOURCE, InFolder, run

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
        name, is_stored = path.rpartition("/")[2], path.startswith("/store/")
        first = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.takes_ranges else 0
        hub.requests.append((self.command, path, first, self.headers["Authorization"]))
        if not is_stored and not path.startswith("/some/model/resolve/"):
            return self.answer(401, {})
        if name not in hub.files:
            return self.answer(404, {})
        data = hub.files[name]
        if name.endswith((".safetensors", ".bin")) and not is_stored:
            sha256, store = hashlib.sha256(data).hexdigest(), f"http://localhost:{hub.server_port}/store/{name}"
            linked = {"X-Linked-Etag": f'"{sha256}"', "X-Linked-Size": len(data)}
            return self.answer(302, {"Location": store, "X-Repo-Commit": hub.commit, **linked})
        if is_stored and self.command == "HEAD":
            return self.answer(403, {})
        sha1 = hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()
        headers = {"X-Repo-Commit": hub.commit, "ETag": f'W/"{sha1}"', "Content-Length": len(data) - first}
        if first:
            headers["Content-Range"] = f"bytes {first}-{len(data) - 1}/{len(data)}"
        self.answer(206 if first else 200, headers)
        if self.command == "GET":
            self.wfile.write((hub.spoil(data, first) if is_stored else data)[first:])

    do_HEAD = do_GET


class Downloads(InFolder):
    def setUp(self):
        super().setUp()
        self.hub = hub = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
        hub.files = {path.name: path.read_bytes() for path in MODEL.iterdir()}
        hub.commit, hub.requests, hub.takes_ranges, hub.spoil = "a" * 40, [], True, lambda data, _: data
        threading.Thread(target=hub.serve_forever, args=(0.01,)).start()
        self.addCleanup(self.stop_hub)
        self.url = f"http://127.0.0.1:{hub.server_port}"
        self.cache = self.folder / "hub/models--some--model"
        self.assertEqual(run("convert", MODEL, self.folder / "expected.safetensors").returncode, 0)

    def stop_hub(self):
        self.hub.shutdown()
        self.hub.server_close()

    def convert(self, location="hf:some/model", out="got.safetensors", **variables):
        kept = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        environment = {**kept, "HF_HOME": str(self.folder), "HF_ENDPOINT": self.url, **variables}
        return run("convert", location, self.folder / out, "--overwrite", env=environment)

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
