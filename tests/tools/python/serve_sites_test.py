"""The server and other sites' pages. Every name here is only a header's value: all connections are to 127.0.0.1."""

import http.client
import shutil
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import serve_test
from browser import Browser
from support import run

APP = "https://app.example"
ALLOWED = "Access-Control-Allow-Origin"


class Proxy(BaseHTTPRequestHandler):
    """As nginx does by default, it gives the server's own address as the Host."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        if not self.path.startswith("/asr/"):
            return self.send_error(404)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: value for name, value in self.headers.items() if name not in ("Host", "Accept-Encoding")}
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as connection:
            connection.request(self.command, self.path.removeprefix("/asr"), body or None, headers)
            response = connection.getresponse()
            self.send_response(response.status)
            self.send_header("Content-Type", response.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(response.read())

    do_POST = do_GET


class Sites(serve_test.ServeTest):
    def send(self, server, **headers):
        return server.request("POST", "/transcribe", self.audio, headers)

    def preflight(self, server, origin):
        return server.request(
            "OPTIONS", "/transcribe", None, {"Origin": origin, "Access-Control-Request-Method": "POST"}
        )

    def test_by_default_only_its_own_page_is_served(self):
        with self.serve() as server:
            own = f"127.0.0.1:{server.port}"
            for host in (own, f"LocalHost:{server.port}", "[::1]:9", "127.8.9.1", "asr.localhost:80"):
                self.assertEqual(self.send(server, Host=host, Origin=f"http://{host}").status, 200, host)
            for origin in (APP, "null", own, "http://127.0.0.1", f"https://{own}", f"http://{own}.app.example"):
                reply = self.send(server, Origin=origin)
                self.assert_refused(reply, 403, "--allow-origin")
                self.assertNotIn(ALLOWED, reply.headers)
            self.assertEqual(self.preflight(server, APP).status, 403)
            for host in ("app.example", "localhost.app.example", "127.0.0.1.app.example", "notlocalhost", "a" * 4000):
                self.assert_refused(self.send(server, Host=host, Origin=f"http://{host}"), 403, "--allow-host")
                for path in ("/", "/health", "/metrics"):
                    self.assertEqual(server.request("GET", path, None, {"Host": host}).status, 403)
            self.assertEqual(server.metric("dsengine_answer_seconds_count"), 5)

    def test_an_allowed_origin_may_read_every_answer(self):
        (self.folder / "token").write_text("secret")
        with self.serve("--allow-origin", "HTTPS://App.example:443/", "--token-file", self.folder / "token") as server:
            replies = [self.preflight(server, APP), self.send(server, Origin=APP)]
            replies.append(self.send(server, Origin=APP, Authorization="Bearer secret", Expect="100-continue"))
            seen = [(reply.status, reply.headers.get_all(ALLOWED), reply.headers["Vary"]) for reply in replies]
            self.assertEqual(seen, [(status, [APP], "Origin") for status in (204, 401, 200)])
            for origin in ("http://app.example", APP + ":8443", "https://sub.app.example"):
                self.assertEqual(self.preflight(server, origin).status, 403)
        with self.serve("--allow-origin", "*") as server:
            self.assertEqual(self.send(server, Origin="null").headers[ALLOWED], "*")
            self.assertEqual(self.send(server, Host="app.example").status, 403)

    def test_a_proxy_may_pass_on_its_own_name(self):
        with self.serve("--allow-host", "App.example", "other.example") as server:
            self.assertEqual(self.send(server, Host="app.example", Origin=APP).status, 200)
            self.assertEqual(self.send(server, Host="other.example:81", Origin="http://other.example:81").status, 200)
            self.assertEqual(self.send(server, Host="other.example", Origin=APP).status, 403)
            self.assertEqual(self.send(server, Host="third.example").status, 403)

    def test_a_value_that_could_never_match_is_refused(self):
        for option, value in (("origin", "app.example"), ("origin", APP + "/page"), ("host", APP), ("host", "a:80")):
            finished = run("serve", "--model-path", serve_test.MODEL, f"--allow-{option}", value)
            self.assertEqual((finished.returncode, f"--allow-{option} takes" in finished.stderr), (2, True))

    def test_a_browser_agrees(self):
        self.require(shutil.which("chromedriver"), "chromedriver")
        proxy = ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        self.addCleanup(proxy.server_close)
        self.addCleanup(proxy.shutdown)
        site = f"http://127.0.0.1:{proxy.server_port}"
        upload = (
            "const headers = {Authorization: 'Bearer any', 'Content-Type': 'audio/wav', 'X-Client': 'test'};"
            "return fetch(arguments[0], {method: 'POST', headers, body: new Uint8Array(arguments[1])})"
            ".then((response) => response.json()).then((answer) => answer.status, () => 'blocked')"
        )
        with Browser() as browser:
            for options, shown, status in (
                ([], "--allow-origin", "blocked"),
                (["--allow-origin", site], "words in", "OK"),
            ):
                with self.serve(*options) as server:
                    proxy.target = server.port
                    browser.call("/url", {"url": site + "/asr/"})
                    browser.type_into("#file", str(self.clip))
                    browser.await_text("#status", shown)
                    browser.call("/url", {"url": site + "/another-page"})
                    self.assertEqual(browser.script(upload, server.url + "transcribe", list(self.audio)), status)
