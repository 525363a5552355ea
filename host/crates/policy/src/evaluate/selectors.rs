//! Verdicts from what drivers publish: a policy's class and its CEL.

use std::borrow::Cow;
use std::sync::Arc;

use hashbrown::HashMap;
use lazaret_cel::Program;
use lazaret_core::api::Verdict;
use lazaret_core::devices::{Class, Device, Slice};
use lazaret_core::text::one_line;

use super::cel_budget::{CelBudget, FIRST_CLASS_SELECTOR, OutOfCredit};
use crate::model::policy::Policy;

/// A verdict and its reason.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub verdict: Verdict,
    /// What the selectors say, if the verdict is unknown only because a delay is still running.
    pub settling: Option<Verdict>,
    pub reason: Cow<'static, str>,
}

impl Finding {
    pub fn new(verdict: Verdict, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { verdict, settling: None, reason: reason.into() }
    }

    pub fn unknown(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Verdict::Unknown, reason)
    }

    /// For a device whose verdict has not yet lasted for its delay.
    pub(crate) fn waiting_for(verdict: Verdict) -> Self {
        let reason = match verdict {
            Verdict::Match => "it matches, but not yet for raiseAfter",
            _ => "it is clear, but not yet for clearAfter",
        };
        Self { settling: Some(verdict), ..Self::unknown(reason) }
    }

    /// Any clear gives clear, or else any unknown gives unknown. Of two matches, `next` gives the reason.
    pub fn and(self, next: impl FnOnce() -> Self) -> Self {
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
pub struct Classes(HashMap<String, CompiledClass>);

#[derive(Clone)]
struct CompiledClass {
    source: Arc<Class>,
    programs: Result<Vec<Arc<Program>>, String>,
}

impl Classes {
    pub fn set(&mut self, class: &Class) {
        let programs = class.selectors().iter().map(|source| Program::compile(source).map(Arc::new));
        let programs = programs.collect::<Result<_, _>>().map_err(|error| error.message().to_owned());
        self.0.insert(class.name().to_owned(), CompiledClass { source: Arc::new(class.clone()), programs });
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// The class's selectors, or why they cannot be used.
    pub fn get(&self, name: &str) -> Result<&[Arc<Program>], String> {
        match self.0.get(name).map(|class| &class.programs) {
            Some(Ok(programs)) => Ok(programs),
            Some(Err(error)) => Err(one_line(&format!("DeviceClass {name} does not compile: {error}"))),
            None => Err(format!("there is no DeviceClass {name}")),
        }
    }

    pub(crate) fn source(&self, name: &str) -> Option<Arc<Class>> {
        self.0.get(name).map(|class| class.source.clone())
    }
}

/// Runs one policy's class and CEL selectors, within the policy's budget.
#[derive(Clone, Copy)]
pub(crate) struct Selectors<'a> {
    pub policy: &'a Policy,
    pub classes: &'a Classes,
    pub budget: &'a CelBudget,
}

impl Selectors<'_> {
    /// Whether the device is in the policy's class. Without a class, every device is.
    pub fn class(self, slice: &Slice, device: &Device) -> Finding {
        let Some(name) = &self.policy.spec.device_selector.device_class_name else {
            return Finding::new(Verdict::Match, "it is in the policy's scope");
        };
        let reasons = ["it is in the class", "it is not in the class"];
        match self.classes.get(name) {
            Ok(programs) => self.all_true((FIRST_CLASS_SELECTOR..).zip(programs), slice, device, reasons),
            Err(why) => Finding::unknown(why),
        }
    }

    /// Narrows the verdict of the class by the policy's CEL selectors.
    pub fn cel(self, in_class: Finding, slice: &Slice, device: &Device) -> Finding {
        if self.policy.programs.is_empty() {
            return in_class;
        }
        let reasons = ["every CEL selector is true", "a CEL selector is false"];
        in_class.and(|| self.all_true(self.policy.programs.iter().enumerate(), slice, device, reasons))
    }

    fn all_true<'p>(
        self,
        programs: impl Iterator<Item = (usize, &'p Arc<Program>)>,
        slice: &Slice,
        device: &Device,
        [yes, no]: [&'static str; 2],
    ) -> Finding {
        let mut first_error = None;
        for (selector, program) in programs {
            match self.budget.evaluate(selector, program, slice, device) {
                Ok(Ok(true)) => {}
                Ok(Ok(false)) => return Finding::new(Verdict::Clear, no),
                Ok(Err(error)) => _ = first_error.get_or_insert(error),
                Err(OutOfCredit) => return Finding::unknown("its expensive CEL selectors are waiting for their turn"),
            }
        }
        match first_error {
            Some(error) => Finding::unknown(one_line(&format!("CEL runtime error: {error}"))),
            None => Finding::new(Verdict::Match, yes),
        }
    }
}
