//! A selector that misbehaves as its policy's config asks, and otherwise matches every device.

use std::hint::black_box;

use lazaret_sdk::{Device, Judgement, Plugin, Result, Selector, bail, files, log, state};
use serde::Deserialize;

#[derive(Deserialize)]
struct Unruly;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    act: Option<Act>,
    /// A file to read first. If it says anything but `misbehave`, the plugin behaves.
    read: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Act {
    Loop,
    Recurse,
    GrowMemory,
    GrowState,
    HugeResult,
    Miscount,
    Panic,
    FloodLog,
    ForgeText,
}

impl Plugin for Unruly {}

impl Selector for Unruly {
    type Config = Config;

    fn judge(&mut self, _: &Config, _: &Device) -> Result<Judgement> {
        Ok(Judgement::matched("behaving"))
    }

    fn judge_all(&mut self, config: &Config, devices: &[Device]) -> Result<Vec<Judgement>> {
        let told_to = config.read.as_deref().map(files::text).transpose()?.is_none_or(|text| text == "misbehave");
        match config.act.filter(|_| told_to) {
            Some(act) => misbehave(act, devices.len()),
            None => devices.iter().map(|device| self.judge(config, device)).collect(),
        }
    }
}

lazaret_sdk::export!(Unruly: Selector);

fn misbehave(act: Act, devices: usize) -> Result<Vec<Judgement>> {
    const FORGED: &str = "\u{1b}[2J\nERROR forged";
    match act {
        Act::Loop => loop {
            black_box(());
        },
        Act::Recurse => bail!("{}", recurse(0)),
        Act::GrowMemory => loop {
            black_box(Vec::<u8>::with_capacity(1 << 20).leak());
        },
        Act::GrowState => {
            (0..).try_for_each(|key: u32| state::set(&key.to_string(), &"x".repeat(1000))).map(|()| vec![])
        }
        Act::HugeResult => Ok(vec![Judgement::clear("x".repeat((8 << 20) / devices)); devices]),
        Act::Miscount => Ok(vec![Judgement::clear("one too many"); devices + 1]),
        Act::Panic => panic!("as asked"),
        Act::FloodLog => loop {
            log::info("flooding");
        },
        Act::ForgeText => {
            log::warn(FORGED);
            Ok(vec![Judgement::matched(FORGED); devices])
        }
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) }
}
