//! The benchmarks. `make bench` builds and runs them, and docs/performance.md has the method.

mod chart;
mod measure;
mod tracker;

use lazaret_tests::measure::Flags;

const USAGE: &str = "usage: bench BENCHMARK [--FLAG VALUE]...

tracker    The device tracker beside Kubernetes' own
  --peer FILE     The built tests/peer/tracker. Without it, only Lazaret runs
  --slices N      The size of the fleet [5000]
  --runs N        Samples of Lazaret for each row [9]
  --peer-runs N   Samples of the peer for each row, fewer if they take over a minute [3]
  --chart FILE    Where to write the chart, as SVG";

fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.split_first().map(|(word, rest)| (word.as_str(), rest)) {
        Some(("tracker", rest)) => tracker::run(Flags::parse(rest)?),
        Some((tracker::SAMPLE_COMMAND, paths)) => tracker::print_sample(paths),
        _ => anyhow::bail!("{USAGE}"),
    }
}
