//! Reads and writes the event files of dwellbench.
