//! Files as people save them, and files that are wrong.

use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use regretta_data::{Cell, Error, ErrorKind, Input, Options};

/// Each row in words: a table's names and cells, or svmlight's labels and features.
fn read(bytes: &[u8]) -> Result<Vec<String>, Error> {
    let mut rows = Vec::new();
    match Input::from_bytes("f", bytes, &Options::default())? {
        Input::Table(mut table) => {
            rows.push(table.names().join(" ").to_lowercase());
            while table.advance()? {
                let cells = (0..table.names().len()).map(|column| table.cell(column));
                rows.push(format!("{:?}", cells.collect::<Result<Vec<_>, _>>()?));
            }
        }
        Input::Svmlight(mut sparse) => {
            while sparse.advance()? {
                rows.push(format!("{} {:?}", sparse.label(), sparse.features()));
            }
        }
    }
    Ok(rows)
}

const CLEAN: &str = "day,size,kind\n2024-01-31,1234.5,a\n2024-02-01,-0.25,b\n2024-02-13,,a\n";

#[test]
fn other_spellings_read_as_the_clean_file() {
    let utf16: Vec<u8> =
        [0xfeff].into_iter().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let gzip = |part: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(part.as_bytes()).and_then(|()| encoder.finish()).unwrap()
    };
    let texts = [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', ", "),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace(",,", ",N/A,").trim_end().to_owned(),
        CLEAN.replace("1234.5", "\"1,234.5\"").replace("day", "\"DAY\""),
        CLEAN.replace("-0.25", "($0.25)"),
        CLEAN.replace("-0.25", "$ (0.25)").replace("2024-02-01", "Feb 2024"),
        CLEAN.replace("2024-01-31", "\"Wed, 31 Jan 2024 00:00:00 GMT\""),
        CLEAN.replace("-0.25", "0.25-"),
        format!("\u{feff}Monthly report\n\n{CLEAN}"),
        "day;size;kind\n31.01.2024;1.234,5;a\n01.02.2024;-0,25;b\n13.02.2024;;a\n".to_owned(),
        "day|size|kind\n1/31/2024|1.2345e3|a\n2/1/2024|-25%|b\n13 Feb 2024||a\n".to_owned(),
    ];
    let packed = [
        utf16,
        [gzip(&CLEAN[..20]), gzip(&CLEAN[20..])].concat(),
        zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain(packed) {
        assert_eq!(
            read(&bytes).unwrap(),
            read(CLEAN.as_bytes()).unwrap(),
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn a_row_of_gaps_and_text_is_not_the_header() {
    assert_eq!(read(b"x,k\n1,a\n,z\n2,b\n").unwrap().len(), 4);
}

#[test]
fn bad_input_is_refused_with_its_place() {
    for (text, expected) in [
        ("a,b\n1,2\n3\n4,5\n", "f, line 3, column 2: the row has 1 cells"),
        ("a,b\n1,2\n3,NaN\n", "f, line 3, column 2 (\"b\"): \"NaN\" is not a number"),
        ("a,b\n1,2\n-inf,3\n", "f, line 3, column 1 (\"a\"): \"-inf\" is beyond the limit"),
        ("a,b\n1e300,2\n", "f, line 2, column 1 (\"a\"): \"1e300\" is beyond the limit"),
        ("a,b\n1,2\n3,\"4\n", "f, line 3, column 2: a quote opens here"),
        ("a;b\n1,234;2\n", "--decimal"),
        ("a,a\n1,2\n", "two columns are named \"a\""),
        ("1.5,7\n3,4\n", "--no-header"),
        ("", "the file is empty"),
        ("1 0:1\n1 2:x\n", "f, line 2, column 3: \"2:x\" is not a pair"),
        ("1 0:1\n1 2:1 2:3\n", "index 2 is given twice"),
        ("1 99999999999999999999:1\n", "beyond the limit"),
    ] {
        let message = read(text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(expected), "{text:?}: {message}");
    }
}

#[test]
fn an_svmlight_index_is_the_same_feature_in_every_file() {
    assert_eq!(read(b"1 0:1 1:2").unwrap(), ["1 [(0, 1.0), (1, 2.0)]"]);
    assert_eq!(read(b"# note\n1 qid:3 1:2 # note").unwrap(), ["1 [(1, 2.0)]"]);
}

#[test]
fn an_ambiguous_date_keeps_both_readings() {
    assert_eq!(
        regretta_data::Conventions::default().read("02/01/1970", &[]),
        Ok(Cell::EitherDate(1.0, 31.0))
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    let wide =
        (0..=regretta_data::MAX_COLUMNS).map(|column| format!("c{column}")).collect::<Vec<_>>().join(",");
    for bytes in
        [wide.into_bytes(), [b"a\n1\n2\n".to_vec(), vec![b'1'; regretta_data::MAX_ROW_BYTES + 2]].concat()]
    {
        let error = read(&bytes).unwrap_err();
        assert!(error.kind == ErrorKind::File && error.to_string().contains("limit"), "{error}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn numbers_read_as_the_standard_library_reads_them(text in "[-+]?([0-9]{1,20}|[0-9]{0,12}\\.[0-9]{1,20}|[0-9]{1,9}\\.[0-9]{0,9})(e-?[0-9])?") {
        let value: f64 = text.parse().unwrap();
        prop_assert_eq!(&read(format!("a,b\n{text},{text}\n{:20}", "").as_bytes()).unwrap()[1], &format!("{:?}", [Cell::Number(value); 2]));
        prop_assert_eq!(read(format!("1 7:{text} 9:{text}\n{:20}", "").as_bytes()).unwrap(), [format!("1 {:?}", [(7, value), (9, value)])]);
    }

    #[test]
    fn any_text_is_read_or_refused_by_name(text in "([0-9]{1,4}|[-+:.,;/e#%\" \t\r\n]|\n|qid|a|é|€|T|\u{0}|Total){0,40}") {
        if let Err(error) = read(text.as_bytes()) {
            prop_assert!(error.to_string().starts_with('f'));
        }
    }
}

#[test]
fn a_spreadsheets_numbers_for_dates_are_named() {
    let warnings = |text: &str| {
        let input = Input::from_bytes("f", text.as_bytes(), &Options::default());
        input.and_then(Input::into_table).unwrap().warnings().join("; ")
    };
    assert!(warnings("Order Date,y\n45292.5,1\n45293,2\n").contains("a spreadsheet's number for 2024-01-01"));
    assert!(warnings("Time,y\n45292.5,1\n45293,2\n").contains("2024-01-01"));
    for other in
        ["updates,y\n45292,1\n45293,2\n", "date,y\n45292,1\n3,2\n", "date,y\n20240101,1\n20240102,2\n"]
    {
        assert_eq!(warnings(other), "", "{other}");
    }
}
