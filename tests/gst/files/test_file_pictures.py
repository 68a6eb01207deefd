import io
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from camera_site import FFMPEG

ORIENTATION = 274
# Each of EXIF's orientations: how an upright picture is stored in it, and its name in JSON.
STORED = {
    1: (None, None),
    2: (Image.Transpose.FLIP_LEFT_RIGHT, "flip-rotate-0"),
    3: (Image.Transpose.ROTATE_180, "rotate-180"),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, "flip-rotate-180"),
    5: (Image.Transpose.TRANSPOSE, "flip-rotate-270"),
    6: (Image.Transpose.ROTATE_90, "rotate-90"),
    7: (Image.Transpose.TRANSVERSE, "flip-rotate-90"),
    8: (Image.Transpose.ROTATE_270, "rotate-270"),
}


def noise(seed=0, channels=3):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (35, 53, channels), np.uint8))


def encoded(picture, kind, **options):
    data = io.BytesIO()
    picture.save(data, kind, **options)
    return data.getvalue()


def exif_of(orientation, endian="<"):
    exif = Image.Exif()
    exif.endian = endian
    exif[ORIENTATION] = orientation
    return exif.tobytes()


def png_chunk(name, content):
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))


def test_the_pixels_are_pillows(folder, play):
    rgb, rgba = noise(), noise(channels=4)
    files = {
        "444.jpg": encoded(rgb, "JPEG", subsampling="4:4:4"),
        "422.jpg": encoded(rgb, "JPEG", subsampling="4:2:2"),
        "420.jpg": encoded(rgb, "JPEG", subsampling="4:2:0"),
        "progressive.jpg": encoded(rgb, "JPEG", progressive=True),
        "grey.jpg": encoded(rgb.convert("L"), "JPEG"),
        "cmyk.jpg": encoded(Image.frombytes("CMYK", rgba.size, rgba.tobytes()), "JPEG"),
        "stereo.mpo": encoded(rgb, "MPO", save_all=True, append_images=[noise(1)]),
        "motion.jpg": encoded(rgb, "JPEG") + b"\0\0\0\x18ftypmp42" + encoded(noise(1), "JPEG"),
        "one-pixel.png": encoded(rgb.resize((1, 1)), "PNG"),
        "palette.png": encoded(rgb.quantize(13), "PNG", transparency=3),
        "lossy.webp": encoded(rgb, "WEBP"),
        "alpha.webp": encoded(rgba, "WEBP", lossless=True, exact=True),
        "lzw.tif": encoded(rgb, "TIFF", compression="tiff_lzw"),
        "big.tif": encoded(rgb, "TIFF", big_tiff=True),
        "a-png-named.JPG": encoded(rgb, "PNG"),
        "no-extension": encoded(rgb, "WEBP"),
    }
    for mode in ("1", "L", "LA", "RGB", "RGBA"):
        files |= {f"{mode}.{kind}": encoded(rgba.convert(mode), kind) for kind in ("png", "tiff")}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    for name, sampling in {"440.jpg": "1x2", "411.jpg": "4x1", "odd.jpg": "3x2"}.items():
        subprocess.run(["cjpeg", "-sample", sampling, "-outfile", folder / name], input=encoded(rgb, "PPM"), check=True)
    subprocess.run([*FFMPEG, "-i", folder / "RGB.png", "-flags", "+ildct", folder / "interlaced.png"], check=True)

    run = play(folder)
    assert run.complaints == []
    assert run.names == sorted(file.name for file in folder.iterdir())
    for name, frame in zip(run.names, run.frames, strict=True):
        assert np.array_equal(frame.pixels, Image.open(folder / name).convert("RGBA").convert("RGB")), name


@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_sixteen_bits_become_eight(folder, play, kind):
    deep = np.random.default_rng(0).integers(0, 65536, (9, 11), np.uint16)
    Image.fromarray(deep).save(folder / f"deep.{kind}")
    (frame,) = play(folder).frames
    assert np.array_equal(frame.pixels, np.dstack([deep >> 8] * 3))


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "tiff"])
def test_each_picture_is_inferred_by_its_own_orientation(folder, play, build, kind):
    """The model sees only the top half, so it finds the red mark only if the picture is the right way up."""
    upright = Image.new("RGB", (128, 96), "gray")
    upright.paste("red", (16, 8, 48, 32))
    order = [6, 1, 2, 3, 4, 5, 7, 8, 1]
    for number, orientation in enumerate(order):
        turn = STORED[orientation][0]
        exif = {} if turn is None else {"exif": exif_of(orientation, "<>"[number % 2])}
        stored = upright if turn is None else upright.transpose(turn)
        stored.save(folder / f"{number}.{kind}", lossless=True, quality=95, **exif)
        assert ImageOps.exif_transpose(Image.open(folder / f"{number}.{kind}")).getpixel((30, 20))[0] > 200

    run = play(folder, f"torchdetect model={build}/tests/toy-models/top-half.torchscript device=cpu !")
    assert [line.get("orientation") for line in run.lines] == [STORED[orientation][1] for orientation in order]
    for line, frame in zip(run.lines, run.frames, strict=True):
        (mark,) = line["objects"]
        rows, columns = np.nonzero(frame.pixels[..., 1] < 64)
        assert [mark["x"], mark["y"]] == pytest.approx([columns.min(), rows.min()], abs=2)


def test_gstreamer_turns_each_picture_as_pillow_does(folder, play, tmp_path):
    for orientation in STORED:
        noise().crop((0, 0, 8, 4)).save(folder / f"{orientation}.png", exif=exif_of(orientation))
    play(folder, "", f"videoflip video-direction=auto ! multifilesink location={tmp_path}/%d.rgb index=1")
    for orientation in STORED:
        upright = ImageOps.exif_transpose(Image.open(folder / f"{orientation}.png"))
        assert (tmp_path / f"{orientation}.rgb").read_bytes() == upright.tobytes(), orientation


def test_exif_is_found_wherever_a_png_keeps_it_and_ignored_if_absurd(folder, play):
    plain = encoded(noise(), "PNG")
    (folder / "a.png").write_bytes(plain[:-12] + png_chunk(b"eXIf", exif_of(3)[6:]) + plain[-12:])
    text = PngImagePlugin.PngInfo()
    text.add_text("Raw profile type exif", f"\nexif\n{len(exif_of(8)):8}\n{exif_of(8).hex()}\n", zip=True)
    noise().save(folder / "b.png", pnginfo=text)
    noise().save(folder / "c.jpg", exif=exif_of(9))
    noise().save(folder / "d.jpg", exif=exif_of(6)[:10] + b"\xff" * 20)
    run = play(folder)
    assert [line.get("orientation") for line in run.lines] == ["rotate-180", "rotate-270", None, None]


def test_pages_and_animations_give_all_their_frames(folder, play):
    first, *rest = pictures = [noise(seed) for seed in range(3)]
    first.save(folder / "a.tif", save_all=True, append_images=rest)
    first.save(folder / "b.webp", save_all=True, append_images=rest, lossless=True, duration=[50, 70, 90])
    first.save(folder / "c.png", save_all=True, append_images=rest)
    run = play(folder, picture_duration=200)
    assert [run.places(name) for name in run.names] == [[0, 200, 400], [0, 50, 120], [0]]
    for frame, picture in zip(run.frames, [*pictures, *pictures, first], strict=True):
        assert np.array_equal(frame.pixels, picture)
    (warning,) = run.complaints
    assert "c.png" in warning
    assert "Only the first frame" in warning


def test_a_preview_is_not_taken_for_the_picture(folder, play):
    noise().save(folder / "raw.dng", "TIFF", tiffinfo={254: 1})
    (error,) = play(folder).complaints
    assert "Only its preview" in error


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "tiff"])
def test_a_picture_cut_anywhere_is_one_warning(folder, play, kind):
    whole = encoded(noise(), kind)
    lengths = [*range(1, 40, 3), *range(40, len(whole), len(whole) // 25), len(whole) - 1]
    for length in lengths:
        (folder / f"{length:05}").write_bytes(whole[:length])
    (folder / "whole").write_bytes(whole)
    run = play(folder)
    assert run.errors == []
    for length, warning in zip(lengths, run.warnings, strict=True):
        assert f"/{length:05}" in warning
    assert run.names[-1] == "whole"
    assert all(np.array_equal(frame.pixels, run.frames[-1].pixels) for frame in run.frames)


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "tiff"])
def test_no_changed_byte_stops_the_run(folder, play, kind):
    random = np.random.default_rng(1)
    whole = encoded(noise(), kind, exif=exif_of(6))
    for number in range(100):
        content = bytearray(whole)
        content[random.integers(200 if number % 2 else len(whole))] ^= 1 << random.integers(8)
        (folder / f"{number:03}").write_bytes(content)
    run = play(folder)
    assert run.errors == []
    assert [report["index"] for report in run.reports] == list(range(100))
    assert len(run.warnings) == sum(report["result"] != "played" for report in run.reports) > 0


def test_a_size_past_the_limit_is_refused_from_its_header(folder, play):
    jpeg = encoded(noise(), "JPEG")
    size = jpeg.index(b"\xff\xc0") + 5
    (folder / "a.jpg").write_bytes(jpeg[:size] + struct.pack(">HH", 60000, 65000) + jpeg[size + 4 :])
    png = encoded(noise(), "PNG")
    header = png_chunk(b"IHDR", struct.pack(">II", 2**31 - 1, 2**31 - 1) + png[24:29])
    (folder / "b.png").write_bytes(png[:8] + header + png[33:])
    Image.new("L", (1, 16385)).save(folder / "c.tif")
    Image.new("L", (16384, 1)).save(folder / "d.png")
    run = play(folder)
    assert run.names == ["d.png"]
    for size, warning in zip(["65000x60000", "2147483647x2147483647", "1x16385"], run.warnings, strict=True):
        assert f"It is {size} pixels, and the limit is 16384" in warning
