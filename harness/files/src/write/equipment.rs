//! The tables about equipment.

use dwellbench_proto::pb;

use super::results::result_row;
use crate::DeviceLine;

result_row!(
    DeviceLine,
    "devices.csv",
    "device_id,name,facility,sensor,warning,critical",
    |row, line| {
        line.text(&row.name).text(&row.facility).text(&row.sensor);
        line.number(row.warning).number(row.critical);
    }
);

result_row!(
    pb::SensorLevel,
    "levels.csv",
    "device_id,name,facility,sensor,count,mean,level",
    |row, line| {
        line.text(&row.name).text(&row.facility).text(&row.sensor);
        line.count(row.count).number(Some(row.mean)).text(row.level().name());
    }
);

result_row!(pb::SilentDevice, "silent.csv", "device_id,name,facility,last_seen", |row, line| {
    line.text(&row.name).text(&row.facility).time(row.last_seen_us);
});

result_row!(
    pb::Outlier,
    "outliers.csv",
    "device_id,sensor,count,mean,deviation,max,score,chance",
    |row, line| {
        line.text(&row.sensor).count(row.count);
        for number in [row.mean, row.deviation, row.max, row.score, row.chance] {
            line.number(Some(number));
        }
    }
);

result_row!(
    pb::Alert,
    "alerts.csv",
    "device_id,name,facility,at,kind,subject,since,value",
    |row, line| {
        line.text(&row.name).text(&row.facility).time(row.at_us).text(row.kind().name());
        line.text(&row.subject).time(row.since_us).number(row.value);
    }
);

result_row!(
    pb::WindowStats,
    "windows.csv",
    "device_id,sensor,start,end,count,mean,min,max",
    |row, line| {
        line.text(&row.sensor).time(row.start_us).time(row.end_us).count(row.count);
        line.number(Some(row.mean)).number(Some(row.min)).number(Some(row.max));
    }
);
