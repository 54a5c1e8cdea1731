//! The result.json format of dwellbench.
