//! The naive model that judges a pipeline's conformance and fidelity.
//!
//! It shares no logic with the engine. [`Checker`] judges a simulated fleet page by page. Beneath
//! it, one device at a time: [`DeviceModel`] is what each layer must answer, [`Conformance`] holds a
//! target's answers against that, and [`Truth`] scores them against what really happened.

mod checker;
mod conformance;
mod digest;
mod equipment;
mod fidelity;
mod findings;
mod liberties;
mod model;
mod tables;

pub use checker::Checker;
pub use conformance::{Answers, AnswersByDevice, Conformance, Question, Strays, Totals};
pub use conformance::{Difference, DifferenceKind, Excused, Layer, Tally, Verdict};
pub use conformance::{EquipmentAnswers, KeptEvent, KeptRow, Omissions, Results, WiderBins};
pub use conformance::{TileAnswer, TileChecker};
pub use digest::Digest;
pub use equipment::{EquipmentChecker, EquipmentFindings};
pub use fidelity::{AlertScore, AlertScores};
pub use fidelity::{Breakdown, Example, Fidelity, Figures, Spread};
pub use fidelity::{Episode, Life, RowTruth, Truth};
pub use fidelity::{Outcome, Score, ScoredEpisode, ScoredRow, Scorer};
pub use findings::{Findings, Subject};
pub use liberties::{Liberties, Liberty};
pub use model::{Bin, Change, Current, DeviceModel, FeedMessage, Watched};
pub use tables::{Listing, TableChecker, TableFindings};
