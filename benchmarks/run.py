"""Run the benchmarks, each beside its peer, and print one table. Use an otherwise idle machine."""

import argparse
import importlib
import platform
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import torch

from richcap.reference import save_reference

NAMES = [
    path.stem.removeprefix("bench_") for path in sorted(Path(__file__).parent.glob("bench_*.py"))
]


def hardware() -> str:
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    name = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    has_bfloat16 = torch.cpu._is_avx512_bf16_supported()
    return f"{name}, {torch.get_num_threads()} threads" + (", bfloat16" if has_bfloat16 else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(NAMES)}; all by default")
    parser.add_argument("--save", action="store_true", help="update the committed table")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark is called {', '.join(unknown)}")

    rows = []
    for name in arguments.names or NAMES:
        print(f"Timing {name}", flush=True)
        rows += importlib.import_module(f"bench_{name}").run()
    if not rows:
        return
    table = pd.DataFrame(map(asdict, rows)).round({"ratio": 2, "peak_mb": 0})
    print(table.to_string(index=False, float_format="{:.4g}".format), f"\nOn {hardware()}")
    table.insert(6, "hardware", hardware())
    if arguments.save:
        save_reference("benchmarks", table, key=["work", "peer", "size", "hardware"])


if __name__ == "__main__":
    main()
