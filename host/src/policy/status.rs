//! A policy's status, from its tally.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::{Policy, Tally, one_line};
use crate::api::{DeviceTaintPolicyStatus, Mode};
use crate::scheduler::{self, Availability};

/// A condition that keeps its status keeps its time too, so that an unchanged policy gives an equal status.
pub(super) fn status(
    policy: &Policy,
    tally: &Tally,
    scheduler: &scheduler::Status,
    earlier: Option<&DeviceTaintPolicyStatus>,
    now: Timestamp,
) -> DeviceTaintPolicyStatus {
    let condition = |kind: &str, status: &str, reason: &str, message: &str| {
        let same =
            earlier.and_then(|earlier| earlier.conditions.iter().find(|it| it.type_ == kind && it.status == status));
        let whole_second = || Time(Timestamp::from_second(now.as_second()).unwrap_or(now));
        Condition {
            type_: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: one_line(message),
            observed_generation: Some(policy.generation),
            last_transition_time: same.map_or_else(whole_second, |same| same.last_transition_time.clone()),
        }
    };
    let ready = match (&tally.problem, policy.spec.mode) {
        (Some(problem), _) => condition("Ready", "False", &problem.reason, &problem.message),
        (None, Mode::Enforce) => {
            condition("Ready", "True", "Enforcing", "matching devices are tainted, and clear ones released")
        }
        (None, Mode::DryRun) => condition("Ready", "True", "DryRun", "devices are counted, but none is tainted"),
        (None, Mode::Paused) => condition("Ready", "True", "Paused", "no rule is added or removed"),
    };
    let held_back = |reason, limit: &str, count: usize, rest: &str| {
        condition(
            "WithinBudget",
            "False",
            reason,
            &format!("{limit} leaves {count} of the matching devices untainted{rest}"),
        )
    };
    let budget = format!("the budget of {}", tally.budget);
    let within_budget = match (tally.capped, tally.over_budget - tally.capped) {
        (0, 0) => condition("WithinBudget", "True", "WithinBudget", "every match fits the budget"),
        (0, over) => held_back("OverBudget", &budget, over, ""),
        (capped, 0) => held_back("MaxRules", "--max-rules", capped, ""),
        (capped, over) => held_back("MaxRules", "--max-rules", capped, &format!(", and {budget} another {over}")),
    };
    let judged = match &tally.doubt {
        None => condition("Judged", "True", "AllJudged", "every device has a verdict"),
        Some(doubt) => {
            condition("Judged", "False", "DevicesUnknown", &format!("{} unknown, such as {doubt}", tally.unknown))
        }
    };
    let (is_available, reason) = match scheduler.availability {
        Availability::Available => ("True", "Available"),
        Availability::Unavailable => ("False", "Unavailable"),
        Availability::Unknown => ("Unknown", "Unknown"),
    };
    let count = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
    DeviceTaintPolicyStatus {
        observed_generation: policy.generation,
        in_scope: count(tally.in_scope),
        matched: count(tally.matched),
        tainted: count(tally.tainted),
        unknown: count(tally.unknown),
        over_budget: count(tally.over_budget),
        budget: count(tally.budget),
        conditions: vec![
            ready,
            within_budget,
            judged,
            condition("SchedulerAvailable", is_available, reason, &scheduler.reason),
        ],
    }
}
