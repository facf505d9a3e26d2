//! States of `audit`.

use super::Parts;

pub(super) fn from_version_2(_kind: &str, _parts: Parts<'_>) {}
