//! Does the policy matter? `whatif`, `replay` and each term's effect.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use weir_core::report::Redirection;
use weir_core::time::start_of_day;
use weir_core::{Decision, Effect, Question, Rule, SessionId, Work, built_in_terms, decide};

use super::View;
use crate::config::Setting;
use crate::failure::{no_such, usage};
use crate::workspace::Workspace;

const PENALTY: f64 = -2.0;

#[derive(Debug, Serialize)]
pub struct WhatIf {
    pub verdict: Redirection,
    pub before: Decision,
    pub after: Decision,
}

#[derive(Debug, Serialize)]
pub struct Replay {
    pub decisions: u64,
    pub changed: usize,
    pub changes: Vec<Change>,
    pub caveat: String,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub session: SessionId,
    pub before: Work,
    /// `None` if the agent would have idled.
    pub after: Option<Work>,
}

#[derive(Debug, Serialize)]
pub struct TermsReport {
    pub claims: u64,
    pub terms: Vec<TermEffect>,
    /// Categories that have a target and no work to meet it with.
    pub unsupplied: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct TermEffect {
    pub name: String,
    pub fired: u64,
    pub decisive: u64,
}

impl Workspace {
    /// Where the agent would go with `settings`, and with a penalty on a category.
    pub fn what_if(
        &self,
        agent: Option<&str>,
        penalize: Option<&str>,
        settings: &[Setting],
    ) -> Result<WhatIf> {
        let mut changed = Self { config: self.config.with(settings)?, ..self.clone() };
        let view = self.look(agent, None)?;
        if let Some(category) = penalize {
            let open = view.snapshot.candidates.iter().map(|candidate| candidate.work.category.as_str());
            let known: BTreeSet<&str> =
                open.chain(self.config.policy.categories.keys().map(String::as_str)).collect();
            let found =
                known.get(category).or_else(|| known.iter().find(|name| name.eq_ignore_ascii_case(category)));
            let category =
                found.ok_or_else(|| usage(no_such("category", category, known.iter().copied())))?;
            let when = format!("work.category == {}", serde_json::to_string(category)?);
            changed
                .config
                .policy
                .rules
                .push(Rule::new("penalty", &when, Effect::Points(PENALTY), &[]).map_err(usage)?);
        }
        // A setting can change what is read, and how it is categorised.
        let other = (!settings.is_empty()).then(|| changed.look(agent, None)).transpose()?;
        let (other, question) =
            (other.as_ref().unwrap_or(&view), Question { agent: agent.map(str::to_owned), only: None });
        let (before, after) = (self.board(&view).decide(&question), changed.board(other).decide(&question));
        Ok(WhatIf { verdict: changed.board(other).redirection(&before, &after), before, after })
    }

    /// Decides the latest `limit` claims again, each from the facts that were stored with it.
    pub fn replay(&self, settings: &[Setting], limit: Option<u64>) -> Result<Replay> {
        let config = self.config.with(settings)?;
        let (mut decisions, mut changes, mut treatments) = (0, Vec::new(), BTreeMap::new());
        let mut failure = None;
        self.ledger_to_read()?.read(|tx| {
            let mut capped = Vec::new();
            for (name, _) in config.policy.lanes.iter().filter(|(_, lane)| lane.max_per_day.is_some()) {
                capped.push((name, tx.starts_in_lane(name)?));
            }
            tx.each_claim(limit.unwrap_or(u64::MAX), |session, mut claim| {
                // A lane's sessions were counted only if it had a cap at the time.
                let snapshot = &mut claim.facts.snapshot;
                for (lane, starts) in &capped {
                    snapshot.fleet.sessions_today.entry((*lane).clone()).or_insert_with(|| {
                        let before = |end| starts.partition_point(|start| *start < end);
                        let midnight = start_of_day(snapshot.now, &self.context.zone);
                        (before((snapshot.now, session)) - before((midnight, SessionId(0)))) as u32
                    });
                }
                let treatment = treatments.entry(claim.arms).or_insert_with_key(|arms| {
                    config.treatment(arms).unwrap_or_else(|error| failure.replace(error).and(None))
                });
                let again = decide(
                    &claim.facts.snapshot,
                    treatment.as_ref().unwrap_or(&config.policy),
                    &claim.facts.question,
                );
                let after = again.chosen().map(|chosen| chosen.work.clone());
                decisions += 1;
                let before = claim.decision.chosen().map(|chosen| chosen.work.clone());
                let differs = |before: &Work| after.as_ref().is_none_or(|after| after.key() != before.key());
                changes.extend(before.filter(differs).map(|before| Change {
                    session,
                    before,
                    after: after.clone(),
                }));
            })
        })?;
        let caveat = "Each claim is decided alone, from the best candidates that it had. Replay cannot know how other \
                      sessions would have turned out, or what they would have changed for later claims.";
        let untried: Vec<_> = settings.iter().filter(|it| it.shapes_the_facts()).map(Setting::key).collect();
        let caveat = match untried.join(", ").as_str() {
            "" => caveat.to_owned(),
            keys => format!(
                "Replay cannot try {keys}, which shaped the stored facts: use `weir whatif`. {caveat}"
            ),
        };
        failure.map_or(Ok(Replay { decisions, changed: changes.len(), changes, caveat }), Err)
    }

    pub fn terms_report(&self, view: &mut View) -> Result<TermsReport> {
        let (claims, mut effects) = view.ledger.read(|tx| anyhow::Ok((tx.claims()?, tx.effects()?)))?;
        let current = built_in_terms()
            .map(str::to_owned)
            .chain(self.config.policy.rules.iter().map(|rule| rule.name.clone()));
        let mut terms: Vec<_> =
            current.map(|name| (effects.remove(&name).unwrap_or_default(), name)).collect();
        terms.extend(effects.into_iter().map(|(name, counts)| (counts, name)));
        let terms = terms.into_iter().map(|((fired, decisive), name)| TermEffect { name, fired, decisive });
        let unsupplied = self.board(view).unsupplied().into_iter().map(str::to_owned);
        Ok(TermsReport { claims, terms: terms.collect(), unsupplied: unsupplied.collect() })
    }
}
