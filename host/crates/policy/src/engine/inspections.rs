//! Takes in the nodes' inspections, and tells the routine ones from those that call for a decision at once.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use super::PolicyEngine;
use crate::model::agents::Sighting;
use crate::model::inspection::Inspection;

/// An inspection that calls for no decision at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    /// It only renews a heartbeat, and so calls for no decision.
    Heartbeat,
    /// It also differs in policies for which all its devices were and are clear, as when a healthy node answers an
    /// edit. At most a release follows, so the decision can wait.
    ClearVerdicts,
}

impl PolicyEngine {
    pub fn set_inspection(&mut self, node: &str, inspection: Option<Arc<Inspection>>) {
        self.note_changed_node(node);
        let Some(new) = inspection else {
            if let Some(old) = self.fleet.inspections.remove(node) {
                self.replace_discovered(&old.discovered, &[]);
            }
            self.fleet.agents.remove(node);
            return self.touch_node(node);
        };
        let old = self.fleet.inspections.insert(node.to_owned(), new.clone());
        self.replace_discovered(old.as_ref().map_or(&[], |old| &old.discovered), &new.discovered);
        // Only the agent renews the heartbeat. Where there is none, any change has to count as the agent's.
        if new.heartbeat.time.is_none() || old.as_ref().is_none_or(|old| old.heartbeat != new.heartbeat) {
            self.agent_writes.insert(node.to_owned());
        }
        match old.filter(|old| old.has_same_origin_and_devices(&new)) {
            Some(old) => self.touch_changed_policies(&old, &new),
            None => self.touch_node(node),
        }
    }

    /// Takes an inspection if it is routine and nothing is waiting for it. Any other must go to [`Self::set_inspection`].
    pub fn take_if_routine(&mut self, new: &Arc<Inspection>, now: Instant, wall_clock: Timestamp) -> Option<Routine> {
        let is_watching = self.has_decided && !self.pause.is_running() && !self.agent_writes.contains(&new.node);
        let old = self.fleet.inspections.get_mut(&new.node)?;
        if !is_watching || old.heartbeat.time == new.heartbeat.time || self.fleet.agents.is_awaited(&new.node) {
            return None;
        }
        let routine = if old.has_same_verdicts(new) {
            Routine::Heartbeat
        } else if old.has_same_findings(new) {
            Routine::ClearVerdicts
        } else {
            return None;
        };
        let old = std::mem::replace(old, new.clone());
        self.replace_discovered(&old.discovered, &new.discovered);
        if routine == Routine::ClearVerdicts {
            self.touch_changed_policies(&old, new);
        }
        self.fleet.agents.observe(new, Sighting::Watched, now, wall_clock);
        Some(routine)
    }

    fn touch_changed_policies(&mut self, old: &Inspection, new: &Inspection) {
        if self.touch_node_for(&new.node, |it| old.policy(&it.uid, &it.digest) != new.policy(&it.uid, &it.digest)) {
            self.note_changed_node(&new.node);
        }
    }
}
