"""detect(), and the frames that it returns."""

from __future__ import annotations

import importlib.util
import weakref
from collections.abc import Callable, Iterable, Iterator

from gst_torch._child import Child
from gst_torch._command import Model, Models, PathLike, Source, Value, detect_arguments, find_command
from gst_torch._errors import Error, Failure, InputError, InstallationError
from gst_torch._results import Frame, make_frame


def detect(
    model: PathLike,
    source: Source | Iterable[Source],
    *,
    pictures: bool = False,
    threshold: float | None = None,
    classes: str | int | Iterable[str | int] | None = None,
    prompts: str | Iterable[str] | None = None,
    zones: PathLike | None = None,
    device: str | int | None = None,
    then: Models = None,
    also: Models = None,
    reid: PathLike | Model | None = None,
    on_failure: Callable[[Failure], object] | None = None,
    **options: Value,
) -> Frames:
    """Runs a model on a source, and gives each frame with its objects.

    Args:
        model: A model's file, a checkpoint or a Hugging Face name.
        source: A file, a folder, a glob, an RTSP address or a webcam's number, or a list of them.
        pictures: Also give each frame's pixels, as `Frame.picture`. This needs NumPy.
        threshold: The confidence that an object must exceed.
        classes: The names or ids of the classes to report.
        prompts: What an open-vocabulary model, such as google/owlvit-base-patch32, is to find.
        zones: A zones file. Objects are then tracked and counted.
        device: "cpu", "cuda" or "cuda:N". The default is a GPU, if there is one.
        then: Second models. Each looks within the objects of the detector before it. A `Model` has its own options.
        also: Further models that look at the whole frame.
        reid: A re-identification model. Objects are then tracked by their looks too.
        on_failure: Called for each missing or damaged input. Without it, the loop ends with an InputError.
        options: Any other option of `gst-torch detect`, such as `iou_threshold=0.5`.
    """
    if pictures and importlib.util.find_spec("numpy") is None:
        raise InstallationError("pictures=True needs NumPy. Install it, for example with: pip install numpy")
    options |= {"threshold": threshold, "classes": classes, "prompts": prompts, "zones": zones, "device": device}
    arguments = detect_arguments(model, source, options, {"then": then, "also": also, "reid": reid})
    return Frames(Child([find_command(), *arguments], pictures), on_failure)


class Frames:
    """The frames of one run. The run stops when a loop over it ends, however it ends, or on close()."""

    def __init__(self, child: Child, on_failure: Callable[[Failure], object] | None) -> None:
        self._child = child
        self._on_failure = on_failure
        self._failures: list[Failure] = []
        self._is_finished = False
        self._stop = weakref.finalize(self, child.stop)  # It also runs when the interpreter exits.

    def __iter__(self) -> Iterator[Frame]:
        if not self._stop.alive and not self._is_finished:
            raise Error("This run was stopped, by close() or by leaving a loop over it. Call detect() again.")
        return self._loop()

    def __next__(self) -> Frame:
        try:
            frame = self._take()
        except BaseException:
            self.close()
            raise
        if frame is None:
            self.close()
            raise StopIteration
        return frame

    def __enter__(self) -> Frames:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the run. Any thread may call it, and a loop that is waiting for a frame then ends."""
        self._stop()

    def _loop(self) -> Iterator[Frame]:
        try:
            while (frame := next(self, None)) is not None:
                yield frame
        finally:
            self.close()

    def _take(self) -> Frame | None:
        record = self._child.take() if self._stop.alive else None
        if not self._stop.alive:
            return None
        while self._child.failures:
            self._failures.append(self._child.failures.popleft())
            if self._on_failure is not None:
                self._on_failure(self._failures[-1])
        if record is not None:
            return make_frame(record)
        self._is_finished = True
        self._child.check_ending(had_failures=bool(self._failures))
        if self._failures and self._on_failure is None:
            raise InputError(self._failures)
        return None
