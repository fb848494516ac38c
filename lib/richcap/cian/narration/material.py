"""What the pipeline may learn from, and what it is tested on. The two never meet."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from statistics import median

from richcap.cian.archive import read_archive
from richcap.cian.narration.grounding import ordinary_words
from richcap.cian.narration.lexicon import Lexicon, build_lexicon
from richcap.cian.narration.references import usable_examples
from richcap.cian.narration.sentences import first_words, split_sentences
from richcap.cian.narration.settings import CaptionSettings
from richcap.cian.records import Archive, Example
from richcap.data import DataError, UnreadableImage, load_image, read_table
from richcap.files import digest, file_digest
from richcap.metrics import References, prepare_references, split_words

DEFAULT_WORDS = 30  # a caption's length, in an archive that has no captions to go by
WATCHED = 32  # validation photos whose loss is followed in training
SAMPLED_ARTICLES = 300  # read to learn which words are ordinary


class Material:
    def __init__(self, settings: CaptionSettings, archive: Archive) -> None:
        self.settings, self.archive = settings, archive
        usable, left_out = usable_examples(archive)
        self.left_out = Counter(left_out)
        self.teaching_archive, teaching = archive, usable
        testing = [example for example in usable if example.split == "test"]
        if settings.train_data:
            self.teaching_archive = read_archive(settings.train_data, settings.seed)
            teaching, testing = usable_examples(self.teaching_archive)[0], usable
            _refuse_overlap([e for e in teaching if e.split == "train"], testing)
        self.training = [example for example in teaching if example.split == "train"]
        validation = [example for example in teaching if example.split == "val"]
        self._held_out = [*validation, *testing]
        self.train = self._sample(self.training, settings.train_photos)
        self.val = self._sample(validation, max(WATCHED, settings.test_photos))
        self.test = self._sample(testing, settings.test_photos)

    def counts(self) -> dict[str, int]:
        sizes = {"train": self.train, "val": self.val, "test": self.test}
        return {f"{name} photos": len(examples) for name, examples in sizes.items()} | {
            f"left out: {reason}": count for reason, count in self.left_out.items()
        }

    @cached_property
    def style(self) -> dict[str, list[str]]:
        """By photo, the captions whose wording and length to follow. None is held out."""
        if not self.settings.style_captions:
            return {example.id: example.captions for example in self.training}
        return read_style_captions(self.settings.style_captions, self._held_out)

    @cached_property
    def captions(self) -> list[str]:
        return [caption for captions in self.style.values() for caption in captions]

    @cached_property
    def lexicon(self) -> Lexicon:
        """An article counts once, or its twenty portraits would all be "smiling at the camera"."""
        owner = {example.id: example.article_id for example in self.training}
        by_article: dict[str, list[str]] = {}
        for photo, captions in self.style.items():
            by_article.setdefault(owner.get(photo, photo), []).extend(captions)
        texts = ["\n".join(captions) for captions in by_article.values()]
        return build_lexicon(texts, self.settings.lexicon_shares)

    @cached_property
    def words(self) -> int:
        """The length to aim at."""
        lengths = [len(caption.split()) for caption in self.captions] or [DEFAULT_WORDS]
        return self.settings.words or round(median(lengths))

    @cached_property
    def rarity(self) -> References:
        """What tells the consensus which n-grams are rare: captions or, lacking them, articles."""
        if len(self.style) > 1:
            return prepare_references(self.style)
        sentences = [s for text in self._articles for s in split_sentences(text)]
        texts = ["A photo.", "An article.", *sentences[:5000]]  # CIDEr needs two at least
        return prepare_references({place: [text] for place, text in enumerate(texts)})

    @cached_property
    def ordinary(self) -> set[str]:
        return ordinary_words([*self.captions, *self._articles])

    @cached_property
    def _articles(self) -> list[str]:
        held_out = {example.article_id for example in self._held_out}
        others = (a for a in self.teaching_archive.articles.values() if a.id not in held_out)
        return [first_words(article.body, 2000) for article in islice(others, SAMPLED_ARTICLES)]

    def _sample(self, examples: Sequence[Example], count: int) -> list[Example]:
        """A fixed sample, which a larger count only adds to."""
        chosen = sorted(examples, key=lambda example: digest(example.id))[:count]
        readable = [example for example in chosen if is_readable(example.path)]
        self.left_out += Counter({"unreadable photo": len(chosen) - len(readable)})
        return readable


def read_style_captions(path: Path, held_out: Sequence[Example]) -> dict[str, list[str]]:
    """A table of captions, less any that has the id or the words of a held-out photo's."""
    columns = {"caption": ["caption", "query_text", "text"]}
    ids = {"id": ["image_index", "query_index", "query_id", "image id", "id"]}
    names = {example.id for example in held_out}
    texts = {_letters(caption) for example in held_out for caption in example.captions}
    style: dict[str, list[str]] = {}
    for row in read_table(path, columns, optional=ids):
        name, caption = row.get("id") or f"line {row.line}", row["caption"]
        if split_words(caption) and name not in names and _letters(caption) not in texts:
            style.setdefault(name, []).append(caption)
    if not style:
        raise DataError(f"{path} has no captions, other than those of validation and test photos.")
    return style


def is_readable(path: Path) -> bool:
    return path.is_file() and _decodes(path, file_digest(path))


@cache
def _decodes(path: Path, _contents: str) -> bool:
    try:
        load_image(path)
    except UnreadableImage:
        return False
    return True


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text.lower())


def _refuse_overlap(training: Sequence[Example], testing: Sequence[Example]) -> None:
    photos = {file_digest(example.path) for example in training}
    if shared := [example.id for example in testing if file_digest(example.path) in photos]:
        raise DataError(
            f"`train_data` trains on {len(shared):,} of the photos in `data`, which are all "
            "test photos. To split one archive, leave `train_data` empty."
        )
