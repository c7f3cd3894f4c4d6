//! The dashboard on a fleet's ledger, whose client blocks and must stay off the async thread.

use crate::dashboard::Dashboard;
use crate::hosts::on_postgres;
use crate::kit::assert_has;

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn every_page_and_an_action_work_on_postgres() {
    let scene = on_postgres();
    let dashboard = Dashboard::of(scene.task("one", "").task("two", "").task("three", ""));
    assert_has(dashboard.text("/reports"), "No session has a grade yet.");
    scene.session("ann", "one", &["done", "--grade", "0.75", "--cost-usd", "2"]);
    scene.session("bob", "two", &["blocked", "--note", "Which one?"]);
    scene.text(&["dispatch", "three", "--to", "ann"]);
    let pages = [
        ("/", "Cost in 24 hours $2.00"),
        ("/queue?held=any", "Which one?"),
        ("/work?id=two", "#2 bob"),
        ("/review", "Parked until you act"),
        ("/sessions?agent=ann&before=2", "#1 ann"),
        ("/sessions/1", "Why it was chosen"),
        ("/reports", "tasks 0.75"),
        ("/reports", "1 offer:"),
        ("/metrics", "weir_open_offers 1"),
    ];
    pages.into_iter().for_each(|(path, part)| assert_has(dashboard.text(path), part));
    dashboard.act("/retry", "work=two").is(200);
    assert_eq!(scene.reason("two"), None);
}
