//! A source that reports what a file says, and a converter that passes content on as another kind.

use lazaret_sdk::{Content, Context, Converter, Field, Kind, Plugin, Result, Section, Source, ensure, files};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parrot {
    /// Each line is `GROUP/VERSION/KIND SECTION NAME VALUE`, or `hang`. A missing file is a failure.
    file: Option<String>,
    /// What `example.com/v1 Legacy` becomes. Converting fails without it, or on a field named `poison`.
    into: Option<Kind>,
}

impl Plugin for Parrot {}

impl Source for Parrot {
    fn collect(&mut self) -> Result<Vec<Content>> {
        let text = self.file.as_deref().map(files::text).transpose()?.unwrap_or_default();
        while std::hint::black_box(text == "hang") {}
        text.lines().map(|line| parse(line).context("a line is malformed")).collect()
    }
}

fn parse(line: &str) -> Option<Content> {
    let [kind, section, name, value] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
    let [group, version, kind] = kind.split('/').collect::<Vec<_>>()[..] else { return None };
    let section = match section {
        "spec" => Section::Spec,
        "status" => Section::Status,
        _ => Section::Metadata,
    };
    let mut field = Field::new(section, name, ());
    field.value = value.into();
    let mut content = Content::new(Kind::new(group, version, kind));
    content.fields.push(field);
    Some(content)
}

impl Converter for Parrot {
    fn kinds() -> Vec<Kind> {
        vec![Kind::new("example.com", "v1", "Legacy")]
    }

    fn convert(&mut self, mut input: Content) -> Result<Vec<Content>> {
        ensure!(input.fields.iter().all(|field| field.name != "poison"), "it was poisoned");
        input.kind = self.into.clone().context("it has no kind to convert into")?;
        Ok(vec![input])
    }
}

lazaret_sdk::export!(Parrot: Source, Converter);
