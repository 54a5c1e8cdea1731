//! A setting that depends on how a device's id starts.

use std::collections::BTreeSet;

/// One value for each group of devices, and one for all others. The longest prefix that fits wins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ByPrefix<T> {
    /// A prefix comes after all that extend it.
    groups: Vec<(String, T)>,
    others: T,
}

impl<T: PartialEq> ByPrefix<T> {
    /// Leaves out a group whose devices would get the same value without it.
    pub(super) fn new<'a>(
        prefixes: impl Iterator<Item = &'a String>,
        value: impl Fn(&str) -> T,
    ) -> Self {
        let mut all = Self { groups: Vec::new(), others: value("") };
        for prefix in prefixes.collect::<BTreeSet<_>>() {
            let own = value(prefix);
            if own != *all.get(prefix) {
                all.groups.insert(0, (prefix.clone(), own));
            }
        }
        all
    }
}

impl<T> ByPrefix<T> {
    /// Returns the value of a device.
    #[inline]
    pub fn get(&self, device_id: &str) -> &T {
        let fitting = self.groups.iter().find(|(prefix, _)| device_id.starts_with(prefix));
        fitting.map_or(&self.others, |(_, value)| value)
    }

    /// Returns the prefixes in the order in which they are tried. The last is the empty one.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &T)> {
        let groups = self.groups.iter().map(|(prefix, value)| (prefix.as_str(), value));
        groups.chain([("", &self.others)])
    }

    /// Converts every value.
    pub fn map<U>(&self, mut convert: impl FnMut(&T) -> U) -> ByPrefix<U> {
        let groups = self.groups.iter().map(|(prefix, value)| (prefix.clone(), convert(value)));
        ByPrefix { groups: groups.collect(), others: convert(&self.others) }
    }
}

impl<T: Clone + PartialEq> ByPrefix<T> {
    /// Returns the groups that make a difference, as [`iter`](Self::iter) orders them, and the
    /// value of all other devices.
    pub fn cases(&self) -> (Vec<(String, T)>, T) {
        let prefixes = self.groups.iter().map(|(prefix, _)| prefix);
        let ByPrefix { groups, others } = Self::new(prefixes, |prefix| self.get(prefix).clone());
        (groups, others)
    }
}
