"""Every format, as its usual writers save it, gives what the same table gives as CSV."""

import datetime
import decimal
import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import market, refusal, run, write

from regretta import _frames


def learnt(name, *flags):
    result = run("learn", name, "--target", "y", "--no-hindsight", *flags)
    return result["rounds"], result["mean_loss"]


def wealth(name, *flags):
    return run("portfolio", name, "--learner", "uniform", *flags)["wealth"]


def sales(rows=60):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=rows, freq="7h"),
            "price": random.normal(20, 3, rows).round(2),
            "units": random.integers(0, 50, rows),
            "region": random.choice(["Zürich", "Genève", None], rows),
            "promoted": random.random(rows) < 0.5,
        }
    )
    frame["y"] = (frame.price * 2 + frame.units + frame.promoted + random.normal(size=rows)).round(3)
    frame.loc[::7, "price"] = np.nan
    return frame


def parts(frame, name):
    Path(name).mkdir()
    Path(name, "_SUCCESS").touch()
    for part in range(12):
        columns = frame.columns[:: -1 if part % 2 else 1]
        frame[columns][5 * part : 5 * part + 5].to_parquet(f"{name}/part.{part}.parquet")


def titled_sheet(frame, name):
    with pd.ExcelWriter(name, engine="openpyxl") as book:
        frame.to_excel(book, index=False, startrow=3, startcol=1)
        book.sheets["Sheet1"]["B1"] = "Monthly report"


WRITERS = {
    "pandas.parquet": lambda frame, name: frame.set_index(frame.index.to_numpy() ** 2).to_parquet(name),
    "brotli.parquet": lambda frame, name: frame.to_parquet(name, compression="brotli", row_group_size=7),
    "spark.parquet": lambda frame, name: frame.to_parquet(name, use_deprecated_int96_timestamps=True),
    "polars.parquet": lambda frame, name: pl.from_pandas(frame).write_parquet(name),
    "parts": parts,
    "pandas.jsonl.gz": lambda frame, name: frame.to_json(
        name, orient="records", lines=True, date_format="iso"
    ),
    "polars.jsonl": lambda frame, name: pl.from_pandas(frame).write_ndjson(name),
    "index.xlsx": lambda frame, name: frame.to_excel(name),
    "titled.xlsx": titled_sheet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_what_csv_gives(name):
    WRITERS[name](sales(), name)
    assert learnt(name) == learnt(write("sales.csv", sales()))


def test_an_encoding_is_asked_for_and_obeyed():
    sales().to_csv("latin.csv", index=False, encoding="cp1252")
    advice = re.search(r"--encoding \S+", refusal("learn", "latin.csv", "--target", "y"))[0]
    assert learnt("latin.csv", *advice.split()) == learnt(write("sales.csv", sales()))


def test_a_sheet_is_chosen_by_name_or_position():
    with pd.ExcelWriter("book.xlsx") as book:
        sales(20).to_excel(book, sheet_name="Draft", index=False)
        sales(30).to_excel(book, sheet_name="Final", index=False)
    chosen = [learnt("book.xlsx", *flags)[0] for flags in ([], ["--sheet", "final"], ["--sheet", "2"])]
    assert chosen == [20, 30, 30]
    assert '"Draft", "Final"' in refusal("learn", "book.xlsx", "--target", "y", "--sheet", "Other")


def test_folders_named_for_a_value_are_a_column():
    frame = sales().fillna({"region": "São Paulo"}).sort_values("region")
    frame = frame[[*frame.columns.drop("region"), "region"]]
    frame.to_parquet("parts", partition_cols=["region"], index=False)
    assert learnt("parts") == learnt(write("sales.csv", frame))
    frame[["y"]].to_parquet("parts/zz.parquet", index=False)
    assert "zz.parquet: this part has the columns" in refusal("learn", "parts", "--target", "y")


def test_every_kind_of_parquet_number_is_read():
    values = np.arange(40) % 7
    columns = {
        "half": pa.array(np.float16(values / 4)),
        "single": pa.array(np.float32(values**2 / 8)),
        "unsigned": pa.array(np.uint32(values + 4_000_000_000)),
        "long": pa.array(np.uint64(values) * np.uint64(2**61)),
        "cents": pa.array([decimal.Decimal(int(value) - 3) / 100 for value in values], pa.decimal128(9, 2)),
        "wide": pa.array([decimal.Decimal(int(value) - 3) / 7 for value in values], pa.decimal128(38, 30)),
        "day": pa.array([datetime.date(1969, 12, 28 + int(value) // 2) for value in values]),
        "y": pa.array(np.int8(values - 3)),
    }
    pq.write_table(pa.table(columns), "numbers.parquet", store_decimal_as_integer=True)
    frame = pd.DataFrame({name: column.to_pylist() for name, column in columns.items()})
    assert learnt("numbers.parquet") == learnt(write("numbers.csv", frame))


def test_parquet_is_read_across_batches_with_nulls():
    frame = sales(12_000)[["price", "region", "y"]]
    frame.loc[100:11_500, "y"] = np.nan  # No other cell of these rows is asked for.
    frame.to_parquet("long.parquet", data_page_size=2000)
    frame.assign(**{f"c{index}": 0 for index in range(40)}).to_parquet("wide.parquet", data_page_size=2000)
    unused = ",".join(f"c{index}" for index in range(40))
    assert (
        learnt("long.parquet") == learnt("wide.parquet", "--drop", unused) == learnt(write("long.csv", frame))
    )


def test_a_dropped_parquet_column_is_not_decoded():
    table = pa.Table.from_pandas(sales())
    pq.write_table(table.add_column(0, "tags", pa.array([[1, 2]] * len(table))), "tags.parquet")
    assert 'pass --drop "tags"' in refusal("learn", "tags.parquet", "--target", "y")
    assert learnt("tags.parquet", "--drop", "tags") == learnt(write("sales.csv", sales()))


def test_a_flipped_bit_in_parquet_is_refused():
    frame = sales()
    frame.to_parquet("sales.parquet", compression=None, use_dictionary=False, write_page_checksum=True)
    content = bytearray(Path("sales.parquet").read_bytes())
    content[content.index(frame.price[1:4].to_numpy().tobytes())] ^= 1
    Path("sales.parquet").write_bytes(content)
    assert re.search('column "price".*checksum', refusal("learn", "sales.parquet", "--target", "y"))
    assert learnt("sales.parquet", "--drop", "price")[0] == len(frame)
    Path("cut.gz").write_bytes(gzip.compress(content[:-20]))
    assert "cannot be read as Parquet" in refusal("learn", "cut.gz", "--target", "y")


def test_parquet_text_obeys_the_flags():
    frame = sales()[["units", "y"]].assign(units=lambda frame: frame.units * 10 + 1000)
    frame.assign(units=[f"{units:_}".replace("_", ".") for units in frame.units]).to_parquet("text.parquet")
    expected = learnt(write("sales.csv", frame.replace({"units": {1250: np.nan}})))
    assert learnt("text.parquet", "--decimal", "comma", "--missing", "1250") == expected


def test_a_region_called_na_can_be_kept():
    frame = sales().replace({"region": {"Genève": "NA"}})
    assert learnt(write("na.csv", frame), "--not-missing", "NA") == learnt(write("sales.csv", sales()))


def test_a_pandas_index_is_not_an_asset():
    prices = market(30)
    expected = wealth(write("prices.csv", prices))
    prices.drop(columns="date").set_index(pd.Index(np.arange(1, 31) ** 2, name="id")).to_parquet("id.parquet")
    prices.set_index("date").tz_localize("Europe/Berlin").to_parquet("zoned.parquet")
    assert wealth("id.parquet") == wealth("zoned.parquet") == expected


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_every_parquet_time_unit_orders_the_rows(unit):
    market(30).astype({"date": f"datetime64[{unit}]"})[::-1].to_parquet("prices.parquet", index=False)
    assert "newest first" in refusal("portfolio", "prices.parquet")


def test_quotes_from_yfinance_give_their_closing_prices():
    closes = market(30).round({"oil": 2, "gold": 2, "wheat": 2}).set_index("date").rename_axis("Date")
    quotes = pd.concat({"Close": closes, "Volume": closes**2}, axis=1, names=["Price", "Ticker"])
    quotes.to_csv("quotes.csv")
    quotes.to_parquet("quotes.parquet")
    quotes.to_excel("quotes.xlsx")
    expected = wealth(write("prices.csv", closes))
    assert [wealth(f"quotes.{kind}") for kind in ("csv", "parquet", "xlsx")] == [expected] * 3


def typed(data):
    """A frame's columns, with times as seconds since 1970 and offsets, and `None` for what is missing."""
    columns = {}
    for name, (kind, cells) in _frames.frame(data).columns:
        if kind == "times":
            offsets = [None] * len(cells.counts) if cells.offsets is None else cells.offsets
            pairs = zip(cells.counts, offsets, strict=True)
            cells = [None if count == -(2**63) else (count / cells.per_second, east) for count, east in pairs]
        columns[name] = [None if cell != cell else cell for cell in cells]
    return columns


@pytest.mark.parametrize("convert", [lambda frame: frame, pd.DataFrame.convert_dtypes, pl.from_pandas])
def test_frames_of_every_library_give_the_same_columns(convert):
    noon = pd.to_datetime(["1970-01-02 12:00", None])
    frame = pd.DataFrame(
        {
            "count": pd.array([3, pd.NA], "Int64"),
            "flag": pd.array([True, pd.NA], "boolean"),
            "kind": pd.Categorical(["a", None]),
            "time": noon.as_unit("ms"),
            "zoned": noon.as_unit("ns").tz_localize("Asia/Tokyo"),
            "wait": pd.to_timedelta(["90s", None]),
        }
    )
    first = [3, "True", "a", (129_600, None), (97_200, 32_400), 90]
    assert typed(convert(frame)) == {name: [cell, None] for name, cell in zip(frame, first, strict=True)}


def test_arrays_series_and_dicts_are_frames():
    assert typed(np.array([[1, 2], [3, 4]])) == typed([[1, 2], [3, 4]]) == {"1": [1, 3], "2": [2, 4]}
    assert typed(np.ma.masked_equal([1.0, -9.0], -9)) == typed(pl.Series([1, None])) == {"1": [1, None]}
    assert typed({"a": [1.5, "x", pd.NaT]}) == {"a": ["1.5", "x", None]}
    months = pd.Series([5], pd.period_range("1970-02", periods=1, freq="M"), name="load")
    assert typed(months) == {"": [(31 * 86_400, None)], "load": [5]}
    assert _frames.frame(months).index_columns == [0]
    for bad in (np.zeros((1, 1, 1)), [[1], [2, 3]], np.array([1j]), {"a": 1}):
        with pytest.raises(ValueError, match="the data"):
            _frames.frame(bad)
