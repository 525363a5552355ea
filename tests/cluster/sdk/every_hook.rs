//! Exports all four hooks. The SDK's tests put it in the place of a scaffold's `lib.rs`.

use lazaret_sdk::{
    Content, Converter, Device, Json, Judgement, Kind, Plugin, Rendering, Reporter, Result, Selector, Source,
    SourcedField, json,
};

#[derive(serde::Deserialize)]
struct EveryHook {
    rack: String,
}

impl Plugin for EveryHook {}

impl Selector for EveryHook {
    type Config = ();

    fn judge(&mut self, _: &(), device: &Device) -> Result<Judgement> {
        panic!("{} is beyond judging in {}", device.name(), self.rack)
    }
}

impl Source for EveryHook {
    fn collect(&mut self) -> Result<Vec<Content>> {
        Ok(vec![Content::new(Kind::new("example.com", "v1", "Rack")).spec("name", &*self.rack)])
    }
}

impl Converter for EveryHook {
    fn kinds() -> Vec<Kind> {
        vec![Kind::new("example.com", "v1", "Rack")]
    }

    fn convert(&mut self, input: Content) -> Result<Vec<Content>> {
        let labels = json!({"example.com/rack": input.fields[0].parse::<String>()?});
        Ok(vec![Content::new(Kind::node()).metadata("labels", labels)])
    }
}

impl Reporter for EveryHook {
    fn kinds() -> Vec<Kind> {
        vec![Kind::node()]
    }

    fn render(&mut self, _: &Kind, _: Option<Json>, fields: Vec<SourcedField>) -> Result<Rendering> {
        Ok(Rendering::new(json!({"metadata": {"labels": fields[0].field.parse::<Json>()?}}), Vec::new()))
    }
}

lazaret_sdk::export!(EveryHook: Selector, Source, Converter, Reporter);
