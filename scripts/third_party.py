"""Prints THIRD-PARTY.txt: the licences of the crates that are linked into Dovetail."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TARGETS = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"]
APACHE = "Apache-2.0"
ALLOWED = {APACHE, "BSD-2-Clause", "BSD-3-Clause", "BSL-1.0", "ISC", "MIT", "Unicode-3.0", "Zlib"}
LEGAL_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)

# zstd offers the GPL as well as the BSD licence. Of LZ4, only the folder `lib` is compiled.
NOT_APPLICABLE = {
    ("zstd-sys", "zstd/COPYING"),
    *(("lz4-sys", f"liblz4/{folder}/COPYING") for folder in ["examples", "programs", "tests"]),
    ("lz4-sys", "liblz4/contrib/debian/copyright"),
    ("lz4-sys", "liblz4/contrib/djgpp/LICENSE"),
}

INTRODUCTION = """\
Third-party software in Dovetail
================================

Dovetail's library, command and Python module contain Rust's standard library (MIT OR Apache-2.0,
copyright The Rust Project Contributors) and the crates below. Its Java classes contain no
third-party code.

Where there is a choice of licences and Apache-2.0 is one, Dovetail takes that. Its text is in the
file LICENSE, beside this one. All other licence texts and notices follow the list.

`make licenses` writes this file from Cargo.lock.
"""

Crate = dict[str, Any]


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked", "--quiet"], text=True)


def linked_crates() -> list[Crate]:
    """Build scripts, macros and tests put none of their dependencies in the library."""
    tree = cargo(
        *["tree", "--package=dovetail-python", "--edges=normal,no-proc-macro", "--prefix=none"],
        *[f"--target={target}" for target in TARGETS],
    )
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    platforms = [f"--filter-platform={target}" for target in TARGETS]
    known = json.loads(cargo("metadata", "--format-version=1", *platforms))["packages"]
    crates = [each for each in known if each["source"] and identity(each) in linked]
    return sorted(crates, key=identity)


def identity(crate: Crate) -> tuple[str, str]:
    return crate["name"], crate["version"]


def chosen_licences(crate: Crate) -> set[str]:
    chosen = set()
    for part in (crate["license"] or "").split(" AND "):
        offered = ALLOWED.intersection(re.split(r" OR | ?/ ?", part.strip("()")))
        if not offered:
            sys.exit(f"{crate['name']} has a licence that is not allowed: {crate['license']}")
        chosen.add(APACHE if APACHE in offered else min(offered))
    return chosen


def legal_texts(crate: Crate) -> Iterator[tuple[str, str]]:
    """Notices, and the licences of vendored code, are kept whatever the crate's own licence."""
    top = Path(crate["manifest_path"]).parent
    only_apache = chosen_licences(crate) == {APACHE}
    files = [path for path in sorted(top.rglob("*")) if LEGAL_FILE.match(path.name)]
    if not files and not only_apache:
        sys.exit(f"{crate['name']} has no licence file")
    for path in files:
        name = str(path.relative_to(top))
        if not path.is_file() or (crate["name"], name) in NOT_APPLICABLE:
            continue
        if only_apache and path.parent == top and not name.upper().startswith("NOTICE"):
            continue
        lines = path.read_text(encoding="utf-8").splitlines()
        yield name, "\n".join(line.rstrip() for line in lines).strip("\n")


def main() -> None:
    print(INTRODUCTION)
    sources: dict[str, list[str]] = defaultdict(list)
    for crate in linked_crates():
        print(f"{' '.join(identity(crate)):44} {crate['license']}")
        for name, text in legal_texts(crate):
            sources[text].append(f"{crate['name']}: {name}")
    for text, names in sources.items():
        print("", "=" * 100, *sorted(set(names)), "-" * 100, text, sep="\n")


if __name__ == "__main__":
    main()
