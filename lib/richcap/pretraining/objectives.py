"""The three objectives that teach a Q-Former what to take from an image."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from richcap.losses import mle_loss
from richcap.models.cache import FeatureCache
from richcap.pretraining.qformer import QFormer
from richcap.training.objective import Example


def contrast_loss(logits: Tensor, teacher: Tensor, owns: Tensor, alpha: float) -> Tensor:
    """Each image should pick out its texts, and each text its image. All are (images, texts).

    Another image's caption is often true of this one too. So a share `alpha` of the target is not
    the pairing in the data, but the opinion of a slowly moving copy of the model.
    """

    def one_way(logits: Tensor, teacher: Tensor, owns: Tensor) -> Tensor:
        target = alpha * teacher.softmax(dim=1) + (1 - alpha) * owns / owns.sum(1, keepdim=True)
        return functional.cross_entropy(logits, target)

    return (one_way(logits, teacher, owns) + one_way(logits.T, teacher.T, owns.T)) / 2


def hard_negatives(logits: Tensor) -> Tensor:
    """For each row another column than its own, the likelier the more it is confused with it."""
    own = torch.eye(len(logits), dtype=torch.bool, device=logits.device)
    # A model that has diverged must reach the training loop's check, and not fail here.
    odds = logits.detach().nan_to_num(0, 0, 0).masked_fill(own, -torch.inf).softmax(dim=1)
    return odds.multinomial(1)[:, 0]


def matching_loss(model: QFormer, features: Tensor, texts: Tensor, logits: Tensor) -> Tensor:
    """Tell each true pair from a wrong text for its image, and a wrong image for its text."""
    pairs = len(texts)
    if pairs > 1:
        features = torch.cat([features, features, features[hard_negatives(logits.T)]])
        texts = torch.cat([texts, texts[hard_negatives(logits)], texts])
    is_true = torch.arange(len(texts), device=texts.device) < pairs
    return functional.cross_entropy(model.match_logits(features, texts), is_true.long())


def generation_loss(model: QFormer, features: Tensor, texts: Tensor) -> Tensor:
    """Write the caption. The words cannot see the image, so the queries must carry all of it."""
    return mle_loss(model.word_logits(features, texts), texts)


class ThreeObjectives(nn.Module):
    """Their sum on a batch of photos, for the training loop."""

    count = staticmethod(len)

    def __init__(
        self, model: QFormer, features: FeatureCache, alpha: float, momentum: float
    ) -> None:
        super().__init__()
        self.model, self.features, self.alpha, self.momentum = model, features, alpha, momentum
        self.teacher = _with_buffers_for_weights(model)
        self.log_scale = nn.Parameter(-torch.tensor(0.07).log())  # one over the temperature
        self.to(model.query_tokens.device)

    def expect(self, batch: Sequence[Example]) -> None:
        self.features.expect([example.path for example in batch])

    def forward(self, batch: Sequence[Example]) -> Tensor:
        for name, weight in self.model.named_parameters():
            self.teacher.get_buffer(name).lerp_(weight.detach(), 1 - self.momentum)
        return torch.stack(list(self.terms(batch).values())).sum()

    def terms(self, batch: Sequence[Example]) -> dict[str, Tensor]:
        model, device = self.model, self.log_scale.device
        features = torch.stack(self.features.batch([e.path for e in batch])).to(device)
        texts = model.token_ids([caption for example in batch for caption in example.captions])
        counts = torch.tensor([len(example.captions) for example in batch])
        owns = torch.eye(len(batch)).repeat_interleave(counts, dim=1)  # (images, texts)
        # Contrast is cheap enough for all the captions. The other two take one for each photo.
        one = owns.multinomial(1)[:, 0].to(device)

        with torch.autocast(device.type, torch.bfloat16, features.dtype == torch.bfloat16):
            scale = self.log_scale.exp().clamp(max=100)
            logits = scale * model.similarity(features, texts)
            with torch.no_grad():
                teacher = scale * self.teacher.eval().similarity(features, texts)
            return {
                "contrast": contrast_loss(logits, teacher, owns.to(device), self.alpha),
                "matching": matching_loss(model, features, texts[one], logits[:, one]),
                "generation": generation_loss(model, features, texts[one]),
            }


def _with_buffers_for_weights(model: QFormer) -> QFormer:
    """A copy that the optimizer leaves alone and that a checkpoint still saves."""
    twin = copy.deepcopy(model)
    for module in twin.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            delattr(module, name)
            module.register_buffer(name, weight.detach())
    return twin
