//! Nothing depends on where blocks end, on which thread fills them, or on which path a line takes.

use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use regretta_data::{Column, Error, ErrorKind, Frame, Input, Options, ParquetWriter};

fn sized(rows: usize) -> Options {
    Options {
        block_rows: NonZeroUsize::new(rows),
        hash: true,
        missing: vec!["-9".to_owned()],
        ..Options::default()
    }
}

/// All that a reader shows of each row, and of each fault. A column is asked for only in some rows.
fn seen(input: Result<Input<'_>, Error>) -> Vec<String> {
    let mut input = match input {
        Ok(input) => input,
        Err(error) => return vec![error.to_string()],
    };
    let mut seen = Vec::new();
    loop {
        let moved = input.advance();
        seen.push(match (moved, &input) {
            (Ok(false), Input::Table(table)) => {
                break seen.push(format!("{} {:?}", table.blank_rows(), table.hash()));
            }
            (Ok(false), _) => break seen.push(format!("{:?}", input.hash())),
            (Err(error), _) if error.kind != ErrorKind::Row => break seen.push(error.to_string()),
            (Err(error), _) => error.to_string(),
            (Ok(true), Input::Svmlight(rows)) => {
                format!("{} {} {:?}", rows.line(), rows.label(), rows.features())
            }
            (Ok(true), Input::Table(table)) => {
                let asked = (0..table.names().len()).filter(|&column| column != 1 || table.line() % 16 < 9);
                let cells: Vec<_> = asked
                    .map(|column| (table.cell(column), table.text(column), table.digest(column)))
                    .collect();
                format!("{} {} {cells:?}", table.line(), table.ends_mid_line())
            }
        });
    }
    seen
}

fn of_bytes(bytes: &[u8], rows: usize) -> Vec<String> {
    seen(Input::from_bytes("f", bytes, &sized(rows)))
}

#[test]
fn a_large_file_reads_the_same_on_a_second_thread() {
    let padding = "x".repeat(150);
    let lines: [&dyn Fn(u32) -> String; 3] = [
        &|row| match row % 1000 {
            0 => "a,b,c\r\n".to_owned(),
            500 => "1,\"two\nlines\",3\r\n\r\n,,\r\nshort\r\n".to_owned(),
            _ => format!("{},{padding},{row}\r\n", f64::from(row) / 8.0),
        },
        &|row| {
            format!(
                "{{\"a\":{row},\"k{}\":\"{padding}\"}}\n{}",
                row / 3000,
                if row == 7000 { "{\n" } else { "" }
            )
        },
        &|row| format!("{} 1:{row} 7:0.5 # {padding}\n{}", row % 2, if row == 7000 { "1 2:x\n" } else { "" }),
    ];
    for (kind, line) in lines.into_iter().enumerate() {
        let text: String = (0..8000).map(line).collect();
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        let mut input =
            Input::from_bytes(&file.path().display().to_string(), text.as_bytes(), &sized(1)).unwrap();
        if let (1, Input::Table(table)) = (kind, &mut input) {
            table.allow_keys(["k1", "k2"]);
        }
        let expected = seen(Ok(input));
        assert!(text.len() > 1 << 20 && expected.len() > 8000);
        assert!(seen(Input::open(file.path(), &sized(0), &|| true)) == expected, "{kind}");
    }
}

#[test]
fn typed_columns_read_the_same_in_blocks_of_any_size() {
    let kind =
        |row: i64| if row == 70 { "13/01/2024".to_owned() } else { format!("0{}/01/2024", 1 + row % 9) };
    let number = |row: i64| [-9.0, f64::NAN, 0.5, 1e99, 7.0][row as usize % 5];
    let mut bytes = Vec::new();
    let mut writer = ParquetWriter::new(["id", "day", "x"].map(String::from).to_vec(), 1);
    for row in 0..100 {
        writer
            .row(&[&(i64::MAX - row).to_string(), &kind(row)], [number(row)].into_iter(), &mut bytes)
            .unwrap();
    }
    writer.finish(&mut bytes).unwrap();
    let ids = |rows: std::ops::Range<i64>| Arc::new(Int64Array::from_iter_values(rows)) as ArrayRef;
    let columns = vec![
        ("day".to_owned(), Column::Texts((0..100).map(|row| Some(kind(row))).collect())),
        ("id".to_owned(), Column::Arrow(vec![ids(0..3), ids(3..3), ids(0..90).slice(3, 87), ids(90..100)])),
        ("x".to_owned(), Column::Numbers((0..100).map(number).collect())),
    ];
    let frame = Frame { name: "f".to_owned(), columns, ..Frame::default() };
    let read = |rows| [of_bytes(&bytes, rows), seen(Input::from_frame(&frame, &sized(rows)))];
    let [file, frame] = read(0);
    assert!(
        file[1].contains("\"9223372036854775806\"") && file[1].contains("Date(19724.0)") && file.len() == 101
    );
    assert!(frame[96].contains("Number(96.0)") && frame.len() == 101);
    for rows in [1, 2, 7, 64] {
        assert_eq!(read(rows), [file.clone(), frame.clone()]);
    }
}

const CELL: &str = "-?[0-9]{0,3}\\.?[0-9]{0,3}|-9|[a-c é]{0,3}|\"[a1 ]{0,2}\"|Total|NA|2024-01-3[0-2]";

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn text_reads_the_same_in_blocks_of_any_size(
        start in "a\n1\n|a,b\n1,2\n|a;b\r\n1;2\r\n|1 1:2\n",
        rest in "([0-9]{1,3}|[-.,;: \"\r\n]|,|\n|\r\n|a|é|Total|-9|`|!){0,60}",
    ) {
        let bytes: Vec<u8> = (start + &rest).bytes().map(|byte| if byte == b'!' { 0xff } else { byte }).collect();
        for rows in [1, 2, 5] {
            prop_assert_eq!(of_bytes(&bytes, rows), of_bytes(&bytes, 0));
        }
    }

    /// A quote within quotes sends a line to the full parser.
    #[test]
    fn the_quick_path_of_csv_reads_as_the_full_parser(rows in prop::collection::vec([CELL, CELL], 1..8)) {
        let read = |last: &str| {
            let lines: String = rows.iter().map(|[a, b]| format!("{a},{b},{last}\n")).collect();
            let text = format!("a,b,c\n1,2,3\n1,2,3\n1,2,3\n{lines}");
            let mut table = Input::from_bytes("f", text.as_bytes(), &sized(0)).and_then(Input::into_table).unwrap();
            let row = |_| format!("{:?}", (table.advance(), [0, 1].map(|column| (table.cell(column), table.text(column)))));
            (0..rows.len() + 3).map(row).collect::<Vec<_>>()
        };
        prop_assert_eq!(read("xy"), read("\"x\"\"y\""));
    }

    /// A space before a line sends it to the full parser.
    #[test]
    fn the_quick_path_of_json_reads_as_the_full_parser(
        object in r#"\{("[abc]": ?(-?[1-9]\.5|null|true|"[a,:{]{0,3}"|"\\""|\[1,2\]|nul|1e99|)(, ?|,|,|)){1,3}\}"#,
    ) {
        let read = |space: &str| {
            let seen = of_bytes(format!("{{\"a\":1,\"b\":2}}\n{space}{object}\n").as_bytes(), 0).remove(1);
            seen.split(" at column").next().map(str::to_owned)
        };
        prop_assert_eq!(read(""), read(" "));
    }
}
