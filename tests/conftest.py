import os
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never read or fill the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RICHCAP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets that slow tests read."""
    folder = os.environ.get("RICHCAP_TEST_DATA")
    if not folder:
        pytest.skip("RICHCAP_TEST_DATA does not name a folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    """`tiny_folder(kind)` is a saved random model: see BUILDERS in support/tiny_models.py."""
    from support.tiny_models import save_tiny_model

    return cache(lambda kind: save_tiny_model(kind, tmp_path_factory.mktemp(kind)))


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    from support.tiny_models import save_noise_photos

    return save_noise_photos(tmp_path_factory.mktemp("photos"), 7)


@pytest.fixture(params=["blip2", "smolvlm", "qwen"])
def captioner(request, tiny_folder):
    """Each kind of captioner in float32, with a LoRA that already changes its output."""
    from richcap.models.adapters import add_adapter
    from richcap.models.loading import load_captioner

    captioner = load_captioner(tiny_folder(request.param), "float32")
    add_adapter(captioner, rank=2)
    for name, weight in captioner.named_parameters():
        if "lora_B" in name:
            weight.data.normal_(std=0.1)
    return captioner


@pytest.fixture
def data(tmp_path):
    """A folder of nine captioned photos."""
    from richcap.data import write_csv
    from support.tiny_models import save_noise_photos

    paths = save_noise_photos(tmp_path / "my photos", 9)
    splits = ["train"] * 4 + ["val"] * 2 + ["test"] * 3
    rows = [
        [path.name, f"{start} Photo {path.stem}.", split]
        for path, split in zip(paths, splits, strict=True)
        for start in ("A", "<script>$x$ the")
    ]
    write_csv(paths[0].with_name("metadata.csv"), ["file_name", "text", "split"], rows)
    return paths[0].parent


@pytest.fixture
def tiny_settings(tiny_folder, data, tmp_path):
    """Parameters for whole experiments that take a second, on small random models."""
    given = {"preset": "small", "data": data, "output_dir": tmp_path / "runs", "beams": 2}
    models = {"model": "smolvlm", "scorer": "siglip", "language_model": "gpt2"}
    given |= {name: str(tiny_folder(kind)) for name, kind in models.items()}
    return given | {"batch_size": 2, "max_tokens": 4, "rank": 2, "precision": "float32"}
