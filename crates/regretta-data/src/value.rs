use crate::date::Moment;
use crate::time::iso_text;

/// A cell as a typed column stores it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Value<'a> {
    Missing,
    Float(f64),
    Integer(i64),
    Time { moment: Moment, has_clock: bool },
    Text(&'a str),
}

impl Value<'_> {
    /// The cell as a CSV file would have it.
    pub(crate) fn to_text(self) -> String {
        match self {
            Self::Missing => String::new(),
            Self::Float(value) => format!("{value:?}"),
            Self::Integer(value) => value.to_string(),
            Self::Time { moment, has_clock } => iso_text(moment, has_clock),
            Self::Text(text) => text.to_owned(),
        }
    }

    /// Gives bytes that tell this value from others.
    pub(crate) fn digest(self, take: &mut dyn FnMut(&[u8])) {
        match self {
            Self::Missing => {}
            Self::Float(value) => take(&value.to_le_bytes()),
            Self::Integer(value) => take(&(value as f64).to_le_bytes()),
            Self::Time { moment, .. } => take(&moment.days.to_le_bytes()),
            Self::Text(text) => take(text.as_bytes()),
        }
        take(b",");
    }
}
