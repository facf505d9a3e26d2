//! Numbers to SVG, PNG and HTML.

mod colour;
mod draw;
mod figure;
mod page;
mod scale;

pub use figure::{Axis, Figure, Series, Stroke};
pub use page::{Page, Section};
