use lazaret_sdk::{
    Content, Device, Json, Kind, Plugin, Result, Source, clock, files, json, log, node, objects, scheduler, state,
};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Echo {
    kind: Option<Kind>,
    labels: Option<Json>,
    probe: Option<Probe>,
}

#[derive(Deserialize)]
struct Probe {
    file: String,
    folder: String,
    kind: Kind,
    namespace: Option<String>,
    name: String,
}

impl Plugin for Echo {}

impl Source for Echo {
    fn collect(&mut self) -> Result<Vec<Content>> {
        let labels = self.labels.clone().unwrap_or_else(|| json!({"example.com/compat": "0.1.0"}));
        let mut content = Content::new(self.kind.clone().unwrap_or_else(Kind::node)).metadata("labels", labels);
        if let Some(probe) = &self.probe {
            content = content.metadata("annotations", json!({"example.com/probe": probe.run()?.to_string()}));
        }
        Ok(vec![content])
    }
}

lazaret_sdk::export!(Echo: Source);

impl Probe {
    /// Calls every import.
    fn run(&self) -> Result<Json> {
        log::info("probing");
        state::set("kept", &1)?;
        state::set("removed", &2)?;
        state::remove("removed");
        Ok(json!({
            "unixMillis": clock::unix_millis(),
            "uptimeMillis": clock::uptime().as_millis() as u64,
            "bootId": clock::boot_id(),
            "state": {"keys": state::keys(), "kept": state::get::<u32>("kept")?},
            "node": outcome(node::name()),
            "labels": outcome(node::labels().map(|labels| json!(labels))),
            "devices": outcome(node::devices().map(|devices| devices.iter().map(describe).collect::<Json>())),
            "scheduler": format!("{:?}", scheduler::current().availability),
            "read": outcome(files::text(&self.file)),
            "resolve": outcome(files::resolve(&self.file)),
            "list": outcome(files::list(&self.folder)),
            "get": outcome(objects::get::<Json>(&self.kind, self.namespace.as_deref(), &self.name)),
            "all": outcome(objects::all::<Json>(&self.kind)),
        }))
    }
}

fn outcome(result: Result<impl Into<Json>, impl ToString>) -> Json {
    result.map_or_else(|error| json!({"error": error.to_string()}), Into::into)
}

fn describe(device: &Device) -> Json {
    let attribute = |name: String| format!("{name}={:?}", device.attribute(&name).expect("it is listed"));
    let capacity = |name: String| format!("{name}={}", device.capacity(&name).expect("it is listed"));
    let taint = |taint: lazaret_sdk::Taint| format!("{}={}:{}", taint.key, taint.value, taint.effect);
    json!({
        "id": device.id(),
        "attributes": device.attribute_names().into_iter().map(attribute).collect::<Json>(),
        "capacities": device.capacity_names().into_iter().map(capacity).collect::<Json>(),
        "taints": device.taints().into_iter().map(taint).collect::<Json>(),
    })
}
