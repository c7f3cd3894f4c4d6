//! Each page: the operations that it asks, and what it hands to its template.

use anyhow::Result;
use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use minijinja::value::Serde;
use minijinja::{Value, context};
use serde::Deserialize;
use weir_core::report::{Evidence, PAR};
use weir_core::time::{DAY, after};
use weir_core::{Part, Reason, SessionId, Verdict};

use super::{Dashboard, chart, diff, lock};
use crate::failure::usage;
use crate::ops::View;
use crate::workspace::Workspace;

const PER_PAGE: usize = 50;
const UP_NEXT: usize = 5;
const REPORT_DAYS: [u16; 3] = [1, 7, 30];
const ROUTING_WINDOW: SignedDuration = SignedDuration::from_hours(1);
const MOST_TRENDS: usize = 12;
/// A page shows this much of a transcript's end, and reads no more than this to find it.
const TRANSCRIPT_LINES: usize = 400;
const TRANSCRIPT_BYTES: usize = 1 << 20;
const BRIEF_BYTES: usize = 256 << 10;

/// What an address can say.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Asked {
    #[serde(skip)]
    pub session: Option<SessionId>,
    pub q: String,
    pub agent: String,
    /// `any`, or a reason.
    pub held: String,
    pub page: usize,
    pub id: String,
    pub before: Option<SessionId>,
    pub days: Option<u16>,
}

pub(super) struct Visit<'a> {
    pub dashboard: &'a Dashboard,
    pub weir: &'a Workspace,
    /// Why the config file as it is now is not in use.
    pub refused_config: Option<String>,
}

pub(super) struct Page {
    template: &'static str,
    context: Value,
}

impl Asked {
    fn agent(&self) -> Option<&str> {
        Some(self.agent.as_str()).filter(|agent| !agent.is_empty())
    }

    fn session(&self) -> Result<SessionId> {
        self.session.ok_or_else(|| usage("name a session"))
    }
}

impl Page {
    /// Adds what the frame around every page shows.
    fn new(template: &'static str, view: &View, context: Value) -> Self {
        let (now, fleet) = (view.snapshot.now, &view.snapshot.fleet);
        let context = context! { now => Serde(now), to_review => fleet.review.len(), paused => Serde(&fleet.paused), ..context };
        Self { template, context }
    }
}

impl Visit<'_> {
    pub(super) fn render(&self, Page { template, context }: Page) -> Result<String> {
        let workspace = self.weir.root().file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (stand_in, refused_config) = (self.dashboard.stand_in, self.refused_config.clone());
        let context = context! { workspace, stand_in, refused_config, ..context };
        Ok(self.dashboard.templates.get_template(template)?.render(context)?)
    }
}

impl Dashboard {
    /// It says nothing of the workspace, not even its name.
    pub(super) fn locked_page(&self) -> Result<String> {
        Ok(self.templates.get_template("locked.html")?.render(())?)
    }
}

pub(super) fn error(error: &anyhow::Error, status: StatusCode) -> Page {
    let context = context! { why => format!("{error:#}"), missing => status == StatusCode::NOT_FOUND };
    Page { template: "error.html", context }
}

pub(super) fn overview(Visit { weir, .. }: &Visit<'_>, _: &Asked) -> Result<Page> {
    let mut view = weir.look(None, None)?;
    let (status, activity) = (weir.status(&mut view)?, weir.activity(&mut view)?);
    let queue = weir.queue(&view, None, "", Part::Admitted, 0..UP_NEXT)?;
    let agents = status.agents.iter().map(|agent| agent.agent.as_str());
    let timeline = chart::Timeline::new(agents, &activity, status.now, &weir.context.zone);
    let context = context! {
        meaning => status.supply.meaning(),
        remedy => (status.supply == Verdict::GenerationBound).then_some(Verdict::REMEDY),
        span => Serde(chart::Span::of(queue.entries.iter().map(|entry| &entry.scored))),
        status => Serde(&status),
        queue => Serde(&queue),
        last_day => Serde(&activity.last_day),
        days => Serde(&activity.days),
        timeline => Serde(&timeline),
    };
    Ok(Page::new("overview.html", &view, context))
}

pub(super) fn queue(Visit { weir, .. }: &Visit<'_>, asked: &Asked) -> Result<Page> {
    let part = match asked.held.as_str() {
        "" => Part::Admitted,
        "any" => Part::Held(None),
        reason => Part::Held(Some(reason.parse::<Reason>().map_err(usage)?)),
    };
    let (view, page) = (weir.look(asked.agent(), None)?, asked.page.max(1));
    let stretch = (page - 1).saturating_mul(PER_PAGE)..page.saturating_mul(PER_PAGE);
    let queue = weir.queue(&view, asked.agent(), &asked.q, part, stretch)?;
    let context = context! {
        decision => Serde(weir.next(&view, asked.agent())?),
        span => Serde(chart::Span::of(queue.entries.iter().map(|entry| &entry.scored))),
        agents => Serde(weir.board(&view).agents()),
        pages => queue.total.div_ceil(PER_PAGE),
        queue => Serde(&queue),
        q => &asked.q,
        agent => &asked.agent,
        held => &asked.held,
        page,
    };
    Ok(Page::new("queue.html", &view, context))
}

pub(super) fn work(Visit { weir, .. }: &Visit<'_>, asked: &Asked) -> Result<Page> {
    let mut view = weir.look(None, Some(&asked.id))?;
    let dossier = weir.dossier(&mut view)?;
    let context = context! {
        span => Serde(chart::Span::of([&dossier.explanation.scored])),
        dossier => Serde(&dossier),
    };
    Ok(Page::new("work.html", &view, context))
}

pub(super) fn review(Visit { weir, .. }: &Visit<'_>, _: &Asked) -> Result<Page> {
    let mut view = weir.look(None, None)?;
    let context = context! {
        review => Serde(weir.review_queue(&mut view)?),
        parked => Serde(weir.queue(&view, None, "", Part::Held(Some(Reason::Parked)), 0..PER_PAGE)?),
    };
    Ok(Page::new("review.html", &view, context))
}

pub(super) fn delivery(Visit { weir, .. }: &Visit<'_>, asked: &Asked) -> Result<Page> {
    let session = asked.session()?;
    let delivery = weir.delivery_of(session)?;
    let (view, patch) = std::thread::scope(|scope| {
        let patch = scope.spawn(|| weir.diff(&delivery));
        (weir.look(None, None), patch.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let mut view = view?;
    let entry = weir.review_queue(&mut view)?.into_iter().find(|entry| entry.session == session);
    let entry = entry.ok_or_else(|| usage(format!("{} has been merged", delivery.branch.name)))?;
    // With its branch on another machine, the work can still be sent back.
    let patch = patch.map_err(|error| format!("{error:#}"));
    let context = context! {
        task => weir.text(&mut view, &entry.work.key()).ok(),
        entry => Serde(&entry),
        base => &delivery.branch.base,
        diff => Serde(patch.as_deref().ok().map(diff::Diff::parse)),
        no_diff => patch.as_ref().err().cloned(),
    };
    Ok(Page::new("delivery.html", &view, context))
}

pub(super) fn sessions(Visit { weir, .. }: &Visit<'_>, asked: &Asked) -> Result<Page> {
    let mut view = weir.look_at_sessions()?;
    let mut sessions = weir.sessions_before(&mut view, asked.before, asked.agent(), PER_PAGE as u64 + 1)?;
    let has_older = sessions.len() > PER_PAGE;
    sessions.truncate(PER_PAGE);
    let context = context! {
        sessions => Serde(&sessions),
        agents => Serde(weir.board(&view).agents()),
        agent => &asked.agent,
        has_newer => asked.before.is_some(),
        has_older,
    };
    Ok(Page::new("sessions.html", &view, context))
}

pub(super) fn session(Visit { weir, .. }: &Visit<'_>, asked: &Asked) -> Result<Page> {
    let (view, log) = (weir.look_at_sessions()?, weir.session(asked.session()?)?);
    let (lines, is_cut) = log.transcript.as_deref().map(end_of_transcript).unwrap_or_default();
    let scored = log.decision.iter().flat_map(|decision| match &decision.action {
        weir_core::Action::Work { chosen, alternatives } => {
            [chosen].into_iter().chain(alternatives).collect()
        }
        weir_core::Action::Idle { .. } => Vec::new(),
    });
    let context = context! {
        in_review => view.snapshot.fleet.review.iter().any(|delivery| delivery.session == log.session.session),
        session => Serde(&log.session),
        span => Serde(chart::Span::of(scored)),
        decision => Serde(&log.decision),
        experiments => Serde(&log.experiments),
        brief => log.brief.as_deref().map(|brief| brief[..brief.floor_char_boundary(BRIEF_BYTES)].to_owned()),
        has_transcript => log.transcript.is_some(),
        lines => Serde(lines),
        is_cut,
    };
    Ok(Page::new("session.html", &view, context))
}

/// The last readable lines, each with its offset, and whether any were left out.
fn end_of_transcript(raw: &str) -> (Vec<(usize, String)>, bool) {
    let (mut lines, mut offset) = (Vec::new(), raw.len());
    for line in raw.split_inclusive('\n').rev() {
        if lines.len() == TRANSCRIPT_LINES || raw.len() - offset + line.len() > TRANSCRIPT_BYTES {
            break;
        }
        offset -= line.len();
        lines.extend(weir_runner::harness::readable(line.trim_end()).map(|text| (offset, text)));
    }
    lines.reverse();
    (lines, offset > 0)
}

pub(super) fn reports(Visit { weir, dashboard, .. }: &Visit<'_>, asked: &Asked) -> Result<Page> {
    let days = asked.days.unwrap_or(REPORT_DAYS[1]);
    if days == 0 {
        return Err(usage("a report covers at least one day"));
    }
    let mut view = weir.look(None, None)?;
    let now = view.snapshot.now;
    let since: Timestamp = after(now, DAY * -i32::from(days));
    let standings = weir.standings(&mut view, &mut lock(&dashboard.tallies))?;
    let trend = |category| chart::Line::new(&standings.trends[category], since, now);
    let trends: Vec<_> = standings.quality.iter().take(MOST_TRENDS).map(|row| trend(&row.category)).collect();
    let (yields, routing) = weir.reports_since(&mut view, since, ROUTING_WINDOW)?;
    let evidence = Evidence::ALL.iter().map(|evidence| (evidence.as_str(), evidence.meaning()));
    let context = context! {
        quality => Serde(&standings.quality),
        trends => Serde(trends),
        experiments => Serde(&standings.experiments),
        routing => Serde(routing.as_ref().ok()),
        no_routing => routing.as_ref().err().map(|error| format!("{error:#}")),
        evidence => Serde(evidence.collect::<std::collections::BTreeMap<_, _>>()),
        terms => Serde(weir.terms_report(&mut view)?),
        yields => Serde(&yields),
        par => PAR,
        since => Serde(since),
        periods => Serde(REPORT_DAYS),
        days,
    };
    Ok(Page::new("reports.html", &view, context))
}
