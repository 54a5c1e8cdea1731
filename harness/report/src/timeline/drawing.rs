//! A timeline as lanes: the truth, the readings of each status, the outages and the output.

use dwellbench_proto::FleetTime;
use dwellbench_record::{Readings, Stretch, Timeline};
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::{Fault, faults, ticks};
use crate::chart::Key;
use crate::chart::canvas::{
    self, Area, DIM, Drawn, INK, RULE, WIDE, between, fitted, width_of, write,
};
use crate::{Chart, status};

/// Red is kept for what went wrong.
const WRONG: RGBColor = RGBColor(0xd0, 0x21, 0x21);
const OFFLINE: RGBColor = RGBColor(0x9a, 0xa4, 0xb0);

/// In pixels: where the lanes begin and end, the height of a bar, and that of any other row.
const LEFT: i32 = 170;
const RIGHT: i32 = WIDE - 30;
const BAR: i32 = 24;
const ROW: i32 = 18;
const GAP: i32 = 8;

struct Drawing<'a> {
    timeline: &'a Timeline,
    /// Those of the statuses that were read in the window.
    lanes: Vec<&'a Readings>,
}

pub fn chart(timeline: &Timeline, title: &str, caption: &str) -> Chart {
    let was_read = |readings: &&Readings| readings.right_ms.len() + readings.flaps_ms.len() > 0;
    let lanes = timeline.readings.iter().filter(was_read).collect();
    let drawing = Drawing { timeline, lanes };
    let svg =
        canvas::svg(WIDE, drawing.output_top() + BAR + 2 * ROW + GAP, |area| drawing.draw(area));
    let key = |symbol, colour, name: &str| Key { symbol, colour, name: name.to_owned() };
    let mut legend: Vec<_> = timeline
        .readings
        .iter()
        .map(|it| key('■', status::colour(&it.status), &it.status))
        .collect();
    let flap = if timeline.is_recorded() {
        "a reading that the dwell hid"
    } else {
        "a flap: a wrong reading"
    };
    legend.extend([key('┃', WRONG, flap), key('▲', INK, "a change is announced")]);
    Chart { title: title.to_owned(), caption: caption.to_owned(), legend, is_wide: true, svg }
}

impl Drawing<'_> {
    /// A device from a file has no lane for the truth.
    fn readings_top(&self) -> i32 {
        if self.timeline.is_recorded() { ROW } else { ROW + BAR + GAP }
    }

    fn offline_top(&self) -> i32 {
        self.lanes.iter().fold(self.readings_top(), |top, _| top + ROW)
    }

    fn output_top(&self) -> i32 {
        self.offline_top() + ROW + GAP
    }

    fn x(&self, time: FleetTime) -> i32 {
        between(LEFT, RIGHT, self.timeline.share(time))
    }

    /// At least a pixel wide, so that nothing is too short to see.
    fn corners(&self, from: FleetTime, to: FleetTime, top: i32, height: i32) -> [(i32, i32); 2] {
        [(self.x(from), top), (self.x(to).max(self.x(from) + 1), top + height)]
    }

    fn draw(&self, area: &Area<'_>) -> Drawn {
        let (timeline, output_top) = (self.timeline, self.output_top());
        let bottom = output_top + BAR + ROW;
        for (time, name) in ticks(timeline) {
            area.draw(&PathElement::new([(self.x(time), ROW), (self.x(time), bottom)], RULE))?;
            write(area, &name, (self.x(time), bottom + ROW / 2 + 2), HPos::Center, DIM)?;
        }
        if !timeline.is_recorded() {
            self.bars(area, "really", ROW, timeline.episodes.iter().map(|it| &it.stretch))?;
        }
        self.outages(area)?;
        self.readings(area)?;
        self.bars(area, "reported", output_top, timeline.changes.iter().map(|it| &it.stretch))?;
        let announced = timeline.changes.iter().filter_map(|change| change.settled_at);
        let pointer = |at, colour: RGBColor| {
            area.draw(&TriangleMarker::new((self.x(at), output_top + BAR + 7), 5, colour.filled()))
        };
        announced.filter(|at| timeline.covers(*at)).try_for_each(|at| pointer(at, INK))?;
        timeline.phantoms.iter().try_for_each(|(at, _)| pointer(*at, WRONG))?;
        self.faults(area)
    }

    fn bars<'s>(
        &self,
        area: &Area<'_>,
        name: &str,
        top: i32,
        stretches: impl Iterator<Item = &'s Stretch>,
    ) -> Drawn {
        write(area, name, (LEFT - GAP, top + BAR / 2), HPos::Right, INK)?;
        for Stretch { from, to, status } in stretches {
            let corners @ [(left, _), (right, _)] = self.corners(*from, *to, top, BAR);
            area.draw(&Rectangle::new(corners, status::colour(status).filled()))?;
            if width_of(status).saturating_add(GAP) < right - left {
                write(area, status, (left.midpoint(right), top + BAR / 2), HPos::Center, WHITE)?;
            }
        }
        Ok(())
    }

    fn readings(&self, area: &Area<'_>) -> Drawn {
        let mut top = self.readings_top();
        for Readings { status, right_ms, flaps_ms } in &self.lanes {
            let name = fitted(&format!("read {status}"), LEFT - 3 * GAP);
            write(area, &name, (LEFT - GAP, top + ROW / 2), HPos::Right, DIM)?;
            for (offsets, colour, margin) in
                [(right_ms, status::colour(status), 5), (flaps_ms, WRONG, 2)]
            {
                for x in self.timeline.times(offsets).map(|time| self.x(time)) {
                    let corners = [(x, top + margin), (x + 2, top + ROW - margin)];
                    area.draw(&Rectangle::new(corners, colour.filled()))?;
                }
            }
            top += ROW;
        }
        Ok(())
    }

    /// Each also shades the readings, which were held back or lost meanwhile.
    fn outages(&self, area: &Area<'_>) -> Drawn {
        let top = self.offline_top();
        write(area, "offline", (LEFT - GAP, top + ROW / 2), HPos::Right, DIM)?;
        for (down, back) in &self.timeline.outages {
            let shade =
                self.corners(*down, *back, self.readings_top(), top - self.readings_top() + 4);
            area.draw(&Rectangle::new(shade, OFFLINE.mix(0.2).filled()))?;
            area.draw(&Rectangle::new(
                self.corners(*down, *back, top + 4, ROW - 8),
                OFFLINE.filled(),
            ))?;
        }
        Ok(())
    }

    /// Frames each in its lane, and names it if the name before it has left room.
    fn faults(&self, area: &Area<'_>) -> Drawn {
        let mut faults = faults(self.timeline);
        faults.sort_by_key(|fault| fault.from);
        let mut free_from = [0; 2];
        for Fault { name, from, to } in faults {
            let is_in_output = matches!(name, "false" | "phantom" | "retracted");
            let top = if is_in_output { self.output_top() } else { ROW };
            let [(left, upper), (right, lower)] = self.corners(from, to, top - 1, BAR + 2);
            if from < to {
                // Plotters gives a rectangle's outline no width, so this one is a path.
                let frame =
                    [(left, upper), (right, upper), (right, lower), (left, lower), (left, upper)];
                area.draw(&PathElement::new(frame, WRONG.stroke_width(2)))?;
            }
            let (middle, free_from) =
                (left.midpoint(right), &mut free_from[usize::from(is_in_output)]);
            if middle - width_of(name) / 2 >= *free_from {
                write(area, name, (middle, top - 9), HPos::Center, WRONG)?;
                *free_from = middle + width_of(name) / 2 + GAP;
            }
        }
        Ok(())
    }
}
