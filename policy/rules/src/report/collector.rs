//! Collects what one rule finds, and what it could not check.

use std::rc::Rc;

use crate::report::clock::Clock;
use crate::report::finding::{Finding, Severity};
use crate::report::remedy::Step;
use crate::value::kind::Kind;
use crate::value::unit::Unit;

/// What a rule lacked to check some objects.
#[derive(Default)]
pub(crate) struct Gaps {
    pub objects: usize,
    last_object: Option<u32>,
    /// Each kind that is lacking, with its namespace, or with none if that is more than one.
    pub kinds: Vec<(Kind, Option<Rc<str>>)>,
}

pub(crate) struct Findings<'a> {
    rule: &'static str,
    level: Severity,
    clock: &'a Clock,
    units: &'a [Unit],
    /// Boxed, since a WASM instance never gets back the room that a growing list leaves behind.
    pub found: Vec<Box<Finding>>,
    pub gaps: Gaps,
}

impl<'a> Findings<'a> {
    pub(crate) fn new(
        rule: &'static str,
        level: Severity,
        clock: &'a Clock,
        units: &'a [Unit],
    ) -> Self {
        Self {
            rule,
            level,
            clock,
            units,
            found: Vec::new(),
            gaps: Gaps::default(),
        }
    }

    /// Reports a finding that is info until it is confirmed.
    pub(crate) fn report(&mut self, finding: Finding) {
        self.report_early_as(Severity::Info, finding);
    }

    /// Reports a finding that is at most `early` until it is confirmed.
    pub(crate) fn report_early_as(&mut self, early: Severity, finding: Finding) {
        self.add(early, finding.at_most(self.level));
    }

    /// Reports a finding as if the rule were set to `level`.
    pub(crate) fn report_at_level(&mut self, level: Severity, finding: Finding) {
        self.add(Severity::Info, finding.at_most(level));
    }

    fn add(&mut self, early: Severity, mut finding: Finding) {
        finding.key = self.key(&finding);
        finding.rule = self.rule;
        let mut units = [finding.unit]
            .into_iter()
            .chain(finding.related.iter().map(|related| related.unit));
        if let Some(unapplied) = units.find_map(|unit| self.unit(unit)?.unapplied.as_ref()) {
            drop(units);
            let doubt = format!(
                "check the rendered output to be sure, since podsane did not apply {unapplied}"
            );
            finding.remedy.insert(0, Step::advice(doubt));
            finding.severity = Severity::Info;
        }
        if !self.clock.confirms(finding.onset) {
            finding.unconfirmed = Some(finding.severity);
            finding.severity = finding.severity.min(early);
        }
        finding.copy_texts_to_size();
        self.found
            .iter()
            .rev()
            .take(2)
            .for_each(|earlier| finding.share_text_with(earlier));
        self.found.push(Box::new(finding));
    }

    /// Reports a cause and, once it is confirmed, marks the findings that it explains.
    pub(crate) fn report_cause<'s>(
        &mut self,
        cause: Finding,
        symptoms: impl Iterator<Item = &'s mut Finding>,
    ) {
        self.report(cause);
        if let Some(cause) = self
            .found
            .last()
            .filter(|cause| cause.unconfirmed.is_none())
        {
            for symptom in symptoms {
                symptom.cause.get_or_insert_with(|| cause.key.clone());
            }
        }
    }

    /// Notes that the object with this `source` cannot be checked without the `lacking` objects of `namespace`.
    pub(crate) fn unchecked(&mut self, source: Option<u32>, lacking: Kind, namespace: &str) {
        let gaps = &mut self.gaps;
        gaps.objects += usize::from(std::mem::replace(&mut gaps.last_object, source) != source);
        match gaps.kinds.iter_mut().find(|(kind, _)| *kind == lacking) {
            Some((_, known)) => drop(known.take_if(|known| **known != *namespace)),
            None => {
                let place =
                    (lacking.is_namespaced() && !namespace.is_empty()).then(|| namespace.into());
                gaps.kinds.insert(
                    gaps.kinds.partition_point(|(kind, _)| *kind < lacking),
                    (lacking, place),
                );
            }
        }
    }

    /// As in "target-port-missing Service shop/web http in apps/shop". Baselines store it, so it must not change.
    fn key(&self, finding: &Finding) -> String {
        let mut object = finding.object.clone();
        object.name = finding.stable_name.clone().unwrap_or(object.name);
        let unit = self
            .unit(finding.unit)
            .map(|unit| format!(" in {}", unit.name))
            .unwrap_or_default();
        format!("{} {object}{}{unit}", self.rule, finding.key)
    }

    fn unit(&self, unit: Option<u32>) -> Option<&'a Unit> {
        self.units.get(unit? as usize)
    }
}
