//! What a page promises of its figures.

use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};

fn figure(series: impl IntoIterator<Item = Series>) -> Figure {
    Figure::new("Title", Axis::linear("round"), Axis::linear("value"), series)
}

fn line(label: &str, colour: usize) -> Series {
    Series::over_rounds(label, Stroke::Solid, colour, 1, [1.0, 3.0, 2.0].into_iter())
}

#[test]
fn a_label_keeps_its_colour_and_a_new_label_gets_a_new_one() {
    let figures = [figure([line("a", 0), line("b", 1)]), figure([line("c", 0), line("b", 2), line("d", 0)])];
    let page =
        Page::new("Page", [figures.into_iter().fold(Section::new("Figures"), Section::figure)]).to_string();
    let legend = page.lines().filter_map(|line| line.strip_prefix("<span><i")?.split_once('#'));
    let colours: Vec<&str> = legend.map(|(_, rest)| &rest[..6]).collect();
    assert_eq!(colours, ["0072b2", "d55e00", "009e73", "d55e00", "009e73"]);
}

#[test]
fn an_unbounded_interval_fills_the_height_of_the_figure() {
    let unbounded = [f64::NEG_INFINITY, f64::INFINITY];
    let svg = figure([Series::band("interval", 0, [(1.0, [0.0, 1.0]), (2.0, unbounded)])]).svg();
    let band = svg.split("<path d=\"").find(|path| path.contains("0.22")).unwrap();
    let numbers = band.split('"').next().unwrap().split(' ').filter_map(|word| word.parse::<f64>().ok());
    let heights: Vec<f64> = numbers.skip(1).step_by(2).collect();
    assert!(heights[1] < heights[0] && heights[2] > heights[3], "{heights:?}");
    assert!(svg.contains(">interval<"));
}

#[test]
fn rounds_become_dates_only_if_all_have_one_and_time_goes_forward() {
    let first = |day: &dyn Fn(u64) -> Option<f64>| figure([line("a", 0)]).dated(day).series[0].points[0].0;
    assert_eq!(first(&|round| Some(100.0 + round as f64)), 101.0);
    assert_eq!(first(&|round| (round < 3).then_some(100.0 + round as f64)), 1.0);
    assert_eq!(first(&|round| Some(100.0 - round as f64)), 1.0);
    assert_eq!(first(&|_| Some(100.0)), 1.0);
}

#[test]
fn a_time_axis_has_ticks_on_the_calendar() {
    // Day 18262 is 1 January 2020.
    for (days, label) in [(0.1, ">Jan 1 01:00<"), (4.0, ">2020-01-02<"), (300.0, "2020<"), (1500.0, ">2022<")]
    {
        let series = Series::new("load", Stroke::Solid, 0, [(18262.0, 1.0), (18262.0 + days, 2.0)]);
        let svg = Figure::new("Load", Axis::time("date"), Axis::linear("load"), [series]).svg();
        assert!(svg.contains(label), "{days}: {svg}");
    }
}

#[test]
fn a_table_leaves_out_only_the_columns_that_are_empty_throughout() {
    let rows = [["1", "", ""], ["2", "", "x"]].map(|row| row.map(String::from).to_vec());
    let html = Page::new("t", [Section::new("s").table(&["a", "b", "c"], rows)]).to_string();
    assert!(html.contains("<tr><th>a</th><th>c</th></tr>") && html.matches("<td").count() == 4);
}
