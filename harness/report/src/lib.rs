//! Renders dwellbench results as one HTML file.
