//! The Monte-Carlo engine: lanes, random streams, environments and tail statistics.
