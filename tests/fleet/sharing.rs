//! Who shares a ledger with whom, who may see its password, and how it moves.

use crate::hosts::{Postgres, at_once, claim, copy, on_postgres, outcomes, unique_name};
use crate::kit::{Ran, Scene, assert_has};

/// A repository with one task, whose config has the URL and no more.
fn repository(scene: Scene) -> Scene {
    scene.config(&format!("ledger = '{}'", Postgres::shared().url()));
    scene.task("one", "").write("README", scene.root.to_str().unwrap()).commit();
    scene
}

fn clone(scene: &Scene, name: &str, options: &[&str]) -> Scene {
    let clone = scene.beside(name);
    clone.git(&[&["clone", "-q", &format!("file://{}", scene.root.display()), "."], options].concat());
    clone
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn clones_are_one_fleet_and_other_workspaces_on_the_server_are_not() {
    let first = repository(Scene::new());
    let (clone, stranger) = (clone(&first, "clone", &[]), repository(first.beside("stranger")));
    claim(&first, "a").unwrap();
    assert_eq!(claim(clone.write("more", "").commit(), "b"), Err("no-work".into()));
    assert_eq!(claim(&stranger, "a"), Ok("one".into()));
    first.write("inner/weir.toml", first.read("weir.toml"));
    assert_eq!(first.json(&["-C", "inner", "log"])["sessions"], serde_json::json!([]));
    first.git(&["checkout", "-q", "--orphan", "pages"]);
    assert_eq!(outcomes(first.commit()), ["running"]);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_shallow_clone_must_name_its_fleet() {
    let first = repository(Scene::new());
    let shallow = clone(first.commit(), "shallow", &["--depth", "1"]);
    assert_has(shallow.call(&["claim", "--agent", "a"]).exits(2).stderr, "?fleet=NAME");
    claim(&Postgres::shared().join(shallow), "a").unwrap();
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn looking_makes_no_schema_and_machines_that_start_together_make_one() {
    let scene = on_postgres();
    let count = format!("SELECT COUNT(*) FROM pg_namespace WHERE nspname = 'weir_{}'", unique_name(&scene));
    scene.task("one", "");
    for look in ["ready", "next", "status", "log", "supply", "route", "review", "export", "replay", "doctor"]
    {
        assert!(!scene.call(&[look]).stdout.is_empty(), "{look}");
    }
    assert_eq!(Postgres::shared().script(&["sql", &count]), "0");
    assert!(!scene.root.join(".weir").exists());
    let claims = at_once(&Vec::from_iter(0..12), |number| claim(&scene, &format!("agent{number}")));
    assert_eq!(claims.iter().flatten().count(), 1);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn the_password_reaches_no_output_no_record_and_no_agent() {
    let password = Postgres::shared().password();
    let scene = on_postgres().with_env("PGPASSWORD", &password);
    let spy = scene.script("spy", r#"env >> "$OUT/seen"; cat >> "$OUT/seen"; touch "file$$"; echo 1"#);
    scene.task("one", "").config(&format!(
        "[run]\nsetup = {spy}\ncheck = {spy}\njudge = {spy}\n[agent.bot]\ncommand = {spy}\n\
         pass_env = ['WEIR_LEDGER', 'PGPASSWORD']"
    ));
    scene.commit();
    let commands = ["run --until-idle", "doctor", "status", "log 1", "report routing", "export", "--help"];
    let mut shown: Vec<Ran> = commands.map(|line| scene.call(&Vec::from_iter(line.split(' ')))).into();
    assert_eq!(outcomes(&scene), ["done"]);
    let url = scene.env["WEIR_LEDGER"].to_str().unwrap();
    let slips = [
        ("postgres://weir", "postgres://limited"),
        ("/postgres?", "/missing?"),
        ("postgres://", "postgre://"),
        ("postgres://", "postgres:/"),
        ("@", "?x@"),
        ("@127.0.0.1:", "@127.0.0.1:x"),
        ("=disable", "=verify-full"),
    ];
    let urls = slips.map(|(right, wrong)| url.replacen(right, wrong, 1));
    for url in urls.into_iter().chain([format!("host=127.0.0.1 password={password}")]) {
        let scene = scene.clone().with_env("WEIR_LEDGER", &url);
        shown.extend([scene.call(&["claim", "--agent", "bot"]), scene.call(&["--json", "doctor"])]);
        assert!(matches!(shown[shown.len() - 2].code, Some(1 | 2)), "{url}");
    }
    shown.push(Ran::of(scene.program("sh").args(["-c", "find . ; grep -r . .weir"]).output().unwrap()));
    assert_has(scene.trace("seen"), "WEIR_SESSION=1");
    let shown = format!("{shown:#?}{}", scene.trace("seen"));
    assert!(!shown.contains(&password), "{shown}");
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_ledger_moves_to_postgres_and_back_with_its_leases_and_memory() {
    let alone = Scene::new().at("0s");
    alone.task("missed", "").task("running", "").session("bob", "missed", &["noop", "--note", "naïve"]);
    claim(&alone, "bob").unwrap();
    let (fleet, back) = (Postgres::shared().join(copy(&alone, "fleet")), alone.beside("back"));
    let carry = |from: &Scene, to: &Scene| {
        let export = from.text(&["export"]);
        let file = std::fs::File::open(to.write("export", export).root.join("export")).unwrap();
        Ran::of(to.command(&["import"]).stdin(file).output().unwrap())
    };
    carry(&alone, &fleet).exits(0);
    carry(&fleet, &back).exits(0);
    assert_eq!(back.text(&["export"]), alone.text(&["export"]));
    assert_has(carry(&alone, &fleet).exits(1).stderr, "not empty");
    assert_eq!(fleet.reason("missed").unwrap(), "cooling-down");
    assert_eq!(fleet.json(&["replay"])["changed"], 0);
    fleet.text(&["finish", "2", "--outcome", "done"]);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn outside_git_a_copy_joins_the_fleet_and_a_stranger_with_the_same_ids_must_name_one() {
    let (server, scene) = (Postgres::shared(), Scene::new());
    let database = unique_name(&scene);
    server.script(&["sql", &format!("CREATE DATABASE {database}")]);
    let url = format!("{}/{database}", server.url().strip_suffix("/postgres").unwrap());
    let first = scene.with_env("WEIR_LEDGER", &url);
    let titled = |title: &str| format!("---\nstate: todo\n---\n# {title}\n");
    first.write("tasks/1.md", titled("Write the thesis"));
    let (copy, stranger) = (copy(&first, "copy"), first.beside("stranger"));
    claim(&first, "a").unwrap();
    assert_eq!(claim(&copy, "b"), Err("no-work".into()));
    assert_eq!(claim(copy.write("tasks/1.md", titled("Retitled")), "b"), Err("no-work".into()));
    stranger.write("tasks/1.md", titled("Pay the rent"));
    for command in [&["ready"][..], &["claim", "--agent", "c"]] {
        assert_has(stranger.call(command).exits(2).stderr, "?fleet=NAME");
    }
    let in_fleet = |name: &str| stranger.clone().with_env("WEIR_LEDGER", format!("{url}?fleet={name}"));
    assert_eq!(claim(&in_fleet("rent"), "c"), Ok("1".into()));
    assert_eq!(claim(&in_fleet("default"), "c"), Err("no-work".into()));
}
