//! The least that a useful selector does: it reads one string attribute, compares it and gives a reason.

use lazaret_sdk::{Device, Judgement, Plugin, Result, Selector};
use serde::Deserialize;

#[derive(Deserialize)]
struct OneAttribute;

#[derive(Deserialize)]
struct Config {
    attribute: String,
    equals: String,
}

impl Plugin for OneAttribute {}

impl Selector for OneAttribute {
    type Config = Config;

    fn judge(&mut self, config: &Config, device: &Device) -> Result<Judgement> {
        let value = device.text(&config.attribute)?;
        Ok(Judgement::match_if(value == config.equals, value))
    }
}

lazaret_sdk::export!(OneAttribute: Selector);
