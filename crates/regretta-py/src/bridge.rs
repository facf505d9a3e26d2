//! What every binding needs: errors, settings, arrays, and Ctrl-C while the GIL is released.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use numpy::ndarray::{ArrayView, Dimension};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use regretta_run::state::{self, State};
use regretta_run::{Code, Error, Monitor};
use serde::Serialize;
use serde::de::DeserializeOwned;

pyo3::import_exception!(regretta.errors, BadStateError);
pyo3::import_exception!(regretta.errors, DuplicateIdError);
pyo3::import_exception!(regretta.errors, EndedIdError);
pyo3::import_exception!(regretta.errors, LockedError);
pyo3::import_exception!(regretta.errors, RepeatedInputError);
pyo3::import_exception!(regretta.errors, UnknownIdError);

/// Taking the GIL can mean waiting for another thread, so signals are looked at only this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Messages name settings as flags; here `--max-weight` is `max_weight`.
fn without_flags(message: &str) -> String {
    let word = |word: &str| match word.strip_prefix("--") {
        Some(name) => name.replace('-', "_"),
        None => word.to_owned(),
    };
    message.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

pub(crate) fn raise(error: impl Into<Error>) -> PyErr {
    match error.into() {
        Error::Input(message) => PyValueError::new_err(without_flags(&message)),
        Error::Refused(code, message) => {
            let new = match code {
                Code::BadRequest | Code::BadInput => PyValueError::new_err,
                Code::DuplicateId => DuplicateIdError::new_err,
                Code::UnknownId => UnknownIdError::new_err,
                Code::EndedId => EndedIdError::new_err,
                Code::RepeatedInput => RepeatedInputError::new_err,
                Code::Locked => LockedError::new_err,
                Code::BadState => BadStateError::new_err,
            };
            new(without_flags(&message))
        }
        Error::Io { path, source } => std::io::Error::new(source.kind(), format!("{path}: {source}")).into(),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}

pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    // By way of a value, so that the message has no place in a text that the user never saw.
    let value: serde_json::Value =
        serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))?;
    serde_path_to_error::deserialize(value).map_err(|error| PyValueError::new_err(error.to_string()))
}

pub(crate) fn checked_delta(delta: Option<f64>) -> PyResult<Option<f64>> {
    delta.map(|delta| regretta::check::probability("delta", delta)).transpose().map_err(raise)
}

pub(crate) fn json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// A pickle holds what a state file does, so it has a version too.
pub(crate) fn pickled(held: &impl State) -> PyResult<Vec<u8>> {
    let mut bytes = Vec::new();
    state::encode(held, &mut bytes)?;
    Ok(bytes)
}

pub(crate) fn unpickled<S: State>(bytes: &[u8]) -> PyResult<S> {
    state::decode("the pickle", bytes).map_err(raise)
}

/// The entries row by row, whatever the array's strides.
pub(crate) fn flat<T: Copy, D: Dimension>(array: ArrayView<'_, T, D>) -> Cow<'_, [T]> {
    array.to_slice().map_or_else(|| array.iter().copied().collect(), Cow::Borrowed)
}

struct Watcher {
    last_look: Cell<Instant>,
    signal: RefCell<Option<PyErr>>,
    warnings: RefCell<Vec<String>>,
}

impl Monitor for Watcher {
    fn proceed(&self, _done: u64, _total: Option<u64>) -> bool {
        self.keep_waiting()
    }

    fn keep_waiting(&self) -> bool {
        let mut signal = self.signal.borrow_mut();
        if signal.is_none() && self.last_look.get().elapsed() > SIGNAL_INTERVAL {
            *signal = Python::attach(|py| py.check_signals()).err();
            self.last_look.set(Instant::now());
        }
        signal.is_none()
    }

    fn warn(&self, message: &str) {
        self.warnings.borrow_mut().push(without_flags(message));
    }
}

/// Runs long work with the GIL released. Ctrl-C ends it, and its warnings become Python's.
pub(crate) fn watched<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&dyn Monitor) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let (result, warnings) = py.detach(|| {
        let watcher = Rc::new(Watcher {
            last_look: Instant::now().into(),
            signal: None.into(),
            warnings: Vec::new().into(),
        });
        let listener = Rc::clone(&watcher);
        let result = regretta::listening(move || listener.keep_waiting(), || work(&*watcher));
        (watcher.signal.take().map_or_else(|| result.map_err(raise), Err), watcher.warnings.take())
    });
    for warning in warnings {
        py.import("warnings")?.call_method1("warn", (warning, py.None(), 2))?;
    }
    result
}
