import ctypes
import logging
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, overload

from . import _library as c
from ._audio import Array, Audio, check_sample_rate, open_audio, pointer_to, samples_of
from ._errors import BadAudio, Error, Unsupported
from ._options import FilePath, Option
from ._results import Transcript, Turn, copy_of

Recordings: TypeAlias = list[Any] | tuple[Audio, ...]
OnProgress: TypeAlias = Callable[[float], object]

_log = c.Log(lambda _, message: logging.getLogger("dsengine").warning("%s", message.decode(errors="replace")))


def _items_of(result: c.Handle, count: int) -> list[Transcript | Error]:
    return [copy_of(c.library().ds_result_item(result, ctypes.c_size_t(i)).contents) for i in range(count)]


def _raising(found: Transcript | Error) -> Transcript:
    if isinstance(found, Error):
        raise found
    return found


@contextmanager
def _naming(place: int, count: int) -> Iterator[None]:
    try:
        yield
    except Error as error:
        if count > 1:
            error.args = (f"item {place} of the list: {error}",)
        raise


class Model:
    """A recogniser or a diarizer, which any number of threads may use at once.

    `path` is whatever the programs' --model-path takes, such as "hf:openai/whisper-small". `device` is "cpu", "cuda:N",
    or "auto" for the first GPU if there is one. Each call uses up to `threads`, by default all cores. A `diarizer`
    gives words their speakers. Other `settings` are options of dsengine-transcribe, here or in a call: beam_width=8.
    """

    def __init__(
        self,
        path: FilePath,
        *,
        device: str = "auto",
        precision: str = "fp32",
        threads: int | None = None,
        diarizer: "Model | FilePath | None" = None,
        memory_limit: int = 0,
        gpu_kernels: str = "auto",
        rnn_method: str = "auto",
        **settings: Option,
    ) -> None:
        self.device = device if device != "auto" else "cuda:0" if c.library().ds_gpu_count() else "cpu"
        texts = {"device": self.device, "precision": precision, "gpu_kernels": gpu_kernels, "rnn_method": rnn_method}
        options = c.options_struct(c.ModelOptions, settings, log=_log, **{k: c.c_text(v) for k, v in texts.items()})
        self._handle = c.interruptibly(lambda: c.Handle("model", "ds_model_load", c.c_text(path), options))
        info = c.library().ds_model_get_info(self._handle).contents
        self.architecture: str = info.architecture.decode()
        self.sample_rate: int = info.sample_rate
        self.can_transcribe = bool(info.abilities & c.CAN_TRANSCRIBE)
        self.can_diarize = bool(info.abilities & c.CAN_DIARIZE) or diarizer is not None
        self.can_stream = bool(info.abilities & c.CAN_STREAM)
        self.can_align = bool(info.abilities & c.HAS_LOG_PROBS)

        if diarizer is not None and not isinstance(diarizer, Model):
            diarizer = Model(
                diarizer, device=self.device, precision=precision, threads=threads, gpu_kernels=gpu_kernels
            )
        self._diarizer: Model | None = diarizer
        self._resources = {"threads": threads or len(os.sched_getaffinity(0)), "memory_limit_mib": memory_limit}
        # Threads and working memory that no call is using.
        self._idle = [
            self._new_session({}, diarizer=self._diarizer and self._diarizer._handle.address, **self._resources)
        ]

    @overload
    def transcribe(
        self, audio: Audio, *, sample_rate: int | None = None, progress: OnProgress | None = None, **settings: Option
    ) -> Transcript: ...

    @overload
    def transcribe(
        self,
        audio: Recordings,
        *,
        sample_rate: int | None = None,
        progress: OnProgress | None = None,
        **settings: Option,
    ) -> list[Transcript]: ...

    def transcribe(
        self,
        audio: Audio | Recordings,
        *,
        sample_rate: int | None = None,
        progress: OnProgress | None = None,
        **settings: Option,
    ) -> Transcript | list[Transcript]:
        """Find the text and timed words of a path, a file's bytes or an array, or of each in a list, which is faster.

        An array is at `sample_rate`, or else at the model's own. `progress` gets the share that is done.
        """
        found = self._run("ds_transcribe", audio, sample_rate, progress, settings)
        return found if isinstance(audio, list | tuple) else found[0]

    @overload
    def diarize(
        self, audio: Audio, *, sample_rate: int | None = None, progress: OnProgress | None = None, **settings: Option
    ) -> list[Turn]: ...

    @overload
    def diarize(
        self,
        audio: Recordings,
        *,
        sample_rate: int | None = None,
        progress: OnProgress | None = None,
        **settings: Option,
    ) -> list[list[Turn]]: ...

    def diarize(
        self,
        audio: Audio | Recordings,
        *,
        sample_rate: int | None = None,
        progress: OnProgress | None = None,
        **settings: Option,
    ) -> list[Turn] | list[list[Turn]]:
        """Find who spoke when. The arguments are those of transcribe()."""
        found = [
            each.turns for each in (self._diarizer or self)._run("ds_diarize", audio, sample_rate, progress, settings)
        ]
        return found if isinstance(audio, list | tuple) else found[0]

    def align(
        self,
        audio: Audio,
        text: str,
        *,
        sample_rate: int | None = None,
        progress: OnProgress | None = None,
        **settings: Option,
    ) -> Transcript:
        """Time the words of a known transcript."""
        return self._run("ds_align", [audio], sample_rate, progress, settings, text)[0]

    def stream(self, sample_rate: int | None = None, **settings: Option) -> "Stream":
        """Begin to transcribe live audio, at `sample_rate` or else at the model's own."""
        with self._idle_session() as shared:
            session = self._new_session(settings, shares=shared.address)
            stream = Stream(c.Handle("stream", "ds_stream_create", session, int(sample_rate or self.sample_rate)))
        weakref.finalize(stream, self._give_back, stream._handles, shared)
        return stream

    def _give_back(self, users: list[c.Handle], shared: c.Handle) -> None:
        users.clear()
        self._idle.append(shared)

    def _new_session(self, settings: dict[str, Option], **fields: object) -> c.Handle:
        options = c.options_struct(c.SessionOptions, settings, **fields)
        return c.Handle("session", "ds_session_create", self._handle, options)

    @contextmanager
    def _idle_session(self) -> Iterator[c.Handle]:
        """Take a session, which is the caller's to give back unless the block fails."""
        if self._handle.is_inherited:
            raise Unsupported("a model's threads do not survive a fork; use threads, or load it in each process")
        try:
            shared = self._idle.pop()
        except IndexError:
            shared = self._new_session({}, **self._resources)
        try:
            yield shared
        except BaseException:
            self._idle.append(shared)
            raise

    def _run(
        self,
        function: str,
        audio: Audio | Recordings,
        sample_rate: int | None,
        progress: OnProgress | None,
        settings: dict[str, Option],
        text: str | None = None,
    ) -> list[Transcript]:
        recordings: list[Audio] = list(audio) if isinstance(audio, list | tuple) else [audio]
        check_sample_rate(sample_rate, recordings)
        thrown: list[BaseException] = []

        def report(_: object, done: float) -> bool:
            try:
                if progress:
                    progress(done)
            except BaseException as error:
                thrown.append(error)
            return bool(thrown)

        with self._idle_session() as shared:
            session = self._new_session(
                settings,
                shares=shared.address,
                diarizer=self._diarizer and self._diarizer._handle.address,
                progress=c.Progress(report) if progress else c.Progress(),
            )

        def work() -> Sequence[Transcript | Error]:
            try:
                opened = []
                for place, each in enumerate(recordings):
                    with _naming(place, len(recordings)):
                        opened.append(open_audio(each, sample_rate, self.sample_rate))
                addresses = (ctypes.c_void_p * len(opened))(*(each.address for each in opened))
                inputs = (addresses, ctypes.c_size_t(len(opened))) if text is None else (opened[0], c.c_text(text))
                return _items_of(c.Handle("result", function, session, *inputs), len(opened))
            except Error:
                if thrown:
                    raise thrown[0] from None
                raise
            finally:
                self._idle.append(shared)

        found = []
        for place, each in enumerate(c.interruptibly(work, lambda: c.library().ds_session_cancel(session))):
            with _naming(place, len(recordings)):
                found.append(_raising(each))
        if progress:
            progress(1.0)
        return found


class Stream:
    """Live audio of one channel, from Model.stream(). Its calls take turns."""

    def __init__(self, handle: c.Handle) -> None:
        self._handles = [handle]
        self._lock = threading.Lock()

    def feed(self, samples: Array) -> None:
        mono = samples_of(samples)
        if mono.ndim != 1:
            raise BadAudio(f"a stream takes one channel, not {mono.shape[1]}")
        block = 1 << 16  # so that Ctrl-C is seen between them
        with self._lock:
            for first in range(0, mono.size, block):
                part = mono[first : first + block]
                c.call("ds_stream_feed", self._handles[0], pointer_to(part), ctypes.c_size_t(part.size))

    def partial(self) -> Transcript:
        """Give the transcript so far, whose end may still change."""
        with self._lock:
            return self._ask("ds_stream_partial")

    def finish(self) -> Transcript:
        """End the utterance and give its transcript. What is fed next starts another."""
        with self._lock:
            try:
                return self._ask("ds_stream_finish")
            finally:
                c.call("ds_stream_reset", self._handles[0])

    def _ask(self, function: str) -> Transcript:
        return _raising(_items_of(c.Handle("result", function, self._handles[0]), 1)[0])
