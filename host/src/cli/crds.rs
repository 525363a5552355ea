//! `lazaret crds`: prints the CustomResourceDefinitions.

use serde_json::json;

use super::output::{Format, OutputArgs, print};

#[derive(clap::Args)]
#[command(after_help = "Install them with: lazaret crds | kubectl apply --server-side -f -")]
pub(super) struct Args {
    /// How to print them
    #[arg(short, long, value_name = "FORMAT", value_parser = ["yaml", "json"], default_value = "yaml")]
    output: String,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    let crds = crate::api::crds();
    if args.output == "json" {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": crds});
        return OutputArgs { format: Format::Json }.print(&list, |_| String::new());
    }
    print(&serde_saphyr::to_string_multiple(&crds)?)
}
