//! Copies of the rows that an outage caught without an ack.

use dwellbench_proto::{FleetTime, Span};

use super::{On, Table};
use crate::Probability;
use crate::row::SimRow;

noise_table! {
    /// Copies, sent at a reconnect, of the rows that the outage caught without an ack.
    ReconnectResends {
        /// Rows sent within this time before an outage arrive, but their acks do not.
        unacked: Span = Span::from_secs(30),
        /// The most rows that one reconnect sends again.
        in_flight: u32 = 20,
        /// The chance that a copy is stamped when it is sent.
        new_timestamp: Probability = Probability(0.0),
    }
}

impl Table for ReconnectResends {}

impl On<ReconnectResends> {
    pub fn copy(&self, row: &SimRow, sent: FleetTime) -> SimRow {
        self.restamped(row, sent, self.settings.new_timestamp)
    }
}
