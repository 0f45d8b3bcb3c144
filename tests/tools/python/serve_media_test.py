"""Uploads from phones, browsers and call centres."""

import shutil
import subprocess

import serve_test
from browser import Browser


class Media(serve_test.ServeTest):
    def ffmpeg(self, name, *options):
        self.require(shutil.which("ffmpeg"), "ffmpeg")
        subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *options, self.folder / name], check=True)
        return self.folder / name

    def call(self):
        """The second caller answers when the first has finished."""
        voices = "[0]apad=whole_dur=3[a];[1]adelay=1500,apad=whole_dur=3[b];"
        voices += "[a][b]join=inputs=2:channel_layout=stereo:map=0.0-FL|1.0-FR"
        return self.ffmpeg("call.wav", "-i", self.clip, "-i", self.write("b.wav", "bed ace"), "-filter_complex", voices)

    def test_m4a_and_webm(self):
        picture = ["-f", "lavfi", "-i", "color=size=16x16:duration=1", "-c:v", "mpeg4"]
        with self.serve() as server:
            for name, options in (
                ("memo.m4a", []),
                ("tab.webm", ["-c:a", "libopus", "-live", "1"]),
                ("film.mp4", picture),
            ):
                answer = server.post(self.ffmpeg(name, "-i", self.clip, *options).read_bytes()).json()
                self.assertEqual(answer.get("transcription"), [[self.expected["text"]]], (name, answer))

    def test_a_playlist_opens_no_file(self):
        part = self.ffmpeg("part.ts", "-i", self.clip, "-c:a", "aac")
        playlists = (
            f"ffconcat version 1.0\nfile '{self.clip}'\n",
            f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:2,\n{part}\n#EXT-X-ENDLIST\n",
        )
        with self.serve() as server:
            self.assertEqual(server.post(part.read_bytes()).status, 200)
            for playlist in playlists:
                self.assertEqual(server.post(playlist.encode()).status, 400)
                self.assertEqual(server.request("POST", "/transcribe", playlist.encode()).status, 400)

    def test_a_call_has_the_channel_on_each_word(self):
        call = self.call().read_bytes()
        with self.serve() as server:
            words = server.post(call).json()["words"]
            self.assertEqual({(word["channel"], word["start"] > 1.3) for word in words}, {(0, False), (1, True)})
            verbose = server.post(call, serve_test.OPENAI, response_format="verbose_json").json()
            self.assertEqual([segment["channel"] for segment in verbose["segments"]], [0, 1])
        with self.serve("--channels", "mix") as server:
            self.assertEqual({"channel" in word for word in server.post(call).json()["words"]}, {False})

    def test_the_page_takes_such_files_and_names_channels(self):
        self.require(shutil.which("chromedriver"), "chromedriver")
        files = {self.call(): ["Channel 0", "Channel 1"], self.ffmpeg("memo.m4a", "-i", self.clip): []}
        with self.serve() as server, Browser() as browser:
            browser.call("/url", {"url": server.url})
            for file, headings in files.items():
                browser.type_into("#file", str(file))
                self.assertIn("words in", browser.await_text("#status", f"{file.name}: "))
                self.assertEqual(browser.texts("#words h2"), headings)
