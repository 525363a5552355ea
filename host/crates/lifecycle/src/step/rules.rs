//! What the record means for the policies' rules, and which rules it needs of its own.

use std::collections::BTreeSet;

use lazaret_core::api::Verdict;
use lazaret_core::devices::DeviceId;
use lazaret_policy::{FleetUsage, Location, ManagedRule, ReleaseReason, RuleDirective};

use super::Step;
use crate::api::DeviceRecordStatus;
use crate::ownership::{Rule, id_of, is_among};
use crate::store::RecordMeta;

impl<'a> Step<'a, '_> {
    pub(super) fn direct_rules(&mut self) {
        self.exempt_devices();
        let own = self.own_rules();
        let is_own_in_force = |wanted: &ManagedRule| {
            self.state.own_rules.iter().any(|it| it.existing.is_in_force && it.existing.managed.name == wanted.name)
        };
        let is_closed = own.iter().all(is_own_in_force);
        let is_recorded = self.is_stored() && is_closed && !self.is_moving();
        // A policy that holds nothing must not be stopped by a record that cannot be written.
        let is_failing = self.attempt().is_some_and(|attempt| attempt.retry.is_some());
        for rule in &self.state.rules {
            let can_hold = rule.policy.is_some_and(|policy| policy.handling.can_hold());
            let may_decide = is_recorded || (is_failing && !can_hold && self.next.hold.is_none());
            let directive = if may_decide { self.directive(rule) } else { RuleDirective::Wait };
            self.plan.directives.rules.push((rule.existing.uid.to_owned(), directive));
        }
        // An old rule goes only once the new ones are in force, and once no write can make it needed again.
        let is_needed = !own.is_empty() || self.needs_own_rules(self.stored);
        let may_drop = is_closed && self.is_stored();
        let is_forgotten = is_needed && self.is_forgotten();
        let may_return = |rule: &Rule<'_>| !is_forgotten && self.is_away(rule);
        let kept = self.state.own_rules.iter().filter(|rule| !may_drop || (is_needed && may_return(rule)));
        let kept: Vec<_> = kept.map(|rule| rule.existing.managed.clone()).collect();
        self.plan.directives.own_rules = own.into_iter().chain(kept).collect();
    }

    /// Whether all that bears on the rules is stored, and no write of ours can still change it.
    pub(super) fn is_stored(&self) -> bool {
        let is_same = |other: &DeviceRecordStatus| {
            let stored = self.stored;
            (&other.causes, &other.hold, &other.quarantine, &other.snoozes, &other.repair, other.acknowledged)
                == (
                    &stored.causes,
                    &stored.hold,
                    &stored.quarantine,
                    &stored.snoozes,
                    &stored.repair,
                    stored.acknowledged,
                )
        };
        is_same(&self.next) && self.attempt().iter().flat_map(|it| &it.unconfirmed).all(|status| is_same(status))
    }

    fn directive(&mut self, rule: &Rule<'_>) -> RuleDirective {
        let (Some(policy), Some(cause)) = (rule.policy, self.cause(rule.policy_name()).cloned()) else {
            return RuleDirective::Free;
        };
        if self.snooze(&policy.name).is_some() {
            return RuleDirective::End(ReleaseReason::Snoozed);
        }
        if cause.released && self.matches(policy) {
            // The node has yet to say whether the fault is still there. If its agent is dead, the ping shows that.
            self.confirmed_until(Some(policy));
            return RuleDirective::Keep;
        }
        if cause.released {
            return RuleDirective::End(ReleaseReason::ReleasedByPerson);
        }
        let may_go = match cause.repaired {
            _ if self.next.hold.is_some() || self.next.has_job() => false,
            false => !policy.handling.is_manual,
            true => {
                self.has_seen_acknowledgement(policy)
                    && self.verdict(policy) == Some(Verdict::Clear)
                    && self.confirmed_until(Some(policy)).is_some()
            }
        };
        // A name that has passed to other hardware is not held.
        let is_on_hardware = self.state.locations.iter().any(|location| rule.covers(location));
        if may_go || !is_on_hardware { RuleDirective::Free } else { RuleDirective::Keep }
    }

    /// Keeps policies from tainting snoozed hardware, and from tainting it for a fault that was just acknowledged.
    fn exempt_devices(&mut self) {
        let mut policies: Vec<_> = self.next.snoozes.iter().map(|snooze| snooze.policy.clone()).collect();
        let engine = self.world.engine;
        for policy in self.next.acknowledged.iter().flat_map(|_| engine.policies()).collect::<Vec<_>>() {
            if self.matches(policy) && self.is_match_outdated(policy) {
                policies.push(Some(policy.name.clone()));
            }
        }
        for location in &self.state.locations {
            self.plan.directives.exempted.extend(policies.iter().map(|policy| (id_of(location), policy.clone())));
        }
    }

    /// Whether the hardware must stay out of service whatever becomes of the policies' rules.
    fn needs_own_rules(&self, status: &DeviceRecordStatus) -> bool {
        let is_manual = |name: &str| self.policy(name).is_some_and(|policy| policy.handling.is_manual);
        let is_covered = |name: &str| {
            let locations = &self.state.locations;
            self.rules_of(name).any(|rule| locations.is_empty() || locations.iter().any(|it| rule.covers(it)))
        };
        let mut causes = status.causes.iter().filter(|cause| !cause.released && self.snooze(&cause.policy).is_none());
        status.quarantine.is_some()
            || status.hold.is_some()
            || self.stored.active_repair().is_some()
            || causes.any(|cause| is_manual(&cause.policy) && !is_covered(&cause.policy))
    }

    /// The devices that a repair needs closed: the hardware, or the whole node.
    fn devices_to_close(&self) -> Vec<Location<'a>> {
        let node = self.stored.active_repair().filter(|repair| repair.whole_node).map(|repair| &repair.node);
        let others = node.into_iter().flat_map(|node| self.world.engine.fleet().locations_on(node));
        let others = others.filter(|other| !is_among(&self.state.locations, other.device));
        self.state.locations.iter().copied().chain(others).collect()
    }

    fn own_rules(&self) -> Vec<ManagedRule> {
        let is_needed = self.needs_own_rules(self.stored) || self.needs_own_rules(&self.next);
        let Some(record) = self.state.record.filter(|_| is_needed) else { return Vec::new() };
        let reason = self.reason();
        let (mut for_node, for_devices): (Vec<_>, Vec<_>) =
            self.devices_to_close().into_iter().partition(|location| self.needs_node_taint(location));
        // One rule on the Node closes all its devices.
        for_node.truncate(1);
        let RecordMeta { name, uid, .. } = &record.metadata;
        let on_node = for_node.iter().filter_map(|at| {
            let mut rule = ManagedRule::for_record(name, uid, at, &reason, true)?;
            rule.notes.devices = self.world.engine.fleet().locations_on(at.device.node_name()?).count();
            Some(rule)
        });
        on_node
            .chain(for_devices.iter().filter_map(|at| ManagedRule::for_record(name, uid, at, &reason, false)))
            .collect()
    }

    /// Whether the hardware's Node is gone, and the hardware has been missing for `--forget-after`.
    fn is_forgotten(&mut self) -> bool {
        let delay = self.world.gates.limits.forget_after;
        self.world.engine.fleet().node(&self.next.node).is_none()
            && self.next.missing_since.is_some_and(|since| self.has_passed(since, delay))
    }

    /// Whether the device under one of the record's own rules is only away, as while its driver restarts.
    fn is_away(&self, rule: &Rule<'_>) -> bool {
        let fleet = self.world.engine.fleet();
        let is_absent = rule.spec.target.device_id().is_some_and(|id| fleet.location(&id).is_none());
        let is_pool_whole = fleet.pool(rule.spec.target.pool()).is_some_and(|pool| pool.is_complete());
        let is_elsewhere = !self.state.locations.is_empty() && (is_pool_whole || self.stored.active_repair().is_none());
        is_absent && !is_elsewhere
    }

    /// The devices that drain may empty: those that are to be closed and that a rule in force keeps new pods from.
    pub(super) fn closed_devices(&self) -> BTreeSet<DeviceId> {
        let rules = self.state.rules.iter().chain(&self.state.own_rules).filter(|it| it.existing.is_in_force);
        let mut devices = self.devices_to_close();
        if self.stored.active_repair().is_some() && self.next.active_repair().is_none() {
            devices.truncate(self.state.locations.len());
        }
        devices.extend(self.neighbours());
        let present = devices.iter().filter(|location| rules.clone().any(|rule| rule.closes(location))).map(id_of);
        // A pod keeps a device that has left its pool.
        let named = rules.clone().filter_map(|rule| rule.spec.target.device_id());
        let is_away = |id: &DeviceId| self.state.locations.is_empty() && self.next.devices.contains(&id.to_string());
        present.chain(named.filter(|id| is_away(id) && self.world.engine.fleet().location(id).is_none())).collect()
    }

    /// Whether the record's own rules are in force on every device that the stored repair needs closed.
    pub(super) fn is_closed(&self) -> bool {
        let in_force = self.state.own_rules.iter().filter(|rule| rule.existing.is_in_force);
        let is_closed = |it: &Location<'_>| it.pool.is_complete() && in_force.clone().any(|rule| rule.closes(it));
        self.stored.active_repair().is_some() && self.devices_to_close().iter().all(is_closed)
    }

    /// Whether the fleet budgets allow closing the node, on top of the nodes that other records are closing.
    pub(super) fn fleet_has_room_for(&self, node: &str) -> bool {
        let (engine, limits) = (self.world.engine, &self.world.gates.limits);
        let mut usage = FleetUsage::new(engine.fleet(), &engine.ledger, limits);
        let devices =
            |node| engine.fleet().locations_on(node).map(|location| (id_of(&location), location.device.node_name()));
        self.disrupted.closed_nodes().for_each(|other| usage.add(devices(other)));
        usage.refusal(devices(node)).is_none()
    }
}
