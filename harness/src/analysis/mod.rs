//! The commands that judge rows and settings without a target.

pub mod check;
pub mod evidence;
mod excursions;
pub mod fit;
pub mod label;
pub mod mistakes;
pub mod profile;
pub mod shape;
pub mod sweep;
pub mod timeline;
pub mod variants;
