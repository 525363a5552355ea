//! The lifecycle, the policy engine and drain together, against a model of a cluster.

mod checks;
mod cluster;
mod jobs;
mod leader;
mod machine;
mod people;
mod phases;
mod settled;
mod simulation;
mod world;
