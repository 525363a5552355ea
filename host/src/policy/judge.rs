//! Verdicts from what drivers publish: a policy's class and its CEL.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::{Policy, one_line};
use crate::api::Verdict;
use crate::cel::Program;
use crate::devices::{Class, Device, Slice};

/// A verdict and its reason.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reading {
    pub verdict: Verdict,
    /// What it will be, if it is unknown only because a delay is still running.
    pub settling: Option<Verdict>,
    pub reason: Cow<'static, str>,
}

impl Reading {
    pub(super) fn new(verdict: Verdict, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { verdict, settling: None, reason: reason.into() }
    }

    pub(super) fn unknown(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Verdict::Unknown, reason)
    }

    /// Any clear gives clear, or else any unknown gives unknown. Of two matches, `next` gives the reason.
    pub(super) fn and(self, next: impl FnOnce() -> Self) -> Self {
        if self.verdict == Verdict::Clear {
            return self;
        }
        match next() {
            next if self.verdict == Verdict::Unknown && next.verdict != Verdict::Clear => self,
            next => next,
        }
    }
}

/// The DeviceClasses, compiled.
#[derive(Clone, Default)]
pub(crate) struct Classes(HashMap<String, Result<Vec<Arc<Program>>, String>>);

impl Classes {
    pub fn set(&mut self, class: &Class) {
        let programs = class.selectors().iter().map(|source| Program::compile(source).map(Arc::new));
        let compiled = programs.collect::<Result<_, _>>().map_err(|error| error.message().to_owned());
        self.0.insert(class.name().to_owned(), compiled);
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// The class's selectors, or why there are none to go by.
    pub fn get(&self, name: &str) -> Result<&[Arc<Program>], String> {
        match self.0.get(name) {
            Some(Ok(programs)) => Ok(programs),
            Some(Err(error)) => Err(one_line(&format!("DeviceClass {name} does not compile: {error}"))),
            None => Err(format!("there is no DeviceClass {name}")),
        }
    }

    /// Whether the device is in the policy's class. Without a class, every device is.
    pub(super) fn judge(&self, policy: &Policy, slice: &Slice, device: &Device) -> Reading {
        let Some(name) = &policy.spec.device_selector.device_class_name else {
            return Reading::new(Verdict::Match, "it is in the policy's scope");
        };
        match self.get(name) {
            Ok(programs) => all_true(programs, slice, device, "it is in the class", "it is not in the class"),
            Err(why) => Reading::unknown(why),
        }
    }
}

/// Narrows the verdict of the class by the policy's CEL selectors.
pub(super) fn judge_cel(in_class: Reading, policy: &Policy, slice: &Slice, device: &Device) -> Reading {
    if policy.programs.is_empty() {
        return in_class;
    }
    in_class.and(|| all_true(&policy.programs, slice, device, "every CEL selector is true", "a CEL selector is false"))
}

fn all_true(programs: &[Arc<Program>], slice: &Slice, device: &Device, yes: &'static str, no: &'static str) -> Reading {
    programs.iter().fold(Reading::new(Verdict::Match, yes), |reading, program| {
        reading.and(|| match program.matches(slice, device) {
            Ok(true) => Reading::new(Verdict::Match, yes),
            Ok(false) => Reading::new(Verdict::Clear, no),
            Err(error) => Reading::unknown(one_line(&format!("CEL runtime error: {error}"))),
        })
    })
}
