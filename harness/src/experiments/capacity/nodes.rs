//! The planner's figures about nodes: their memory, their number, and how they fare in a storm.

use dwellbench_proto::Span;
use dwellbench_record::{Basis, Capacity, Search};

use super::planner::{DAY_S, Planner, whole};
use super::sizing::{APART, Memory};
use super::steady::held;
use crate::output::format;

/// A shorter fill may be a burst that the target absorbs, so its rate says nothing of a storm.
const SHORTEST_TELLING_FILL_S: f64 = 1.0;

/// The time that one viewer's refresh takes of a node, as a line over the devices on that node.
#[derive(Clone, Copy)]
struct Refresh {
    fixed_s: f64,
    per_device_s: f64,
    /// Of all viewers together.
    each_second: f64,
}

/// What the partitions must be enough for.
#[derive(Clone, Copy, Default)]
pub struct Consumers {
    pub nodes: f64,
    pub shards: f64,
}

impl Planner<'_> {
    /// Returns how long rollups and changes are kept: as was asked, unless the pipeline says less.
    fn retained(&self) -> Span {
        let own = self.settings.pipeline.retention;
        self.question.retention.min(own.rollup.max(own.changes))
    }

    /// Returns the memory that the nodes need in all, if the target tells any.
    pub(super) fn memory(&mut self) -> Option<f64> {
        let (memory, devices) = (Memory::of(&self.measured.fills)?, self.question.devices as f64);
        let Capacity { target, lookback, growth, .. } = self.measured;
        let bytes = memory.bytes(devices).max(memory.per_device * devices);
        let each = format::bytes(whole(memory.per_device));
        let mut method = format!("{each} a device for {lookback}, on {target}");
        let Some(views) = self.fill.view_bytes else {
            method += "; this may be cache, and what is kept longer is left out";
            self.add(
                "memory_bytes",
                "memory for the lookback",
                bytes,
                self.on_this_fleet(),
                method,
            );
            return Some(bytes);
        };
        self.add("memory_bytes", "memory for the lookback", bytes, self.on_this_fleet(), method);

        let (held, basis) = (held(&self.settings.pipeline), Basis::Extrapolated);
        let in_fill = views as f64 / f64::from(self.fill.devices);
        let per_day = growth.view_bytes_per_device_day;
        let per_day = devices * per_day.unwrap_or(in_fill * DAY_S / held.as_secs_f64());
        let method = format!("to keep rollups and changes beyond {held}, on {target}");
        self.add("memory_per_day_bytes", "memory per further day", per_day, basis, method);
        let retained = self.retained();
        let bytes =
            bytes + per_day * (retained.as_secs_f64() - held.as_secs_f64()).max(0.0) / DAY_S;
        let setting =
            if retained < self.question.retention { "[pipeline.retention]" } else { "--retention" };
        let method = format!("rollups and changes for {retained}; {setting} sets that");
        self.add("retained_memory_bytes", "memory for the retention", bytes, basis, method);
        Some(bytes)
    }

    /// Returns `None` unless the tiles were timed on the last fill.
    fn refresh(&self) -> Option<Refresh> {
        let (board, timed) = (self.settings.dashboard.as_ref()?, &self.measured.growth.refresh_us);
        let &(devices, time_us) = timed.last().filter(|last| last.0 == self.fill.devices)?;
        let smaller = timed.iter().rfind(|(fewer, _)| fewer * APART <= devices);
        // Noise can make a smaller fleet seem slower. Then nothing of the time is taken for fixed.
        let (fewer, less_us) = smaller.copied().filter(|it| it.1 < time_us).unwrap_or((0, 0.0));
        let per_device_s = (time_us - less_us) / f64::from(devices - fewer) / 1e6;
        let fixed_s = time_us / 1e6 - per_device_s * f64::from(devices);
        let each_second = board.viewers.get() as f64 / board.refresh.as_secs_f64();
        Some(Refresh { fixed_s, per_device_s, each_second })
    }

    /// Says whether the plan counts dashboard queries.
    pub(super) fn has_queries(&self) -> bool {
        self.refresh().is_some()
    }

    /// Returns `None` unless a rate passed.
    pub(super) fn nodes(&mut self, memory_bytes: Option<f64>) -> Option<Consumers> {
        let (measured, margin) = (self.measured, 1.0 + self.question.headroom);
        let for_memory = memory_bytes.zip(self.question.node_bytes);
        let for_memory = for_memory.map_or(1.0, |(need, has)| (need * margin / has as f64).ceil());
        let (best, devices) = (measured.best()?, self.question.devices as f64);
        // In nodes that do nothing else.
        let querying = self.refresh().map_or(0.0, |it| it.each_second * it.per_device_s * devices);
        let busy = |rate: f64, node_rate: f64| rate / node_rate + querying;
        let nodes = (busy(self.steady, best.last_pass?) * margin).ceil().max(for_memory);
        // Where memory sets the nodes, or one is ample, each may do with fewer shards.
        let suffices = |search: &&Search| {
            search.last_pass.is_some_and(|rate| busy(self.steady, rate) * margin <= nodes)
        };
        let chosen = measured.searches.iter().find(suffices).unwrap_or(best);
        let rate = chosen.last_pass?;

        let is_seen = nodes < 2.0 && chosen.confirmed;
        let basis = if is_seen { self.on_this_fleet() } else { Basis::Extrapolated };
        let on = format!("on {} with {}", measured.target, self.tried());
        let takes = |search: &Search, rate| {
            let at_least = if search.is_lower_bound() { "at least " } else { "" };
            format!("each takes {at_least}{}, {on}", format::rate(rate))
        };
        let method = match self.question.node_bytes {
            Some(has) if nodes > 1.0 && nodes <= for_memory => {
                format!("set by memory, at {} each, {on}", format::bytes(has))
            }
            _ if nodes > 1.0 && querying > self.steady / rate => {
                format!("set by the dashboard, {on}")
            }
            _ => takes(chosen, rate),
        };
        self.add("nodes", "nodes", nodes, basis, method);
        let shards = chosen.shards.map(|each| nodes * f64::from(each));
        if let Some((each, all)) = chosen.shards.zip(shards) {
            self.add("shards", "shards", all, basis, format!("{each} to a node, {on}"));
        }
        let idle = nodes - busy(self.steady, rate);
        let spare_per_s = idle * rate;
        self.tiles(nodes, idle / nodes);
        self.recovery(nodes, spare_per_s);

        let mut consumers = Consumers { nodes, shards: shards.unwrap_or(0.0) };
        if self.storm.is_some() {
            // The fills ran with the first search's shards.
            let is_filled = std::ptr::eq(chosen, &raw const measured.searches[0])
                && self.fill.wall_s >= SHORTEST_TELLING_FILL_S;
            let filled_at = if is_filled { self.fill.rows as f64 / self.fill.wall_s } else { 0.0 };
            let flat_out = rate.max(filled_at);
            self.drain((nodes - busy(self.steady, flat_out)) * flat_out, flat_out);
            consumers.nodes = (busy(self.peak, best.last_pass?) * margin).ceil().max(nodes);
            let (label, method) = ("nodes to take the peak", takes(best, best.last_pass?));
            self.add("nodes_at_peak", label, consumers.nodes, Basis::Extrapolated, method);
        }
        Some(consumers)
    }

    /// A refresh shares its node with the rows and the other viewers, and gets only the idle share.
    fn tiles(&mut self, nodes: f64, idle_share: f64) {
        let Some(Refresh { fixed_s, per_device_s, .. }) = self.refresh() else { return };
        let devices = self.question.devices as f64 / nodes;
        let time_s = (fixed_s + per_device_s * devices) / idle_share;
        let method = format!(
            "{} for each of a node's {}",
            format::micros(per_device_s * 1e6),
            format::counted(whole(devices), "device")
        );
        if time_s.is_finite() {
            self.add("tile_p99_s", "p99 of the slowest tile", time_s, Basis::Extrapolated, method);
        }
    }

    /// A node that has lost its state reads its share of the rows again, while new ones come.
    fn recovery(&mut self, nodes: f64, spare_per_s: f64) {
        let lookback = self.measured.lookback;
        let kept = self.fill.view_bytes.map_or(lookback, |_| self.retained().max(lookback));
        let rows = self.steady * kept.as_secs_f64();
        let (time_s, own) = (rows / spare_per_s, format::counted(whole(rows / nodes), "row"));
        let method = format!("to read its {own} of {kept} again, without a checkpoint");
        if time_s.is_finite() {
            self.add("recover_s", "time to recover a node", time_s, Basis::Extrapolated, method);
        }
    }

    /// While a backlog drains, latency is past any limit, and the nodes take all that they can.
    fn drain(&mut self, spare_per_s: f64, flat_out: f64) {
        let Some(storm) = self.storm else { return };
        let on_nodes = storm.backlog / spare_per_s;
        let Some(on_devices) = storm.drain_s.filter(|_| on_nodes.is_finite()) else { return };
        let slower = if on_nodes > on_devices {
            &format!("these nodes' spare rate, if each takes {}", format::rate(flat_out))
        } else {
            "the buffers' drain rate"
        };
        let (label, drain_s) = ("time to drain the storm", on_nodes.max(on_devices));
        self.add("drain_s", label, drain_s, Basis::Extrapolated, format!("set by {slower}"));
    }
}
