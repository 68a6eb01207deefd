"""Finds objects in videos, pictures and cameras.

for frame in gst_torch.detect("yolo11n.onnx", "street.mp4"):
    for found in frame.objects:
        print(frame.number, found.label, found.confidence, found.box)
"""

from gst_torch._command import Model
from gst_torch._detect import Frames, detect
from gst_torch._errors import (
    BadFileError,
    DeviceError,
    Error,
    Failure,
    InputError,
    InstallationError,
    MissingFileError,
    OptionError,
)
from gst_torch._mask import Mask
from gst_torch._objects import Attribute, Keypoint, Object, RotatedBox
from gst_torch._results import Event, Frame, Zone

__version__ = "0.1.0"
__all__ = [
    "Attribute",
    "BadFileError",
    "DeviceError",
    "Error",
    "Event",
    "Failure",
    "Frame",
    "Frames",
    "InputError",
    "InstallationError",
    "Keypoint",
    "Mask",
    "MissingFileError",
    "Model",
    "Object",
    "OptionError",
    "RotatedBox",
    "Zone",
    "detect",
]
