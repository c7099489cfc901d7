from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from rockutils import InputError, load_collection, read_image
from rockutils.data import images
from rockutils.data.images import image_size, read_resized
from rockutils.data.pixels import load_pixels
from rockutils.errors import InputWarning

PIXELS = np.kron(
    np.array([[[200, 30, 30], [30, 200, 30], [30, 30, 200]], [[250] * 3, [90] * 3, [5] * 3]]),
    np.ones((32, 32, 1)),
).astype(np.uint8)


def save_deep(path, values):
    cv2.imencode(path.suffix, values.astype(np.uint16)[..., ::-1])[1].tofile(path)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("花岗岩 é.png", "RGB", {}),
        ("a.JPG", "RGB", {"quality": 100, "subsampling": 0}),
        ("a.jpeg", "CMYK", {"quality": 100}),
        ("a.png", "RGBA", {}),
        ("a.png", "P", {}),
        ("a.bmp", "RGB", {}),
        ("a.jfif", "RGB", {"quality": 100, "subsampling": 0}),
        ("a.svs", "RGB", {"format": "TIFF"}),
        ("a.tif", "P", {}),
        ("a.tif", "RGBA", {}),
        ("a.tif", "RGB", {"compression": "jpeg", "quality": 100}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.tif", "RGB", {"compression": "tiff_lzw"}),
        ("a.tiff", "CMYK", {}),
        ("really_a_png.jpg", "RGB", {"format": "PNG"}),
    ],
)
def test_formats_give_the_same_colours(tmp_path, name, mode, options):
    image = Image.fromarray(PIXELS)
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / name, **options)
    pixels = read_image(tmp_path / name)
    assert pixels.dtype == np.uint8
    np.testing.assert_allclose(pixels.astype(int), PIXELS, atol=3)


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_grey_becomes_rgb(tmp_path, depth):
    grey = PIXELS[..., 0].astype(depth) * (np.iinfo(depth).max // 255)
    Image.fromarray(grey).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), PIXELS[..., [0, 0, 0]])


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_exif_rotation_is_applied_once(tmp_path, suffix):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[274] = 6
    Image.fromarray(np.rot90(PIXELS)).save(path, exif=exif)
    assert image_size(path) == PIXELS.shape[:2]
    assert abs(read_image(path).astype(int) - PIXELS).mean() < 4
    assert abs(read_resized(path, (32, 48)).astype(int) - PIXELS[::2, ::2]).mean() < 8


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_16_bits_equal_8_and_a_dark_frame_stays_dark(tmp_path, suffix):
    for pixels in (PIXELS, PIXELS // 32):
        save_deep(tmp_path / f"a{suffix}", pixels.astype(int) * 257)
        np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}"), pixels)


def test_12_bits_are_read_from_the_tiff_tag(tmp_path):
    grey = PIXELS[..., 0] // 8
    Image.fromarray(grey.astype(np.uint16) * 16).save(tmp_path / "a.tif", tiffinfo={281: 4095})
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif")[..., 0], grey)


def test_12_bits_are_inferred_from_the_whole_collection(tmp_path):
    twins = [PIXELS, PIXELS // 2, PIXELS // 8, PIXELS // 32]
    for number, pixels in enumerate(twins):
        (tmp_path / f"c{number // 2}").mkdir(exist_ok=True)
        save_deep(tmp_path / f"c{number // 2}" / f"{number}.png", pixels.astype(int) * 16)
    np.testing.assert_array_equal(load_pixels(load_collection(tmp_path), (64, 96)), twins)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp", ".webp"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_broken_file_is_named_and_never_half_decoded(tmp_path, suffix, share):
    path = tmp_path / f"broken{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"broken.*{'(cut short|whole)' if share else 'empty'}"):
        read_image(path)


def test_a_changed_image_is_never_answered_from_the_store(folder):
    table = load_collection(folder)
    assert load_pixels(table, (8, 8))[0].std() > 0
    Image.new("RGB", (20, 20), (7, 7, 7)).save(table["path"][0])
    assert (load_pixels(table, (8, 8))[0] == 7).all()


CASES = Path(__file__).parent / "data" / "cases"


@pytest.mark.parametrize("path", sorted(CASES.glob("*.tif")), ids=lambda path: path.stem)
def test_tiffs_as_microscopes_write_them(path):
    twin = read_image(CASES / f"{path.stem.split('_')[0]}.png")
    np.testing.assert_allclose(read_image(path).astype(int), twin, atol=1)
    assert images.inspect(path)[1:] == twin.shape[:2]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_turns_it(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(PIXELS).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as image:
        np.testing.assert_array_equal(
            read_image(tmp_path / "a.png"), ImageOps.exif_transpose(image)
        )


@pytest.mark.parametrize(
    ("axes", "planes", "cause"),
    [("ZYX", 3, "stack in depth"), ("TYX", 3, "stack in time"), ("CYX", 5, "5 bands")],
)
def test_stacks_are_refused_by_name(tmp_path, axes, planes, cause):
    values = np.zeros((planes, 20, 30), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", values, imagej=True, metadata={"axes": axes})
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path / "a.tif")


def test_pictures_in_other_formats_are_counted_and_named(folder):
    for name in ("a.czi", "b.HEIC", "c.nef"):
        (folder / "igneous/S0" / name).write_text(name)
    with pytest.warns(InputWarning, match=r"(?s)3 of 39.*a.czi.*export.*b.HEIC.*c.nef.*raw conv"):
        load_collection(folder)


def test_an_oversized_image_is_not_called_damaged():
    with pytest.raises(InputError, match=r"128 x 96 pixels.*export it smaller"):
        images.decode(CASES / "colour.png", largest=1000)


def test_a_lack_of_memory_is_named_and_not_remembered(folder, monkeypatch):
    values = images._values

    def short(path, at_least):
        if Path(path).name == "new.png":
            raise MemoryError
        return values(path, at_least)

    Image.fromarray(PIXELS).save(folder / "igneous/S0/new.png")
    with monkeypatch.context() as patch, pytest.warns(InputWarning, match="new.png.*memory"):
        patch.setattr(images, "_values", short)
        assert len(load_collection(folder)) == 36
    assert len(load_collection(folder)) == 37


def test_images_too_large_for_every_core_are_decoded_in_turn(monkeypatch):
    values, held = images._values, []
    monkeypatch.setattr(images, "BYTES_A_PIXEL", 10**5)
    monkeypatch.setattr(images.machine, "room_for", lambda size: 1)
    monkeypatch.setattr(
        images, "_values", lambda *a: held.append(images._one_at_a_time.locked()) or values(*a)
    )
    read_image(CASES / "colour.png")
    assert held == [True]
    monkeypatch.setattr(images.machine, "room_for", lambda size: 0)
    with pytest.raises(InputError, match="not enough memory"):
        read_image(CASES / "colour.png")
