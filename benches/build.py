"""Times the release build of a crate that holds the first example of 0.2.0's README, with that release and with this tree.

    python3 benches/build.py

Each build starts from nothing but the downloads, with the newest dependencies, as a user's would. The builds take turns, and
the best time of each counts.
"""

import re
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAST_RELEASE = "59c8ce0"
ROUNDS = 2


def build(crate: Path) -> float:
    start = time.perf_counter()
    subprocess.run(["cargo", "build", "--quiet", "--release", "--offline", "--target-dir", "target"], cwd=crate, check=True)
    return time.perf_counter() - start


def measure(dependency: str) -> tuple[float, float]:
    """The seconds from clean, and after an edit."""
    readme = subprocess.check_output(["git", "show", f"{LAST_RELEASE}:README.md"], cwd=ROOT, encoding="utf-8")
    example = re.findall(r"```rust\n(.*?)```", readme, re.DOTALL)[0]
    with tempfile.TemporaryDirectory() as folder:
        crate, main = Path(folder), Path(folder, "src/main.rs")
        main.parent.mkdir()
        main.write_text(example)
        manifest = f'[package]\nname = "user"\nedition = "2024"\n[dependencies]\nlogitron = {{ {dependency} }}\n'
        (crate / "Cargo.toml").write_text(manifest)
        subprocess.run(["cargo", "fetch", "--quiet"], cwd=crate, check=True)
        clean = build(crate)
        main.write_text(example.replace("1e-3", "2e-3"))
        return clean, build(crate)


def main() -> None:
    dependencies = {
        "0.2.0": f'git = "{ROOT.as_uri()}", rev = "{LAST_RELEASE}"',
        "default features": f"path = '{ROOT}'",
        "only `parallel`": f"path = '{ROOT}', default-features = false, features = ['parallel']",
    }
    rounds = [{name: measure(dependency) for name, dependency in dependencies.items()} for _ in range(ROUNDS)]
    print("| logitron | from clean, s | after an edit, s |\n|---|---|---|")
    for name in dependencies:
        clean, edited = map(min, zip(*(times[name] for times in rounds), strict=True))
        print(f"| {name} | {clean:.0f} | {edited:.1f} |")


if __name__ == "__main__":
    main()
