//! How things stand, for Prometheus. A figure that is unknown has no sample, rather than 0.

use std::sync::atomic::AtomicU64;

use anyhow::Result;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use weir_core::{AgentState, Outcome, Part, Reason, Verdict};

use crate::ops::PoolStatus;
use crate::workspace::Workspace;

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

struct Gauges(Registry);

impl Gauges {
    fn family(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, f64)>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in samples {
            family.get_or_create(&labels).set(value);
        }
        self.0.register(name, help, family);
    }

    fn one(&mut self, name: &str, help: &str, value: impl Into<Option<f64>>) {
        if let Some(value) = value.into() {
            let gauge = Gauge::<f64, AtomicU64>::default();
            gauge.set(value);
            self.0.register(name, help, gauge);
        }
    }
}

pub(super) fn metrics(weir: &Workspace) -> Result<String> {
    let mut view = weir.look(None, None)?;
    let (status, day) = (weir.status(&mut view)?, weir.last_day(&mut view)?);
    let held = weir.queue(&view, None, "", Part::Admitted, 0..0)?.held;
    let mut out = Gauges(Registry::with_prefix("weir"));

    let verdicts = Verdict::ALL.iter().map(|it| (label("verdict", it), f64::from(*it == status.supply)));
    out.family("supply", "1 for the current verdict", verdicts);
    out.one("ready_tasks", "Tasks that nothing holds back", status.ready as f64);
    let reasons = Reason::ALL.iter().filter(|reason| !matches!(reason, Reason::Finished | Reason::Consumed));
    let reasons = reasons.map(|it| (label("reason", it), held.get(it).map_or(0.0, |count| *count as f64)));
    out.family("held_work", "Open work that is refused", reasons);
    out.one("running_sessions", "Sessions that are running", status.running.len() as f64);
    out.one("open_offers", "Offers that wait for their agent", status.offers.len() as f64);
    out.one("review_queue", "Delivered work that waits for review", status.review.len() as f64);
    let waited = status.review.iter().map(|entry| (status.now - entry.since).as_secs()).max();
    out.one("review_wait_seconds", "How long the oldest delivery has waited", waited.unwrap_or(0) as f64);
    out.one("asks", "Things that only a person can do", status.diagnosis.asks.len() as f64);
    out.one("problems", "Faults in trackers and feeds", status.problems.len() as f64);
    out.one(
        "unreadable_feeds",
        "Sources and feeds that cannot be read",
        status.diagnosis.unknown.len() as f64,
    );

    let outcomes =
        Outcome::ALL.iter().map(|it| (label("outcome", it), day.outcomes.get(it).map_or(0.0, |n| *n as f64)));
    out.family("last_day_sessions", "Sessions that started in the last 24 hours", outcomes);
    out.one("last_day_cost_usd", "What they cost, as far as they told", day.cost_usd);

    let states = status.agents.iter().flat_map(|agent| {
        let labels = |state| [label("agent", &agent.agent), label("state", state)].concat();
        AgentState::ALL.iter().map(move |state| (labels(state), f64::from(*state == agent.state)))
    });
    out.family("agent_state", "1 for each agent's current state", states);
    let seen = status
        .agents
        .iter()
        .filter_map(|it| Some((label("agent", &it.agent), it.seen_at?.as_second() as f64)));
    out.family("agent_seen_timestamp_seconds", "Each agent's last sign of life", seen);
    pools(&mut out, &status.pools);

    let lanes =
        status.diagnosis.lanes.iter().filter_map(|it| Some((label("lane", &it.lane), it.unconsumed? as f64)));
    out.family("lane_unconsumed_items", "Items left in each lane's supply", lanes);
    let gates =
        view.snapshot.gates.iter().filter_map(|(gate, it)| Some((label("gate", gate), *it.as_ref().ok()?)));
    out.family("gate_value", "Each gate's value", gates);
    let quality =
        view.snapshot.fleet.quality.iter().map(|(category, it)| (label("category", category), it.mean));
    out.family(
        "category_grade_ratio",
        "The mean of the last 15 grades, for categories with open work",
        quality,
    );

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &out.0)?;
    Ok(text)
}

fn pools(out: &mut Gauges, pools: &[PoolStatus]) {
    let each = |figure: fn(&weir_core::Allowance) -> f64| {
        pools.iter().map(move |it| (label("pool", &it.pool), figure(&it.allowance)))
    };
    let windows = |figure: fn(&weir_core::Gauge) -> f64| {
        pools.iter().flat_map(move |PoolStatus { pool, allowance }| {
            let labels = move |window| [label("pool", pool), label("window", window)].concat();
            allowance.windows.iter().map(move |gauge| (labels(gauge.name()), figure(gauge)))
        })
    };
    out.family("pool_open", "1 while a session may start", each(|it| f64::from(it.closed.is_none())));
    out.family("pool_today_sessions", "Sessions since local midnight", each(|it| it.sessions_today.into()));
    out.family("pool_today_cost_usd", "Dollars since local midnight", each(|it| it.usd_today));
    out.family("pool_used_ratio", "The share of each window that is used", windows(|it| it.used));
    out.family("pool_pace_ratio", "The share that an even pace would have used", windows(|it| it.pace));
    let resets = windows(|it| it.resets_at.as_second() as f64);
    out.family("pool_reset_timestamp_seconds", "When each window resets", resets);
}

fn label(name: &'static str, value: impl ToString) -> Labels {
    vec![(name, value.to_string())]
}
