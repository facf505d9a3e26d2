//! All that release 0.1.0 offered still works. These tests passed on that release, and are never weakened.

mod items;
mod stored;
