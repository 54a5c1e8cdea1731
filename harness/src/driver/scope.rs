//! Which layers decide a verdict.

use dwellbench_checker::{Conformance, Layer, Tally, Verdict};

/// The layers of `--layers` are judged, or else all that the target says it answers.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub(super) answered: Vec<Layer>,
    pub(super) demanded: Vec<Layer>,
}

impl Scope {
    /// A target that answers nothing cannot pass, so then every layer counts against it.
    fn judges(&self, layer: Layer) -> bool {
        let judged = if self.demanded.is_empty() { &self.answered } else { &self.demanded };
        judged.is_empty() || judged.contains(&layer)
    }

    pub(super) fn asks(&self, layer: Layer) -> bool {
        self.answered.contains(&layer) && self.judges(layer)
    }

    pub(super) fn asks_nothing(&self) -> bool {
        !self.answered.iter().any(|layer| self.judges(*layer))
    }

    /// Forgets what was found for the layers that are not judged, and adds those that are demanded.
    pub fn narrow(&self, Conformance { layers, .. }: &mut Conformance) {
        for (_, tally) in layers.iter_mut().filter(|(layer, _)| !self.judges(**layer)) {
            *tally = Tally::default();
        }
        for layer in &self.demanded {
            layers.entry(*layer).or_default();
        }
    }

    pub fn verdict(&self, found: &Conformance) -> Verdict {
        let judged = found.layers.iter().filter(|(layer, _)| self.judges(**layer));
        judged.map(|(_, tally)| tally.verdict()).max().unwrap_or(Verdict::Inconclusive)
    }

    pub fn not_judged(&self, found: &Conformance) -> Vec<Layer> {
        found.layers.keys().copied().filter(|layer| !self.judges(*layer)).collect()
    }

    /// Says why the target cannot pass, whatever it does.
    pub(super) fn problem(&self) -> Option<String> {
        let lacking = self.demanded.iter().filter(|layer| !self.answered.contains(layer));
        let lacking: Vec<_> = lacking.map(|layer| layer.name()).collect();
        if lacking.is_empty() {
            return self.answered.is_empty().then(|| "this target answers no query".to_owned());
        }
        Some(format!("--layers demands {}, which this target does not answer", lacking.join(", ")))
    }
}
