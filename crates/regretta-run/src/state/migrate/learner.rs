//! States of `learner`.

use super::Parts;

pub(super) fn from_version_2(_parts: Parts<'_>) {}
