//! Other formats, and frames, against the same table as CSV. Parquet and workbooks are tested from Python, which
//! has their usual writers.

mod common;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{Date32Array, TimestampSecondArray};
use common::{cells, column, open, rows, rows_of};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use regretta_data::{Cell, Column, ErrorKind, Frame, Input, Names, Options, Table, find_name, object_keys};

const CSV: &str = "day,size,kind\n2024-01-31,1234.5,é\n2024-02-01,-0.25,True\n2024-02-13,,\n";

fn read(bytes: impl AsRef<[u8]>) -> Vec<Vec<String>> {
    rows(bytes.as_ref(), &Options::default()).unwrap()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    rows(bytes.as_ref(), &Options::default()).unwrap_err().to_string()
}

fn frame(columns: Vec<(&str, Column)>) -> Frame {
    let columns = columns.into_iter().map(|(name, column)| (name.to_owned(), column)).collect();
    Frame { name: "the data".to_owned(), columns, ..Frame::default() }
}

fn texts(cells: &[&str]) -> Column {
    Column::Texts(cells.iter().map(|&cell| Some(cell.to_owned())).collect())
}

#[test]
fn a_frame_reads_as_the_file() {
    let typed = frame(vec![
        ("day", Column::Arrow(vec![Arc::new(Date32Array::from(vec![19_753, 19_754, 19_766]))])),
        ("size", Column::Numbers(vec![1234.5, -0.25, f64::NAN])),
        ("kind", Column::Texts(vec![Some("é".to_owned()), Some("True".to_owned()), None])),
    ]);
    let written = frame(vec![
        ("day", texts(&["31/01/2024", "01/02/2024", "13/02/2024"])),
        ("size", texts(&["1.234,5", " -0,25 ", "-1"])),
        (" kind", texts(&["é", "True", "N/A"])),
    ]);
    let options = Options { missing: vec!["-1".to_owned()], ..Options::default() };
    for frame in [&typed, &written] {
        assert_eq!(rows_of(Input::from_frame(frame, &options).unwrap()).unwrap(), read(CSV));
    }
    let mut table = Input::from_frame(&typed, &options).and_then(Input::into_table).unwrap();
    for expected in [["2024-01-31", "1234.5"], ["2024-02-01", "-0.25"], ["2024-02-13", ""]] {
        assert!(table.advance().unwrap());
        assert_eq!([table.text(0), table.text(1)], expected);
    }
    assert_eq!(
        table.number(1).unwrap_err().to_string(),
        "the data, row 2, column \"size\": the number is missing"
    );
}

#[test]
fn an_index_is_never_data_but_can_be_the_time() {
    for (index, time) in [
        (Column::Numbers(vec![3.0]), None),
        (
            Column::Arrow(vec![Arc::new(TimestampSecondArray::from(vec![129_600]).with_timezone("+01:00"))]),
            Some(0),
        ),
    ] {
        let frame = Frame { index: vec![0], ..frame(vec![("id", index), ("x", Column::Numbers(vec![1.0]))]) };
        let mut table = Input::from_frame(&frame, &Options::default()).and_then(Input::into_table).unwrap();
        table.advance().unwrap();
        assert_eq!((table.is_unnamed(0), table.is_unnamed(1), table.time_column()), (true, false, time));
        assert_eq!(table.stamp(0).unwrap().unwrap().utc_offset, time.and(Some(3600)));
    }
    let ragged = frame(vec![("a", texts(&["1"])), ("b", texts(&[]))]);
    assert!(Input::from_frame(&ragged, &Options::default()).is_err());
}

#[test]
fn json_lines_read_as_the_file() {
    let text = concat!(
        "\u{feff}{\"day\": \"2024-01-31\", \"size\": 1.2345e3, \"kind\": \"\\u00e9\"}\r\n\r\n",
        "{\"kind\":\"True\",\"size\":\"-25%\",\"day\":\"1 Feb 2024\"}\n",
        "{\"day\":\"2024-02-13\",\"size\":null}",
    );
    assert_eq!(read(text), read(CSV));
    let marked = Options { missing: vec!["-9".to_owned()], ..Options::default() };
    assert_eq!(column("{\"a\":-9.0}\n{\"a\":\"-9.0\"}\n", 0, &marked), ["Missing"; 2]);
    assert_eq!(read("```json\n# Sales\n{\"a\":1}\n```\n"), read("a\n1"));
    assert_eq!(read("{\"a\":1.234,\"b\":\"0,5\"}"), read("a,b\n1.234,0.5"));
    for (text, expected) in [
        ("{\"a\":1}\n{\"a\":NaN}\n", "f, line 2: JSON has no NaN"),
        ("\n{\"a\":1,}\n", "f, line 2: this is not a JSON object"),
        ("{\"a\":1,\"a\":2}\n", "f, line 1: the key \"a\" is given twice"),
        ("{\"a\":1e99}\n", "f, line 1, column \"a\": \"1e99\" is beyond the limit"),
        ("{\"a\":[1]}\n", "f, line 1, column \"a\": an array or an object is not a cell"),
        ("[{\"a\":1}]", "f: JSON needs one object on each line"),
        ("{\n\"a\": 1\n}", "f: JSON needs one object on each line"),
    ] {
        assert!(refusal(text).starts_with(expected), "{}", refusal(text));
    }
}

#[test]
fn a_key_may_first_appear_on_any_line_of_a_file() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    writeln!(file, "{}{{\"a\":2,\"b\":3}}", format!("{{\"a\":1}}{:200}\n", "").repeat(1000)).unwrap();
    let all = rows_of(Input::open(file.path(), &Options::default(), &|| true).unwrap()).unwrap();
    assert_eq!([&all[1][1], &all[1001][1]], ["Missing", "Number(3.0)"]);
}

#[test]
fn objects_are_given_one_at_a_time() {
    let names = object_keys(r#"{"size": 1, "kind": "a"}"#).unwrap();
    let mut table = Table::of_objects("requests", names, &Options::default()).unwrap();
    table.load_object(1, r#"{"kind": true, "size": "2"}"#).unwrap();
    assert_eq!(cells(&table).unwrap(), ["Number(2.0)", "Text(\"true\")"]);
    let error = table.load_object(2, r#"{"size": 1, "colour": 2}"#).unwrap_err();
    assert!(
        error.kind == ErrorKind::Row && error.to_string().contains("row 2: there is no column \"colour\"")
    );
    table.allow_keys(["colour", "SIZE"]);
    table.load_object(3, r#"{"colour": 2}"#).unwrap();
    assert_eq!(cells(&table).unwrap(), ["Missing", "Missing", "Number(2.0)"]);
    table.load_object(4, r#"{"size": NaN, "kind": "NaN \" NaN"}"#).unwrap();
    assert_eq!((table.cell(0).unwrap(), table.text(1)), (Cell::Missing, "NaN \" NaN"));
    table.load_object(5, r#"{"size": -Infinity}"#).unwrap();
    assert!(table.cell(0).unwrap_err().to_string().contains("beyond the limit"));
}

#[test]
fn another_encoding_is_named_by_the_user() {
    let (latin, ..) = encoding_rs::WINDOWS_1252.encode(CSV);
    assert!(refusal(&latin).ends_with("--encoding windows-1252"));
    let named = |label: &str| Options { encoding: Some(label.to_owned()), ..Options::default() };
    for label in ["windows-1252", "latin-1", "CP1252"] {
        assert_eq!(rows(&latin, &named(label)).unwrap(), read(CSV));
    }
    assert_eq!(rows(format!("\u{feff}{CSV}").as_bytes(), &named("latin1")).unwrap(), read(CSV));
    assert!(rows(&latin, &named("utf-8")).is_err());
    assert!(rows(&latin, &named("ebcdic")).unwrap_err().to_string().contains("there is no encoding"));
}

#[test]
fn what_is_not_read_is_named() {
    for (start, name) in [
        (&b"BZh91AY&SY"[..], "bzip2"),
        (b"\xfd7zXZ\0\0\x04", "xz"),
        (b"PK\x03\x04\x14\0sales.csv", "a zip archive"),
        (b"SQLite format 3\0", "SQLite"),
    ] {
        assert!(
            refusal(start).starts_with("f: this is") && refusal(start).contains(name),
            "{}",
            refusal(start)
        );
    }
    assert_eq!(read("ARROW1,b\n1,2\n").len(), 2);
}

#[test]
fn zstd_may_start_with_a_skippable_frame() {
    let skippable = b"\x5a\x2a\x4d\x18\x02\0\0\0ab".to_vec();
    assert_eq!(read([skippable, zstd::encode_all(CSV.as_bytes(), 1).unwrap()].concat()), read(CSV));
}

#[test]
fn prometheus_gives_a_row_for_each_sample() {
    let answer = |series: &[&str]| {
        format!(
            r#"{{"status":"success","data":{{"resultType":"matrix","result":[{}]}}}}"#,
            series.join(",\n")
        )
    };
    let web = r#"{"metric":{"env":"a","job":"web"},"values":[[86400,"1.234"],[129600.0,"2"]]}"#;
    let api = r#"{"metric":{"env":"a","job":"api"},"values":[[86400,"3"]]}"#;
    let asked = Options { known_column: Some("requests".to_owned()), ..Options::default() };
    assert_eq!(
        rows(answer(&[web]).as_bytes(), &asked).unwrap(),
        read("time,requests\n1970-01-02,1.234\n1970-01-02 12:00,2")
    );
    assert_eq!(
        read(answer(&[web, api])),
        read("time,value,job\n1970-01-02,1.234,web\n1970-01-02,3,api\n1970-01-02 12:00,2,web")
    );
    let other = api.replace("\"a\"", "\"b\"");
    assert_eq!(column(&answer(&[web, &other]), 2, &asked)[1], "Text(\"env=b job=api\")");
    let single = answer(&[web]);
    let mut table = open(&single, &asked);
    table.allow_keys(["JOB", "pod"]);
    assert!(table.advance().unwrap());
    assert_eq!((table.names(), table.text(2)), (&["time", "requests", "job"].map(String::from)[..], "web"));
    let histograms = r#"{"metric":{},"histograms":[[86400,{"count":"2"}]]}"#;
    let partial = answer(&[web, histograms]).replace("]}}", r#"]},"warnings":["one store failed"]}"#);
    let warnings = open(&partial, &asked).warnings().join("; ");
    assert!(
        warnings.contains("one store failed")
            && warnings.contains("left out 1 sample(s) that are histograms")
    );
    assert!(refusal(answer(&[histograms])).contains("the samples are histograms"));
    assert!(refusal(answer(&[])).contains("no series"));
    assert!(refusal(r#"{"status":"error","errorType":"bad_data","error":"no step"}"#).contains("no step"));
}

#[test]
fn yfinance_gives_the_closing_prices_by_ticker() {
    let expected = read("Date,A,B\n2024-01-31,1,2\n");
    for text in [
        "Price,Close,Close\nTicker,A,B\nDate,,\n2024-01-31,1,2\n",
        "Price,Adj Close,Adj Close,Close,Close,Volume,Volume\nTicker,A,B,A,B,A,B\nDate,,,,,,\n2024-01-31,1,2,3,4,5,6\n",
        "Ticker;A;A;B;B\nPrice;Open;Close;Open;Close\nDate;;;;\n2024-01-31;7;1;8;2\n",
    ] {
        assert_eq!(read(text), expected, "{text}");
    }
    assert!(refusal("Price,Open,Close\nTicker,A,A\nDate,,\n2024-01-31,1,inf\n").contains("column 3 (\"A\")"));
}

#[test]
fn a_row_is_known_again_whatever_its_line_ending() {
    let last_row = |text: &str| {
        let mut input = Input::from_bytes("f", text.as_bytes(), &Options::default()).unwrap();
        let mut found = (Vec::new(), false);
        while input.advance().unwrap() {
            assert!(!found.1);
            found = (Vec::new(), input.ends_mid_line());
            input.digest_row(&mut |bytes| found.0.extend_from_slice(bytes));
        }
        found
    };
    for text in ["a,b\n1,2\n3,4", "a,b\n1,2\n\"x\",4", "1 1:2\n0 1:4"] {
        let (digest, is_cut) = last_row(text);
        assert!(is_cut);
        assert_eq!(last_row(&format!("{text}\r\n")), (digest.clone(), false));
        assert_ne!(last_row(&text.replace('4', "5")).0, digest);
    }
    let mut table = open("a,b\n1,2\n3,4\n5", &Options::default());
    assert!(
        std::iter::repeat_with(|| table.advance()).take(3).any(|moved| moved.is_err())
            && table.ends_mid_line()
    );
}

/// Each line is written only once the row before it has been read, so a reader that waits for more never ends.
#[cfg(unix)]
#[test]
fn a_pipe_gives_each_row_once_its_line_is_complete() {
    use std::os::fd::AsRawFd;
    for (start, later, no_header) in [
        ("Report\r\na,b\r\n1,2\r\n", "Total,4\r\n", false),
        ("1\n", "2\n", true),
        ("{\"a\":1}\n", "{}\n", false),
        ("1 1:2\n", "0 1:3\n", false),
    ] {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(start.as_bytes()).unwrap();
        let path = format!("/dev/fd/{}", reader.as_raw_fd());
        let polls = std::cell::Cell::new(0);
        let keep_waiting = || polls.replace(polls.get() + 1) < 100;
        let options = Options { no_header, ..Options::default() };
        let mut input = Input::open(Path::new(&path), &options, &keep_waiting).unwrap();
        assert!(input.advance().unwrap());
        writer.write_all(later.as_bytes()).unwrap();
        assert!(input.advance().unwrap() && !input.ends_mid_line());
    }
}

#[test]
fn a_loose_name_counts_only_if_it_is_the_only_match() {
    let list = ["Net Sales", "a", "A", "x_1", "x-1"].map(str::to_owned);
    let names = Names::new(list.clone());
    for (wanted, expected) in [
        ("net  sales", Some(0)),
        ("net_sales", Some(0)),
        ("A", Some(2)),
        ("X_1", Some(3)),
        ("x1", None),
        ("", None),
    ] {
        assert_eq!([names.find(wanted), find_name(&list, wanted)], [expected; 2], "{wanted}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn csv_json_and_frames_agree(table in prop::collection::vec((-1e9..1e9_f64, "[a-c \"é\n,;\t]{0,6}|NA|[0-9]{1,3}|2024-01-[12][0-8]"), 1..6)) {
        let mut csv = "x,c,y\n".to_owned();
        let mut json = String::new();
        for (number, text) in &table {
            csv += &format!("{number:?},\"{}\",1\n", text.replace('"', "\"\""));
            json += &format!("{}\n", serde_json::json!({"x": number, "c": text, "y": 1}));
        }
        let (numbers, cells): (Vec<_>, Vec<_>) = table.into_iter().map(|(number, text)| (number, Some(text))).unzip();
        let ones = Column::Numbers(vec![1.0; numbers.len()]);
        let frame = frame(vec![("x", Column::Numbers(numbers)), ("c", Column::Texts(cells)), ("y", ones)]);
        let expected = rows_of(Input::from_frame(&frame, &Options::default()).unwrap()).unwrap();
        prop_assert_eq!(&read(json), &expected);
        prop_assert_eq!(&read(csv), &expected);
    }

    #[test]
    fn a_time_has_the_same_bits_as_text_and_as_a_count(milliseconds in 700_000_000_000..4_000_000_000_000_i64, quarters in -48..56_i32) {
        let offset = jiff::tz::Offset::from_seconds(900 * quarters).unwrap();
        let written = jiff::Timestamp::from_millisecond(milliseconds).unwrap().display_with_offset(offset).to_string();
        let basic = written.replacen('-', "", 2).replace(':', "");
        let text = format!("a,b,ts,unix\n{written},{basic},{milliseconds}000000,{}\n", milliseconds as f64 / 1e3);
        let mut table = open(&text, &Options::default());
        table.advance().unwrap();
        for column in 0..4 {
            prop_assert_eq!(table.instant(column).unwrap(), Some([regretta_data::days_of_count(milliseconds, 1000); 2]));
        }
    }

    #[test]
    fn any_json_is_read_or_refused_by_name(text in r#"\{"([ab]"|[":,{}\[\]\n ]|":|[0-9]|e9|null|NaN|é|\\ud800|\\){0,16}"#) {
        if let Err(error) = rows(text.as_bytes(), &Options::default()) {
            prop_assert!(error.to_string().starts_with('f'));
        }
    }

    #[test]
    fn any_time_is_read_or_left_as_text(text in "(20240131|2024-01-31|[0-9]{1,9}|[-+:./ TZé]|PM){1,8}") {
        let text = format!("time,y\n{text},1\n");
        let mut table = open(&text, &Options::default());
        prop_assert!(table.advance().unwrap());
        prop_assert!(table.instant(0).ok().flatten().is_none_or(|days| days.iter().all(|day| day.is_finite())));
    }
}
