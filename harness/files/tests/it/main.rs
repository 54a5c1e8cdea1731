//! Files in, rows out, and back.

mod results;
