//! Writes the KQL that deploys a dwellbench pipeline on Kusto.
