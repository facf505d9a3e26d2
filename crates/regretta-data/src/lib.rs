//! Files to numeric rows.
