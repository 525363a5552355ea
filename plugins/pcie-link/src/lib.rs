//! Matches a device that has left the bus, or whose PCIe link is narrower than both of its ends allow.
//!
//! Every link on the way to the root counts. A GPU behind a switch, as in most servers and inside
//! every recent AMD card, shows a full link of its own while the switch's uplink has trained down.

mod link;
mod presence;

use common::boot;
use lazaret_sdk::config::Duration;
use lazaret_sdk::pci::Function;
use lazaret_sdk::{Device, Json, Judgement, Plugin, Result, Selector, Verdict, ensure, json};
use serde::Deserialize;

use link::{Link, WIDTHS};

#[derive(Deserialize)]
struct PcieLink;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    /// The lanes that each link must have, for slots that are wired narrower than they claim.
    min_width: Option<u32>,
    /// Also match a slow link. Only for devices that stay at full speed when idle, which GPUs don't.
    check_speed: bool,
    own_link_only: bool,
    /// How long after a boot a narrow or slow link is unknown. A device that has left the bus matches at once.
    boot_grace: Duration,
}

impl Plugin for PcieLink {
    fn wants() -> Json {
        json!({"files": [
            "/sys/bus/pci/devices/*/{current,max}_link_{width,speed}",
            "/sys/bus/pci/devices/*/physfn",
            "/sys/bus/pci/devices/*/power/runtime_status",
            "/sys/bus/pci/devices/*/pp_dpm_pcie",
        ]})
    }
}

impl Selector for PcieLink {
    type Config = Config;

    fn check(&self, config: &Config) -> Result<()> {
        ensure!(config.min_width.is_none_or(|lanes| WIDTHS.contains(&lanes)), "minWidth must be one of {WIDTHS:?}");
        Ok(())
    }

    fn hardware(device: &Device) -> Option<String> {
        Some(Function::of(device).ok()?.to_string())
    }

    fn judge(&mut self, config: &Config, device: &Device) -> Result<Judgement> {
        let function = Function::of(device)?;
        // After a boot without the device, another function can have its address.
        if device.boolean("pci.lazaret.dev/present").is_ok_and(|is_present| !is_present) {
            return Ok(Judgement::matched(format!("{function} has left the bus: pci-devices no longer finds it")));
        }
        if presence::is_missing(function)? {
            return Ok(Judgement::matched(format!("{function} has left the bus: it is not in /sys/bus/pci/devices")));
        }
        let function = function.physical()?;
        let route = function.route()?.functions;
        if let Some(judgement) = presence::judge_unlinked(function, route.get(1).copied()) {
            return Ok(judgement);
        }

        let links = if config.own_link_only { 1 } else { (route.len() / 2).max(1) };
        let (mut readings, mut hidden) = (Vec::new(), None);
        for (index, ends) in route.chunks(2).take(links).enumerate() {
            // A GPU manages its own link, or the uplink of the switch on its card.
            let link = Link::new(ends[0], ends.get(1).copied(), (index < 2).then_some(function));
            if links > 1 && link.is_nominal() {
                readings.push(Ok(Judgement::absent(format!("{} does not report a real link", link.card))));
                continue;
            }
            let width = link.judge_width(config.min_width);
            hidden = hidden.or(width.as_ref().ok().filter(|width| width.is_absent()).cloned());
            readings.push(width);
            if config.check_speed {
                readings.push(link.judge_speed());
            }
        }
        // Healthy links elsewhere on the way say nothing about one that cannot be judged.
        let worst = Judgement::worst(readings);
        Ok(boot::after_grace(config.boot_grace, hidden.filter(|_| worst.verdict == Verdict::Clear).unwrap_or(worst)))
    }
}

lazaret_sdk::export!(PcieLink: Selector);

#[cfg(test)]
mod tests;
