//! What cells mean: missing ones, decimal marks, quotes, dates and times.

mod common;

use common::{cells, column, open, rows};
use regretta_data::{Cell, Conventions, DateOrder, Decimal, Options, Stamp, days_of_number};

fn stated(decimal: Option<Decimal>, date_order: Option<DateOrder>) -> Options {
    Options { stated: Conventions { decimal, date_order }, ..Options::default() }
}

fn missing(word: &str) -> Options {
    Options { missing: vec![word.to_owned()], ..Options::default() }
}

fn refusal(text: &str, options: &Options) -> String {
    rows(text.as_bytes(), options).unwrap_err().to_string()
}

#[test]
fn a_number_marks_a_missing_cell_however_it_is_written() {
    let text = "x,y\n-999.0,1\n-9.99e2,1\n\"-999\",1\n -999 ,1\n-999.5,1\n";
    assert_eq!(
        column(text, 0, &missing("-999")),
        ["Missing", "Missing", "Missing", "Missing", "Number(-999.5)"]
    );
    assert_eq!(column("x;y\n-999,0;1\n0,5;1\n", 0, &missing("-999")), ["Missing", "Number(0.5)"]);
    assert_eq!(column("x,y\n1E+99,1\n", 0, &missing("1e99")), ["Missing"]);
    assert_eq!(column("x,y\n-999.9000244140625,1\n", 0, &missing("-999.9")), ["Missing"]);
    assert_eq!(column("x,y\n1e9,1\n", 0, &missing("999999999")), ["Number(1000000000.0)"]);
    assert_eq!(Conventions::default().read("-999.0", &["-999".to_owned()]), Ok(Cell::Missing));
}

#[test]
fn missing_nan_is_advised_only_where_it_helps() {
    let text = "x,y\nnan,1\n-NaN,2\n";
    assert!(refusal(text, &Options::default()).ends_with("pass --missing NaN"));
    assert_eq!(column(text, 0, &missing("NaN")), ["Missing"; 2]);
    let mut table = open(text, &Options::default());
    table.advance().unwrap();
    assert!(table.number(0).unwrap_err().to_string().ends_with("\"nan\" is not a number"));
}

#[test]
fn a_point_that_may_separate_thousands_is_asked_about() {
    let late = format!("x;y\n{}1.000;1\n", "500;1\n".repeat(20_000));
    for text in ["x;y\n1.234;1\n", "x\ty\n990\t1\n1.000\t1\n", "x\n990\n1.020\n", &late] {
        assert!(refusal(text, &Options::default()).contains("could separate thousands; pass --decimal"));
    }
    let text = "x;y\n990;1\n1.000;1\n";
    assert_eq!(column(text, 0, &stated(Some(Decimal::Comma), None))[1], "Number(1000.0)");
    assert_eq!(column(text, 0, &stated(Some(Decimal::Point), None))[1], "Number(1.0)");
    for (text, expected) in [
        ("x;y\n1.250;0.5\n", "Number(1.25)"),
        ("x;y\n1.250;0,5\n", "Number(1250.0)"),
        ("x,y\n1.250,1\n2.125,2\n", "Number(1.25)"),
        ("x,y\n1.125,1\n2,2\n", "Number(1.125)"),
    ] {
        assert_eq!(column(text, 0, &Options::default())[0], expected, "{text}");
    }
}

#[test]
fn a_blank_line_in_one_column_is_a_missing_cell() {
    let expected = ["Number(1.0)", "Missing", "Missing", "Number(2.0)"];
    for text in
        ["x\n1\n\n\n2\n\n\n", "x\r\n1\r\n\"\"\r\n \r\n2", "x,\n1,\n,\n\n2,\n,\n", "x\n1\n\n\"\"\n\"2\"\n"]
    {
        assert_eq!(column(text, 0, &Options::default()), expected, "{text:?}");
    }
    assert_eq!(column("x\n1\n\"\"\n", 0, &Options::default()), expected[..2]);
    assert_eq!(column("x\r\r\n1\r\r\n2\r\r\n", 0, &Options::default()), ["Number(1.0)", "Number(2.0)"]);
    let mut table = open("x\n1\n\n\n2\n", &Options::default());
    let lines: Vec<u64> = std::iter::from_fn(|| table.advance().unwrap().then(|| table.line())).collect();
    assert_eq!(lines, [2, 3, 4, 5]);
}

#[test]
fn rows_of_empty_cells_are_counted() {
    let mut table = open(",\nx,y\n1,2\n,\n\n\"\",\"\"\n3,4\n", &Options::default());
    while table.advance().unwrap() {}
    assert_eq!(table.blank_rows(), 2);
}

#[test]
fn a_stray_quote_never_swallows_rows() {
    let text = "c,x,y\na,1,2\n\"big,3,4\nb,5,6\n27\",7,8\n";
    assert!(
        refusal(text, &Options::default())
            .starts_with("f, line 3, column 1: a quote opens here and takes in line 4")
    );
    assert!(
        refusal("x,c\n1,\"big\n2,b\n3,27\"\n4,a\n5,a\n", &Options::default())
            .starts_with("f, line 2, column 2")
    );
    assert_eq!(column(&text.replacen('"', "", 1), 1, &Options::default()).len(), 4);
    let names = column(&text.replace(',', "\t"), 0, &Options::default());
    assert_eq!(names, [r#"Text("a")"#, r#"Text("\"big")"#, r#"Text("b")"#, r#"Text("27\"")"#]);
    for text in ["x,c\n1,\"Flat 2\n12, High Street\"\n2,b\n", "x\tc\n1\t\"one\ntwo\"\n2\tb\n"] {
        assert_eq!(column(text, 0, &Options::default()), ["Number(1.0)", "Number(2.0)"]);
    }
}

#[test]
fn a_word_for_missing_beside_blanks_is_noted_and_can_be_kept() {
    let text = "region,x,code\nEU,1,01234\nNA,NA,20000\n,,30000\n";
    let read = |options: &Options| {
        let mut table = open(text, options);
        while table.advance().unwrap() {
            cells(&table).unwrap();
        }
        table
    };
    let table = read(&Options::default());
    assert_eq!([0, 1].map(|column| table.missing_word_beside_blanks(column)), [Some("NA"), None]);
    assert_eq!([1, 2].map(|column| table.has_leading_zeros(column)), [false, true]);
    let kept = Options { not_missing: vec!["NA".to_owned()], ..Options::default() };
    assert_eq!(column(text, 0, &kept)[1..], ["Text(\"NA\")", "Missing"]);
    assert_eq!(read(&kept).missing_word_beside_blanks(0), None);
    assert_eq!(read(&missing("NA")).missing_word_beside_blanks(0), None);
}

#[test]
fn dotted_dates_follow_the_order_that_is_stated_or_shown() {
    let first = |text: &str, order| column(text, 0, &stated(None, order)).remove(0);
    assert_eq!(first("d,y\n02.01.1970,1\n", None), "Date(1.0)");
    assert_eq!(first("d,y\n02.01.1970,1\n", Some(DateOrder::Mdy)), "Date(31.0)");
    assert_eq!(first("d,y\n02.01.1970,1\n02.13.1970,1\n", None), "Date(31.0)");
    assert_eq!(first("d,y\n02.01.70,1\n", Some(DateOrder::Mdy)), "Date(31.0)");
    assert_eq!(first("d,y\n1.2.30,1\n", None), "Text(\"1.2.30\")");
}

/// The time in the one row of a table whose second column has this name and cell.
fn time(name: &str, cell: &str) -> Option<Stamp> {
    let text = format!("price,{name},other\n1.5,{cell},2.5\n");
    let mut table = open(&text, &Options::default());
    table.advance().unwrap();
    table.time_column().map(|column| table.stamp(column).unwrap().unwrap())
}

#[test]
fn every_spelling_of_a_time_is_the_same_instant() {
    let expected = 19_753.0 + 9.5 / 24.0;
    for (name, cell, utc_offset) in [
        ("when", "2024-01-31 09:30", None),
        ("when", "2024-01-31T09:30:00.000Z", Some(0)),
        ("when", "2024-01-30T23:30:00-10:00", Some(-36_000)),
        ("when", "20240131T093000Z", Some(0)),
        ("when", "20240131T1500+0530", Some(19_800)),
        ("when", "20240131 09:30:00", None),
        ("when", "1/31/2024 9:30 AM", None),
        ("Date", "202401310930", None),
        ("tradeDate", "20240131093000", None),
        ("ts", "1706693400", None),
        ("Unix", "1706693400.0", None),
        ("open_time", "1706693400000", None),
        ("created_at", "1706693400000000", None),
        ("", "1706693400000000000", None),
    ] {
        assert_eq!(
            time(name, cell),
            Some(Stamp { days: [expected; 2], is_calendar: true, utc_offset }),
            "{cell}"
        );
    }
    assert_eq!(time("when", "2024-01-31T06:00+02:00").unwrap().local_days(), [19_753.25; 2]);
    assert_eq!([20_240_131.0, 1_706_659_200.0, 19_753.0].map(days_of_number), [19_753.0; 3]);
}

#[test]
fn amounts_and_counters_are_not_times_of_the_calendar() {
    for (name, cell) in
        [("TS", "35"), ("response_time", "120"), ("bytes", "1706693400"), ("", "7"), ("ts", "0.5")]
    {
        assert_eq!(time(name, cell), None, "{name}");
    }
    for name in ["Period", "epoch"] {
        assert_eq!(time(name, "7"), Some(Stamp { days: [7.0; 2], is_calendar: false, utc_offset: None }));
    }
    let mut table = open("date,y\n20240131,1\n20240132,1\n", &Options::default());
    assert!(table.advance().unwrap() && table.instant(0).is_ok());
    assert!(table.advance().unwrap() && table.instant(0).unwrap_err().to_string().contains("is not a date"));
}

#[test]
fn the_apostrophe_before_a_formula_is_no_part_of_the_text() {
    let mut table = open("'=a,b,c,d\n'+5% off,'tis,'-5,1\n", &Options::default());
    table.advance().unwrap();
    assert_eq!(
        [&table.names()[0], table.text(0), table.text(1), table.text(2)],
        ["=a", "+5% off", "'tis", "'-5"]
    );
    assert_eq!(table.cell(0).unwrap(), Cell::Text("+5% off"));
}

fn digest(cell: &str) -> Option<u64> {
    let text = format!("x,created_at\n1,{cell}\n");
    let mut table = open(&text, &Options::default());
    table.advance().unwrap();
    table.digest(1)
}

#[test]
fn a_digest_is_of_the_value_and_not_of_its_spelling() {
    let groups: [&[&str]; 12] = [
        &["", "NA", "nan"],
        &["1", "1.0", "\"1.00\"", "100%", "+1e0"],
        &["0", "-0.0"],
        &["0.3", "0.30000000000000004"],
        &["0.30000001"],
        &["True", "true", " TRUE"],
        &["2024-01-31", "31 Jan 2024", "2024-01-31T01:00+01:00", "20240131", "1706659200000"],
        &["1234567890123456789", "+01234567890123456789"],
        &["1234567890123456788"],
        &["10000000000000000000", "1e19"],
        &["aB"],
        &["Ab"],
    ];
    let mut seen = std::collections::HashSet::new();
    for group in groups {
        assert!(group.iter().all(|cell| digest(cell) == digest(group[0])), "{group:?}");
        assert!(seen.insert(digest(group[0])), "{group:?}");
    }
    // States hold digests, so these must never change.
    assert_eq!(
        ["", "0.3", "2024-01-31", "a longer text"].map(digest),
        [None, Some(1402545191754405832), Some(8398889394766320905), Some(10653723149386975329)]
    );
}

#[test]
fn a_long_id_keeps_its_digits_as_a_label() {
    let mut table = open("a,b,c\n1234567890123456789,12,9e677173\n", &Options::default());
    table.advance().unwrap();
    assert_eq!(
        [0, 1, 2].map(|column| table.label(column).unwrap()),
        [Cell::Text("1234567890123456789"), Cell::Number(12.0), Cell::Text("9e677173")]
    );
}

#[test]
fn folding_drops_case_form_and_runs_of_spaces() {
    for (text, expected) in
        [("web", "web"), (" New\t York ", "new york"), ("ZU\u{308}RICH", "zürich"), ("É  ﬁ", "é fi")]
    {
        assert_eq!(regretta_data::fold(text), expected);
    }
}
