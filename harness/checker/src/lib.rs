//! The naive model that judges a pipeline's conformance and fidelity.
