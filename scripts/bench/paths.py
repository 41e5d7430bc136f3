"""Every other path, beside the fastest peer that does the same, or else beside Vowpal Wabbit's default run."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import shapes
import variants
from timing import SGDTOOL, VW, head, in_turn, output, row

Case = tuple[str, Callable[[], tuple[Path, str, str]]]  # a name, and the way to the input and the two commands
LOG = "--loss_function logistic"
OPTIONS = {
    "": LOG,
    "-a sgd": LOG,
    "--schedule decay": f"{LOG} --sgd",
    "--schedule constant": f"{LOG} --sgd --power_t 0",
    "--schedule decay --momentum 0.9": f"{LOG} --sgd",
    "-a ftrl": f"{LOG} --ftrl",
    "-a pa": "--loss_function hinge",
    "-a arow": "--loss_function hinge",
    "--lambda 1e-6": f"{LOG} --l2 1e-9",
    "--l1 1e-6": f"{LOG} --l1 1e-9",
    **{
        f"-l {loss}": "--loss_function hinge"
        for loss in ("hinge", "squared-hinge", "smooth-hinge", "modified-huber", "perceptron")
    },
    **{f"-l {loss}": "--loss_function squared" for loss in ("squared", "huber", "epsilon-insensitive")},
    "-l quantile": "--loss_function quantile",
    **{f"--scale {scale}": LOG for scale in ("none", "unit", "maxabs", "minmax", "standard")},
    "--epochs 5": f"{LOG} -k --cache_file cache --passes 5 --holdout_off",
    "--holdout 0.1 --epochs 3": f"{LOG} -k --cache_file cache --passes 3",
}
PACKERS = {"gzip -1": ".gz", "zstd -q": ".zst", "xz -0 -T0": ".xz", "bzip2 -1": ".bz2"}


def vw(data: Path) -> str:
    return f"{VW} -d {data.with_suffix('.vw')}"


def training(data: Path, own: str = "", peer: str = LOG) -> tuple[Path, str, str]:
    return data, f"{SGDTOOL} train {data} -o own {own}", f"{vw(data)} -f vw {peer}"


def after_training(data: Path, own: str, peer: str, bits: int = 18, on: Path | None = None) -> tuple[Path, str, str]:
    for command in training(data, "-e 1", f"{LOG} -b {bits}")[1:]:
        output(command)
    return data, own.format(on or data), f"{vw(on or data)} -i vw {peer}"


def cases(size: float) -> Iterator[Case]:
    text, test, repeats = shapes.written("text", size), shapes.test_file("text"), max(round(40 * size), 1)
    for own, peer in OPTIONS.items():
        yield f"`train {own}`".replace(" `", "`"), lambda own=own, peer=peer: training(text, own, peer)
    yield "`train --scale whiten`, dense", lambda: training(shapes.written("dense", size), "--scale whiten")
    yield (
        "`train --test`",
        lambda: (*training(text, f"--test {test}")[:2], f"{training(text)[2]} && {vw(test)} -i vw -t"),
    )
    yield "`train --resume`", lambda: after_training(text, f"{SGDTOOL} train {{}} --resume own -o next", "-f next")
    yield "sorted by label, beside `shuf` and a pipe", lambda: sorted_rows(text)
    yield (
        "a pipe",
        lambda: (
            text,
            f"cat {text} | {SGDTOOL} train - -o own",
            f"cat {text.with_suffix('.vw')} | {VW} -d /dev/stdin {LOG} -f vw",
        ),
    )
    for packer, suffix in PACKERS.items():
        yield (
            packer.split()[0],
            lambda packer=packer, suffix=suffix: packed(shapes.written("text", size / 4), packer, suffix),
        )

    def relabelled(name: str, own: str, peer: str, label: Callable[[int, list[int]], str]) -> Case:
        return name, lambda: training(variants.relabelled(name, text, max(repeats // 4, 1), label), own, peer)

    yield relabelled("counts", "-l poisson", "--loss_function poisson", lambda _, row: str(len(row) // 20))
    yield relabelled("10 classes", "", f"{LOG} --oaa 10 -b 20", lambda _, row: str(1 + row[0] % 10))
    yield relabelled("100 classes", "", f"{LOG} --oaa 100 -b 23", lambda _, row: str(1 + row[0] % 100))
    yield relabelled(
        "20 labels",
        "--multilabel",
        f"{LOG} --multilabel_oaa 20 -b 21",
        lambda _, row: f"{row[0] % 10},{10 + row[-1] % 10}",
    )
    yield (
        "ranking",
        lambda: training(variants.as_queries(text, max(repeats // 4, 1)), "--rank -e 1", ""),
    )
    yield "rows of 3 features", lambda: training(variants.random_rows("short", 500_000, 3, 3000, repeats // 2 + 1))
    yield "rows of 5,000 features", lambda: training(variants.random_rows("long", 400, 5000, 100_000, repeats // 2 + 1))

    for form, peer in {
        "": "--binary",
        " --output score": "",
        " --output proba": "--link logistic",
        " --top 2": "",
        " --comments": "",
    }.items():
        yield (
            f"`predict{form}`",
            lambda form=form, peer=peer: after_training(
                text, f"{SGDTOOL} predict own {{}} -o out{form}", f"-t -p out {peer}"
            ),
        )
    yield "`eval`", lambda: after_training(text, f"{SGDTOOL} eval own {{}}", "-t")
    python = f"{sys.executable} -c 'import sgdtool; sgdtool."
    yield "Python: `train`", lambda: (text, f'{python}train("{text}").save("own")\'', training(text)[2])
    yield "Python: `predict`", lambda: after_training(text, f'{python}load("own").predict("{{}}")\'', "-t")

    def wide() -> Path:
        return variants.random_rows("wide", round(250_000 * size), 50, round(40_000_000 * size), 1)

    yield "saving 10 million features", lambda: training(wide(), "-e 1", f"{LOG} -b 26")
    yield (
        "loading them",
        lambda: after_training(wide(), f"{SGDTOOL} predict own {{}} -o out 2>/dev/null", "-t -p out", 26, test),
    )


def sorted_rows(text: Path) -> tuple[Path, str, str]:
    own, peer = (
        variants.through("LC_ALL=C sort -s -k1,1", path, ".sorted") for path in (text, text.with_suffix(".vw"))
    )
    return text, training(own)[1], f"shuf {peer} | {VW} -d /dev/stdin {LOG} -f vw"


def packed(text: Path, packer: str, suffix: str) -> tuple[Path, str, str]:
    own, peer = (variants.through(packer, path, suffix) for path in (text, text.with_suffix(".vw")))
    reading = f"{VW} -d {peer}" if suffix == ".gz" else f"{packer.split()[0]} -dc {peer} | {VW} -d /dev/stdin"
    return text, training(own)[1], f"{reading} {LOG} -f vw"


def run(size: float, rounds: int, chosen: Callable[[str], bool]) -> None:
    head("Path", "MB", "Seconds", "Vowpal Wabbit's", "Ratio", "Peak MB")
    for name, prepare in cases(size):
        if chosen(name):
            data, *commands = prepare()
            (own, peak), (peer, _) = in_turn(commands, rounds)
            row(
                name,
                f"{data.stat().st_size / 1e6:,.0f}",
                f"{own:.2f}",
                f"{peer:.2f}",
                f"{peer / own:.1f}",
                f"{peak:,.0f}",
            )


def run_spellings(size: float, rounds: int, chosen: Callable[[str], bool]) -> None:
    head("Spelling", "MB", "Seconds", "Cost of a byte, over the plain one's")
    text, repeats = shapes.written("text", size), max(round(20 * size), 1)
    files = {
        name: variants.respelled(name, text, repeats) for name in variants.SPELLINGS if name == "plain" or chosen(name)
    }
    results = in_turn([training(data)[1] for data in files.values()], rounds)
    costs = [seconds / data.stat().st_size for data, (seconds, _) in zip(files.values(), results, strict=True)]
    for (name, data), (seconds, _), cost in zip(files.items(), results, costs, strict=True):
        row(name, f"{data.stat().st_size / 1e6:,.0f}", f"{seconds:.2f}", f"{cost / costs[0]:.2f}")
