"""The usual way to use these models, through their own processor, `forward` and `generate`."""

import torch

from richcap.data import load_image
from richcap.losses import IGNORE
from richcap.models.chat import ChatCaptioner, chat_text


def library_inputs(captioner, path, prompt, reply=""):
    is_chat = isinstance(captioner, ChatCaptioner)
    text = chat_text(captioner.processor, prompt) if is_chat else prompt
    inputs = captioner.processor(
        text=[text + reply], images=[load_image(path)], return_tensors="pt"
    )
    return inputs.to(captioner.device)


def library_logits(captioner, example):
    """Logits and labels of an example's captions, each in a row and a `forward` of its own."""
    start = library_inputs(captioner, example.path, example.prompt).input_ids.shape[1]
    space = " " if captioner.starts_with_space(example.prompt) else ""
    end = captioner.tokenizer.decode([captioner.end_id])
    for caption in example.captions:
        inputs = library_inputs(captioner, example.path, example.prompt, space + caption + end)
        yield captioner.model(**inputs).logits[0, start - 1 : -1], inputs.input_ids[0, start:]


def library_loss(captioner, examples, loss):
    logits, labels = zip(*(r for e in examples for r in library_logits(captioner, e)), strict=True)
    pad = torch.nn.utils.rnn.pad_sequence
    return loss(pad(logits, batch_first=True), pad(labels, batch_first=True, padding_value=IGNORE))


def library_caption(captioner, path, prompt, **options):
    inputs = library_inputs(captioner, path, prompt)
    options |= {"eos_token_id": captioner.end_id, "pad_token_id": captioner.tokenizer.pad_token_id}
    ids = captioner.model.generate(**inputs, do_sample=False, **options)
    return ids[0, inputs.input_ids.shape[1] :].tolist()
