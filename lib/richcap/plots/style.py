"""One look for every figure, and one colour for each system."""

import seaborn as sns
from matplotlib import pyplot as plt

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, GREY = "#CC79A7", "#56B4E9", "#777777"
PALETTE = [BLUE, ORANGE, GREEN, RED, PINK, SKY, GREY]
SYSTEM_COLOURS = {"mle": BLUE, "hybrid": GREEN, "smile": RED, "faithful": PINK, "dial": PINK}
SYSTEM_COLOURS |= {"paper": ORANGE, "ours": SKY}  # CIAN as published, and with our changes


def use_style() -> None:
    sns.set_theme(context="notebook", style="whitegrid", palette=PALETTE)
    # Without `parse_math`, "$5 and $6" in a caption would be typeset as a formula.
    plt.rcParams.update({"figure.dpi": 90, "text.parse_math": False})


def colour_of(label: str) -> str:
    """The colour of a label that starts with its system's name, such as "hybrid 0.5"."""
    return SYSTEM_COLOURS.get(label.split()[0].lower(), GREY)
