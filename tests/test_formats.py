"""Every format, as its usual writers save it, gives what the same table gives as CSV."""

import datetime
import decimal
import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import market, refusal, run, write

import regretta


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
    "pandas.feather": lambda frame, name: frame.to_feather(name, chunksize=7),
    "polars.arrow": lambda frame, name: pl.from_pandas(frame).write_ipc(name, compression="zstd"),
    "stream.arrows": lambda frame, name: pl.from_pandas(frame).write_ipc_stream(name),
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


def of_frame(data, **options):
    result = regretta.learn(data, target="y", no_hindsight=True, **options)
    return result["rounds"], result["mean_loss"]


def typed_sales():
    """A frame whose types carry meaning, and the same table as plain text."""
    frame = sales(120).drop(columns="day")
    times = pd.date_range("2024-03-28", periods=len(frame), freq="h", tz="Europe/Berlin", unit="s")
    frame = frame.assign(
        time=times,
        store=pd.Categorical(np.arange(len(frame)) % 5 * 7),
        region=pd.Categorical(frame.region),
        wait=pd.to_timedelta(frame.units.where(frame.units > 5) * 90, unit="s"),
        y=frame.y + 9 * (times.hour > 8),
    )
    text = frame.assign(time=[time.isoformat() for time in times], wait=frame.wait.dt.total_seconds())
    return frame, learnt(write("text.csv", text), "--categorical", "store,region")


def arrow_alone(frame):
    return pa.Table.from_pandas(frame).replace_schema_metadata()


def polars_categories(frame):
    return pl.from_pandas(frame.astype({"store": str})).cast({"store": pl.Categorical})


@pytest.mark.parametrize(
    "save",
    [
        pd.DataFrame.to_parquet,
        pd.DataFrame.to_feather,
        lambda frame, name: polars_categories(frame).write_parquet(name),
        lambda frame, name: pq.write_table(
            arrow_alone(frame.astype({"store": str}).astype({"store": "category"})), name
        ),
    ],
)
def test_categories_durations_and_zones_keep_their_meaning_in_a_file(save):
    frame, expected = typed_sales()
    save(frame, "typed")
    assert learnt("typed") == expected


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.assign(time=frame.time.dt.tz_convert("dateutil/Europe/Berlin")),
        polars_categories,
        lambda frame: polars_categories(frame).lazy(),
        pa.Table.from_pandas,
        lambda frame: arrow_alone(frame).to_reader(7),
        lambda frame: dict(zip(frame, pa.RecordBatch.from_pandas(frame).columns, strict=True)),
    ],
)
def test_they_keep_it_in_the_frames_of_every_library(convert):
    frame, expected = typed_sales()
    assert of_frame(convert(frame)) == expected


def test_pandas_needs_no_pyarrow():
    _, expected = typed_sales()
    script = """
import sys; sys.modules["pyarrow"] = None
import pandas as pd, regretta
frame = pd.read_csv("text.csv", float_precision="round_trip")
frame = frame.astype({"store": "category", "region": "category"})
frame["time"] = pd.to_datetime(frame.time, utc=True).dt.tz_convert("Europe/Berlin")
print(regretta.learn(frame, target="y")["mean_loss"])
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert json.loads(printed) == expected[1]


def test_long_ids_stay_apart():
    ids = 1_234_567_890_123_456_789 + np.arange(80) % 4
    frame = pd.DataFrame({"k": ids, "y": ids % 4 * 10.0})
    expected = learnt(write("short.csv", frame.assign(k=ids % 4)), "--categorical", "k")
    frame.to_parquet("ids.parquet")
    assert learnt(write("ids.csv", frame), "--categorical", "k") == expected
    assert learnt("ids.parquet", "--categorical", "k") == expected
    for data in (frame, frame.astype({"k": "Int64"}), frame.to_dict("list"), pl.from_pandas(frame)):
        assert of_frame(data, categorical=["k"]) == expected


def test_every_missing_value_of_a_frame_is_a_blank_cell():
    frame = sales()[["price", "y"]]
    expected = learnt(write("sales.csv", frame))
    gaps = frame.price.isna().to_numpy()
    for price in (
        frame.price,
        frame.price.astype("Float64"),
        frame.price.astype(object).where(~gaps, pd.NA),
        np.ma.masked_array(frame.price.fillna(-9), gaps),
        np.repeat(frame.price.to_numpy(), 2).astype(">f8")[::2],
        pl.Series(frame.price.to_numpy()),
        pa.array([0, *frame.price], from_pandas=True)[1:],
    ):
        assert of_frame({"price": price, "y": frame.y.to_numpy()}) == expected


def test_arrays_and_series_are_frames():
    rows = sales()[["units", "y"]]
    expected = learnt(write("sales.csv", rows))[1]
    for data in (rows.to_numpy(), rows.to_numpy().tolist()):
        assert regretta.learn(data, target="2")["mean_loss"] == expected
    months = pd.period_range("1970-02", periods=len(rows), freq="M")
    assert (
        of_frame(rows.set_index(months))[1]
        == of_frame(rows.y.set_axis(months).to_frame().assign(units=rows.units.values))[1]
    )
    for bad in (
        np.zeros((1, 1, 1)),
        [[1], [2, 3]],
        np.array([1j]),
        {"a": 1},
        {"y": ["\ud800"]},
        {"a": [1], "y": [1, 2]},
    ):
        with pytest.raises(ValueError, match="the data"):
            of_frame(bad)


def test_times_of_spark_reach_beyond_nanoseconds():
    days = [datetime.datetime(year, 1, 1) for year in (1500, 2000, 2500, 3000)]
    frame = pd.DataFrame({"day": np.array(days, "datetime64[us]"), "y": [1.0, 2, 3, 4]})
    frame.to_parquet("spark.parquet", use_deprecated_int96_timestamps=True)
    assert learnt("spark.parquet") == learnt(write("days.csv", frame))


def test_parts_with_random_names_are_read_in_the_order_of_their_times():
    frame = sales()
    Path("parts").mkdir()
    for name, start in zip("dbfaec", range(0, 60, 10), strict=True):
        frame[start : start + 10].to_parquet(f"parts/{name}.parquet", index=False)
    frame[:0].to_parquet("parts/0.parquet", index=False)
    assert learnt("parts") == learnt(write("sales.csv", frame))


def test_parts_whose_dates_overlap_keep_the_order_of_their_names():
    frame = sales().assign(day=lambda frame: frame.day.sample(frac=1, random_state=0).to_numpy())
    parts(frame, "parts")
    assert learnt("parts") == learnt(write("sales.csv", frame))


@pytest.mark.parametrize("stray", [" ", "checked"])
def test_a_far_cell_of_a_sheet_costs_nothing(stray):
    market(30).to_excel("prices.xlsx", index=False)
    expected = wealth("prices.xlsx")
    book = openpyxl.load_workbook("prices.xlsx")
    book.active["XFD1048576"] = stray
    book.save("prices.xlsx")
    result = run("portfolio", "prices.xlsx", "--learner", "uniform")
    assert result["wealth"] == expected
    assert ("row 1048576, column 16384" in str(result["attention"])) == (stray == "checked")


def test_a_duration_in_a_sheet_is_seconds():
    book = openpyxl.Workbook()
    for row in [["x", "y"], *([x, datetime.timedelta(seconds=7 * x)] for x in range(1, 30))]:
        book.active.append(row)
    book.save("waits.xlsx")
    assert learnt("waits.xlsx") == of_frame({"x": range(1, 30), "y": range(7, 210, 7)})


def test_an_output_named_parquet_is_parquet():
    frame = sales().assign(y=lambda frame: np.where(frame.promoted, "=yes", 'no, "never"'))
    flags = write("sales.csv", frame), "--loss", "multiclass", "--predictions"
    learnt(*flags, "out.csv"), learnt(*flags, "out.parquet")
    expected = pd.read_csv("out.csv", float_precision="round_trip").replace("'=yes", "=yes")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)
    assert "cannot be added" in refusal("learn", "--target", "y", *flags, "out.parquet", "--append")
    assert "name a .csv or a .parquet" in refusal("learn", "--target", "y", *flags, "out.xlsx")


def test_our_own_output_reads_back():
    random = np.random.default_rng(0)
    rewards = pd.DataFrame(random.random((50, 2)).round(2), columns=["+5% off", "=plain"])
    run("allocate", write("arms.csv", rewards), "--rewards=+5% off,=plain", "--decisions", "log.csv")
    log = "--action", "action", "--reward", "reward", "--probability", "probability"
    assert run("audit", "log.csv", *log, "--actions=+5% off,=plain")["rounds"] == 50


def test_a_warning_of_prometheus_needs_attention():
    values = [[1_704_067_200 + 3600 * hour, str(100 + hour % 7)] for hour in range(50)]
    data = {"resultType": "matrix", "result": [{"metric": {"service": "web"}, "values": values}]}
    Path("answer.json").write_text(
        json.dumps({"status": "success", "data": data, "warnings": ["partial data"]})
    )
    assert "partial data" in str(
        run("provision", "answer.json", "--by", "service", "--max-shortfall", "0.5")["attention"]
    )
