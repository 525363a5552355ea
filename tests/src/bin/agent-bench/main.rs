//! Measures the real binary against a real API server. docs/performance.md has the method.

mod controller;
mod edit;
mod latency;
mod node;
mod selector;
mod support;

use lazaret_tests::measure::Flags;

const USAGE: &str = "usage: agent-bench BENCHMARK [--FLAG VALUE]...

all         Each of the others, at full size
selector    A Wasm selector's time for one device
  --seconds N         Samples of one second for each batch size [9]
node        A node agent at rest, replacing a plugin, and restarting
  --seconds N         How long it rests [60]
  --runs N            Samples of each reload, and of the restart [5]
latency     From a slice's change to its rule, beside a bare create
  --runs N            Samples [41]
controller  The leader's time and memory as the fleet grows
  --nodes N,N...      The sizes of the fleet [500,2000,5000]
  --pods-per-node N   For offers. 0 leaves them out [10]
edit        The requests and watch events that one policy edit causes
  --agents N,N...     The numbers of real node agents [10,50]

LAZARET_BINARY names the binary to measure. By default it is the one beside this program.";

const ALL: [&str; 5] = ["selector", "node", "latency", "edit", "controller"];

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let Some((name, flags)) = args.split_first() else { anyhow::bail!("{USAGE}") };
    let names = if name == "all" && flags.is_empty() { &ALL[..] } else { &[name.as_str()] };
    for name in names {
        let flags = Flags::parse(flags)?;
        match *name {
            "selector" => selector::run(flags).await,
            "node" => node::run(flags).await,
            "latency" => latency::run(flags).await,
            "controller" => controller::run(flags).await,
            "edit" => edit::run(flags).await,
            _ => anyhow::bail!("{USAGE}"),
        }?;
    }
    Ok(())
}
