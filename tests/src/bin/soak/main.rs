//! Churns a small fleet of real agents, breaks things meanwhile, and checks what they make of it.
//!
//! After each round the rules and reports must be exactly those that `model` works out by itself. One node
//! agent and one controller are never killed, and their memory must stay flat.

mod check;
mod churn;
mod memory;
mod model;
mod world;

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use lazaret_tests::measure::{Flags, format_seconds};

use self::churn::Disruption;
use self::memory::Footprints;
use self::world::World;

const USAGE: &str = "usage: soak [--FLAG VALUE]...

  --seconds N   How long the churn lasts, not counting the checks [600]
  --nodes N     Node agents, 2 or more [4]
  --seed N      Picks the changes [1]

LAZARET_BINARY names the binary to test. By default it is the one beside this program.";

const ROUNDS: u32 = 5;
/// The pause between two changes.
const STEP: Duration = Duration::from_millis(200);

/// What goes wrong in each round, and how far into it.
const DISRUPTIONS: [(f64, Disruption); 12] = [
    (0.05, Disruption::ReplacePlugin),
    (0.10, Disruption::FreezeFirstController),
    (0.15, Disruption::KillNodeAgent),
    (0.22, Disruption::ThawFirstController),
    (0.25, Disruption::ReplacePlugin),
    (0.35, Disruption::KillSecondController),
    (0.40, Disruption::KillNodeAgent),
    (0.45, Disruption::BreakPlugin),
    (0.55, Disruption::RestartApiServer),
    (0.70, Disruption::KillNodeAgent),
    (0.75, Disruption::ReplacePlugin),
    (0.90, Disruption::KillNodeAgent),
];

fn options() -> anyhow::Result<(u32, usize, u64)> {
    let mut flags = Flags::parse(&std::env::args().skip(1).collect::<Vec<_>>())?;
    let seconds = flags.count("--seconds", 600)?.try_into()?;
    let nodes = flags.count("--nodes", 4)?;
    let seed = flags.take("--seed")?.unwrap_or(1);
    ensure!(nodes > 1, "--nodes must be 2 or more");
    flags.finish().map(|()| (seconds, nodes, seed))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let (seconds, nodes, seed) = options().context(USAGE)?;
    let round_length = Duration::from_secs(seconds.into()) / ROUNDS;
    let mut world = World::start(nodes, seed).await;
    check::until_right(&world).await;
    let lasting = check::lasting_rules(&world).await;
    let mut footprints = Footprints::default();

    for round in 1..=ROUNDS {
        let (start, mut changes) = (Instant::now(), 0);
        let mut disruptions = DISRUPTIONS.into_iter().peekable();
        footprints.begin_round();
        while start.elapsed() < round_length || disruptions.peek().is_some() {
            if let Some((_, disruption)) = disruptions.next_if(|(at, _)| start.elapsed() >= round_length.mul_f64(*at)) {
                world.disrupt(disruption).await;
            }
            world.change_something().await;
            changes += 1;
            footprints.sample(&mut world);
            tokio::time::sleep(STEP).await;
        }
        world.end_churn().await;
        let start = Instant::now();
        let rules = check::until_right(&world).await;
        let took = format_seconds(start.elapsed().as_secs_f64());
        assert_eq!(check::lasting_rules(&world).await, lasting, "a rule that had to last was replaced");
        check::no_accidents(&mut world);
        println!("Round {round}: {changes} changes, then {rules} rules and all reports right in {took}. {footprints}");
    }
    check::stays_right(&world).await;
    footprints.check_flat()?;
    println!("Passed, with seed {seed}: {}", world.summary().await);
    Ok(())
}
