"""The real SmolVLM weights on a few real photos."""

import pytest
import torch

from richcap.data import read_captions
from richcap.experiment import Experiment
from richcap.losses import smile_loss
from richcap.models.decoding import Decoding, write_captions
from richcap.models.loading import load_captioner
from richcap.settings import PRESETS, Settings
from richcap.training.objective import CaptionObjective, Example
from support.plain import library_caption, library_loss

pytestmark = pytest.mark.slow


@torch.no_grad()
def test_smolvlms_loss_and_caption_are_the_librarys(real_data):
    photo = read_captions(real_data / "flickr8k")[0]
    captioner = load_captioner(PRESETS["small"]["model"], "float32")
    prompt = captioner.default_prompt
    examples = [Example(photo.path, prompt, photo.captions[:2])]
    expected = library_loss(captioner, examples, smile_loss)
    torch.testing.assert_close(
        CaptionObjective(captioner, smile_loss)(examples), expected, atol=1e-4, rtol=0
    )

    ids = library_caption(captioner, photo.path, prompt, num_beams=3, max_new_tokens=12)
    [[best, *_]] = write_captions(captioner, [photo.path], decoding=Decoding(3, 12))
    assert best.text == captioner.caption_text(ids)


def test_a_short_mle_run_writes_captions_that_find_their_photos(real_data, tmp_path):
    sizes = {"train_photos": 32, "val_photos": 2, "test_photos": 12, "batch_size": 2}
    given = {"preset": "small", "data": real_data / "flickr8k", "output_dir": tmp_path}
    scores = Experiment(Settings.create(**given, **sizes, max_tokens=30)).mle().metrics
    assert scores["recall_1"] >= 0.5 and scores["cider"] >= 0.3  # R@1 by chance is 0.08
