//! Numbers to SVG, PNG and HTML.
