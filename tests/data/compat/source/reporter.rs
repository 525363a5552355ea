use lazaret_sdk::{Json, Kind, Plugin, Rendering, Reporter, Result, Section, SourcedField, json};

#[derive(serde::Deserialize)]
struct FirstClaim;

impl Plugin for FirstClaim {}

impl Reporter for FirstClaim {
    fn kinds() -> Vec<Kind> {
        vec![Kind::node()]
    }

    fn render(&mut self, _: &Kind, _: Option<Json>, fields: Vec<SourcedField>) -> Result<Rendering> {
        let (mut object, mut rejected) = (json!({}), Vec::new());
        for claim in fields {
            let section = match claim.field.section {
                Section::Spec => "spec",
                Section::Status => "status",
                Section::Metadata => "metadata",
            };
            match claim.field.parse::<Json>() {
                Ok(value) if object[section][&claim.field.name].is_null() => object[section][&claim.field.name] = value,
                Ok(_) => rejected.push(claim.reject("a stronger claim came first")),
                Err(error) => rejected.push(claim.reject(error)),
            }
        }
        Ok(Rendering::new(object, rejected))
    }
}

lazaret_sdk::export!(FirstClaim: Reporter);
