//! The engine, driven as the leader drives it, with a clock of our own.

mod adoption;
mod budget;
mod delays;
mod discovery;
mod fairness;
mod fixtures;
mod identity;
mod inspections;
mod labels;
mod main_path;
mod nodes;
mod release;
mod simulation;
mod spec;
mod status;
mod writes;

/// The seeds of one of a simulation's two shards. `LAZARET_HISTORIES` overrides how many there are in both.
fn seeds(shard: u64, usual: u64) -> impl Iterator<Item = u64> {
    let count = std::env::var("LAZARET_HISTORIES").map_or(usual, |count| count.parse().expect("LAZARET_HISTORIES"));
    (shard..count).step_by(2)
}
