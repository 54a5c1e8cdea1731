//! The files of the pages. They are part of the binary, and nothing else is ever served.

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../pages/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "vendor/uPlot.iife.min.js",
    "vendor/uPlot.min.css",
    "vendor/uPlot-LICENSE",
    "style.css",
    "common.js",
    "chart.js",
    "dashboard.js",
    "live.js",
    "explore/main.js",
    "explore/address.js",
    "explore/controls.js",
    "explore/costs.js",
    "explore/devices.js",
    "explore/exports.js",
    "explore/labels.js",
    "explore/lengths.js",
    "explore/timeline.js",
];

/// Returns the media type and the text of the file at this path of a URL.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let (name, text) = FILES.iter().find(|(name, _)| path.strip_prefix('/') == Some(name))?;
    let media_type = match name.rsplit_once('.') {
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        _ => "text/plain; charset=utf-8",
    };
    Some((media_type, text))
}
