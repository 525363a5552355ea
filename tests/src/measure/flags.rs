//! A benchmark's `--name value` pairs.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::str::FromStr;

use anyhow::{anyhow, bail};

pub struct Flags(BTreeMap<String, String>);

impl Flags {
    pub fn parse(args: &[String]) -> anyhow::Result<Self> {
        let pair = |pair: &[String]| match pair {
            [name, value] if name.starts_with("--") => Ok((name.clone(), value.clone())),
            _ => bail!("expected --FLAG VALUE, but found {}", pair.join(" ")),
        };
        args.chunks(2).map(pair).collect::<Result<_, _>>().map(Self)
    }

    pub fn take<T: FromStr<Err: Display>>(&mut self, name: &str) -> anyhow::Result<Option<T>> {
        self.0.remove(name).map(|value| value.parse().map_err(|error| anyhow!("{name} {value}: {error}"))).transpose()
    }

    /// A number above zero.
    pub fn count(&mut self, name: &str, default: usize) -> anyhow::Result<usize> {
        Ok(self.take(name)?.map_or(default, NonZeroUsize::get))
    }

    /// Refuses any flag that was not taken.
    pub fn finish(self) -> anyhow::Result<()> {
        self.0.keys().next().map_or(Ok(()), |name| bail!("unknown flag {name}"))
    }
}
