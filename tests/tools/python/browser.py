"""Just enough of WebDriver to use a page in headless Chromium."""

import http.client
import json
import re
import subprocess
import time


class Browser:
    def __init__(self, flags=(), downloads=None):
        self.flags, self.preferences = flags, {"download.default_directory": str(downloads)} if downloads else {}

    def __enter__(self):
        self.driver = subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True)
        self.port = next(
            int(m[1]) for line in self.driver.stdout if (m := re.search(r"successfully on port (\d+)", line))
        )
        flags = ["--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-gpu", "--no-proxy-server"]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        self.prefix = "/session"
        options = {"alwaysMatch": {"goog:chromeOptions": {"args": [*flags, *self.flags], "prefs": self.preferences}}}
        self.prefix += "/" + self.call("", {"capabilities": options})["sessionId"]
        return self

    def __exit__(self, *_):
        try:
            self.call("", method="DELETE")
        finally:
            self.driver.terminate()
            self.driver.wait()
            self.driver.stdout.close()

    def call(self, path, body=None, method="POST"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, self.prefix + path, None if body is None else json.dumps(body))
        response = connection.getresponse()
        value = json.load(response)["value"]
        connection.close()
        if response.status != 200:
            raise RuntimeError(value["message"])
        return value

    def script(self, code, *arguments):
        return self.call("/execute/sync", {"script": code, "args": arguments})

    def element(self, selector):
        return "/element/" + next(iter(self.call("/element", {"using": "css selector", "value": selector}).values()))

    def type_into(self, selector, text):
        self.call(self.element(selector) + "/value", {"text": text})

    def click(self, selector):
        self.call(self.element(selector) + "/click", {})

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def await_text(self, selector, part):
        deadline = time.monotonic() + 60
        while part not in (text := self.texts(selector)[0]):
            if time.monotonic() > deadline:
                raise AssertionError(f"{selector} says {text!r}, not {part!r}")
            time.sleep(0.05)
        return text
