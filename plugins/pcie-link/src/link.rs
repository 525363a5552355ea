//! One PCIe link, and the cases in which a narrow one is no fault.

use std::cell::OnceCell;

use lazaret_sdk::pci::Function;
use lazaret_sdk::{Context, Judgement, Result, ensure, files};

/// A link that is down reads 0, and a device that has left the bus reads 63 or 255.
pub const WIDTHS: [u32; 7] = [1, 2, 4, 8, 12, 16, 32];
/// No real slot has this many.
pub const QEMU_ROOT_PORT_LANES: u32 = 32;

pub struct Link {
    pub card: Function,
    /// A virtual machine often shows no port above its devices.
    slot: Option<Function>,
    /// The device that may narrow the link to save power.
    managed_by: Option<Function>,
    /// The greatest width of the card and of the slot, once read. Several checks need them.
    max_lanes: [OnceCell<u32>; 2],
}

impl Link {
    pub fn new(card: Function, slot: Option<Function>, managed_by: Option<Function>) -> Self {
        Self { card, slot, managed_by, max_lanes: Default::default() }
    }

    /// QEMU's switches, and the one inside an Intel Arc, claim one lane at 2.5 GT/s whatever they carry.
    pub fn is_nominal(&self) -> bool {
        self.max_lanes(self.card).is_ok_and(|lanes| lanes == 1)
            && megatransfers(self.card, "max_link_speed").ok().is_none_or(|speed| speed == 2500)
    }

    pub fn judge_width(&self, min_width: Option<u32>) -> Result<Judgement> {
        let current = lanes(self.card, "current_link_width")?;
        let due = match min_width {
            Some(lanes) => lanes,
            None if current < self.max_lanes(self.card)? && self.is_slot_hidden(current) => {
                let reason = format!("{} runs at x{current}, and its slot is hidden. Set minWidth", self.card);
                return Ok(Judgement::absent(reason));
            }
            None => self.allowed(current, |end| self.max_lanes(end))?,
        };
        let reading = format!("the link of {} runs at x{current} of x{due}", self.card);
        Ok(if current >= due {
            Judgement::clear(reading)
        } else if self.is_stand_in() {
            Judgement::clear(format!("{reading}, but its port has no link, so the device is attached some other way"))
        } else if self.is_saving_power(current)? {
            Judgement::clear(format!("{reading} to save power"))
        } else {
            Judgement::matched(reading)
        })
    }

    pub fn judge_speed(&self) -> Result<Judgement> {
        let current = megatransfers(self.card, "current_link_speed")?;
        let due = self.allowed(current, |end| megatransfers(end, "max_link_speed"))?;
        Ok(Judgement::match_if(current < due, format!("the link of {} runs at {current} of {due} MT/s", self.card)))
    }

    fn max_lanes(&self, end: Function) -> Result<u32> {
        let known = &self.max_lanes[usize::from(end != self.card)];
        let lanes = known.get().copied().map_or_else(|| lanes(end, "max_link_width"), Ok)?;
        Ok(*known.get_or_init(|| lanes))
    }

    /// The most that both ends allow. The slot matters only if the card could do better.
    fn allowed(&self, current: u32, max_of: impl Fn(Function) -> Result<u32>) -> Result<u32> {
        let card = max_of(self.card)?;
        if current >= card {
            return Ok(card);
        }
        let slot =
            self.slot.with_context(|| format!("{} runs below its maximum, and its slot is hidden", self.card))?;
        let slot = max_of(slot)?;
        ensure!(current <= slot, "{} runs below its maximum, and its slot is emulated", self.card);
        Ok(card.min(slot))
    }

    /// A virtual machine shows no port, or an emulated one, and the host's slot may well have 8 lanes.
    fn is_slot_hidden(&self, current: u32) -> bool {
        let is_emulated = |max| max < current || (max == QEMU_ROOT_PORT_LANES && current >= 8);
        self.slot.is_none_or(|slot| self.max_lanes(slot).is_ok_and(is_emulated))
    }

    /// A device that answers under a port without a link, as a GB10 does, does not depend on that link.
    fn is_stand_in(&self) -> bool {
        self.slot.is_some_and(|slot| slot.parse::<u32>("current_link_width").is_ok_and(|lanes| lanes == 0))
    }

    /// amdgpu lists its link's power levels as `0: 2.5GT/s, x1 78Mhz *`, with a star on the one in use.
    fn is_saving_power(&self, current: u32) -> Result<bool> {
        let Some(gpu) = self.managed_by else { return Ok(false) };
        let levels = match files::text(&gpu.path("pp_dpm_pcie")) {
            // A settings file from an earlier release does not grant it.
            Err(error) if matches!(error.kind(), files::ErrorKind::NotFound | files::ErrorKind::Denied) => {
                return Ok(false);
            }
            other => other?,
        };
        let width = |level: &str| level.split_whitespace().find_map(|word| word.strip_prefix('x')?.parse::<u32>().ok());
        let in_use = levels.lines().find(|level| level.contains('*')).and_then(width);
        Ok(in_use == Some(current) && levels.lines().filter_map(width).any(|lanes| lanes > current))
    }
}

fn lanes(function: Function, file: &str) -> Result<u32> {
    let lanes = function.parse(file)?;
    ensure!(WIDTHS.contains(&lanes), "{} holds {lanes}, which is not the width of a working link", function.path(file));
    Ok(lanes)
}

/// Reads `16.0 GT/s PCIe`, or an older kernel's `16 GT/s`.
fn megatransfers(function: Function, file: &str) -> Result<u32> {
    let text = files::text(&function.path(file))?;
    let speed = text.split_once(" GT/s").and_then(|(number, _)| number.parse::<f32>().ok());
    let speed = speed.filter(|speed| speed.is_normal() && *speed > 0.0);
    Ok((speed.with_context(|| format!("{} holds no speed", function.path(file)))? * 1000.0) as u32)
}
