//! HDR histograms, all of one precision so that any two merge, and their form on the wire.

use bytes::Bytes;
use hdrhistogram::serialization::{DeserializeError, Deserializer, Serializer, V2Serializer};

/// A histogram of counts.
pub type Histogram = hdrhistogram::Histogram<u64>;

/// An empty histogram, true to three digits, that grows to fit what is recorded.
pub fn new() -> Histogram {
    Histogram::new(3).expect("three digits are a valid precision")
}

/// Records `value` so many times.
pub fn record(histogram: &mut Histogram, value: u64, times: u64) {
    if histogram.record_n(value, times).is_err() {
        histogram.saturating_record_n(value, times);
    }
}

/// Adds every sample of `part` to `whole`.
pub fn merge(whole: &mut Histogram, part: &Histogram) {
    whole.auto(true);
    whole.add(part).expect("the histogram grows to fit");
}

/// In the V2 format, which every HDR histogram library reads.
pub fn encode(histogram: &Histogram) -> Bytes {
    let mut bytes = Vec::new();
    V2Serializer::new().serialize(histogram, &mut bytes).expect("no count exceeds 63 bits");
    bytes.into()
}

/// Reads what [`encode`] wrote.
pub fn decode(mut bytes: &[u8]) -> Result<Histogram, DeserializeError> {
    let mut histogram: Histogram = Deserializer::new().deserialize(&mut bytes)?;
    histogram.auto(true);
    Ok(histogram)
}
