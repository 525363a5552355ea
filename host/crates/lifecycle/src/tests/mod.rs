//! The lifecycle, the policy engine and drain together, against a model of a cluster.

mod checks;
mod cluster;
mod jobs;
mod kept;
mod leader;
mod machine;
mod ownership;
mod people;
mod phases;
mod simulation;
mod world;
