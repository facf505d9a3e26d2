"""The matrix's rows for the command line."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import polars as pl
import streams
from harness import Case, Options, Work, run
from streams import Maker, file

VW = "Vowpal Wabbit"
LOG = "--action action --probability p --reward reward"
# A plain run of each task: its flags, its input, that input's other arguments, and its two sizes.
RUNS: dict[str, tuple[str, Maker, tuple[Any, ...], tuple[int, int]]] = {
    "learn-10": ("learn --target y", streams.dense, (10,), (30_000, 300_000)),
    "learn-50": ("learn --target y", streams.dense, (50,), (6000, 60_000)),
    "learn-logistic": (
        "learn --target y --loss logistic",
        streams.dense,
        (10, "logistic"),
        (10_000, 100_000),
    ),
    "learn-categories": (
        "learn --target y --loss logistic --no-hindsight",
        streams.categories,
        (),
        (10_000, 100_000),
    ),
    "combine": ("combine --target y", streams.forecasts, (10,), (10_000, 100_000)),
    "allocate": ("allocate --label y", streams.contexts, (10,), (4000, 40_000)),
    "audit": (f"audit {LOG}", streams.log, (2,), (50_000, 500_000)),
    "portfolio": ("portfolio --input relatives", streams.market, (20,), (1000, 10_000)),
    "provision": ("provision --demand load --period 288", streams.demands, (), (5000, 50_000)),
}


def ours(words: str, path: Path, *more: object) -> Work:
    task, *flags = words.split()
    return partial(run, task, path, *flags, *more)


def plain(name: str, rows: int, *more: object, form: str = "csv") -> Work:
    words, make, arguments, _ = RUNS[name]
    return ours(words, file(form, make, rows, *arguments), *more)


def vowpal_wabbit(flags: str, path: Path) -> Work:
    from vowpalwabbit import Workspace

    # Given a data file, the workspace runs the native driver over it: no Python in the loop.
    return lambda: Workspace(f"-d {path} {flags} --quiet").finish()


def against_vowpal_wabbit(
    name: str, words: str, peer: str, must_reach: float | None, rows: int, make: Maker, *arguments: Any
) -> Case:
    def prepare(size: int) -> tuple[Work, Work]:
        own = file("svm" if make is streams.sparse else "csv", make, size, *arguments)
        return ours(words, own), vowpal_wabbit(peer, file("vw", make, size, *arguments))

    work = f"`{words.replace(' --target y', '')}`"
    return Case(name, work, VW, must_reach, (rows // 10, rows), prepare)


def dense(loss: str, columns: int, must_reach: float | None, hindsight: bool = True) -> Case:
    # Vowpal Wabbit has no Huber loss.
    peer = {"multiclass": "--oaa 10 --loss_function logistic", "huber": ""}.get(
        loss, f"--loss_function {loss}"
    )
    words = f"learn --target y --loss {loss}{'' if hindsight else ' --no-hindsight'}"
    name, rows = f"{loss}-{columns}{'' if hindsight else '-no-hindsight'}", max(3_000_000 // columns, 10_000)
    kind = "squared" if loss in ("huber", "quantile") else loss
    case = against_vowpal_wabbit(name, words, peer, must_reach, rows, streams.dense, columns, kind)
    return case._replace(work=f"{case.work}, {columns:,} columns")


def learning() -> Iterator[Case]:
    for columns in (10, 50):
        yield dense("squared", columns, 0.45)
        yield dense("logistic", columns, 0.45, hindsight=False)
        yield from (dense(loss, columns, 1.5) for loss in ("logistic", "poisson", "huber", "quantile"))
    yield dense("squared", 200, 0.8)
    yield from (dense(*wide, 8) for wide in [("quantile", 200), ("multiclass", 50), ("logistic", 1000)])
    words, peer = "learn --loss logistic --no-hindsight", "--loss_function logistic"
    pairs = "".join(f" -q {first}{second}" for first, second in combinations("abcdef", 2))
    for name, what, flags, peer_flags, rows, make, arguments in [
        ("categories", "10 columns of 1,000 categories", " --target y", "", 200_000, streams.categories, ()),
        ("text", "20 words a row", " --target y --text text", "", 100_000, streams.texts, ()),
        (
            "crosses",
            "6 columns of 30 categories",
            " --target y --cross all",
            pairs,
            100_000,
            streams.categories,
            (6, 30),
        ),
        ("svmlight", "50 of a million features", "", " -b 20", 100_000, streams.sparse, ()),
    ]:
        case = against_vowpal_wabbit(name, words + flags, peer + peer_flags, 0.7, rows, make, *arguments)
        yield case._replace(work=f"{case.work}, {what}")


def boosting(loss: str) -> Case:
    def prepare(rows: int) -> tuple[Work, Work]:
        import lightgbm

        frame = streams.curved(rows, loss)
        X, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()
        settings = {"objective": "binary" if loss == "logistic" else "l2", "num_threads": 1, "verbose": -1}

        def refit() -> None:
            known = 64
            while known < rows:
                model = lightgbm.train(settings, lightgbm.Dataset(X[:known], y[:known]))
                model.predict(X[known : known + known // 4], num_threads=1)
                known += known // 4

        return ours(f"{words} --target y", file("csv", streams.curved, rows, loss)), refit

    words, peer = f"learn --learner trees --loss {loss}", "LightGBM, refitted after each quarter of growth"
    return Case(f"trees-{loss}", f"`{words}`, 10 columns", peer, 0.25, (3000, 30_000), prepare)


def keeping(flag: str, name: str) -> Case:
    def prepare(rows: int) -> tuple[Work, Work]:
        path = Options.folder / ("kept.html" if flag == "report" else "kept")
        work = plain(name, rows, f"--{flag}", path)

        def afresh() -> None:
            work()
            path.unlink()

        return afresh, plain(name, rows)

    return Case(f"{flag}-{name}", f"`--{flag}`, {name}", "the run without", 1.25, RUNS[name][3], prepare)


def allocating(actions: int, rows: int) -> Case:
    # --cbify draws the actions inside the native driver, and parses one line a round.
    peer = f"--cbify {actions} --cb_explore_adf --squarecb"
    case = against_vowpal_wabbit(
        f"allocate-{actions}", "allocate --label y", peer, 0.5, rows, streams.contexts, actions
    )
    return case._replace(work=f"`allocate`, {actions:,} actions", peer=f"{VW}'s SquareCB")


def auditing(name: str, actions: int, flags: str) -> Case:
    def prepare(rows: int) -> tuple[Work, Work]:
        path, weighted = file("csv", streams.log, rows, actions), pl.col("reward") / pl.col("p")
        return ours(
            f"audit {LOG} {flags}", path
        ), lambda: pl.read_csv(path).group_by("action").agg(weighted.sum())

    work = f"`audit` of a log, {actions} actions" + (f", `{flags.split()[0]}`" if flags else "")
    return Case(name, work, "polars' sums", 8, (100_000, 1_000_000), prepare)


def targets() -> Iterator[Case]:
    yield from learning()
    yield from map(boosting, ["squared", "logistic"])
    yield from (keeping(flag, name) for flag in ("state", "report") for name in RUNS)
    yield from (allocating(*size) for size in [(2, 100_000), (10, 30_000), (100, 5000), (1000, 2000)])
    listed = ",".join(f"a{index}" for index in range(10))
    yield auditing("audit-2", 2, "")
    yield auditing("audit-10", 10, "")
    yield auditing("audit-floor", 10, f"--least-probability 0.1 --actions {listed}")
    yield auditing("audit-policy", 10, "--policy rule")


def variant(name: str, base: str, flags: str = "", form: str = "csv") -> Case:
    def prepare(rows: int) -> tuple[Work, Work]:
        return plain(base, rows, *flags.split(), form=form), plain(base, rows)

    work = f"{base}, " + (f"`{flags}`" if flags else f"from {form}")
    return Case(name, work, "the plain run", None, RUNS[base][3], prepare)


def serving(rows: int) -> tuple[Work, Work]:
    path, state = file("lines", streams.requests, rows), Options.folder / "served"

    def work() -> None:
        with path.open() as requests:
            assert run("serve", "learn", "--state", state, stdin=requests).count(b'"ok"') == rows
        state.unlink()

    return work, plain("learn-10", rows)


def rebalancing(name: str) -> Case:
    def prepare(days: int) -> tuple[Work, Work]:
        from universal import algos

        # The peer starts from a price, so that it earns the first day's relatives too.
        prices = streams.market(days, 36).to_pandas().cumprod().reindex(range(-1, days), fill_value=1.0)
        own = ours(f"portfolio --input relatives --learner {name}", file("csv", streams.market, days, 36))
        return own, partial(getattr(algos, name.upper())().run, prices)

    work = f"`portfolio --learner {name}`, 36 assets"
    return Case(f"portfolio-{name}", work, "universal-portfolios", None, (500, 5000), prepare)


def provisioning(rounds: int) -> tuple[Work, Work]:
    path, rule = file("csv", streams.demands, rounds), pl.col("load").rolling_quantile(0.99, window_size=288)
    return plain("provision", rounds), lambda: pl.read_csv(path).select(rule)


def others() -> Iterator[Case]:
    yield variant("parquet", "learn-10", form="parquet")
    yield variant("jsonl", "learn-10", form="jsonl")
    yield variant("learn-interval", "learn-10", "--interval 0.9")
    yield variant("learn-delay", "learn-10", "--delay 100")
    yield variant("learn-ridge", "learn-10", "--ridge 0.1")
    yield variant("combine-interval", "combine", "--interval 0.9")
    yield variant("combine-quantile", "combine", "--quantile 0.9")
    words = "learn --target y --loss logistic"
    yield against_vowpal_wabbit(
        "categories-hindsight", words, "--loss_function logistic", None, 50_000, streams.categories
    )
    yield against_vowpal_wabbit("combine-10", "combine --target y", "", None, 100_000, streams.forecasts, 10)
    yield Case(
        "serve", "`serve learn --state`, 10 columns", "`learn` on the CSV", None, (5000, 50_000), serving
    )
    yield Case("provision-1", "`provision`", "polars' rolling quantile", None, (5000, 50_000), provisioning)
    yield from map(rebalancing, ["ons", "olmar", "pamr"])
