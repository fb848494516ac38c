"""The first paper's figures as it reports them: BLIP-2 on COCO, scored with CLIP. We ran none.

Its units are kept: distinct words in thousands, and recall and CLIPScore times 100.
"""

import pandas as pd

RICHNESS = ["length", "distinct_words", "recall_1", "recall_5", "clip_score", "perplexity"]
OVERLAP = ["bleu1", "bleu2", "bleu3", "bleu4", "meteor", "rouge_l", "cider", "spice"]
UNITS = {"distinct_words": 1e-3, "recall_1": 100, "recall_5": 100, "clip_score": 100}


def _table(rows: dict, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


TABLE_1 = _table(
    {
        "CapEnrich*": [13.301, 1.498, 9.487, 22.592, 79.153, 62.345],
        "untuned": [10.032, 1.404, 6.702, 16.604, 77.312, 95.804],
        "MLE": [10.025, 1.400, 6.497, 16.591, 77.552, 67.564],
        "SMILE": [24.431, 4.557, 10.135, 24.146, 72.035, 94.231],
        "SMILE by Yue et al.": [22.3, 4.5, 10.0, 24.5, 75.0, 95.6],
    },
    RICHNESS,
)
TABLE_2 = _table(
    {
        1.0: [9.7902, 1.366, 6.526, 16.257, 75.646, 93.686],
        0.75: [11.774, 1.089, 6.303, 17.328, 74.153, 65.585],
        0.5: [10.578, 1.364, 6.526, 17.444, 75.392, 65.291],
        0.25: [12.422, 1.660, 7.248, 18.001, 74.029, 67.120],
        0.1: [12.331, 1.851, 7.389, 17.723, 74.424, 67.160],
        0.05: [14.379, 2.233, 8.355, 20.282, 74.375, 72.369],
        0.0: [23.340, 4.392, 9.791, 24.012, 73.751, 93.599],
    },
    RICHNESS,
)
TABLE_4 = _table(
    {
        "MLE": [0.7911, 0.6364, 0.5032, 0.3982, 0.3123, 0.6003, 1.3340, 0.2386],
        "SMILE": [0.3298, 0.1715, 0.0927, 0.0502, 0.1807, 0.2996, 0.0973, 0.1266],
        "hybrid 0.5": [0.4244, 0.2383, 0.1454, 0.0868, 0.2175, 0.3724, 0.2398, 0.1603],
    },
    OVERLAP,
)
