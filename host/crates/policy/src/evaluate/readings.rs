//! The reasons of clear verdicts, small enough to go along with every write of a NodeInspection.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lazaret_core::text::{MAX_LINE_BYTES, one_line};

use crate::api::ClearReadings;

/// For all of one policy's slices on one node.
pub(super) const MAX_BYTES: usize = 512;
/// The JSON around one device's name and text.
const ENTRY_BYTES: usize = 6;

/// Why one device is clear. It is published as `PLUGIN: REASON`, if a plugin gave the reason.
pub(super) struct Reading<'a> {
    pub device: &'a str,
    pub plugin: Option<&'a str>,
    pub reason: Cow<'static, str>,
}

impl ClearReadings {
    /// Spends from `room`. If one plugin gave all the reasons, its name is added once, and not to each of them.
    pub(super) fn new(readings: Vec<Reading<'_>>, room: &mut usize) -> Option<Self> {
        let plugin = readings.first()?.plugin;
        let label = plugin.map(|plugin| format!("{plugin}: ")).unwrap_or_default();
        let is_shared =
            readings.iter().all(|it| it.plugin == plugin && label.len() + it.reason.len() <= MAX_LINE_BYTES);
        let reasons = readings.into_iter().map(|Reading { device, plugin, reason }| match plugin {
            Some(plugin) if !is_shared => (device, one_line(&format!("{plugin}: {reason}")).into()),
            _ => (device, reason),
        });
        Self::after_label(if is_shared { &label } else { "" }, &reasons.collect::<Vec<_>>(), room)
    }

    /// Takes each device's name, and what follows `label` in its reading. Those mostly differ only in an address.
    fn after_label(label: &str, reasons: &[(&str, impl AsRef<str>)], room: &mut usize) -> Option<Self> {
        let all = || reasons.iter().map(|(_, reason)| reason.as_ref());
        let first = all().next()?;
        let prefix = all().fold(first, |prefix, reason| match reason.starts_with(prefix) {
            true => prefix,
            false => &prefix[..common_bytes(prefix.chars(), reason.chars())],
        });
        let rests = || all().map(|reason| &reason[prefix.len()..]);
        let suffix = rests().fold(&first[prefix.len()..], |suffix, rest| match rest.ends_with(suffix) {
            true => suffix,
            false => &suffix[suffix.len() - common_bytes(suffix.chars().rev(), rest.chars().rev())..],
        });
        let mut left = room.checked_sub(label.len() + prefix.len() + suffix.len())?;

        let mut devices = BTreeMap::new();
        if rests().any(|rest| !rest.is_empty()) {
            for ((name, _), rest) in reasons.iter().zip(rests()) {
                let own = &rest[..rest.len() - suffix.len()];
                if let Some(after) = left.checked_sub(ENTRY_BYTES + name.len() + own.len()) {
                    left = after;
                    devices.insert((*name).to_owned(), own.to_owned());
                }
            }
            // Without any entry, every device would seem to have the same reason.
            if devices.is_empty() {
                return None;
            }
        }
        *room = left;
        Some(Self { prefix: [label, prefix].concat(), suffix: suffix.to_owned(), devices })
    }

    /// The reason of a device that is clear, if there was room for it.
    #[doc(hidden)]
    pub fn of(&self, device: &str) -> Option<String> {
        let own = if self.devices.is_empty() { "" } else { self.devices.get(device)? };
        Some(format!("{}{own}{}", self.prefix, self.suffix))
    }
}

fn common_bytes(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_comes_back_whole_or_not_at_all_and_all_fit_their_room() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut text =
                || String::from_iter((0..random.usize(..5)).map(|_| random.choice(['a', 'é', 'è']).unwrap()));
            let reasons = [("gpu-0", text()), ("gpu-1", text()), ("gpu-2", text())];
            let given = random.usize(..100);
            let mut room = given;
            let readings = ClearReadings::after_label("", &reasons, &mut room);
            for (name, reason) in &reasons {
                let read = readings.as_ref().and_then(|readings| readings.of(name));
                assert!(read.as_ref().map_or(given < 64, |read| read == reason), "{reasons:?} gave {readings:?}");
            }
            let stored = readings.iter().flat_map(|it| it.devices.values().chain([&it.prefix, &it.suffix]));
            assert!(stored.map(String::len).sum::<usize>() <= given - room);
        }
    }

    #[test]
    fn each_reading_has_the_name_of_its_plugin_and_the_names_count_against_the_room() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let given = ["gpu-0", "gpu-1", "gpu-2"].map(|device| Reading {
                device,
                plugin: random.choice([None, Some("p"), Some("p"), Some("p"), Some("q")]).unwrap(),
                reason: random.choice(["", "a", "aé", "è"]).unwrap().into(),
            });
            let label = |reading: &Reading<'_>| reading.plugin.map(|plugin| format!("{plugin}: ")).unwrap_or_default();
            let expected = given.each_ref().map(|it| (it.device, format!("{}{}", label(it), it.reason)));
            let mut room = MAX_BYTES;
            let readings = ClearReadings::new(given.into(), &mut room).unwrap();
            for (device, reading) in expected {
                assert_eq!(readings.of(device), Some(reading));
            }
            let stored = readings.devices.values().chain([&readings.prefix, &readings.suffix]);
            assert!(stored.map(String::len).sum::<usize>() <= MAX_BYTES - room);
        }
    }

    #[test]
    fn eight_links_take_little_room() {
        let names: Vec<_> = (0..8).map(|index| format!("gpu-{index}")).collect();
        let reason = |index| format!("pcie-link: 0000:{:02x}:00.0 has 16 of 16 lanes at 32 GT/s", 0x11 + 0x20 * index);
        let reasons: Vec<_> = names.iter().enumerate().map(|(index, name)| (name.as_str(), reason(index))).collect();
        let mut room = MAX_BYTES;
        let readings = ClearReadings::after_label("", &reasons, &mut room).unwrap();
        assert_eq!(readings.of("gpu-7"), Some(reason(7)));
        assert!(serde_json::to_string(&readings).unwrap().len() < 200);
    }
}
