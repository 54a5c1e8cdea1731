//! What the script says. `integrations/kql` checks that it parses and what it computes.

mod script;
