"""`richcap notebooks` lays out a project, and `richcap score` scores any system's results file."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from richcap import metrics
from richcap.data import SPLITS, Record, read_captions, read_objects, read_results
from richcap.data.records import some
from richcap.layout import lay_out
from richcap.metrics.captions import TEXT_METRICS, check_names
from richcap.metrics.checks import align


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        {"notebooks": _notebooks, "score": _score}[options.command](options)
    except (ValueError, TypeError, OSError, metrics.JavaError) as error:
        print(f"richcap: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="richcap")
    commands = parser.add_subparsers(required=True, dest="command")
    about = "Lay out the notebooks and their docs in a folder. No file there is replaced."
    add = commands.add_parser("notebooks", help=about, description=about).add_argument
    add("folder", type=Path, help="your project, which will also hold data/ and outputs/")

    about = "Score a system's captions, with 95%% intervals and signatures."
    add = commands.add_parser("score", help=about, description=about % ()).add_argument
    add("results", type=Path, help="one caption per image: COCO results, CSV or a run's folder")
    add("references", type=Path, help="a caption file, or a data set's folder")
    add(
        "--metrics",
        nargs="+",
        default=["default"],
        metavar="NAME",
        help=f"default ({', '.join(metrics.DEFAULT)}), any of those, meteor, spice, perplexity",
    )
    add("--against", type=Path, metavar="RESULTS", help="a second system, for a paired test")
    add("--subset", action="store_true", help="score the captioned images, though others are not")
    add(
        "--encoder",
        metavar="MODEL",
        help="add self-retrieval and image-text scores: clip, siglip, a hub name or a folder",
    )
    add("--pool", type=Path, metavar="NPZ", help="features of more images to retrieve among")
    add("--objects", type=Path, metavar="JSON", help="add CHAIR: {id: [labels]} or COCO instances")
    add("--synonyms", type=Path, metavar="TXT", help="CHAIR's synonym list, in place of ours")
    add("--corenlp", type=Path, metavar="FOLDER", help="CoreNLP 3.6.0 for spice, if not by Maven")
    add("--save", type=Path, metavar="JSON", help="write RESULTS' scores to this new file")
    return parser


def _notebooks(options: argparse.Namespace) -> None:
    folder = options.folder.expanduser()
    written, kept = lay_out(folder)
    print(f"Files added to {folder}: {len(written)}.")
    if kept:
        print("Kept, though they differ from ours. To get ours, move yours and run this again:")
        print(*(f"  {name}" for name in kept), sep="\n")
    print(f"Next:\n  cd {shlex.quote(str(folder / 'notebooks'))}")
    print("  papermill 04_hybrid.ipynb -p lam 0.5 > run.ipynb")


def _score(options: argparse.Namespace) -> None:
    names = _check_options(options)
    systems = [read_results(path) for path in (options.results, options.against) if path]
    if options.against:
        align(systems[0], systems[1], "caption in RESULTS", "caption in --against")
    records, chosen = _choose(read_captions(options.references), systems[0], options)
    scores = _score_systems(systems, records, names, options)

    print(f"Scored {chosen}.")
    if empty := [id for id, caption in systems[0].items() if not caption.strip()]:
        print(f"Empty captions in {options.results}, scored as empty: {some(empty)}.")
    if all(systems[0][record.id] in record.captions for record in records):
        print(f"Every caption in {options.results} is one of its own references. A wrong column?")
    if options.against:
        print(f"a is {options.results}, and b is {options.against}.")
    table = (
        metrics.compare(scores[0], scores[1]) if options.against else metrics.intervals(scores[0])
    )
    text = table.rename_axis(None).to_string(float_format="{:.4f}".format, na_rep="undefined")
    print("", text, "", "low and high bound a 95% bootstrap interval. Signatures:", sep="\n")
    print(*scores[0].signature.values(), sep="\n")
    if options.save:
        scores[0].save(options.save)


def _check_options(options: argparse.Namespace) -> list[str]:
    """The metrics asked for by name, once all is checked that needs no reading."""
    if options.pool and not options.encoder:
        raise ValueError("--pool needs --encoder, the model that made its features")
    if options.synonyms and not options.objects:
        raise ValueError("--synonyms needs --objects, the labels of each image's objects")
    if options.save and options.save.exists():
        raise FileExistsError(f"{options.save} exists already. Give --save a new file")
    names: list[str] = []
    for name in " ".join(options.metrics).replace(",", " ").lower().split():
        if name.startswith(("recall_", "clip", "ref_", "image_text")):
            raise ValueError(f"{name} comes with --encoder, not with --metrics")
        if name.startswith(("chair", "object")):
            raise ValueError(f"{name} comes with --objects, not with --metrics")
        names += metrics.DEFAULT if name == "default" else [name]
    return check_names(names, [*TEXT_METRICS, "perplexity"])


def _choose(
    records: list[Record], results: dict[str, str], options: argparse.Namespace
) -> tuple[list[Record], str]:
    """The records that were captioned, and words for which those are. Never a silent subset."""
    known = {record.id: record for record in records if record.captions}
    if extra := [id for id in results if id not in known]:
        raise ValueError(
            f"{options.results} has ids with no references in {options.references}: {some(extra)}. "
            f"Ids there look like {next(iter(known))}"
        )
    chosen = [known[id] for id in results]
    if len(chosen) == len(known):
        return chosen, f"all {len(chosen):,} images with references in {options.references}"
    splits = [split for split in SPLITS if any(record.split == split for record in chosen)]
    # Results inside one split are held to that split, and others to the whole file.
    expected = [id for id, record in known.items() if len(splits) > 1 or record.split in splits]
    whole = str(options.references)
    if len(expected) < len(known):
        whole = f"the {splits[0]} split of {whole}"
    missing = [id for id in expected if id not in results]
    if not missing:
        return chosen, f"all {len(chosen):,} images in {whole}"
    if not options.subset:
        raise ValueError(
            f"{options.results} has no caption for {len(missing):,} of the {len(expected):,} "
            f"images in {whole}: {some(missing)}. Add --subset to score only those that it has"
        )
    return chosen, f"a SUBSET: {len(chosen):,} of the {len(expected):,} images in {whole}"


def _score_systems(
    systems: list[dict[str, str]],
    records: list[Record],
    names: list[str],
    options: argparse.Namespace,
) -> list[metrics.Scores]:
    references = metrics.prepare_references({record.id: record.captions for record in records})
    # Whatever may be missing is loaded before the slow work starts.
    objects = read_objects(options.objects, list(references)) if options.objects else None
    pool = metrics.Pool.load(options.pool) if options.pool else None
    if options.encoder:
        if absent := [record.path for record in records if not record.path.is_file()]:
            raise FileNotFoundError(f"--encoder needs the photos. Not found: {some(absent)}")
        from richcap.models.encoders import CLIP_B32, SIGLIP, load_encoder

        short_names = {"clip": CLIP_B32, "siglip": SIGLIP}
        encoder = load_encoder(short_names.get(options.encoder.lower(), options.encoder))

    found = []
    for captions in systems:
        scores = metrics.Scores(captions, {})
        if text_names := [name for name in names if name in TEXT_METRICS]:
            scores |= metrics.score_captions(captions, references, text_names, options.corenlp)
        if objects:
            scores |= metrics.score_objects(captions, objects, references, options.synonyms)
        if options.encoder:
            images = {record.id: record.path for record in records}
            scores |= metrics.score_images(captions, images, encoder, references, pool)
        if "perplexity" in names:
            scores |= metrics.score_perplexity(captions)
        found.append(scores)
    return found


if __name__ == "__main__":
    sys.exit(main())
