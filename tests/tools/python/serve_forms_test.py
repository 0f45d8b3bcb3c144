"""Requests as other clients write them."""

import json
import socket
from random import Random

import serve_test
from serve_test import OPENAI, reply_on


class Forms(serve_test.ServeTest):
    def test_every_valid_form_is_taken(self):
        plain = b'Content-Disposition: form-data; name="file"; filename="a.wav"'
        heads = [
            plain,
            b"Content-Type: audio/wav\r\nContent-Disposition: form-data; name=file; filename=a; filename*=utf-8''a.wav",
            b'content-disposition:form-data;filename="x; name=\\"y\\".wav";NAME="file"',
            b'Content-Disposition: form-data;\r\n name="file"',
            'Content-Disposition: form-data; filename="é 李.wav"; name="file"'.encode(),
        ]
        kinds = {
            "multipart/form-data; boundary=b": b"b",
            'Multipart/Form-Data; charset=utf-8; Boundary="a b:(c)=?"': b"a b:(c)=?",
            "multipart/form-data;boundary=----=_Part_1; charset=utf-8": b"----=_Part_1",
        }
        draw = Random(1)
        with self.serve() as server:
            for _ in range(120):
                kind, boundary = draw.choice(list(kinds.items()))
                parts = [
                    draw.choice(heads) + b"\r\n\r\n" + self.audio,
                    b"Content-Disposition: form-data; name=response_format\r\n\r\ntext",
                    b'Content-Disposition: form-data; name="model"' + draw.choice([b"\r\n", b"\r\n\r\n"]),
                ]
                draw.shuffle(parts)
                line = b"--" + boundary + draw.choice([b"", b" \t"]) + b"\r\n"
                body = draw.choice([b"", b"\r\n", b"a preamble\r\n"]) + b"".join(line + p + b"\r\n" for p in parts)
                body += b"--" + boundary + b"--" + draw.choice([b"", b"\r\n", b"\r\nan epilogue"])
                reply = server.request("POST", OPENAI, body, {"Content-Type": kind})
                self.assertEqual(reply.body.decode(), self.expected["text"] + "\n", (kind, body[:300]))

    def test_a_form_that_is_cut_anywhere_is_refused(self):
        body = b"--b\r\nContent-Disposition: form-data; name=file\r\n\r\nRIFF\r\n--b--"
        with self.serve() as server:
            for end in range(len(body)):
                reply = server.request(
                    "POST", "/transcribe", body[:end], {"Content-Type": "multipart/form-data; boundary=b"}
                )
                self.assert_refused(reply, 400, "form")

    def test_continue_head_and_http_1_0(self):
        with self.serve("--max-upload-mib", 1) as server:
            head = "POST /transcribe HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n"
            with socket.create_connection(("127.0.0.1", server.port)) as client:
                client.sendall(head.format(len(self.audio)).encode())
                self.assertEqual(client.recv(99), b"HTTP/1.1 100 Continue\r\n\r\n")
                client.sendall(self.audio)
                self.assertEqual(json.loads(reply_on(client)[1])["words"], self.expected["words"])
                client.sendall(head.format(1 << 30).encode())
                self.assertEqual(reply_on(client)[0], 413)
            with socket.create_connection(("127.0.0.1", server.port)) as client, client.makefile("rb") as answer:
                client.sendall(b"HEAD /health HTTP/1.0\r\n\r\n")
                self.assertRegex(answer.read(), rb"(?s)^HTTP/1.1 200 .*\r\n\r\n$")
            with socket.create_connection(("127.0.0.1", server.port)) as client:
                client.sendall(b"POST /transcribe HTTP/1.1\r\n\r\n")
                self.assertEqual(reply_on(client)[0], 411)
