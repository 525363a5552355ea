use lazaret_sdk::{Content, Converter, Kind, Plugin, Result};

#[derive(serde::Deserialize)]
struct LegacyToNode;

impl Plugin for LegacyToNode {}

impl Converter for LegacyToNode {
    fn kinds() -> Vec<Kind> {
        vec![Kind::new("example.com", "v1", "Legacy")]
    }

    fn convert(&mut self, mut input: Content) -> Result<Vec<Content>> {
        input.kind = Kind::node();
        Ok(vec![input])
    }
}

lazaret_sdk::export!(LegacyToNode: Converter);
