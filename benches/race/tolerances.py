"""Finding a workload's optimum, and each peer's loosest tolerance that reaches the gap."""

import multiprocessing
import warnings
from multiprocessing.connection import Connection

import numpy as np
from entries import GAP, TOLERANCES, Setting, Tuned, gap, logitron, objectives, timed
from peers import PEERS, RUST_PEERS, entrants
from workloads import WORKLOADS

Run = tuple[float, float, list[float]]  # seconds, tolerance, objectives


def sweep(name: str, peer: str, out: Connection) -> None:
    """Send a peer's time and objectives at ever tighter tolerances."""
    warnings.simplefilter("ignore")
    p = WORKLOADS[name]()
    solve = PEERS[peer](p)
    out.send("ready")
    for tolerance in TOLERANCES[:1] if peer == "smartcore" else TOLERANCES:
        seconds, fits = timed(solve, tolerance, 1)
        if seconds < 0.1:
            seconds = min(seconds, timed(solve, tolerance, 2)[0])
        out.send((seconds, tolerance, objectives(p, fits)))


def collect(name: str, peer: str, budget: float, optimum: list[float]) -> list[Run]:
    """A peer's sweep, ended by one run that outlasts the budget or by reaching the optimum."""
    context = multiprocessing.get_context("spawn")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=sweep, args=(name, peer, writer))
    child.start()
    writer.close()
    runs: list[Run] = []
    try:
        reader.recv()
        while not (runs and gap(runs[-1][2], optimum) <= GAP) and reader.poll(budget):
            runs.append(reader.recv())
    except EOFError:
        pass
    child.kill()
    child.join()
    return runs


def tune(name: str, budget: float, only: list[str], known: Tuned | None) -> Tuned:
    """For `only` some peers, beside what is `known` of the others; or else for all."""
    p = WORKLOADS[name]()
    # A first guess, which any entrant may beat.
    result = known if only and known else Tuned(optimum=objectives(p, logitron(p, name, 1, 1e-10)[1]), peers={})
    runs, to_beat = {}, budget
    for peer in (peer for peer in entrants(p) if peer in only or not only):
        # The Rust peers are reported even where they are not the fastest.
        runs[peer] = collect(name, peer, budget if peer in RUST_PEERS else to_beat, result["optimum"])
        if runs[peer] and gap(runs[peer][-1][2], result["optimum"]) <= GAP:
            to_beat = min(to_beat, 1.3 * runs[peer][-1][0] + 0.5)
    found = [values for own in runs.values() for _, _, values in own]
    result["optimum"] = np.nanmin([result["optimum"], *found], axis=0).tolist()
    for peer, own in runs.items():
        enough = sorted(run for run in own if gap(run[2], result["optimum"]) <= GAP)
        result["peers"][peer] = Setting(seconds=enough[0][0], tolerance=enough[0][1]) if enough else None
        closest = f"closest gap {min(gap(run[2], result['optimum']) for run in own):.0e}" if own else "too slow"
        print(f"{name:16} {peer:28} {result['peers'][peer] or closest}", flush=True)
    return result
