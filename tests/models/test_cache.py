import shutil

import pytest
import torch
from PIL import Image

from richcap.data import UnreadableImage
from richcap.models.cache import FeatureCache, decoders
from richcap.models.loading import load_captioner


class FirstPixel:
    def __init__(self, **identity):
        self.identity, self.encoded = identity, 0

    def prepare(self, image):
        return torch.tensor(image.getpixel((0, 0)))

    def encode(self, prepared):
        self.encoded += len(prepared)
        return torch.stack(prepared)


@pytest.fixture
def photo(tmp_path, monkeypatch):
    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path / "cache"))
    Image.new("RGB", (8, 8), (1, 2, 3)).save(tmp_path / "photo.bmp")
    return tmp_path / "photo.bmp"


def test_an_image_is_encoded_once_under_any_name(photo):
    model = FirstPixel(revision=1)
    FeatureCache(model).fill([photo, photo])
    assert FeatureCache(model)[shutil.copy(photo, photo.with_stem("copy"))].tolist() == [1, 2, 3]
    assert model.encoded == 1


def test_a_file_saved_again_at_the_same_size_is_encoded_again(photo):
    cache = FeatureCache(FirstPixel())
    assert cache[photo].tolist() == [1, 2, 3]
    Image.new("RGB", (8, 8), (4, 5, 6)).save(photo)
    assert cache[photo].tolist() == [4, 5, 6]


def test_a_cut_cache_file_is_rebuilt(photo):
    cache = FeatureCache(FirstPixel())
    cache.fill([photo])
    (file,) = cache.folder.glob("*/*")
    file.write_bytes(file.read_bytes()[:-1])
    assert cache[photo].tolist() == [1, 2, 3]


def test_an_unreadable_image_raises_or_is_handed_over(photo):
    cache, gone, skipped = FeatureCache(FirstPixel()), photo.with_stem("gone"), []
    with pytest.raises(UnreadableImage, match="gone"):
        cache[gone]
    cache.fill([gone, photo], lambda path, _error: skipped.append(path))
    assert skipped == cache.missing([gone, photo]) == [gone]


def test_weights_preprocessing_and_number_type_each_have_their_own_features(tiny_folder, tmp_path):
    folder = shutil.copytree(tiny_folder("blip2"), tmp_path / "model")
    captioner = load_captioner(folder, "float32")
    caches = [load_captioner(folder, "bfloat16").features, captioner.features]
    assert load_captioner(tiny_folder("blip2"), "float32").features.folder == caches[1].folder

    captioner.processor.image_processor.image_mean = [0.1, 0.2, 0.3]
    caches.append(FeatureCache(captioner))
    captioner.model.query_tokens.data += 1
    captioner.model.save_pretrained(folder)
    caches.append(load_captioner(folder, "float32").features)
    assert len({cache.folder for cache in caches}) == 4


def test_decoders_take_one_core_each_and_leave_the_callers_alone():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with decoders.__wrapped__() as threads:
            assert threads.submit(torch.get_num_threads).result() == 1
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
