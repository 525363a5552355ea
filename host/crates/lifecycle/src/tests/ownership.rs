//! Which hardware a rule is for.

use serde_json::json;

use super::world::{World, hardware};
use crate::Record;
use crate::api::Phase;

#[test]
fn a_rule_that_two_records_list_after_a_swap_of_names_keeps_only_the_hardware_that_has_its_name() {
    for granularity in ["Device", "Node"] {
        let mut world = World::new(json!({"identity": null, "granularity": granularity}));
        world.log_fault("a0");
        world.log_fault("a1");
        let others = world.run(5).status("a1").unwrap().causes[0].rules.clone();
        let mut record = Record::clone(&world.cluster.records[&hardware("a0").record_name()]);
        record.status.causes[0].rules.extend(others);
        world.cluster.put_record(record);
        world.gpu("a0").fault = None;
        world.run(10);
        assert_eq!([world.phase("a0"), world.phase("a1")], [Phase::InService, Phase::Quarantined], "{granularity}");
    }
}
