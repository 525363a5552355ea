#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(_: Args) -> anyhow::Result<()> {
    anyhow::bail!("this command is not built yet")
}
