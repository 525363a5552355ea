use lazaret_sdk::{Device, Judgement, Plugin, Result, Selector, ensure, files, state};
use serde::Deserialize;

#[derive(Deserialize)]
struct Listed;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    names: Vec<String>,
    file: Option<String>,
}

impl Plugin for Listed {}

impl Selector for Listed {
    type Config = Config;

    fn check(&self, config: &Config) -> Result<()> {
        ensure!(!config.names.contains(&String::new()), "a name is empty");
        Ok(())
    }

    fn judge(&mut self, config: &Config, device: &Device) -> Result<Judgement> {
        let name = device.name();
        assert!(name != "panic", "as asked");
        let listed = match &config.file {
            Some(path) => files::text(path)?.lines().any(|line| line == name),
            None => config.names.contains(&name),
        };
        let times = state::get::<u32>(&device.id())?.unwrap_or(0) + 1;
        state::set(&device.id(), &times)?;
        Ok(Judgement::match_if(listed, format!("judged {times} times")))
    }
}

lazaret_sdk::export!(Listed: Selector);
