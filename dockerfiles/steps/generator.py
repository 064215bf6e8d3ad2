"""generator.py SETTINGS FOLDER: has Composable Kernel's generator leave out kernels, and makes a call to one fail."""

import argparse
import fnmatch
import json
import re
import runpy
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import log

RECORD = Path("/out/kernels.json")
IN_ITS_PLACE = """import sys
sys.path.insert(0, {steps!r})
import generator
generator.generate(*{arguments!r})
"""
# A dispatcher returns a negative time when it has no kernel, and not every caller looks.
CHECKED = "[](float time) {{ if (time < 0) throw std::runtime_error({message}); return time; }}({call})"


def doubt(premises: Iterable[Mapping[str, str]], callers: Mapping[Path, str]) -> str | None:
    """What in the callers goes against the reason why some kernels are never called."""
    for premise in premises:
        found = [(path, one[0]) for path, text in callers.items() for one in re.finditer(premise["each"], text)]
        if not found:
            return f"nothing matches {premise['each']}"
        for path, text in found:
            if not re.search(premise["has"], text):
                return f"{path.name} has `{' '.join(text.split())[:80]}`"
    return None


def prepare(settings: Mapping[str, Any], folder: Path, record: Path = RECORD) -> None:
    script = folder / settings["script"]
    callers = {path: path.read_text(errors="surrogateescape") for path in sorted(folder.glob(settings["callers"]))}
    if not (script.is_file() and any(re.search(settings["dispatch"], text) for text in callers.values())):
        if settings["not_chosen"]:
            log.fail(
                f"error: kernels cannot be chosen, as the source lacks {settings['script']} or the calls to its "
                "kernels. Correct `build.generator`, or set `kernels` to all."
            )
        return

    def checked(call: re.Match[str]) -> str:
        return CHECKED.format(message=json.dumps(settings["message"]), call=call[0])

    for path, text in callers.items():
        path.write_text(re.sub(settings["dispatch"], checked, text), errors="surrogateescape")
    doubts = {names: why for names, premises in settings["unreachable"].items() if (why := doubt(premises, callers))}
    unreachable = [names for names in settings["unreachable"] if names not in doubts]
    record.parent.mkdir(exist_ok=True)
    facts = {**settings["choice"], "unreachable": unreachable, "kept": doubts}
    record.write_text(json.dumps(facts, sort_keys=True))
    original = script.rename(script.with_stem(f"{script.stem}_all"))
    arguments = (str(original), settings["not_chosen"], facts, str(record))
    script.write_text(IN_ITS_PLACE.format(steps=str(Path(__file__).parent), arguments=arguments))


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(f"{name}_", pattern) for pattern in patterns)


def generate(script: str, not_chosen: list[str], facts: dict[str, Any], record: str) -> None:
    """Runs the generator, which asks fnmatch of each kernel whether to write it and its branch of the dispatcher.

    Its own --filter is one pattern, which cannot say "not". But without one it would not ask.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-d", "--direction", "-a", "--api", default="fwd")
    parser.add_argument("-f", "--filter", default="")
    parser.add_argument("-o", "--output_dir", type=Path)
    given, _ = parser.parse_known_args()
    # There is a filter for each direction, with a part for each kind of kernel.
    filters = given.filter.split(",") + [""] * given.direction.count(",")
    sys.argv += ["--filter", ",".join(f"{one or '*'}@*@*" for one in filters[: given.direction.count(",") + 1])]

    left_out = [*not_chosen, *facts["unreachable"]]

    def is_wanted(name: Any, pat: Any) -> bool:
        return fnmatch.fnmatchcase(name, pat.partition("@")[0]) and not matches_any(name, left_out)

    fnmatch.fnmatch = is_wanted
    runpy.run_path(script, run_name="__main__")
    written = [path.stem for path in given.output_dir.glob("*.cpp")] if given.output_dir else []
    if unwanted := [name for name in written if matches_any(name, not_chosen)]:
        log.fail(f"error: this generator takes no choice of kernels: it wrote {unwanted[0]}. Set `kernels` to all.")
    # The build may narrow them further, as with OPT_DIM.
    sizes = [size for size in facts["head_sizes"] if any(f"_d{size}_" in name for name in written)]
    Path(record).write_text(json.dumps(facts | {"head_sizes": sizes, "sources": len(written)}, sort_keys=True))


if __name__ == "__main__":
    prepare(json.loads(sys.argv[1]), Path(sys.argv[2]))
