"""`redraft neighbors` beside two MinHash libraries, as whole processes, on one file.

Usage: python benchmarks/neighbors.py SENTENCES [--alone]

SENTENCES has a tokenised sentence a line. rensa is tried if it is installed. `--alone` leaves
the peers out, for files that they would take too long over, and runs once. Otherwise each time is
the median of three runs.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

PERMUTATIONS = 128


def datasketch(sets: list[frozenset[str]]) -> Iterator[list[int]]:
    """The candidates among the earlier lines, for each line."""
    from datasketch import MinHash, MinHashLSH

    index = MinHashLSH(threshold=0.5, num_perm=PERMUTATIONS)
    encoded = ([word.encode() for word in words] for words in sets)
    for row, signature in enumerate(MinHash.bulk(encoded, num_perm=PERMUTATIONS)):
        yield index.query(signature)
        index.insert(row, signature, check_duplication=False)


def rensa(sets: list[frozenset[str]]) -> Iterator[list[int]]:
    """With datasketch's 25 bands of 5."""
    from rensa import RMinHash, RMinHashLSH

    index = RMinHashLSH(0.5, 125, 25)
    for row, signature in enumerate(RMinHash.from_token_sets(list(map(list, sets)), 125, 1)):
        yield index.query(signature)
        index.insert(row, signature)


def run_peer(name: str, file: str, out: str) -> None:
    sets = [frozenset(line.split()) for line in Path(file).read_text("utf-8").split("\n")]
    with open(out, "w") as table:
        for row, candidates in enumerate({"datasketch": datasketch, "rensa": rensa}[name](sets)):
            for earlier in candidates:
                shared = len(sets[row] & sets[earlier])
                union = len(sets[row]) + len(sets[earlier]) - shared
                if 2 * shared > union:
                    table.write(f"{earlier}\t{row}\t{1 - shared / union:.6f}\n")


def measure(arguments: list[str], out: Path) -> tuple[float, float, int]:
    """Seconds, peak GB and pairs."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, *arguments, out], stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"This failed: python {' '.join(arguments)} OUT")
    with open(out, "rb") as table:
        return seconds, usage.ru_maxrss / 1e6, sum(1 for _ in table)


def main(file: str, *flags: str) -> None:
    peers, runs = ((), 1) if "--alone" in flags else (("datasketch", "rensa"), 3)

    def median(*arguments: str) -> tuple[float, float, int]:
        return sorted(measure(list(arguments), out) for _ in range(runs))[runs // 2]

    with tempfile.TemporaryDirectory() as scratch:
        out, tiny = Path(scratch, "pairs.tsv"), Path(scratch, "tiny.txt")
        tiny.write_text("a\na\n")
        measure(["-m", "redraft", "neighbors", str(tiny), "--out"], out)  # numba compiles once
        ours, memory, exact = median("-m", "redraft", "neighbors", file, "--out")
        print(f"redraft    {ours:6.2f} s, {memory:.2f} GB, {exact:,} pairs", flush=True)
        for peer in peers:
            if importlib.util.find_spec(peer):
                seconds, memory, pairs = median(__file__, "--peer", peer, file)
                print(
                    f"{peer:10} {seconds:6.2f} s, {memory:.2f} GB, "
                    f"{pairs / exact:.0%} of the pairs, {seconds / ours:.1f} times as long"
                )


if __name__ == "__main__":
    run_peer(*sys.argv[2:]) if sys.argv[1] == "--peer" else main(*sys.argv[1:])
