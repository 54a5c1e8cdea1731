//! The way from a device to the pipeline.

use dwellbench_proto::FleetTime;

use crate::NoiseCounts;
use crate::buffer::Buffer;
use crate::model::Model;
use crate::row::{Output, SimRow};

#[derive(Debug)]
pub struct Link {
    /// Only a device whose gateway ever fails has one.
    buffer: Option<Box<Buffer>>,
    /// When the buffer next lets a row out.
    due: FleetTime,
    /// Rows read before this need not ask the buffer: it is empty, and the next outage is far off.
    clear_until: FleetTime,
    /// A connection keeps its order, so no row arrives before the one sent ahead of it.
    last_arrival: FleetTime,
    rows_sent: u32,
}

impl Link {
    pub fn new(model: &Model, device: u32, counts: &mut NoiseCounts) -> Self {
        let buffer = Buffer::new(model, device, counts).map(Box::new);
        let clear_until =
            buffer.as_ref().map_or(FleetTime::MAX, |buffer| buffer.clear_until(model));
        Self { buffer, due: FleetTime::MAX, clear_until, last_arrival: model.start, rows_sent: 0 }
    }

    #[inline]
    pub fn due(&self) -> FleetTime {
        self.due
    }

    #[inline]
    pub fn rows_sent(&self) -> u32 {
        self.rows_sent
    }

    /// Takes a row at the time at which it was read.
    #[inline(always)]
    pub fn send(
        &mut self,
        model: &Model,
        mut row: SimRow,
        output: &mut Output<impl FnMut(SimRow)>,
    ) {
        if let Some(dirt) = &model.noise.dirty_rows {
            dirt.soil(&mut row, &mut output.counts);
        }
        let now = row.true_time;
        // The rare call gets a row of its own, so that the common path need not put this one in memory.
        if now < self.clear_until
            || !self.holds_back(model, SimRow { arrival: now, ..row }, &mut output.counts)
        {
            self.transmit(model, row, now, output);
        }
    }

    #[cold]
    fn holds_back(&mut self, model: &Model, row: SimRow, counts: &mut NoiseCounts) -> bool {
        let Some(buffer) = &mut self.buffer else { return false };
        let is_held = buffer.holds_back(model, &row, counts);
        self.due = buffer.due();
        self.clear_until = buffer.clear_until(model);
        is_held
    }

    /// Counts the outages that came after the device's last row.
    pub fn finish(&mut self, model: &Model, counts: &mut NoiseCounts) {
        if let Some(buffer) = &mut self.buffer {
            buffer.finish(model, counts);
        }
    }

    /// Gives the buffer its turn, at the time at which it is due.
    pub fn drain(&mut self, model: &Model, output: &mut Output<impl FnMut(SimRow)>) {
        let Some(buffer) = &mut self.buffer else { return };
        let now = self.due;
        let row = buffer.release(model, &mut output.counts);
        self.due = buffer.due();
        let Some(row) = row else { return };
        self.transmit(model, row, now, output);
        // The sensors of one message leave together.
        while !model.carried.sensors.is_empty()
            && let Some(buffer) = &mut self.buffer
            && let Some(next) = buffer.release_rest_of(&row)
        {
            self.due = buffer.due();
            self.transmit(model, next, now, output);
        }
    }

    #[inline(always)]
    fn transmit(
        &mut self,
        model: &Model,
        row: SimRow,
        now: FleetTime,
        output: &mut Output<impl FnMut(SimRow)>,
    ) {
        let noise = &model.noise;
        let delay = noise
            .delay
            .as_ref()
            .map(|delay| delay.of(row.key, &mut output.counts))
            .unwrap_or_default();
        self.last_arrival = self.last_arrival.max(now + delay);
        if noise.loss.as_ref().is_some_and(|loss| loss.loses(row.key, &mut output.counts)) {
            return;
        }
        let held = noise.reordering.as_ref().and_then(|on| on.hold(row.key, &mut output.counts));
        let arrival = held.map_or(self.last_arrival, |held| self.last_arrival + held);
        self.deliver(model, row, arrival, output);
        if now >= self.clear_until || noise.resends.as_ref().is_some_and(|on| on.loses_ack(row.key))
        {
            self.resend(model, SimRow { arrival, ..row }, now, output);
        }
    }

    /// Sends any copies of a row that left at `now`. They take as long on the way as it did.
    #[cold]
    fn resend(
        &mut self,
        model: &Model,
        row: SimRow,
        now: FleetTime,
        output: &mut Output<impl FnMut(SimRow)>,
    ) {
        let on_the_way = row.arrival.since(now);
        if let Some(resends) = model.noise.resends.as_ref().filter(|on| on.loses_ack(row.key)) {
            let mut sent = now;
            for gap in resends.gaps(row.key) {
                sent = self
                    .buffer
                    .as_ref()
                    .map_or(sent + gap, |buffer| buffer.online_at(model, sent + gap));
                output.counts.resends += u64::from(sent <= model.end);
                self.deliver(model, resends.copy(&row, sent), sent + on_the_way, output);
            }
        }
        if let (Some(resends), Some(buffer)) = (&model.noise.reconnect_resends, &mut self.buffer)
            && let Some(sent) = buffer.resend_at(&resends.settings, now)
        {
            output.counts.reconnect_resends += u64::from(sent <= model.end);
            self.deliver(model, resends.copy(&row, sent), sent + on_the_way, output);
        }
    }

    #[inline(always)]
    fn deliver(
        &mut self,
        model: &Model,
        row: SimRow,
        arrival: FleetTime,
        output: &mut Output<impl FnMut(SimRow)>,
    ) {
        if arrival <= model.end {
            (output.deliver)(SimRow { arrival, sequence: self.rows_sent, ..row });
            self.rows_sent = self.rows_sent.wrapping_add(1);
        }
    }
}
