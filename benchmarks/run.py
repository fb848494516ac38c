"""Run the benchmarks, each beside its peer, and print their tables. Use an idle machine."""

import argparse
import importlib
import os
import platform
import tempfile
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import torch

from arithmetic import machine_rate
from harness import Row
from richcap.reference import save_reference
from workload import SCRATCH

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

    print(f"On {hardware()}, which multiplies at {machine_rate() / 1e9:,.0f} GFLOP/s.")
    with tempfile.TemporaryDirectory(prefix=SCRATCH) as scratch:
        os.environ["RICHCAP_CACHE"] = scratch
        for name in arguments.names or NAMES:
            print(f"\nTiming {name}", flush=True)
            if rows := importlib.import_module(f"bench_{name}").run():
                report(rows, arguments.save)


def report(rows: list[Row], save: bool) -> None:
    table = pd.DataFrame(map(asdict, rows)).round({"ratio": 2, "peak_mb": 0, "matmul_share": 2})
    print(table.to_string(index=False, float_format="{:.4g}".format, na_rep=""), flush=True)
    table.insert(6, "hardware", hardware())
    if save:
        save_reference("benchmarks", table, key=["work", "peer", "size", "hardware"])


if __name__ == "__main__":
    main()
