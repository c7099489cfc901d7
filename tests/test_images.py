import cv2
import numpy as np
import pytest
from PIL import Image

from rockutils import InputError, load_collection, read_image
from rockutils.data.images import image_size, load_pixels, read_resized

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
